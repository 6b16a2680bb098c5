//! The Typesense dialect: routes at the root that Typesense's own clients call, with a Penstock key
//! as their API key. A collection is an index, and every answer but a search's comes from PostgreSQL.

mod aliases;
mod by_filter;
mod collections;
mod documents;
mod errors;
mod export;
mod import;
mod keys;
pub(crate) mod path;
mod range;
mod routes;
mod rule_sets;
mod rules;
mod search;
mod search_settings;
mod summary;

use async_trait::async_trait;
use axum::{body::Body, extract::RawPathParams};
use penstock_wire::Refusal;
use url::form_urlencoded;

use crate::{prelude::*, routing::dialect::DialectDescription, search::parameters::TYPESENSE_KEY};

/// Its two parts, which differ in their errors.
pub(crate) enum Typesense {
    /// Their errors are problem documents too, as on `/v1`.
    Searches,
    /// All of its other routes. Their errors are just Typesense's.
    Writes,
}

#[async_trait]
impl Dialect for Typesense {
    fn routes(&self) -> Vec<Route> {
        let routes = match self {
            Self::Searches => search::routes(),
            Self::Writes => routes::routes(),
        };
        let with_action = |route| Route { action: Some(routes::action(&route)), ..route };
        routes.into_iter().map(with_action).collect()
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

    fn error_format(&self) -> ErrorFormat {
        match self {
            Self::Searches => errors::PROBLEM_WITH_MESSAGE,
            Self::Writes => errors::MESSAGE,
        }
    }

    fn reads_own_writes(&self) -> bool {
        true
    }

    async fn resolve_path(&self, _: &Context, _: &RawPathParams, parts: &mut Parts) -> Result<()> {
        match self {
            Self::Searches => Ok(()),
            Self::Writes => path::refuse_unread_limits(parts),
        }
    }

    fn document_paths(&self) -> &'static [&'static str] {
        &[routes::DOCUMENTS]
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
