//! Finds out who is calling, counts the request and looks up the index that it names, in one round trip.

use penstock_wire::{IndexId, IndexRef, KeyId, Slug};

use super::{
    Tenancy,
    access::{Access, KeyLookup, Rate},
};
use crate::{
    catalog::indexes::id_or_slug,
    db::{One, statements},
    error::Result,
};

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
