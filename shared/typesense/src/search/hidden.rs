//! Keeps a search from showing a hidden field that it does not name. `fields` refuses those that it names.

use super::{
    InvalidSearch, Search, request::MAX_PREFIX_CANDIDATES, syntax::text, translator::Translator,
};
use crate::release::{Release, Requirement};

impl Search {
    /// Refuses a facet's parents, and keeps a hidden default sorting field from ranking anything.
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
}
