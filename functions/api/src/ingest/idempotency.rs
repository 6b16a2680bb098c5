//! The `Idempotency-Key` header, and the fingerprints that tell a retry from another request.
//!
//! Fingerprints are stored, so what goes into one may never change.

use aide::{OperationInput, generate::GenContext, openapi::Operation, operation::ParamLocation};
use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, Method, Uri, request::Parts},
};
use penstock_store::ingest::Idempotency;
use penstock_wire::IndexId;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    http::problem::{Problem, Result},
    openapi::parameters,
};

/// A request's `Idempotency-Key`, if it has one, with the method and URI for its fingerprint.
pub(crate) struct IdempotencyKey {
    key: Option<HeaderValue>,
    method: Method,
    uri: Uri,
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let key = parts.headers.get("idempotency-key").cloned();
        Ok(Self { key, method: parts.method.clone(), uri: parts.uri.clone() })
    }
}

impl OperationInput for IdempotencyKey {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let schema = json!({
            "description": "The same request with the same key takes effect once.",
            "type": "string", "pattern": "^[\\t -~]{1,255}$",
        });
        parameters::add_one(context, operation, ParamLocation::Header, "Idempotency-Key", schema);
    }
}

impl IdempotencyKey {
    /// Becomes the key of the next part of a request that makes a job for each of its parts.
    pub fn advance_to_next_part(&mut self) {
        let next = |key: HeaderValue| HeaderValue::try_from(hex::encode(Sha256::digest(key))).ok();
        self.key = self.key.take().and_then(next);
    }

    /// Identifies a request by its method, path, query and body. The index's id counts too, so that
    /// an index never answers for a deleted one that had the same slug.
    pub fn for_request(
        &self,
        index: Option<IndexId>,
        body: &[u8],
    ) -> Result<Option<Idempotency<'_>>> {
        let Self { method, uri, .. } = self;
        let index = index.map(|index| index.to_string()).unwrap_or_default();
        let target = format!("{method} {} {} {index}\n", uri.path(), uri.query().unwrap_or(""));
        self.with_fingerprint(&[target.as_bytes(), body])
    }

    /// Identifies a request to open a sync by its index alone, however the path names it.
    pub fn for_opening_sync(&self, index: IndexId) -> Result<Option<Idempotency<'_>>> {
        self.with_fingerprint(&[format!("open a sync of {index}").as_bytes()])
    }

    fn with_fingerprint(&self, request: &[&[u8]]) -> Result<Option<Idempotency<'_>>> {
        let Some(key) = &self.key else { return Ok(None) };
        let key = key.to_str().ok().filter(|key| (1..=255).contains(&key.len()));
        let key = key.ok_or(Problem::invalid("an Idempotency-Key is 1 to 255 ASCII characters"))?;
        let hash = request.iter().fold(Sha256::new(), |hash, piece| hash.chain_update(piece));
        Ok(Some(Idempotency { key, fingerprint: hash.finalize().into() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_keep_their_stored_form() {
        let index = IndexId::generate();
        let key = IdempotencyKey {
            key: Some(HeaderValue::from_static("retry-1")),
            method: Method::PUT,
            uri: Uri::from_static("/a/b?sync=c"),
        };
        for (found, text) in [
            (key.for_request(Some(index), b"{}"), format!("PUT /a/b sync=c {index}\n{{}}")),
            (key.for_request(None, b""), "PUT /a/b sync=c \n".to_owned()),
            (key.for_opening_sync(index), format!("open a sync of {index}")),
        ] {
            let found = found.expect("a valid key").expect("a key");
            assert_eq!(found.fingerprint[..], Sha256::digest(&text)[..], "{text}");
        }
    }
}
