//! Everything that authenticating a request, and running a search, asks of PostgreSQL.
//!
//! Each lookup goes to PostgreSQL first, so a revoked key fails at once. If that is down or slow, a
//! search goes on with what this process has lately read there. Any other request fails.

mod fallback;
pub(crate) mod memory;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use penstock_domain::{collection::Health, name::IndexName};
use penstock_store::{
    Error,
    catalog::{Engine, EngineRef, IndexRecord},
    queue::SearchTarget,
    tenancy::{Access, Caller, IndexLookup, KeyLookup, ParentKey, Rate, SearchSetting},
};
use penstock_wire::OrganizationId;
use serde_json::json;

pub(crate) use self::fallback::Lookups;
use self::memory::{Memory, Moment};
use crate::http::problem::Result;

/// What a field is taken to need in memory.
const FIELD_BYTES: usize = 300;

impl Lookups {
    /// Finds a key that has not expired, and the `index` with it.
    pub async fn authenticate(&self, key: KeyLookup, index: IndexLookup) -> Result<Option<Access>> {
        // A key that this process does not know shares with all other such, as guessed ones do.
        let known = self.api.memory.key(key);
        let tenant = known.as_ref().map(|known| known.caller.organization);
        // While the database is frozen, the requests that wait for it must leave room for searches.
        let requests = self.api.limits.other_requests.share_of(tenant.map(|tenant| tenant.0));
        let _waiting = (!self.is_search).then(|| requests.try_reserve(1)).transpose()?;

        let (api, store, asked) = self.prepare(tenant);
        let query = async move {
            let found = store.tenancy.authenticate(key, index.clone()).await?;
            api.memory.note_key(key, found.as_ref(), asked);
            if let (
                Some(access @ Access { index_is_ready: true, .. }),
                IndexLookup::ForSearch(name),
            ) = (&found, index)
            {
                note_index(
                    &api.memory,
                    (access.caller.organization, name),
                    access.index.as_ref(),
                    asked,
                );
            }
            Ok(found)
        };
        self.ask(query, |memory| {
            let mut access = memory.key(key)?;
            if access.expires_at.is_some_and(|expiry| expiry <= access.caller.checked_at) {
                return Some(None);
            }
            let limit = access.rate_limit.filter(|_| matches!(key, KeyLookup::ByHash(_)));
            access.rate = limit.map(|limit| memory.count_request(access.caller.key, limit));
            Some(Some(access))
        })
        .await
    }

    /// Counts a token's request against its key, once the token has been verified.
    pub async fn count_request(&self, caller: &Caller, limit: i32) -> Result<Option<Rate>> {
        let (key, store) = (caller.key, self.api.store_for_lookups(Some(caller.organization)));
        let query = async move { store.tenancy.count_request(key, limit).await };
        self.ask(query, |memory| Some(Some(memory.count_request(key, limit)))).await
    }

    /// The keys that may have signed a scoped search key.
    pub async fn parent_keys(&self, prefix: &str) -> Result<Vec<ParentKey>> {
        let (memory, name) = (&self.api.memory, prefix.to_owned());
        let mut known = memory.parent_keys.get(&name).into_iter().flatten();
        let known = known.find_map(|parent| memory.key(KeyLookup::ById(parent.id)));
        let (api, store, asked) = self.prepare(known.map(|known| known.caller.organization));
        let query = async move {
            let found = store.tenancy.parent_keys(&name).await?;
            match found.is_empty() {
                true => api.memory.parent_keys.remove(&name),
                false => {
                    api.memory.parent_keys.put(name, found.clone(), size_of_val(&found[..]), asked)
                }
            }
            Ok(found)
        };
        self.ask(query, |memory| memory.parent_keys.get(&prefix.to_owned())).await
    }

    /// The index that a search by this name reads.
    pub async fn search_target(
        &self,
        caller: &Caller,
        name: &IndexName,
    ) -> Result<Option<SearchTarget>> {
        let (api, store, asked) = self.prepare(Some(caller.organization));
        let (key, caller) = ((caller.organization, name.clone()), caller.clone());
        let own_key = key.clone();
        let query = async move {
            let found = store.queue.search_target(&caller, &own_key.1).await?;
            let readable = found.as_ref().filter(|target| !target.is_filling);
            note_index(&api.memory, own_key, readable.map(|target| &target.index), asked);
            Ok(found)
        };
        let ready = |index| SearchTarget { index, is_filling: false, awaits_own_changes: false };
        self.ask(query, |memory| memory.indexes.get(&key).map(ready).map(Some)).await
    }

    /// An index as it is now, for a search that waits for it to change. It has no fallback.
    pub async fn reread(&self, index: &IndexRecord) -> Result<IndexRecord> {
        let (id, store) = (index.id, self.api.store_for_lookups(Some(index.organization)));
        self.ask(async move { store.catalog.index_record(id).await }, |_| None).await
    }

    pub async fn engine(&self, organization: OrganizationId, name: EngineRef) -> Result<Engine> {
        let ((api, store, asked), key) = (self.prepare(Some(organization)), (organization, name));
        let own_key = key.clone();
        let query = async move {
            let (found, engines) =
                (store.catalog.engine(organization, &own_key.1).await, &api.memory.engines);
            match &found {
                Ok(engine) if engine.types.iter().all(|one| has_collection(&one.index)) => {
                    let bytes = engine.types.iter().map(|one| size_in_memory(&one.index)).sum();
                    engines.put(own_key, engine.clone(), bytes, asked);
                }
                Ok(_) | Err(Error::NotFound(_)) => engines.remove(&own_key),
                Err(_) => {}
            }
            found
        };
        self.ask(query, |memory| memory.engines.get(&key)).await
    }

    /// A preset or a set of stop words.
    pub async fn setting<T: SearchSetting + Send + 'static>(
        &self,
        organization: OrganizationId,
        id: &str,
    ) -> Result<Option<T>> {
        let (api, store, asked) = self.prepare(Some(organization));
        let key = (organization, T::KIND, id.to_owned());
        let own_key = key.clone();
        let query = async move {
            match store.tenancy.setting::<T>(organization, &own_key.2).await {
                Ok(setting) => {
                    let text = json!(setting).to_string();
                    let bytes = text.len();
                    api.memory.settings.put(own_key, text, bytes, asked);
                    Ok(Some(setting))
                }
                Err(Error::NotFound(_)) => {
                    api.memory.settings.remove(&own_key);
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        };
        self.ask(query, |memory| serde_json::from_str(&memory.settings.get(&key)?).ok()).await
    }

    /// Counts queries against the plan's embeddings, and returns false if it has too few left. In an
    /// outage they go uncounted, unless the plan was last known to be spent.
    pub async fn reserve_embeddings(
        &self,
        organization: OrganizationId,
        texts: usize,
    ) -> Result<bool> {
        let (api, store, asked) = self.prepare(Some(organization));
        let query = async move {
            let is_granted =
                store.tenancy.reserve_embeddings(organization, texts, texts).await? > 0;
            match is_granted {
                true => api.memory.out_of_embeddings.remove(&organization),
                false => api.memory.out_of_embeddings.put(organization, (), 0, asked),
            }
            Ok(is_granted)
        };
        self.ask(query, |memory| Some(memory.out_of_embeddings.get(&organization).is_none())).await
    }

    /// Gives back reserved embeddings that the provider did not make.
    pub async fn refund_embeddings(
        &self,
        organization: OrganizationId,
        texts: usize,
    ) -> Result<()> {
        let store = self.api.store_for_lookups(Some(organization));
        let query = async move { store.tenancy.refund_embeddings(organization, texts).await };
        self.ask(query, |_| Some(())).await
    }

    /// When these documents were last written. In an outage none is known.
    pub async fn updated_at(
        &self,
        index: &IndexRecord,
        ids: &[&str],
    ) -> Result<HashMap<String, DateTime<Utc>>> {
        let (index, store) = (index.id, self.api.store_for_lookups(Some(index.organization)));
        let ids = Vec::from_iter(ids.iter().map(|id| id.to_string()));
        let query = async move {
            store.ingest.updated_at(index, &Vec::from_iter(ids.iter().map(String::as_str))).await
        };
        self.ask(query, |_| Some(HashMap::new())).await
    }
}

fn note_index(
    memory: &Memory,
    name: (OrganizationId, IndexName),
    index: Option<&IndexRecord>,
    asked: Moment,
) {
    match index.filter(|index| has_collection(index)) {
        Some(index) => memory.indexes.put(name, index.clone(), size_in_memory(index), asked),
        None => memory.indexes.remove(&name),
    }
}

/// An index with no collection in Typesense is not remembered. It would go on having no hits after it was
/// filled, or seem asleep after it had woken.
fn has_collection(index: &IndexRecord) -> bool {
    !matches!(index.live.health, Health::New | Health::Asleep)
}

/// About how many bytes an index's record takes.
pub(crate) fn size_in_memory(index: &IndexRecord) -> usize {
    2 * index.name.len() + FIELD_BYTES * index.live.schema.concrete_fields().count()
}
