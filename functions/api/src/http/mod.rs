//! HTTP plumbing that every dialect shares. Nothing here knows a route or a dialect.

pub(crate) mod base_url;
pub(crate) mod body;
pub(crate) mod cors;
pub(crate) mod extract;
pub(crate) mod footprint;
pub(crate) mod gateway;
pub(crate) mod named;
pub(crate) mod problem;
pub(crate) mod request_log;
pub(crate) mod response;
pub(crate) mod spool;
