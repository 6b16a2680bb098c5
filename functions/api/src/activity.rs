//! Records which keys are used and which indexes are searched, without making a request wait.
//!
//! A lookup says whether its key or index is due to be recorded, which is so about once a minute. The
//! request then adds it to a set, which a task of its own writes to PostgreSQL.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use penstock_runtime::lock;
use penstock_store::{Store, catalog::IndexRecord, tenancy::Access};
use penstock_wire::{IndexId, KeyId};

/// How long after one write the next may follow.
const PAUSE: Duration = Duration::from_millis(500);

/// What has yet to be written.
#[derive(Default)]
pub(crate) struct Activity(Mutex<Unwritten>);

#[derive(Default)]
struct Unwritten {
    keys: HashSet<KeyId>,
    indexes: HashSet<IndexId>,
    has_writer: bool,
}

impl Activity {
    /// Notes the use of a key that has been verified.
    pub fn note_use(self: &Arc<Self>, access: &Access, store: impl FnOnce() -> Store) {
        if access.use_is_news {
            self.note(store, |unwritten| unwritten.keys.insert(access.caller.key));
        }
    }

    pub fn note_search(self: &Arc<Self>, index: &IndexRecord, store: impl FnOnce() -> Store) {
        if index.search_is_news {
            self.note(store, |unwritten| unwritten.indexes.insert(index.id));
        }
    }

    fn note(
        self: &Arc<Self>,
        store: impl FnOnce() -> Store,
        add: impl FnOnce(&mut Unwritten) -> bool,
    ) {
        let mut unwritten = lock(&self.0);
        add(&mut unwritten);
        if !std::mem::replace(&mut unwritten.has_writer, true) {
            tokio::spawn(self.clone().write(store()));
        }
    }

    /// Writes until nothing is left. What fails is dropped, since the next request reports it again.
    async fn write(self: Arc<Self>, store: Store) {
        while let Some((keys, indexes)) = self.take() {
            if let Err(error) = store.tenancy.record_activity(keys, indexes).await {
                tracing::debug!(%error, "some activity is not recorded");
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn take(&self) -> Option<(Vec<KeyId>, Vec<IndexId>)> {
        let mut unwritten = lock(&self.0);
        let Unwritten { keys, indexes, .. } = std::mem::take(&mut *unwritten);
        unwritten.has_writer = !keys.is_empty() || !indexes.is_empty();
        unwritten.has_writer.then(|| (Vec::from_iter(keys), Vec::from_iter(indexes)))
    }
}
