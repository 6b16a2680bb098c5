//! What this process has lately read from PostgreSQL for searches. It is used only while PostgreSQL
//! does not answer.

use std::{
    hash::Hash,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64},
    },
    time::{Duration, Instant, SystemTime},
};

use penstock_domain::name::IndexName;
use penstock_runtime::lock;
use penstock_store::{
    catalog::{Engine, EngineRef, IndexRecord},
    tenancy::{Access, KeyLookup, ParentKey, Rate},
};
use penstock_wire::{KeyId, OrganizationId};
use quick_cache::{Weighter, sync::Cache};

/// How long something is trusted after PostgreSQL has last confirmed it.
const LIFETIME: Duration = Duration::from_secs(300);
const MIB: u64 = 1024 * 1024;
/// What an entry is taken to need, beside the text or the fields that it is known to have.
const ENTRY_BYTES: usize = 500;

pub(crate) struct Memory {
    keys: Recent<KeyId, Access>,
    key_ids: Recent<[u8; 32], KeyId>,
    /// A lookup that began before a key was revoked may end after it, and must not bring it back.
    revoked_keys: Recent<KeyId, ()>,
    pub(super) parent_keys: Recent<String, Vec<ParentKey>>,
    pub(super) indexes: Recent<(OrganizationId, IndexName), IndexRecord>,
    pub(super) engines: Recent<(OrganizationId, EngineRef), Engine>,
    /// The JSON of presets and sets of stop words, by their kind and id.
    pub(super) settings: Recent<(OrganizationId, &'static str, String), String>,
    /// The organizations whose plans have no embeddings left.
    pub(super) out_of_embeddings: Recent<OrganizationId, ()>,
    /// The requests that could not be counted in PostgreSQL.
    windows: Recent<KeyId, Arc<Mutex<Window>>>,
    /// How many lookups PostgreSQL has answered.
    pub(super) answers: AtomicU64,
    /// Whether it has failed a lookup, and answered none since that began.
    pub(super) is_database_down: AtomicBool,
}

/// The requests of one key in a minute.
struct Window {
    since: Instant,
    requests: i32,
}

impl Memory {
    pub fn new() -> Self {
        Self {
            keys: Recent::new(16 * MIB),
            key_ids: Recent::new(16 * MIB),
            revoked_keys: Recent::new(4 * MIB),
            parent_keys: Recent::new(4 * MIB),
            indexes: Recent::new(48 * MIB),
            engines: Recent::new(16 * MIB),
            settings: Recent::new(16 * MIB),
            out_of_embeddings: Recent::new(4 * MIB),
            windows: Recent::new(16 * MIB),
            answers: AtomicU64::new(0),
            is_database_down: AtomicBool::new(false),
        }
    }

    /// Notes what a lookup of a key has found.
    pub(super) fn note_key(&self, lookup: KeyLookup, found: Option<&Access>, asked: Moment) {
        let Some(access) = found else {
            if let Some((known, _)) = self.known_key(lookup) {
                self.forget_key(known.caller.key);
            }
            return;
        };
        let id = access.caller.key;
        if let KeyLookup::ByHash(hash) = lookup {
            self.key_ids.put(hash, id, 0, asked);
        }
        let texts = access.allowed_origins.iter().flatten().chain(&access.caller.hidden_fields);
        let bytes = texts.map(String::len).sum();
        self.keys.put(id, access.without_index(), bytes, asked);
    }

    /// Keeps a key that has been revoked from being used in an outage.
    pub fn forget_key(&self, id: KeyId) {
        self.revoked_keys.put(id, (), 0, Moment::now());
        self.keys.remove(&id);
    }

    /// A key as it was last confirmed, with `checked_at` moved on to the database's time now.
    pub(super) fn key(&self, lookup: KeyLookup) -> Option<Access> {
        let (mut access, age) = self.known_key(lookup)?;
        access.caller.checked_at += age;
        self.revoked_keys.get(&access.caller.key).is_none().then_some(access)
    }

    fn known_key(&self, lookup: KeyLookup) -> Option<(Access, Duration)> {
        self.keys.get_with_age(&match lookup {
            KeyLookup::ByHash(hash) => self.key_ids.get(&hash)?,
            KeyLookup::ById(id) => id,
        })
    }

    /// Counts a request against its key's rate limit in this process alone.
    pub(super) fn count_request(&self, key: KeyId, limit: i32) -> Rate {
        let new = || Window { since: Instant::now(), requests: 0 };
        let window = self.windows.get(&key).unwrap_or_else(|| Arc::new(Mutex::new(new())));
        self.windows.put(key, window.clone(), 0, Moment::now());
        let mut window = lock(&window);
        if window.since.elapsed().as_secs() >= 60 {
            *window = new();
        }
        window.requests = window.requests.min(limit).saturating_add(1);
        let reset = 60 - window.since.elapsed().as_secs().min(59) as i32;
        Rate { limit, remaining: limit - window.requests, reset }
    }
}

/// A time by both of the machine's clocks. The steady one may stand still while the machine is
/// suspended, and the other may be set back.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// Values that are forgotten after their [`LIFETIME`], or sooner if they outgrow a size in bytes.
pub(super) struct Recent<K, V>(Cache<K, Arc<Entry<V>>, BySize>);

struct Entry<V> {
    value: V,
    bytes: usize,
    confirmed: Moment,
}

#[derive(Clone)]
struct BySize;

impl<K, V> Weighter<K, Arc<Entry<V>>> for BySize {
    fn weight(&self, _: &K, entry: &Arc<Entry<V>>) -> u64 {
        (ENTRY_BYTES + entry.bytes) as u64
    }
}

impl<K: Eq + Hash, V: Clone> Recent<K, V> {
    fn new(bytes: u64) -> Self {
        Self(Cache::with_weighter(1_000, bytes, BySize))
    }

    pub fn put(&self, key: K, value: V, bytes: usize, confirmed: Moment) {
        self.0.insert(key, Arc::new(Entry { value, bytes, confirmed }));
    }

    pub fn remove(&self, key: &K) {
        self.0.remove(key);
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.get_with_age(key).map(|(value, _)| value)
    }

    fn get_with_age(&self, key: &K) -> Option<(V, Duration)> {
        let entry = self.0.get(key)?;
        let age = entry.confirmed.age();
        (age < LIFETIME).then(|| (entry.value.clone(), age))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_lasts_five_minutes_by_whichever_clock_has_gone_further() {
        let recent = Recent::new(MIB);
        for seconds in [290, 301] {
            let confirmed = SystemTime::now() - Duration::from_secs(seconds);
            recent.put(seconds, (), 0, Moment(Instant::now(), confirmed));
        }
        assert_eq!([recent.get(&290), recent.get(&301)], [Some(()), None]);
    }

    #[test]
    fn it_keeps_no_more_than_its_size() {
        let recent = Recent::new(MIB);
        (0..10_000).for_each(|key| recent.put(key, (), 1_000, Moment::now()));
        assert!((100..1_000).contains(&recent.0.len()), "{}", recent.0.len());
    }

    #[test]
    fn requests_are_counted_up_to_the_limit() {
        let (memory, key) = (Memory::new(), KeyId::generate());
        assert_eq!([(); 4].map(|()| memory.count_request(key, 2).remaining), [1, 0, -1, -1]);
    }
}
