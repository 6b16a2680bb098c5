//! Which documents a search may pin, and which of their fields it returns.

use penstock_wire::Kind;

use super::{
    InvalidSearch, Search,
    fields::{Unusable, stored_name},
    request::MAX_PREFIX_CANDIDATES,
    syntax::{list, set_list, text},
    translator::Translator,
};
use crate::{
    names,
    release::{Release, Requirement},
};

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

    /// Closes the ways in which a search would show a hidden field without naming it.
    pub(super) fn guard_hidden_fields(
        &mut self,
        translator: &Translator,
    ) -> Result<(), InvalidSearch> {
        let (parameters, hidden) = (&mut self.parameters, &translator.hidden);
        if !hidden.is_empty() && parameters.contains_key("facet_return_parent") {
            let reason = "a key that hides fields cannot use it, since a parent may hold one";
            return Err(InvalidSearch::new("facet_return_parent", reason));
        }
        let sorting_field = translator.schema.options().default_sorting_field.as_deref();
        if !sorting_field.is_some_and(|name| hidden.hides(name)) {
            return Ok(());
        }
        let candidates = text(parameters, "max_filter_by_candidates").parse::<usize>();
        if translator.has_prefix && candidates.is_ok_and(|count| count < MAX_PREFIX_CANDIDATES) {
            let reason = "this key hides the field by which the candidates would be chosen";
            return Err(InvalidSearch::new("max_filter_by_candidates", reason));
        }
        // These are the order and the choice of words in an index that has no such field.
        parameters.insert("rank_tokens_by".into(), "frequency".into());
        let order = match (text(parameters, "q"), parameters.contains_key("vector_query")) {
            ("*", true) => {
                let feature = "a search with a key that hides the default sorting field";
                self.requirements.push(Requirement::new("vector_query", feature, Release::V0_25));
                "_vector_distance:asc,_seq_id:desc"
            }
            ("*", false) => "_seq_id:desc",
            _ => "_text_match:desc,_seq_id:desc",
        };
        parameters.entry("sort_by").or_insert(order.into());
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
            fields.extend(
                prefix
                    .strip_suffix('.')
                    .and_then(|object| translator.field(object).ok())
                    .filter(|field| field.field_type.kind == Kind::Object),
            );
            stored.extend("id".starts_with(prefix).then(|| "id".to_owned()));
            stored.extend(fields.into_iter().map(stored_name));
            // A list that includes nothing must not turn into none, which would include everything.
            stored.push(names::SLOT.to_owned());
        }
        Ok(stored)
    }
}
