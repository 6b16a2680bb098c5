//! Swiftype's Site Search API, as a translation to and from Penstock's own writes and searches.

mod convert;
pub(crate) mod credentials;
mod documents;
mod engines;
mod fields;
mod options;
mod place;
mod receipts;
mod routes;
mod search;
mod writes;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use chrono::{DateTime, SecondsFormat, Utc};
use penstock_domain::limits;
pub(crate) use routes::router;
pub use routes::swiftype_route_list;
use serde_json::Value;

use crate::problem::{Problem, Result};

const BASE: &str = "/api/v1";

fn missing(parameter: &str) -> String {
    format!("Missing required parameter: {parameter}")
}

fn timestamp(time: DateTime<Utc>) -> Value {
    time.to_rfc3339_opts(SecondsFormat::Secs, true).into()
}

/// Swiftype's answers have no cursor, so one that Lambda could not send is refused rather than cut.
fn whole(answer: &Value, advice: &str) -> Result<Response> {
    let text = answer.to_string();
    if text.len() > limits::SEARCH_BYTES {
        return Err(Problem::invalid(format!("the answer is over 4 MiB: {advice}")));
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], text).into_response())
}
