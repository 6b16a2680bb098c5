//! Fields whose vector is made from a document's text, and the rule that gives that text.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    ids::OrganizationId,
    json::Entry,
    limits,
    schema::{Field, Kind, Schema},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Embed {
    /// Declared text fields, in the order in which they are joined.
    pub from: Vec<String>,
    /// As the deployment's provider names it.
    pub model: String,
    /// Where the text is cut, for a model that refuses long ones. Unset, at 8,000 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<u32>,
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    unknown: serde_json::Map<String, serde_json::Value>,
}

/// Names a vector among all those that are kept.
pub type VectorKey = [u8; 32];

/// A field that declares `embed`.
#[derive(Debug, Clone, Copy)]
pub struct Embedded<'a> {
    pub name: &'a str,
    pub dimensions: usize,
    pub embed: &'a Embed,
}

impl Embed {
    pub fn new(from: Vec<String>, model: impl Into<String>) -> Self {
        Self { from, model: model.into(), max_bytes: None, unknown: serde_json::Map::new() }
    }

    pub(crate) fn check(&self, field: &Field) -> Result<(), String> {
        if let Some(option) = self.unknown.keys().next() {
            return Err(format!("unknown option {option:?} in embed: use from, model or maxBytes"));
        }
        let fault = if field.num_dim.is_none() {
            "embed needs the type float[], and numDim set to the size of the model's vectors"
        } else if !(1..=limits::EMBED_SOURCES).contains(&self.from.len()) {
            "embed.from takes 1 to 50 fields"
        } else if self.model.trim().is_empty()
            || self.model.len() > 200
            || self.model.contains(char::is_control)
        {
            "embed.model is a name of up to 200 bytes"
        } else if self.max_bytes.is_some_and(|n| !(16..=limits::EMBED_BYTES).contains(&n)) {
            "embed.maxBytes must be from 16 to 8000"
        } else {
            return Ok(());
        };
        Err(fault.to_owned())
    }

    pub(crate) fn check_sources(&self, schema: &Schema) -> Result<(), String> {
        let is_text = |name| schema.field(name).is_some_and(|f| f.field_type.kind == Kind::String);
        match self.from.iter().find(|name| !is_text(name)) {
            Some(name) => Err(format!("embed.from: {name:?} is not a declared string or string[]")),
            None => Ok(()),
        }
    }

    /// Joins the words with single spaces, and cuts at the last whole character that fits.
    /// Nothing if there are no words. Kept vectors depend on this rule, so it may never change.
    pub fn text<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let limit = self.max_bytes.unwrap_or(limits::EMBED_BYTES) as usize;
        let between_words = |c: char| c.is_whitespace() || c.is_control();
        let words = parts.into_iter().flat_map(|part| part.split(between_words));
        let mut text = String::new();
        for word in words.filter(|word| !word.is_empty()) {
            let room = limit.saturating_sub(text.len());
            let fitting = &word[..word.floor_char_boundary(room)];
            text.extend([fitting, " "]);
            if fitting.len() < word.len() {
                break;
            }
        }
        text.truncate(text.trim_end().len());
        (!text.is_empty()).then_some(text)
    }
}

impl Embedded<'_> {
    /// Nothing for a document that has no text, or brings its own vector.
    pub fn text_of(&self, entries: &[Entry]) -> Option<String> {
        let value = |name: &str| {
            let found = entries.iter().find(|(key, value)| key == name && *value != "null");
            found.map(|(_, value)| *value)
        };
        if value(self.name).is_some() {
            return None;
        }
        let strings = |value: &str| match value.starts_with('[') {
            true => serde_json::from_str::<Vec<String>>(value).unwrap_or_default(),
            false => serde_json::from_str(value).into_iter().collect(),
        };
        let values = self.embed.from.iter().filter_map(|name| value(name));
        let parts: Vec<_> = values.flat_map(strings).collect();
        self.embed.text(parts.iter().map(String::as_str))
    }

    /// Tenants share no vectors, so that none can tell what another has written.
    pub fn key(&self, tenant: OrganizationId, text: &str) -> VectorKey {
        let head = format!("{}\0{}\0{}\0", tenant.0, self.embed.model, self.dimensions);
        Sha256::new().chain_update(head).chain_update(text).finalize().into()
    }
}

impl Schema {
    pub fn embedded(&self) -> impl Iterator<Item = Embedded<'_>> {
        self.fields().iter().filter_map(|field| {
            let (embed, dimensions) = (field.embed.as_ref()?, field.num_dim? as usize);
            Some(Embedded { name: &field.name, dimensions, embed })
        })
    }

    pub fn embeds(&self) -> bool {
        self.embedded().next().is_some()
    }
}
