//! The OpenAPI description. A test generates docs/openapi.json from the routes, and the server
//! embeds that file, so start-up spends no time on it.
//!
//! To update it: `UPDATE_OPENAPI=1 cargo test --workspace --test suite openapi_file`.

pub(crate) mod document;
pub(crate) mod parameters;
pub(crate) mod raw_schemas;
