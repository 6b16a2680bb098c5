//! The Typesense dialect: routes at the root that Typesense's own clients call, with a Penstock key
//! as their API key. A collection's name is an index's slug or id.

mod search;

use async_trait::async_trait;
use axum::body::Body;
use penstock_wire::Refusal;
use url::form_urlencoded;

use crate::{prelude::*, routing::dialect::DialectDescription, search::parameters::TYPESENSE_KEY};

pub(crate) struct Typesense;

#[async_trait]
impl Dialect for Typesense {
    fn routes(&self) -> Vec<Route> {
        search::routes()
    }

    /// Looks in Typesense's header or else the query, and then for a bearer token.
    async fn find_key(&self, parts: &Parts, _: &mut Body) -> Result<String> {
        let key = match parts.headers.get(TYPESENSE_KEY) {
            Some(header) => header.to_str().ok().map(str::to_owned),
            None => form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
                .find(|(name, _)| name.eq_ignore_ascii_case(TYPESENSE_KEY))
                .map(|(_, key)| key.into_owned()),
        };
        key.or_else(|| authorization(&parts.headers, "bearer").map(str::to_owned))
            .ok_or_else(|| Problem::new(Refusal::Unauthorized, "send X-TYPESENSE-API-KEY"))
    }

    /// Typesense's clients show an error's `message`, and only from plain `application/json`.
    fn error_format(&self) -> ErrorFormat {
        ErrorFormat(|problem| {
            problem.response_with(problem.clone().with("message", &problem.detail).document())
        })
    }

    fn description(&self) -> DialectDescription {
        let header = json!({"type": "apiKey", "in": "header", "name": TYPESENSE_KEY});
        let mut security_schemes = DialectDescription::default().security_schemes;
        security_schemes.shift_insert(0, "typesenseKey".to_owned(), header);
        DialectDescription {
            security_schemes,
            error_media_type: "application/json",
            error_name_prefix: "typesense_",
        }
    }
}
