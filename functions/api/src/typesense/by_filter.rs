//! Deleting and updating by filter, and truncating. Typesense's clients cannot force, so none is held.

use std::io::{Cursor, Read};

use penstock_domain::{
    request_body,
    run::ByFilterStage,
    schema::Schema,
    selector::{Selector, UnknownFields},
};
use penstock_wire::{DocumentId, Refusal, Results};

use super::documents::WriteQuery;
use crate::{
    http::spool::{self, Spool},
    ingest::by_filter::Extent,
    prelude::*,
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct FilterQuery {
    filter_by: Option<String>,
    validate_field_names: Option<bool>,
}

impl FilterQuery {
    /// `None` if the filter is missing or empty.
    pub fn selector(&self, schema: &Schema) -> Result<Option<Selector>> {
        let unknown = match self.validate_field_names {
            Some(false) => UnknownFields::MatchNothing,
            _ => UnknownFields::Refuse,
        };
        let filter = self.filter_by.as_deref().filter(|text| !text.trim().is_empty());
        let selector = filter.map(|filter| Selector::new(filter, schema, unknown));
        selector.transpose().map_err(Problem::invalid)
    }

    /// The selector of a write, which needs a filter. An empty one selects nothing.
    fn required(&self, schema: &Schema) -> Result<Selector> {
        match self.filter_by {
            Some(_) => Ok(self.selector(schema)?.unwrap_or(Selector::NOTHING)),
            None => Err(Problem::invalid("Parameter `filter_by` must be provided.")),
        }
    }
}

pub(super) async fn update(
    filter: Query<FilterQuery>,
    write: Query<WriteQuery>,
    request: WriteRequest,
) -> Result<Response> {
    let schema = &request.index.live.schema;
    let selector = match filter.filter_by.as_deref().map(str::trim) {
        Some("*") => Selector::EVERYTHING,
        _ => filter.required(schema)?,
    };
    let patch = request_body::single(&request.body.0).map_err(|_| Problem::invalid("Bad JSON."))?;
    let patch = Some((patch, write.format(schema)?));
    let accepted = request.write_by_filter(selector, patch, Extent::All, |_, _| Ok(())).await?;
    let results = results_of(&accepted)?;
    let updated = results.updated + results.unchanged + results.stale;
    Ok((accepted.quota_warning, Json(json!({"num_updated": updated}))).into_response())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct DeleteQuery {
    #[serde(default)]
    truncate: bool,
    #[serde(default)]
    return_id: bool,
    #[serde(default)]
    return_doc: bool,
}

pub(super) async fn delete(
    filter: Query<FilterQuery>,
    query: Query<DeleteQuery>,
    request: WriteRequest,
) -> Result<Response> {
    let selector = match (query.truncate, &filter.filter_by) {
        (false, _) => filter.required(&request.index.live.schema)?,
        (true, None) => Selector::EVERYTHING,
        (true, Some(_)) => return Err(Problem::invalid("Give either `truncate` or `filter_by`.")),
    };
    let (mut documents, mut ids) = (Spool::new(&request.cx.ticket), Spool::new(&request.cx.ticket));
    let gather = |id: &DocumentId, document: &str| {
        if query.return_doc {
            documents.push_item(",", document)?;
        }
        if query.return_id { ids.push_item(",", &json!(id).to_string()) } else { Ok(()) }
    };
    let accepted = request.write_by_filter(selector, None, Extent::All, gather).await?;

    let deleted = results_of(&accepted)?.deleted;
    let list = |key: &str, items: Spool| {
        let (start, end) =
            if items.is_empty() { (String::new(), "") } else { (format!(r#""{key}":["#), "],") };
        items.into_reader().map(|items| Cursor::new(start).chain(items).chain(end.as_bytes()))
    };
    let end = Cursor::new(format!(r#""num_deleted":{deleted}}}"#));
    let answer = b"{".chain(list("documents", documents)?).chain(list("ids", ids)?).chain(end);
    Ok(([(header::CONTENT_TYPE, "application/json")], spool::into_body(answer)).into_response())
}

/// Refuses to report the counts of a retry's earlier request, unless that has been through the index.
fn results_of(AcceptedWrites { job, .. }: &AcceptedWrites) -> Result<Results> {
    let is_writing =
        job.progress.as_ref().is_some_and(|it| it.stage == <&str>::from(ByFilterStage::Write));
    if is_writing || job.error.is_some() {
        let detail =
            "the request with this Idempotency-Key has not got to its end; use another key";
        return Err(Problem::new(Refusal::IdempotencyConflict, detail));
    }
    Ok(job.results)
}
