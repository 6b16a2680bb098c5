//! What the lookup of a key tells about a request: who it is from, and what it may use.

use chrono::{DateTime, Utc};
use penstock_wire::{EngineId, IndexId, IndexRef, KeyId, OrganizationId, Scope};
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
    /// The fields that its key hides from searches.
    pub hidden_fields: Vec<String>,
    /// When the key was checked, by the database's clock, which every instance shares.
    pub checked_at: DateTime<Utc>,
}

/// How a request names its key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum KeyLookup {
    /// By the key's SHA-256. The request counts against its rate limit.
    ByHash([u8; 32]),
    /// By the id in a token. Nothing is counted, since the token may yet prove forged.
    ById(KeyId),
}

/// A key that exists and has not expired, with all that is needed to authorize its request.
#[derive(Clone)]
pub struct Access {
    pub caller: Caller,
    pub key_hash: Vec<u8>,
    pub allowed_origins: Option<Vec<String>>,
    pub rate_limit: Option<i32>,
    /// Set if the request has been counted.
    pub rate: Option<Rate>,
    /// `None` if the organization has no such index.
    pub index: Option<IndexRecord>,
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
pub(crate) type SharedLookups = SharedCalls<(KeyLookup, Option<IndexRef>), (), Option<Access>>;

result_row! {
    struct BindingRow { bound_to: Uuid, bound_to_engine: bool }
}

decode_fields!(Rate { remaining, limit: rate_limit, reset });
decode_fields!(Caller {
    key: key_id,
    organization: caller_id,
    scopes,
    binding,
    hidden_fields,
    checked_at
});
decode_fields!(Access { caller, key_hash, allowed_origins, rate_limit, rate, index });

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
