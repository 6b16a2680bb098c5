//! Turns Typesense's answer into the caller's: their ids, their field names and nothing of ours.

use serde_json::{Value, json};

use crate::{Search, names};

impl Search {
    /// The answer of an index whose collection has not been made yet.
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
                "q": self.words.as_ref().or(self.parameters.get("q")),
            },
            "search_cutoff": false, "search_time_ms": 0,
        })
    }
}

pub(crate) fn clean(search: &Search, mut answer: Value) -> Value {
    let clean_hit = |hit: &mut Value| clean_hit(search, hit);
    each(&mut answer, "hits").for_each(clean_hit);
    each(&mut answer, "grouped_hits").flat_map(|group| each(group, "hits")).for_each(clean_hit);
    for facet in each(&mut answer, "facet_counts") {
        rename(facet.get_mut("field_name"));
        each(facet, "counts").for_each(|count| escape(search, count.get_mut("highlighted")));
        // Newer versions count this over the whole collection.
        if let Some(Value::Object(stats)) = facet.get_mut("stats").filter(|_| search.restricted) {
            stats.remove("total_values");
        }
    }
    if let Some(name) = answer.pointer_mut("/request_params/collection_name") {
        *name = search.name.clone().into();
    }
    if let Some((q, words)) = answer.pointer_mut("/request_params/q").zip(search.words.as_ref()) {
        *q = words.clone();
    }
    let found = answer["found"].clone();
    if let Some(total) = answer.get_mut("out_of").filter(|_| search.restricted) {
        *total = found;
    }
    answer
}

fn each<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn clean_hit(search: &Search, hit: &mut Value) {
    // Typesense leaves a key such as `maker.fax` behind for each null inside a declared object.
    if let Some(Value::Object(fields)) = hit.get_mut("document") {
        let is_object = |parent: &str| search.objects.iter().any(|name| name == parent);
        fields.retain(|key, _| !key.split_once('.').is_some_and(|(parent, _)| is_object(parent)));
    }
    for part in ["document", "highlight", "geo_distance_meters"] {
        if let Some(Value::Object(fields)) = hit.get_mut(part) {
            let callers =
                |(key, value): (String, _)| Some((names::callers_key(&key)?.into(), value));
            *fields = std::mem::take(fields).into_iter().filter_map(callers).collect();
        }
    }
    each(hit, "highlights").for_each(|highlight| rename(highlight.get_mut("field")));
    escape(search, hit.get_mut("highlight"));
    escape(search, hit.get_mut("highlights"));
    if let Some(Value::String(id)) = hit.pointer_mut("/document/id")
        && let Some(callers) = names::callers_id(id)
    {
        *id = callers;
    }
}

fn escape(search: &Search, highlight: Option<&mut Value>) {
    if let Some((tags, highlight)) = search.tags.as_ref().zip(highlight) {
        tags.escape(highlight);
    }
}

fn rename(field: Option<&mut Value>) {
    if let Some(Value::String(name)) = field
        && let Some(callers) = names::callers_key(name)
    {
        *name = callers.to_owned();
    }
}
