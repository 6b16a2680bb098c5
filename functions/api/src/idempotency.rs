//! The `Idempotency-Key` header, and the fingerprints that tell a retry from another request.

use axum::http::request::Parts;
use penstock_store::Idempotency;
use penstock_wire::IndexId;
use sha2::{Digest, Sha256};

use crate::problem::{Problem, Result};

/// The key of a request that is known by its method, path, query and body. The index's id counts
/// too, so that a slug made anew never answers for the index that had it before.
pub(crate) fn of_request<'a>(
    parts: &'a Parts,
    index: Option<IndexId>,
    body: &[u8],
) -> Result<Option<Idempotency<'a>>> {
    let Parts { method, uri, .. } = parts;
    let index = index.map(|index| index.to_string()).unwrap_or_default();
    let target = format!("{method} {} {} {index}\n", uri.path(), uri.query().unwrap_or(""));
    with_fingerprint(parts, &[target.as_bytes(), body])
}

/// The key of a request to open a sync, which says nothing but which index it is for.
pub(crate) fn of_opening_a_sync(parts: &Parts, index: IndexId) -> Result<Option<Idempotency<'_>>> {
    with_fingerprint(parts, &[format!("open a sync of {index}").as_bytes()])
}

/// Fingerprints are stored, so what goes into one may never change.
fn with_fingerprint<'a>(parts: &'a Parts, request: &[&[u8]]) -> Result<Option<Idempotency<'a>>> {
    let Some(key) = parts.headers.get("idempotency-key") else { return Ok(None) };
    let key = key.to_str().ok().filter(|key| (1..=255).contains(&key.len()));
    let key = key.ok_or(Problem::invalid("an Idempotency-Key is 1 to 255 ASCII characters"))?;
    let hash = request.iter().fold(Sha256::new(), |hash, piece| hash.chain_update(piece));
    Ok(Some(Idempotency { key, fingerprint: hash.finalize().into() }))
}
