//! The OpenAPI description. A test generates it and the server only carries the result, so no
//! release build compiles a schema library and no start-up spends time on it.
//!
//! To update it: `UPDATE_OPENAPI=1 cargo test --workspace --test suite openapi_file`.

#[cfg(feature = "openapi")]
mod bodies;
#[cfg(feature = "openapi")]
pub(crate) mod generate;
#[cfg(feature = "openapi")]
mod operation;
#[cfg(feature = "openapi")]
mod operations;
#[cfg(feature = "openapi")]
mod parameters;

use axum::{http::header, response::IntoResponse};

pub(crate) async fn serve() -> impl IntoResponse {
    let headers =
        [(header::CONTENT_TYPE, "application/json"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
    (headers, include_str!("../../../../docs/openapi.json"))
}
