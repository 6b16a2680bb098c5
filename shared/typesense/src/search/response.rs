//! Translates Typesense's response back: the caller's ids and field names, and no internal fields.
//!
//! It works on the text, and copies whatever does not change. Building a tree of the documents would
//! cost more than many a search does.

use std::borrow::Cow;

use penstock_domain::json::{self, Entries, Entry};
use serde_json::{Result, Value, json};

use super::Search;
use crate::names;

impl Search {
    /// The response of a search that finds nothing, as in an index whose collection does not exist yet.
    pub fn no_hits(&self) -> String {
        let number = |name, default: u64| {
            self.parameters.get(name).and_then(|v| v.as_str()?.parse().ok()).unwrap_or(default)
        };
        let hits = if self.parameters.contains_key("group_by") { "grouped_hits" } else { "hits" };
        let response = json!({
            "facet_counts": Vec::from_iter(self.empty_facet_counts()), "found": 0, hits: [], "out_of": 0, "page": number("page", 1),
            "request_params": {
                "collection_name": self.name,
                "per_page": number("per_page", 10),
                "q": self.original_q.as_ref().or(self.parameters.get("q")),
            },
            "search_cutoff": false, "search_time_ms": 0,
        });
        response.to_string()
    }

    fn empty_facet_counts(&self) -> impl Iterator<Item = Value> {
        self.empty_facets.iter().map(|name| json!({"field_name": name, "counts": [], "stats": {}}))
    }

    fn is_empty_wildcard_facet(&self, facet: &[Entry]) -> bool {
        let name = || serde_json::from_str(json::value_of(facet, "field_name")?).ok();
        json::value_of(facet, "counts") == Some("[]")
            && name().is_some_and(|name| self.wildcard_facets.contains(&name))
    }

    /// The response as its caller is to see it. `None` if a hit has another tenant's tag.
    pub(super) fn translate_response(&self, response: &[Entry]) -> Result<Option<String>> {
        let mut out = String::with_capacity(response.iter().map(|(_, it)| it.len() + 24).sum());
        let mut writer = ResponseWriter::new(self);
        writer.push_response(&mut out, response)?;
        Ok((!writer.has_foreign_hit).then_some(out))
    }
}

/// Each `push_` method appends the translation of one part of a response.
pub(super) struct ResponseWriter<'a> {
    search: &'a Search,
    pub has_foreign_hit: bool,
}

impl<'a> ResponseWriter<'a> {
    pub fn new(search: &'a Search) -> Self {
        Self { search, has_foreign_hit: false }
    }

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
        push_objects(out, hits, |out, key, value| self.push_part_of_hit(out, key, value))
    }

    pub fn push_part_of_hit(&mut self, out: &mut String, key: &str, value: &str) -> Result<()> {
        match key {
            "document" => self.push_document(out, value),
            "highlight" if value.starts_with('{') => {
                let fields = json::entries(value)?;
                json::push_object(out, self.shown(&fields), |out, key, it| {
                    self.push_highlight(out, &self.without_omitted(key, it)?)
                })
            }
            "highlights" => push_objects(out, value, |out, key, value| match key {
                "field" => push_field_name(out, value),
                "matched_tokens" => copy(out, value),
                _ => self.push_highlight(out, value),
            }),
            "geo_distance_meters" if value.starts_with('{') => {
                json::push_object(out, self.shown(&json::entries(value)?), |out, _, it| {
                    copy(out, it)
                })
            }
            "collection" => push_name(out, &self.search.name),
            _ => copy(out, value),
        }
    }

    fn push_document(&mut self, out: &mut String, document: &str) -> Result<()> {
        let mut fields = json::entries(document)?;
        let tag = json::value_of(&fields, names::TENANT);
        self.has_foreign_hit |= tag.is_some_and(|tag| tag.trim_matches('"') != self.search.tenant);
        // Typesense leaves a key such as `maker.fax` behind for each null inside a declared object.
        let is_object =
            |(parent, _): (&str, &str)| self.search.objects.iter().any(|it| it == parent);
        fields.retain(|(key, _)| !key.split_once('.').is_some_and(is_object));
        json::push_object(out, self.shown(&fields), |out, key, value| match key {
            "id" if value.contains('~') => {
                push_renamed(out, value, |id| names::callers_id(id).map(Cow::Owned))
            }
            _ => copy(out, &self.without_omitted(key, value)?),
        })
    }

    /// The fields that are the caller's own and are not omitted, under the caller's names.
    fn shown<'b>(&self, fields: &'b [Entry]) -> impl Iterator<Item = (&'b str, &'b str)> {
        let own = fields.iter().filter_map(|(key, value)| Some((names::callers_key(key)?, *value)));
        own.filter(|(key, _)| !self.search.omitted.hides(key))
    }

    /// The value at a path, without the omitted fields inside it.
    fn without_omitted<'b>(&self, path: &str, value: &'b str) -> Result<Cow<'b, str>> {
        let (omitted, mut out) = (&self.search.omitted, String::new());
        match value.as_bytes() {
            [b'[', ..] if omitted.hides_part_of(path) => {
                let items = json::items(value)?;
                json::push_array(&mut out, items, |out, it| {
                    copy(out, &self.without_omitted(path, it)?)
                })?;
            }
            [b'{', ..] if omitted.hides_part_of(path) => {
                let mut entries = json::entries(value)?;
                entries.retain(|(key, _)| !omitted.hides(&format!("{path}.{key}")));
                json::push_object(&mut out, entries, |out, key, inner| {
                    copy(out, &self.without_omitted(&format!("{path}.{key}"), inner)?)
                })?;
            }
            _ => return Ok(Cow::Borrowed(value)),
        }
        Ok(Cow::Owned(out))
    }

    fn push_highlight(&self, out: &mut String, highlight: &str) -> Result<()> {
        match &self.search.tags {
            Some(tags) => tags.push_escaped(out, highlight),
            None => copy(out, highlight),
        }
    }

    pub fn push_facets(&mut self, out: &mut String, facets: &str) -> Result<()> {
        let search = self.search;
        let changes_counts =
            search.tags.is_some() || search.parameters.contains_key("facet_return_parent");
        let mut facets: Vec<Entries> = serde_json::from_str(facets)?;
        facets.retain(|Entries(facet)| !search.is_empty_wildcard_facet(facet));
        push_parsed_objects(out, facets, |out, key, value| match key {
            "field_name" => push_field_name(out, value),
            "counts" if changes_counts => push_objects(out, value, |out, key, value| match key {
                "highlighted" => self.push_highlight(out, value),
                // The parent of a value that is in no object is its whole record.
                "parent" if is_record(value, &search.tenant) => self.push_document(out, value),
                _ => copy(out, value),
            }),
            // Newer versions count `total_values` over the whole collection, which a token must
            // not reveal.
            "stats" if self.search.restricted => {
                let stats = json::entries(value)?.into_iter();
                let stats = stats.filter(|(key, _)| key != "total_values");
                json::push_object(out, stats, |out, _, value| copy(out, value))
            }
            _ => copy(out, value),
        })?;
        for empty in search.empty_facet_counts() {
            out.pop();
            out.extend((!out.ends_with('[')).then_some(','));
            out.extend([&empty.to_string(), "]"]);
        }
        Ok(())
    }

    pub fn push_parameters(&self, out: &mut String, parameters: &str) -> Result<()> {
        let Search { name, original_q, .. } = self.search;
        json::push_object(out, json::entries(parameters)?, |out, key, value| {
            match (key, original_q) {
                ("collection_name" | "collection", _) => json::push_string(out, name),
                ("q" | "first_q", Some(q)) => out.push_str(&q.to_string()),
                _ => out.push_str(value),
            }
            Ok(())
        })
    }
}

pub(super) fn copy(out: &mut String, value: &str) -> Result<()> {
    out.push_str(value);
    Ok(())
}

/// Appends an array of objects, with whatever `push_value` appends for each of their values.
fn push_objects<'a>(
    out: &mut String,
    array: &'a str,
    push_value: impl FnMut(&mut String, &str, &'a str) -> Result<()>,
) -> Result<()> {
    push_parsed_objects(out, serde_json::from_str(array)?, push_value)
}

fn push_parsed_objects<'a>(
    out: &mut String,
    objects: Vec<Entries<'a>>,
    mut push_value: impl FnMut(&mut String, &str, &'a str) -> Result<()>,
) -> Result<()> {
    json::push_array(out, objects, |out, object| json::push_object(out, object.0, &mut push_value))
}

fn is_record(value: &str, tenant: &str) -> bool {
    let entries = json::entries(value).unwrap_or_default();
    json::value_of(&entries, names::TENANT).is_some_and(|tag| tag.trim_matches('"') == tenant)
}

fn push_name(out: &mut String, name: &str) -> Result<()> {
    json::push_string(out, name);
    Ok(())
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
