//! What a handler knows about a request that has passed its guard.

use std::{sync::Arc, time::Instant};

use aide::OperationInput;
use axum::{extract::FromRequestParts, http::request::Parts};
use penstock_store::{Store, catalog::IndexRecord, tenancy::Caller};
use penstock_wire::KeyId;

use super::{credential::Credential, permission::check_index};
use crate::{
    admission::ticket::Ticket,
    http::problem::{Problem, Result},
    lookups::Lookups,
    state::Api,
};

/// The API's state, and the caller for whom a request acts.
#[derive(Clone)]
pub(crate) struct Context {
    pub api: Arc<Api>,
    /// The database, within the tenant's share of its connections.
    pub store: Arc<Store>,
    /// What a search reads from the database goes through these instead.
    pub lookups: Lookups,
    pub ticket: Arc<Ticket>,
    pub caller: Caller,
    pub credential: Credential,
    pub arrived: Instant,
    /// The caller's key, if its searches are to wait for what this request changes.
    pub awaited_by: Option<KeyId>,
}

impl Context {
    /// Finds an index by any of its names, if the caller may use it. This is for a name in a body or
    /// a query: the guard has already opened the `{index}` in a path.
    pub async fn find_index(&self, name: &str) -> Result<IndexRecord> {
        let name = name.parse().map_err(|_| Problem::not_found("index"))?;
        let found = self.store.catalog.find_index(self.caller.organization, &name).await?;
        check_index(&self.caller, &name, found)
    }
}

impl OperationInput for Context {}

impl<S: Sync> FromRequestParts<S> for Context {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("the route has no guard"))
    }
}
