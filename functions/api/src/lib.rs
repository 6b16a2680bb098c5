//! Penstock's HTTP API: one router, served by Lambda and by `penstock serve` alike.
//!
//! A *dialect* is a family of routes with its own request, answer and error formats. `native`,
//! `typesense` and `swiftype` only translate to and from the `auth`, `ingest` and `search`
//! services, which know no dialect. `router` is the one module that lists the dialects.

mod auth;
mod http;
mod ingest;
mod native;
mod openapi;
mod prelude;
mod router;
mod routing;
mod search;
mod state;
mod swiftype;
mod typesense;

pub use router::{Event, handle_event, openapi, route_list, router};
pub use state::{Api, ApiSettings};
