//! Finds orphans: collections with one of Penstock's names that PostgreSQL knows nothing of. A
//! restore leaves them behind. Nothing removes one unasked, since it may be another deployment's.

use std::time::{Duration, Instant};

use penstock_store::Store;
use penstock_typesense::Typesense;
use penstock_wire::CollectionId;
use serde::Serialize;

use crate::error::Error;

/// How long a call to Typesense may take. Listing or dropping large collections can be slow.
const TYPESENSE_TIMEOUT: Duration = Duration::from_secs(50);

#[derive(Debug, Serialize)]
pub struct Orphan {
    pub name: CollectionId,
    pub documents: u64,
    /// The aliases that point to it, which name the index that it served.
    pub aliases: Vec<String>,
}

/// Lists the orphans. Typesense is asked before PostgreSQL, and a collection's row is made before
/// the collection and removed after it, so one that is just being made is never listed.
pub(crate) async fn list(store: &Store, typesense: &Typesense) -> Result<Vec<Orphan>, Error> {
    let deadline = Instant::now() + TYPESENSE_TIMEOUT;
    let sizes = typesense.collection_sizes(deadline).await?;
    let aliases = typesense.aliases(deadline).await?;
    let mut unknown =
        store.catalog.unknown_collections(&Vec::from_iter(sizes.keys().copied())).await?;
    unknown.sort_unstable();
    let orphan = |name| Orphan {
        name,
        documents: sizes.get(&name).copied().unwrap_or_default(),
        aliases: aliases.get(&name).cloned().unwrap_or_default(),
    };
    Ok(unknown.into_iter().map(orphan).collect())
}

/// Drops the named orphans with their aliases, and returns them.
pub(crate) async fn remove(
    store: &Store,
    typesense: &Typesense,
    names: &[CollectionId],
) -> Result<Vec<Orphan>, Error> {
    let mut orphans = list(store, typesense).await?;
    orphans.retain(|orphan| names.contains(&orphan.name));
    if let Some(name) = names.iter().find(|name| orphans.iter().all(|it| it.name != **name)) {
        return Err(Error::NotAnOrphan(*name));
    }
    for orphan in &orphans {
        let deadline = Instant::now() + TYPESENSE_TIMEOUT;
        for alias in &orphan.aliases {
            typesense.point_alias(alias, None, deadline).await?;
        }
        typesense.drop_collection(orphan.name, deadline).await?;
    }
    Ok(orphans)
}
