//! Which fields of its hits a search returns.

use super::{
    InvalidSearch, Search,
    fields::{Unusable, stored_name},
    syntax::{list, set_list},
    translator::Translator,
};
use crate::names;

impl Search {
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
            } else if prefix.unwrap_or(&name).contains(['$', '(', ')', '*', ',']) {
                return Err(InvalidSearch::new(parameter, format!("{name:?} is not a field name")));
            }
            let Some(prefix) = prefix else {
                stored.extend(may_be_unindexed.then(|| names::unindexed_key(&name)));
                stored.push(names::stored_key(&name).into_owned());
                continue;
            };
            let mut fields = translator.expand(&name).unwrap_or_default();
            fields.retain(|field| field.embed.is_none() || parameter == "exclude_fields");
            // The object's own name also reaches the fields in it that no list can name.
            let object = prefix.strip_suffix('.').and_then(|name| translator.field(name).ok());
            fields.extend(object.filter(|field| field.is_indexed_object()));
            stored.extend("id".starts_with(prefix).then(|| "id".to_owned()));
            stored.extend(fields.into_iter().map(stored_name));
            // A list that includes nothing must not turn into none, which would include everything.
            stored.push(names::SLOT.to_owned());
        }
        Ok(stored)
    }
}
