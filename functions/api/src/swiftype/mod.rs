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

use chrono::{DateTime, SecondsFormat, Utc};
pub(crate) use routes::router;
pub use routes::swiftype_route_list;
use serde_json::Value;

const BASE: &str = "/api/v1";

fn missing(parameter: &str) -> String {
    format!("Missing required parameter: {parameter}")
}

fn timestamp(time: DateTime<Utc>) -> Value {
    time.to_rfc3339_opts(SecondsFormat::Secs, true).into()
}
