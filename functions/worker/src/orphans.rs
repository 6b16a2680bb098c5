//! Orphans: collections with one of Penstock's names that PostgreSQL knows nothing of. A restore
//! leaves them behind. Nothing removes one unasked, since it may be another deployment's.

use std::time::{Duration, Instant};

use penstock_store::Store;
use penstock_typesense::Typesense;
use penstock_wire::CollectionId;
use serde::Serialize;

/// Listing or dropping large collections can be slow.
const TYPESENSE_TIMEOUT: Duration = Duration::from_secs(50);

#[derive(Debug, Serialize)]
pub struct Orphan {
    pub name: CollectionId,
    pub documents: u64,
    /// The aliases that point to it, which name the index that it served.
    pub aliases: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum OrphanError {
    #[error("{0} is not an orphan, so nothing was removed")]
    NotAnOrphan(CollectionId),
    #[error(transparent)]
    Store(#[from] penstock_store::Error),
    #[error(transparent)]
    Typesense(#[from] penstock_typesense::Error),
}

/// Typesense is asked first. A collection's row is made before it and removed after it, so one that
/// is just being made is never listed.
pub async fn list(store: &Store, typesense: &Typesense) -> Result<Vec<Orphan>, OrphanError> {
    let deadline = Instant::now() + TYPESENSE_TIMEOUT;
    let sizes = typesense.collection_sizes(deadline).await?;
    let aliases = typesense.aliases(deadline).await?;
    let mut unknown = store.unknown_collections(&Vec::from_iter(sizes.keys().copied())).await?;
    unknown.sort_unstable();
    let orphan = |name| Orphan {
        name,
        documents: sizes.get(&name).copied().unwrap_or_default(),
        aliases: aliases.get(&name).cloned().unwrap_or_default(),
    };
    Ok(unknown.into_iter().map(orphan).collect())
}

/// Drops the named orphans with their aliases, and returns them.
pub async fn remove(
    store: &Store,
    typesense: &Typesense,
    names: &[CollectionId],
) -> Result<Vec<Orphan>, OrphanError> {
    let mut orphans = list(store, typesense).await?;
    orphans.retain(|orphan| names.contains(&orphan.name));
    if let Some(name) = names.iter().find(|name| orphans.iter().all(|it| it.name != **name)) {
        return Err(OrphanError::NotAnOrphan(*name));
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
