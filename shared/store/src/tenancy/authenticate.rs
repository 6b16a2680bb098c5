//! Finds out who is calling, counts the request and looks up the index that it names, in one round trip.

use penstock_domain::name::IndexName;
use penstock_wire::{IndexId, KeyId, Slug};

use super::{
    Tenancy,
    access::{Access, IndexLookup, KeyLookup, Rate},
};
use crate::{
    db::{One, Statement, statements},
    error::Result,
};

statements! {
    fn authenticate(
        hash: Option<&[u8]>, key: Option<KeyId>, id: Option<IndexId>, slug: Option<&Slug>,
        name: Option<&IndexName>,
    ) -> Option<Access> = "
        SELECT *, clock() AS checked_at, true AS index_is_ready FROM authenticate({hash}, {key})
        LEFT JOIN LATERAL find_index(caller_id, {id}, {slug}, {name}) ON true";

    /// A key that can only search has no changes of its own to look for.
    fn authenticate_search(
        hash: Option<&[u8]>, key: Option<KeyId>, id: Option<IndexId>, slug: &Slug, name: &IndexName,
    ) -> Option<Access> = "
        SELECT caller.*, (index).*, clock() AS checked_at,
               (is_filling OR awaits_own_changes) IS NOT TRUE AS index_is_ready
        FROM authenticate({hash}, {key}) caller
        LEFT JOIN LATERAL find_for_search(
            caller_id, {id}, {slug}, {name},
            CASE WHEN scopes <> '{{search}}' OR rights IS NOT NULL THEN key_id END, clock()) ON true";

    fn count_request(key: KeyId, limit: i32) -> One<Option<Rate>> =
        "SELECT {limit} AS rate_limit, * FROM count_request({key}, {limit})";
}

impl Tenancy {
    /// Finds a key. The lookup begins after the request has arrived and nothing is cached, so a revoked
    /// key fails from the next request on, everywhere.
    pub async fn authenticate(
        &self,
        lookup: KeyLookup,
        index: IndexLookup,
    ) -> Result<Option<Access>> {
        let (db, statement) = (self.db.clone(), statement(&lookup, &index));
        let call = async move |requests: Vec<()>| {
            let mut outcomes = vec![db.query(statement).await; requests.len()];
            // The statement has counted only the first.
            outcomes.iter_mut().skip(1).flatten().flatten().for_each(|access| access.rate = None);
            outcomes
        };
        let mut found = self.lookups.join((lookup, index), (), call).await?;
        if let Some(Access { caller, rate_limit: Some(limit), rate: rate @ None, .. }) = &mut found
            && matches!(lookup, KeyLookup::ByHash(_))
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

fn statement(key: &KeyLookup, index: &IndexLookup) -> Statement<Option<Access>> {
    let (hash, key) = match key {
        KeyLookup::ByHash(hash) => (Some(&hash[..]), None),
        KeyLookup::ById(key) => (None, Some(*key)),
    };
    match index {
        IndexLookup::None => authenticate(hash, key, None, None, None),
        IndexLookup::Current(name) => {
            authenticate(hash, key, name.id(), Some(name.slug()), Some(name))
        }
        IndexLookup::ForSearch(name) => {
            authenticate_search(hash, key, name.id(), name.slug(), name)
        }
    }
}
