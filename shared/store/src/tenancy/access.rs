//! Finds out who is calling, counts the request and looks up the index that it names, in one round trip.

use chrono::{DateTime, Utc};
use penstock_wire::{EngineId, IndexId, IndexRef, KeyId, OrganizationId, Scope, Slug};
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Tenancy, binding::Binding};
use crate::{
    catalog::indexes::{IndexRecord, id_or_slug},
    db::{Decode, One, SharedCalls, decode_fields, result_row, statements},
    error::Result,
};

/// Who a request is from, and what they may use.
#[derive(Debug, Clone)]
pub struct Caller {
    pub key: KeyId,
    pub organization: OrganizationId,
    pub scopes: Vec<Scope>,
    pub binding: Binding,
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
decode_fields!(Caller { key: key_id, organization: caller_id, scopes, binding, checked_at });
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

statements! {
    fn authenticate(
        hash: Option<&[u8]>, key: Option<KeyId>, index_id: Option<IndexId>, slug: Option<&Slug>,
    ) -> Option<Access> = "
        SELECT *, clock() AS checked_at FROM authenticate({hash}, {key})
        LEFT JOIN LATERAL find_index(caller_id, {index_id}, {slug}) ON true";

    fn count_request(key: KeyId, limit: i32) -> One<Option<Rate>> =
        "SELECT {limit} AS rate_limit, * FROM count_request({key}, {limit})";
}

impl Tenancy {
    /// Finds a key. The lookup begins after the request has arrived and nothing is cached, so a revoked
    /// key fails from the next request on, everywhere.
    pub async fn authenticate(
        &self,
        lookup: KeyLookup,
        index: Option<&IndexRef>,
    ) -> Result<Option<Access>> {
        let (hash, key) = match &lookup {
            KeyLookup::ByHash(hash) => (Some(&hash[..]), None),
            KeyLookup::ById(key) => (None, Some(*key)),
        };
        let (index_id, slug) = index.map(id_or_slug).unwrap_or_default();
        let (db, statement) = (self.db.clone(), authenticate(hash, key, index_id, slug));
        let call = async move |requests: Vec<()>| {
            let mut outcomes = vec![db.query(statement).await; requests.len()];
            // The statement has counted only the first.
            outcomes.iter_mut().skip(1).flatten().flatten().for_each(|access| access.rate = None);
            outcomes
        };
        let mut found = self.lookups.join((lookup, index.cloned()), (), call).await?;
        if let Some(Access { caller, rate_limit: Some(limit), rate: rate @ None, .. }) = &mut found
            && hash.is_some()
        {
            *rate = self.count_request(caller.key, *limit).await?;
        }
        Ok(found)
    }

    /// Counts a token's request against its key, once the token has been verified.
    pub async fn count_request(&self, key: KeyId, limit: i32) -> Result<Option<Rate>> {
        self.db.query(count_request(key, limit)).await
    }
}
