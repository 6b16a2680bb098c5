//! Translates Typesense's response back: the caller's ids and field names, and no internal fields.
//!
//! It works on the text, and copies whatever does not change. Building a tree of the documents would
//! cost more than many a search does.

use std::borrow::Cow;

use penstock_domain::json::{self, Entries, Entry};
use serde_json::{Result, json};

use super::Search;
use crate::names;

impl Search {
    /// The response for an index whose collection does not exist yet.
    pub fn no_hits(&self) -> String {
        let number = |name, default: u64| {
            self.parameters.get(name).and_then(|v| v.as_str()?.parse().ok()).unwrap_or(default)
        };
        let hits = if self.parameters.contains_key("group_by") { "grouped_hits" } else { "hits" };
        let response = json!({
            "facet_counts": [], "found": 0, hits: [], "out_of": 0, "page": number("page", 1),
            "request_params": {
                "collection_name": self.name,
                "per_page": number("per_page", 10),
                "q": self.original_q.as_ref().or(self.parameters.get("q")),
            },
            "search_cutoff": false, "search_time_ms": 0,
        });
        response.to_string()
    }

    /// The response as its caller is to see it. `None` if a hit has another tenant's tag.
    pub(super) fn translate_response(&self, response: &[Entry]) -> Result<Option<String>> {
        let mut out = String::with_capacity(response.iter().map(|(_, it)| it.len() + 24).sum());
        let mut writer = ResponseWriter { search: self, has_foreign_hit: false };
        writer.push_response(&mut out, response)?;
        Ok((!writer.has_foreign_hit).then_some(out))
    }
}

/// Each `push_` method appends the translation of one part of a response.
struct ResponseWriter<'a> {
    search: &'a Search,
    has_foreign_hit: bool,
}

impl ResponseWriter<'_> {
    fn push_response(&mut self, out: &mut String, response: &[Entry]) -> Result<()> {
        let entries = response.iter().map(|(key, value)| (key, *value));
        json::push_object(out, entries, |out, key, value| match key {
            "hits" => self.push_hits(out, value),
            "grouped_hits" => push_objects(out, value, |out, key, value| match key {
                "hits" => self.push_hits(out, value),
                _ => copy(out, value),
            }),
            "facet_counts" => self.push_facets(out, value),
            "request_params" => self.push_parameters(out, value),
            "out_of" if self.search.restricted => {
                copy(out, json::value_of(response, "found").unwrap_or("0"))
            }
            _ => copy(out, value),
        })
    }

    fn push_hits(&mut self, out: &mut String, hits: &str) -> Result<()> {
        push_objects(out, hits, |out, key, value| match key {
            "document" => self.push_document(out, value),
            "highlight" if value.starts_with('{') => {
                let fields = json::entries(value)?;
                json::push_object(out, callers(&fields), |out, _, it| self.push_highlight(out, it))
            }
            "highlights" => push_objects(out, value, |out, key, value| match key {
                "field" => push_field_name(out, value),
                "matched_tokens" => copy(out, value),
                _ => self.push_highlight(out, value),
            }),
            "geo_distance_meters" if value.starts_with('{') => {
                json::push_object(out, callers(&json::entries(value)?), |out, _, it| copy(out, it))
            }
            _ => copy(out, value),
        })
    }

    fn push_document(&mut self, out: &mut String, document: &str) -> Result<()> {
        let mut fields = json::entries(document)?;
        // Only a wildcard in `exclude_fields` can hide the tag, and such a search filters on it.
        let tag = json::value_of(&fields, names::TENANT);
        self.has_foreign_hit |= tag.is_some_and(|tag| tag.trim_matches('"') != self.search.tenant);
        // Typesense leaves a key such as `maker.fax` behind for each null inside a declared object.
        let is_object =
            |(parent, _): (&str, &str)| self.search.objects.iter().any(|it| it == parent);
        fields.retain(|(key, _)| !key.split_once('.').is_some_and(is_object));
        json::push_object(out, callers(&fields), |out, key, value| match key {
            "id" if value.contains('~') => {
                push_renamed(out, value, |id| names::callers_id(id).map(Cow::Owned))
            }
            _ => copy(out, value),
        })
    }

    fn push_highlight(&self, out: &mut String, highlight: &str) -> Result<()> {
        match &self.search.tags {
            Some(tags) => tags.push_escaped(out, highlight),
            None => copy(out, highlight),
        }
    }

    fn push_facets(&self, out: &mut String, facets: &str) -> Result<()> {
        push_objects(out, facets, |out, key, value| match key {
            "field_name" => push_field_name(out, value),
            "counts" if self.search.tags.is_some() => {
                push_objects(out, value, |out, key, value| match key {
                    "highlighted" => self.push_highlight(out, value),
                    _ => copy(out, value),
                })
            }
            // Newer versions count `total_values` over the whole collection, which a token must
            // not reveal.
            "stats" if self.search.restricted => {
                let stats = json::entries(value)?.into_iter();
                let stats = stats.filter(|(key, _)| key != "total_values");
                json::push_object(out, stats, |out, _, value| copy(out, value))
            }
            _ => copy(out, value),
        })
    }

    fn push_parameters(&self, out: &mut String, parameters: &str) -> Result<()> {
        let Search { name, original_q, .. } = self.search;
        json::push_object(out, json::entries(parameters)?, |out, key, value| {
            match (key, original_q) {
                ("collection_name", _) => json::push_string(out, name),
                ("q", Some(q)) => out.push_str(&q.to_string()),
                _ => out.push_str(value),
            }
            Ok(())
        })
    }
}

fn copy(out: &mut String, value: &str) -> Result<()> {
    out.push_str(value);
    Ok(())
}

/// Appends an array of objects, with whatever `push_value` appends for each of their values.
fn push_objects<'a>(
    out: &mut String,
    array: &'a str,
    mut push_value: impl FnMut(&mut String, &str, &'a str) -> Result<()>,
) -> Result<()> {
    let objects: Vec<Entries> = serde_json::from_str(array)?;
    json::push_array(out, objects, |out, object| json::push_object(out, object.0, &mut push_value))
}

/// The fields that are the caller's own, under the caller's names.
fn callers<'a>(fields: &'a [Entry]) -> impl Iterator<Item = (&'a str, &'a str)> {
    fields.iter().filter_map(|(key, value)| Some((names::callers_key(key)?, *value)))
}

fn push_field_name(out: &mut String, name: &str) -> Result<()> {
    push_renamed(out, name, |name| names::callers_key(name).map(Cow::Borrowed))
}

/// Appends a JSON string in the caller's spelling, if it has one.
fn push_renamed(
    out: &mut String,
    value: &str,
    callers: fn(&str) -> Option<Cow<str>>,
) -> Result<()> {
    let stored: String = serde_json::from_str(value)?;
    json::push_string(out, callers(&stored).as_deref().unwrap_or(&stored));
    Ok(())
}

#[cfg(test)]
mod tests;
