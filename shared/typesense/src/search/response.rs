//! Translates Typesense's response back: the caller's ids and field names, and no internal fields.

use serde_json::{Value, json};

use super::Search;
use crate::names;

impl Search {
    /// The response for an index whose collection does not exist yet.
    pub fn no_hits(&self) -> Value {
        let number = |name, default: u64| {
            self.parameters.get(name).and_then(|v| v.as_str()?.parse().ok()).unwrap_or(default)
        };
        let hits = if self.parameters.contains_key("group_by") { "grouped_hits" } else { "hits" };
        json!({
            "facet_counts": [], "found": 0, hits: [], "out_of": 0, "page": number("page", 1),
            "request_params": {
                "collection_name": self.name,
                "per_page": number("per_page", 10),
                "q": self.original_q.as_ref().or(self.parameters.get("q")),
            },
            "search_cutoff": false, "search_time_ms": 0,
        })
    }

    pub(super) fn translate_response(&self, mut answer: Value) -> Value {
        let translate = |hit: &mut Value| self.translate_hit(hit);
        items(&mut answer, "hits").for_each(translate);
        items(&mut answer, "grouped_hits").flat_map(|it| items(it, "hits")).for_each(translate);
        for facet in items(&mut answer, "facet_counts") {
            rename(facet.get_mut("field_name"));
            items(facet, "counts").for_each(|count| self.escape(count.get_mut("highlighted")));
            // Newer versions count this over the whole collection, which a token must not reveal.
            if let Some(Value::Object(stats)) = facet.get_mut("stats").filter(|_| self.restricted) {
                stats.remove("total_values");
            }
        }
        if let Some(name) = answer.pointer_mut("/request_params/collection_name") {
            *name = self.name.clone().into();
        }
        if let (Some(q), Some(own)) = (answer.pointer_mut("/request_params/q"), &self.original_q) {
            *q = own.clone();
        }
        let found = answer["found"].clone();
        if let Some(total) = answer.get_mut("out_of").filter(|_| self.restricted) {
            *total = found;
        }
        answer
    }

    fn translate_hit(&self, hit: &mut Value) {
        // Typesense leaves a key such as `maker.fax` behind for each null inside a declared object.
        if let Some(Value::Object(fields)) = hit.get_mut("document") {
            let is_object = |(parent, _): (&str, &str)| self.objects.iter().any(|it| it == parent);
            fields.retain(|key, _| !key.split_once('.').is_some_and(is_object));
        }
        for part in ["document", "highlight", "geo_distance_meters"] {
            if let Some(Value::Object(fields)) = hit.get_mut(part) {
                let callers =
                    |(key, value): (String, _)| Some((names::callers_key(&key)?.into(), value));
                *fields = std::mem::take(fields).into_iter().filter_map(callers).collect();
            }
        }
        items(hit, "highlights").for_each(|highlight| rename(highlight.get_mut("field")));
        self.escape(hit.get_mut("highlight"));
        self.escape(hit.get_mut("highlights"));
        if let Some(Value::String(id)) = hit.pointer_mut("/document/id")
            && let Some(callers) = names::callers_id(id)
        {
            *id = callers;
        }
    }

    fn escape(&self, highlight: Option<&mut Value>) {
        if let Some((tags, highlight)) = self.tags.as_ref().zip(highlight) {
            tags.escape(highlight);
        }
    }
}

fn items<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Restores the caller's name for a field.
fn rename(field: Option<&mut Value>) {
    if let Some(Value::String(name)) = field
        && let Some(callers) = names::callers_key(name)
    {
        *name = callers.to_owned();
    }
}
