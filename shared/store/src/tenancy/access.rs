//! What the lookup of a key tells about a request: who it is from, and what it may use.

use chrono::{DateTime, Utc};
use penstock_domain::{name::IndexName, rights::Rights};
use penstock_wire::{EngineId, IndexId, KeyId, OrganizationId, Scope};
use tokio_postgres::Row;
use uuid::Uuid;

use super::binding::Binding;
use crate::{
    catalog::indexes::IndexRecord,
    db::{Decode, SharedCalls, decode_fields, result_row},
    error::Result,
};

/// Who a request is from, and what they may use.
#[derive(Debug, Clone)]
pub struct Caller {
    pub key: KeyId,
    pub organization: OrganizationId,
    pub scopes: Vec<Scope>,
    pub binding: Binding,
    /// Set for a key that was made on Typesense's routes. There these count, and not its scopes.
    pub rights: Option<Rights>,
    /// The fields that its key hides from searches.
    pub hidden_fields: Vec<String>,
    /// When the key was checked, by the database's clock, which every instance shares.
    pub checked_at: DateTime<Utc>,
}

impl Caller {
    /// Whether its rights, if it has any, cover the collection or the alias with this name.
    pub fn may_name(&self, collection: &str) -> bool {
        self.rights.as_ref().is_none_or(|rights| rights.allows_collection(collection))
    }
}

/// The index that a request's path names, which is looked up together with its key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum IndexLookup {
    None,
    /// An alias leads to its target.
    Current(IndexName),
    /// An alias may still lead to its previous index.
    ForSearch(IndexName),
}

/// How a request names its key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum KeyLookup {
    /// By the key's SHA-256. The request counts against its rate limit.
    ByHash([u8; 32]),
    /// By the id that a token or a scoped key leads to. Nothing is counted, since a token may be forged.
    ById(KeyId),
}

/// A key that exists and has not expired, with all that is needed to authorize its request.
#[derive(Clone)]
pub struct Access {
    pub caller: Caller,
    pub key_hash: Vec<u8>,
    pub expires_at: Option<DateTime<Utc>>,
    /// No use of the key has been recorded in the last minute.
    pub use_is_news: bool,
    pub allowed_origins: Option<Vec<String>>,
    pub rate_limit: Option<i32>,
    /// Set if the request has been counted.
    pub rate: Option<Rate>,
    /// `None` if the organization has no such index.
    pub index: Option<IndexRecord>,
    /// False if a search cannot simply read that index now: see `SearchTarget`.
    pub index_is_ready: bool,
}

impl Access {
    /// What is true of the key alone, whatever request it came with.
    pub fn without_index(&self) -> Self {
        Self {
            caller: self.caller.clone(),
            key_hash: self.key_hash.clone(),
            allowed_origins: self.allowed_origins.clone(),
            rate: None,
            index: None,
            index_is_ready: false,
            ..*self
        }
    }
}

/// The state of a key's rate limit over the last minute, this request included.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub limit: i32,
    /// Negative if this request is over the limit.
    pub remaining: i32,
    /// Seconds until the oldest requests leave the window.
    pub reset: i32,
}

/// Lookups of the same key and index that wait to share a call.
pub(crate) type SharedLookups = SharedCalls<(KeyLookup, IndexLookup), (), Option<Access>>;

result_row! {
    struct BindingRow { bound_to: Uuid, bound_to_engine: bool }
}

decode_fields!(Rate { remaining, limit: rate_limit, reset });
decode_fields!(Caller {
    key: key_id,
    organization: caller_id,
    scopes,
    binding,
    rights,
    hidden_fields,
    checked_at
});
decode_fields!(Access {
    caller,
    key_hash,
    expires_at: key_expires_at,
    use_is_news,
    allowed_origins,
    rate_limit,
    rate,
    index,
    index_is_ready
});

impl Decode for Binding {
    fn decode(row: &Row, column: &str) -> Result<Option<Self>> {
        Ok(Some(match BindingRow::decode(row, column)? {
            None => Self::Unrestricted,
            Some(BindingRow { bound_to, bound_to_engine: true }) => {
                Self::Engine(EngineId(bound_to))
            }
            Some(BindingRow { bound_to, .. }) => Self::Index(IndexId(bound_to)),
        }))
    }

    #[cfg(test)]
    fn expected(column: &'static str) -> Vec<crate::db::tests::Expected> {
        BindingRow::expected(column)
    }
}
