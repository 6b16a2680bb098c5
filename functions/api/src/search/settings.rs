//! Looks up the preset and the stop words that a search names. A preset's parameters are then checked
//! like any others, so it can do nothing that its caller could not.

use std::collections::HashMap;

use penstock_domain::rule::check_id;
use penstock_store::tenancy::SearchSetting;
use penstock_wire::{Preset, StopWords};
use serde_json::Value;

use super::parameters::{self, Parameters};
use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

/// A search's parameters, with the settings that they named filled in.
pub(crate) struct ResolvedSearch {
    pub parameters: Parameters,
    /// The filters that hold beside the search's own.
    pub other_filters: Vec<Value>,
    pub stop_words: Vec<String>,
}

/// The settings that one request has looked up, by their ids.
#[derive(Default)]
pub(super) struct Settings {
    presets: HashMap<String, Preset>,
    stop_words: HashMap<String, StopWords>,
}

impl Settings {
    /// As in Typesense, a search's own parameters come before its preset's, and both filters hold.
    /// Those of a scoped search key come before either.
    pub async fn resolve(&mut self, cx: &Context, mut own: Parameters) -> Result<ResolvedSearch> {
        if let Some(embedded) = cx.credential.embedded() {
            own = parameters::with_overrides(own, &embedded.overrides);
        }
        let mut preset = self.take_preset(cx, &mut own).await?;
        if preset.contains_key("searches") {
            return Err(Problem::invalid("preset: one with searches is for a whole multi-search"));
        }
        let other_filters = Vec::from_iter(preset.remove("filter_by"));
        let mut parameters =
            if preset.is_empty() { own } else { parameters::with_overrides(preset, &own) };
        let set = take(cx, &mut parameters, &mut self.stop_words).await?;
        let stop_words = set.map(|set| set.stopwords.clone()).unwrap_or_default();
        Ok(ResolvedSearch { parameters, other_filters, stop_words })
    }

    /// Removes `preset` from the parameters, and returns what that holds.
    pub async fn take_preset(
        &mut self,
        cx: &Context,
        parameters: &mut Parameters,
    ) -> Result<Parameters> {
        let preset = take(cx, parameters, &mut self.presets).await?;
        Ok(preset.map(|preset| preset.value.clone()).unwrap_or_default())
    }
}

async fn take<'a, T: SearchSetting + Send + 'static>(
    cx: &Context,
    parameters: &mut Parameters,
    known: &'a mut HashMap<String, T>,
) -> Result<Option<&'a T>> {
    let unknown =
        || Problem::invalid(format!("{}: the organization has no such {}", T::KIND, T::NOUN));
    let id = match parameters.shift_remove(T::KIND) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(id)) if id.is_empty() => return Ok(None),
        Some(Value::String(id)) if check_id(&id).is_ok() => id,
        Some(_) => return Err(unknown()),
    };
    if !known.contains_key(&id) {
        let found = cx.lookups.setting(cx.caller.organization, &id).await?;
        known.insert(id.clone(), found.ok_or_else(unknown)?);
    }
    Ok(known.get(&id))
}
