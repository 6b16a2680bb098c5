//! Runs several searches as a union, whose hits Typesense merges into one list.

use std::time::Instant;

use penstock_domain::json::{self, Entries, Entry};
use serde_json::json;

use super::{
    Search,
    response::{ResponseWriter, copy},
    send::{multi_search_call, search_error},
    syntax::text,
};
use crate::{
    Error, Result, Typesense,
    release::{Release, Requirement},
};

/// The parameters that are for the union as a whole. Its first search gives them.
const PAGING: [&str; 4] = ["page", "per_page", "offset", "limit_hits"];

impl Typesense {
    /// The JSON of the response to a union of which no search can find anything.
    pub fn empty_union() -> String {
        let empty = json!({
            "found": 0, "hits": [], "out_of": 0, "page": 1, "search_cutoff": false, "search_time_ms": 0,
            "union_request_params": [],
        });
        empty.to_string()
    }

    /// Returns the JSON of a union's response. Each search comes with its place in the caller's list.
    pub async fn union(
        &self,
        searches: &[(usize, &Search)],
        remove_duplicates: Option<bool>,
        deadline: Instant,
    ) -> Result<String> {
        let Some((_, first)) = searches.first() else { return Ok(Self::empty_union()) };
        let mut requirements = vec![Requirement::new("union", "it", Release::V28)];
        if remove_duplicates == Some(true) {
            requirements.push(Requirement::new("remove_duplicates", "it", Release::V30));
        }
        self.release(deadline).await?.check(&requirements).map_err(Error::BadRequest)?;
        let paging = PAGING.map(|name| (name, text(&first.parameters, name)));
        let paging = Vec::from_iter(paging.into_iter().filter(|(_, value)| !value.is_empty()));

        // A second try, for a collection that holds a document with another tenant's tag.
        for filters_by_tenant in [false, true] {
            let parameters = |(_, search): &(usize, &Search)| match filters_by_tenant {
                true => search.parameters_with_tenant_filter(),
                false => search.parameters.clone(),
            };
            let each = Vec::from_iter(searches.iter().map(parameters));
            let mut body = json!({"union": true, "searches": each});
            if let Some(remove) = remove_duplicates {
                body["remove_duplicates"] = remove.into();
            }
            let call = multi_search_call(body.to_string()).query(&paging);
            let answer = self.send(call, deadline).await?;
            let Entries(response) = serde_json::from_slice(&answer)?;
            if let Some(error) = search_error(&response) {
                return Err(error);
            } else if let Some(translated) = translate(searches, &response)? {
                return Ok(translated);
            }
        }
        Err(Error::Outage("it returned a document that is not this tenant's".to_owned()))
    }
}

/// The response as its caller is to see it. `None` if a hit has another tenant's tag.
fn translate(
    searches: &[(usize, &Search)],
    response: &[Entry],
) -> serde_json::Result<Option<String>> {
    let mut writers =
        Vec::from_iter(searches.iter().map(|(_, search)| ResponseWriter::new(search)));
    let restricted = searches.iter().any(|(_, search)| search.restricted);
    let (mut out, entries) = (String::new(), response.iter().map(|(key, value)| (key, *value)));
    json::push_object(&mut out, entries, |out, key, value| match key {
        "hits" => json::push_array(out, json::items(value)?, |out, hit| {
            let hit = json::entries(hit)?;
            let index: usize = json::parse_value(&hit, "search_index")?;
            let unknown = || serde::de::Error::custom("a hit is of no search");
            let (writer, (place, _)) =
                writers.get_mut(index).zip(searches.get(index)).ok_or_else(unknown)?;
            json::push_object(out, hit, |out, key, value| match key {
                "search_index" => copy(out, &place.to_string()),
                _ => writer.push_part_of_hit(out, key, value),
            })
        }),
        "union_request_params" => {
            let each = json::items(value)?.into_iter().zip(&writers);
            json::push_array(out, each, |out, (parameters, writer)| {
                writer.push_parameters(out, parameters)
            })
        }
        "facet_counts" => writers[0].push_facets(out, value),
        "out_of" if restricted => copy(out, json::value_of(response, "found").unwrap_or("0")),
        "found" | "out_of" | "page" | "search_cutoff" | "search_time_ms" | "metadata" => {
            copy(out, value)
        }
        // A later release may add more that holds documents, which would not have been translated.
        _ => copy(out, "null"),
    })?;
    Ok(writers.iter().all(|writer| !writer.has_foreign_hit).then_some(out))
}
