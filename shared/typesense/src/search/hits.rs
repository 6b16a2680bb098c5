//! Which documents a search may pin, and which of their fields it returns.

use penstock_wire::Field;

use super::{
    InvalidSearch, Search,
    fields::{Unusable, stored_name},
    syntax::{list, set_list, text},
    translator::Translator,
};
use crate::names;

/// The parameters that release 30 has renamed. Typesense ignores the name that it does not know.
const RENAMED: [[&str; 2]; 2] =
    [["enable_overrides", "enable_curations"], ["override_tags", "curation_tags"]];

impl Search {
    /// Keeps a pinned document from passing a token's filter, and `pinned_hits` from passing any:
    /// a server that adds a filter to its visitors' searches relies on that.
    pub(super) fn guard_pins(&mut self) -> Result<(), InvalidSearch> {
        let parameters = &mut self.parameters;
        if self.restricted {
            parameters.insert("filter_curated_hits".into(), "true".into());
        }
        if parameters.contains_key("pinned_hits")
            && parameters.contains_key("filter_by")
            && text(parameters, "filter_curated_hits") != "true"
        {
            let reason = "a pinned hit would reach past the filter; add filter_curated_hits=true";
            return Err(InvalidSearch::new("pinned_hits", reason));
        }
        for [old, new] in RENAMED {
            let value = match (parameters.get(old), parameters.get(new)) {
                (Some(one), Some(other)) if one != other => {
                    return Err(InvalidSearch::new(new, format!("give either {new} or {old}")));
                }
                (Some(value), _) | (_, Some(value)) => value.clone(),
                (None, None) => continue,
            };
            parameters.extend([(old.to_owned(), value.clone()), (new.to_owned(), value)]);
        }
        Ok(())
    }

    /// Translates `include_fields` and `exclude_fields`, and asks for each hit's tenant tag. Penstock's
    /// other fields are left out, and so are generated vectors, which are large, unless they are named.
    pub(super) fn choose_returned_fields(
        &mut self,
        translator: &Translator,
    ) -> Result<(), InvalidSearch> {
        let mut included = self.stored_names("include_fields", translator)?;
        let mut excluded = self.stored_names("exclude_fields", translator)?;
        if included.is_empty() {
            let vectors =
                translator.schema.embedded().map(|it| names::stored_key(it.name).into_owned());
            excluded.extend(vectors);
            excluded
                .extend([names::EXACT, names::SYMBOLS, names::HASH, names::SLOT].map(String::from));
        } else {
            included.push(names::TENANT.to_owned());
        }
        set_list(&mut self.parameters, "include_fields", &included);
        set_list(&mut self.parameters, "exclude_fields", &excluded);
        Ok(())
    }

    /// Translates a list of any keys of a document, declared or not. A wildcard is for declared ones.
    fn stored_names(
        &self,
        parameter: &str,
        translator: &Translator,
    ) -> Result<Vec<String>, InvalidSearch> {
        let (schema, mut stored) = (translator.schema, Vec::new());
        let may_be_unindexed = schema.has_patterns() || !schema.unchecked().is_empty();
        for name in list(&self.parameters, parameter) {
            let prefix = name.strip_suffix('*');
            if name.starts_with('$') {
                return Err(InvalidSearch::new(parameter, Unusable::Join));
            } else if prefix.unwrap_or(&name).contains(['$', '(', ')', '*']) {
                return Err(InvalidSearch::new(parameter, format!("{name:?} is not a field name")));
            }
            let Some(prefix) = prefix else {
                stored.extend(may_be_unindexed.then(|| names::unindexed_key(&name)));
                stored.push(names::stored_key(&name).into_owned());
                continue;
            };
            let fields: Vec<&Field> = translator.expand(&name).unwrap_or_default();
            stored.extend("id".starts_with(prefix).then(|| "id".to_owned()));
            stored.extend(fields.into_iter().map(stored_name));
            // A list that includes nothing must not turn into none, which would include everything.
            stored.push(names::SLOT.to_owned());
        }
        Ok(stored)
    }
}
