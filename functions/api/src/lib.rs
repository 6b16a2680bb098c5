//! Penstock's HTTP API: one router, served by Lambda and by `penstock serve` alike.
//!
//! A *dialect* is a family of routes with its own request, answer and error formats. `native`,
//! `typesense` and `swiftype` only translate to and from the `auth`, `ingest` and `search`
//! services, which know no dialect. `router` is the one module that lists the dialects.
//! `operator` serves the operator's tasks. `admission` keeps each tenant within its share, and
//! `server` listens where Lambda does not.

mod activity;
mod admission;
mod auth;
mod cluster_watch;
mod http;
mod ingest;
mod lookups;
mod native;
mod openapi;
mod operator;
mod prelude;
mod router;
mod routing;
mod search;
mod server;
mod state;
mod swiftype;
mod typesense;

pub use admission::limits::store_for_worker;
pub use router::{Event, handle_event, openapi, route_list, router};
pub use server::serve;
pub use state::{Api, ApiSettings};
