//! The Typesense dialect: routes at the root that Typesense's own clients call, with a Penstock key
//! as their API key. A collection's name is an index's slug or id.

mod credentials;
mod search;

use async_trait::async_trait;
use axum::body::Body;

use crate::{prelude::*, routing::dialect::DialectDescription};

pub(crate) struct Typesense;

#[async_trait]
impl Dialect for Typesense {
    fn routes(&self) -> Vec<Route> {
        search::routes()
    }

    async fn find_key(&self, parts: &Parts, _: &mut Body) -> Result<String> {
        credentials::find_key(parts)
    }

    /// Typesense's clients show an error's `message`, and only from plain `application/json`.
    fn error_format(&self) -> ErrorFormat {
        ErrorFormat(|problem| {
            problem.response_with(problem.clone().with("message", &problem.detail).document())
        })
    }

    fn description(&self) -> DialectDescription {
        let header = json!({"type": "apiKey", "in": "header", "name": credentials::KEY_NAME});
        let mut security_schemes = DialectDescription::default().security_schemes;
        security_schemes.shift_insert(0, "typesenseKey".to_owned(), header);
        DialectDescription {
            security_schemes,
            error_media_type: "application/json",
            error_name_prefix: "typesense_",
        }
    }
}
