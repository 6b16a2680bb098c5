//! Penstock's own dialect: the `/v1` API, the monitoring routes and the console.
//!
//! Each file of routes starts with their declarations, followed by their handlers.

mod accepted;
mod connectors;
mod console;
mod documents;
mod failures;
mod indexes;
mod jobs;
mod keys;
pub(crate) mod links;
mod monitoring;
mod page;
mod search;
mod writes;

use async_trait::async_trait;
use axum::{body::Body, http::request::Parts};
use penstock_wire::Refusal;

use crate::{
    http::{
        extract::authorization,
        problem::{ErrorFormat, Problem, Result},
    },
    routing::{dialect::Dialect, route::Route},
};

pub(crate) struct Native;

#[async_trait]
impl Dialect for Native {
    fn routes(&self) -> Vec<Route> {
        let groups = [
            indexes::routes(),
            writes::routes(),
            documents::routes(),
            jobs::routes(),
            failures::routes(),
            search::routes(),
            connectors::routes(),
            keys::routes(),
            monitoring::routes(),
            console::routes(),
        ];
        groups.into_iter().flatten().collect()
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
