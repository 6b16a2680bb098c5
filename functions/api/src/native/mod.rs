//! Penstock's own dialect: the `/v1` API, the monitoring routes and the console.
//!
//! Each file of routes starts with their declarations, followed by their handlers.

mod accepted;
mod by_filter;
mod connectors;
mod console;
mod documents;
mod failures;
mod history;
mod indexes;
mod jobs;
mod keys;
pub(crate) mod links;
mod monitoring;
mod page;
mod rules;
mod search;
mod search_settings;
mod webhooks;
mod writes;

use async_trait::async_trait;
use axum::body::Body;
use penstock_wire::Refusal;

use crate::prelude::*;

pub(crate) struct Native;

#[async_trait]
impl Dialect for Native {
    fn routes(&self) -> Vec<Route> {
        let groups = [
            ("Indexes", indexes::routes()),
            ("Documents", writes::routes()),
            ("Documents", by_filter::routes()),
            ("Documents", documents::routes()),
            ("Jobs", jobs::routes()),
            ("Jobs", failures::routes()),
            ("History", history::routes()),
            ("Search", search::routes()),
            ("Relevance", rules::routes()),
            ("Relevance", search_settings::routes()),
            ("Connectors", connectors::routes()),
            ("Webhooks", webhooks::routes()),
            ("Keys", keys::routes()),
            ("Monitoring", monitoring::routes()),
            ("Operator", crate::operator::routes()),
            ("Console", console::routes()),
        ];
        let tag_all = |(tag, routes): (_, Vec<Route>)| routes.into_iter().map(move |r| r.tag(tag));
        groups.into_iter().flat_map(tag_all).collect()
    }

    async fn find_key(&self, parts: &Parts, _: &mut Body) -> Result<String> {
        let key = authorization(&parts.headers, "bearer").map(str::to_owned);
        key.ok_or_else(|| Problem::new(Refusal::Unauthorized, "send `Authorization: Bearer KEY`"))
    }

    fn error_format(&self) -> ErrorFormat {
        ErrorFormat::PROBLEM_DOCUMENT
    }

    fn document_paths(&self) -> &'static [&'static str] {
        &["/v1/indexes/{index}/documents"]
    }
}
