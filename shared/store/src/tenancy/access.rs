//! Finds who is calling, counts the request and opens the index it names, in one round trip.

use chrono::{DateTime, Utc};
use penstock_wire::{EngineId, IndexId, IndexRef, KeyId, OrganizationId, Scope};
use tokio_postgres::Row;

use crate::{
    Binding, OpenIndex, Result, Store, keys,
    statement::{Statement, sql},
};

#[derive(Debug, Clone)]
pub struct Caller {
    pub key: KeyId,
    pub organization: OrganizationId,
    pub scopes: Vec<Scope>,
    pub binding: Binding,
}

pub enum KeyLookup<'a> {
    /// The SHA-256 of a key. The request counts against its rate limit.
    ByHash(&'a [u8]),
    /// The key that a token names. Nothing is counted, since the token may yet prove forged.
    ById(KeyId),
}

pub struct Access {
    pub caller: Caller,
    pub key_hash: Vec<u8>,
    pub allowed_origins: Option<Vec<String>>,
    pub rate_limit: Option<i32>,
    pub rate: Option<Rate>,
    /// Absent if the organization has no such index.
    pub index: Option<OpenIndex>,
    /// By the database's clock, which every instance shares.
    pub now: DateTime<Utc>,
}

/// A key's last minute, with this request.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub limit: i32,
    /// Negative if this request did not fit.
    pub remaining: i32,
    /// Seconds until the oldest requests leave the window.
    pub reset: i32,
}

impl Store {
    /// Nothing is cached, so a key that is revoked fails from the next request on, everywhere.
    pub async fn authenticate(
        &self,
        lookup: KeyLookup<'_>,
        index: Option<&IndexRef>,
    ) -> Result<Option<Access>> {
        let (hash, signer) = match lookup {
            KeyLookup::ByHash(hash) => (Some(hash), None),
            KeyLookup::ById(id) => (None, Some(id.0)),
        };
        let statement = sql("SELECT *, clock() AS now,
                                    EXISTS (SELECT FROM engines WHERE id = bound_to) AS is_engine
                             FROM find_key($3, $4)
                             LEFT JOIN LATERAL find_index(caller_id, $1, $2) ON true");
        let statement = bind_name(statement, index).bind(hash).bind(signer);
        let Some(row) = self.query_row(statement).await? else { return Ok(None) };
        let found = row.get::<_, Option<uuid::Uuid>>("index_id").is_some();
        Ok(Some(Access {
            caller: Caller {
                key: KeyId(row.get("key_id")),
                organization: OrganizationId(row.get("caller_id")),
                scopes: keys::scopes(&row),
                binding: match row.get("bound_to") {
                    None => Binding::Unrestricted,
                    Some(id) if row.get("is_engine") => Binding::Engine(EngineId(id)),
                    Some(id) => Binding::Index(IndexId(id)),
                },
            },
            key_hash: row.get("key_hash"),
            allowed_origins: row.get("allowed_origins"),
            rate_limit: row.get("rate_limit"),
            rate: Rate::read(&row),
            index: found.then(|| OpenIndex::read(&row)).transpose()?,
            now: row.get("now"),
        }))
    }

    /// For a token, once it has proved genuine.
    pub async fn count_request(&self, key: KeyId, limit: i32) -> Result<Option<Rate>> {
        let count = sql("SELECT $2 AS rate_limit, * FROM count_request($1, $2)");
        Ok(self.query_row(count.bind(key.0).bind(limit)).await?.as_ref().and_then(Rate::read))
    }

    pub async fn open_index(
        &self,
        organization: OrganizationId,
        index: &IndexRef,
    ) -> Result<Option<OpenIndex>> {
        let statement = bind_name(sql("SELECT * FROM find_index($3, $1, $2)"), Some(index))
            .bind(organization.0);
        self.query_row(statement).await?.as_ref().map(OpenIndex::read).transpose()
    }
}

impl Rate {
    fn read(row: &Row) -> Option<Self> {
        let remaining = row.get::<_, Option<_>>("remaining")?;
        Some(Self { limit: row.get("rate_limit"), remaining, reset: row.get("reset") })
    }
}

fn bind_name<'a>(statement: Statement<'a>, index: Option<&'a IndexRef>) -> Statement<'a> {
    let (id, slug) = match index {
        Some(IndexRef::Id(id)) => (Some(id.0), None),
        Some(IndexRef::Slug(slug)) => (None, Some(slug.as_str())),
        None => (None, None),
    };
    statement.bind(id).bind(slug)
}
