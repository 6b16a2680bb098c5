//! Semantic and hybrid searches. They name an embedded field, so Penstock has to embed their `q`.

use penstock_domain::{embed::Embedded, schema::Schema};

use super::{
    InvalidSearch, QueryText, Search,
    query::PER_FIELD_LISTS,
    sort::VECTOR_DISTANCE,
    syntax::{list, set_list, text},
};
use crate::{
    names,
    release::{Release, Requirement},
};

/// How many nearest neighbours a search can page through, unless it sets `k`.
const DEFAULT_K: usize = 250;

impl Search {
    /// The text whose vector has to be given to `set_vector` before this search can run.
    pub fn query_text(&self) -> Option<&QueryText> {
        self.query_text.as_ref()
    }

    pub fn set_vector(&mut self, vector: &[f32]) {
        let numbers = serde_json::to_string(vector).unwrap_or_default();
        let query = text(&self.parameters, "vector_query").replacen("[]", &numbers, 1);
        self.parameters.insert("vector_query".into(), query.into());
    }

    /// Decides the vector query, the order of its hits, and the release that it needs.
    pub(super) fn plan_vector_query(&mut self, schema: &Schema) -> Result<(), InvalidSearch> {
        let had_query = self.parameters.contains_key("vector_query");
        let named_field = self.build_vector_query(schema)?;
        let mut order = list(&self.parameters, "sort_by");
        let by_distance = |key: &String| key.split([':', '(']).next() == Some(VECTOR_DISTANCE);
        if !(had_query || named_field) && order.iter().any(by_distance) {
            let reason = "_vector_distance needs a vector_query, or an embedded field in query_by";
            return Err(InvalidSearch::new("sort_by", reason));
        }
        let mut require = |parameter, feature| {
            self.requirements.push(Requirement::new(parameter, feature, Release::V0_25));
        };
        if !self.parameters.contains_key("vector_query") {
            // The search box is empty, so there are no distances to sort by.
            order.retain(|key| !by_distance(key));
        } else if !matches!(text(&self.parameters, "q"), "" | "*") {
            require("q", "hybrid search, by words and a vector at once,");
        } else if order == [format!("{VECTOR_DISTANCE}:asc")] {
            // This order is the default, and 0.24 does not know its name.
            order.clear();
        } else if !order.is_empty() {
            require("sort_by", "sorting a vector search");
        }
        set_list(&mut self.parameters, "sort_by", &order);
        Ok(())
    }

    /// Turns an embedded field in `query_by`, or an empty vector, into a vector query. `q` is kept
    /// only if `query_by` also has a text field, which makes the search hybrid. Returns false if
    /// the search names no embedded field, or brings its own vector for one.
    fn build_vector_query(&mut self, schema: &Schema) -> Result<bool, InvalidSearch> {
        let embedded = |name: &str| schema.embedded().find(|f| names::stored_key(f.name) == name);
        let invalid = |reason| InvalidSearch::new("vector_query", reason);
        let named = self.take_from_query_by(embedded)?;
        let given = text(&self.parameters, "vector_query").to_owned();
        let is_by_id = given.contains(" id:");
        if is_by_id && self.restricted {
            return Err(invalid("a token cannot search by an id, which its filter may hide"));
        }
        let (field, query) = match (named, given.split_once(':')) {
            (None, None) => return Ok(false),
            (Some(field), None) => (field, "([])"),
            (Some(field), Some((name, _))) if names::stored_key(field.name) != name => {
                return Err(invalid("it names another field than query_by does"));
            }
            (Some(field), Some((_, query))) => (field, query),
            (None, Some((_, query))) if is_by_id || !query.starts_with("([]") => return Ok(false),
            (None, Some((name, query))) => {
                let reason = "give the numbers: only a field with embed can make them from q";
                (embedded(name).ok_or_else(|| invalid(reason))?, query)
            }
        };
        if let Some(options) = query.strip_prefix("([]").filter(|_| !is_by_id) {
            let words = field.text([text(&self.parameters, "q")]).filter(|q| q != "*");
            let Some(text) = words else {
                // An empty search box shows everything, as it does in a keyword search.
                self.parameters.remove("vector_query");
                self.parameters.insert("q".into(), "*".into());
                return Ok(true);
            };
            let k = if options.contains(" k:") { "".into() } else { format!(", k:{DEFAULT_K}") };
            let query = format!("{}:([]{k}{options}", names::stored_key(field.name));
            self.parameters.insert("vector_query".into(), query.into());
            let (model, dimensions) = (field.embed.model.clone(), field.dimensions);
            self.query_text = Some(QueryText { model, dimensions, text });
        }
        if !self.parameters.contains_key("query_by") {
            self.original_q = self.parameters.insert("q".into(), "*".into());
        }
        Ok(true)
    }

    /// Removes the embedded field from `query_by`, and its item from the other per-field lists.
    fn take_from_query_by<'a>(
        &mut self,
        embedded: impl Fn(&str) -> Option<Embedded<'a>>,
    ) -> Result<Option<Embedded<'a>>, InvalidSearch> {
        let fields = list(&self.parameters, "query_by");
        let mut found = (0..).zip(&fields).filter_map(|(at, name)| Some((at, embedded(name)?)));
        let Some((place, field)) = found.next() else { return Ok(None) };
        if found.next().is_some() {
            return Err(InvalidSearch::new("query_by", "a search takes one embedded field"));
        }
        for parameter in PER_FIELD_LISTS.into_iter().chain(["query_by"]) {
            let mut items = list(&self.parameters, parameter);
            if items.len() == fields.len() {
                items.remove(place);
                set_list(&mut self.parameters, parameter, &items);
            }
        }
        Ok(Some(field))
    }
}
