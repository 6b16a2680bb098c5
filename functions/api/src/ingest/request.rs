//! The extractor for a request that changes the index in its path.

use aide::{OperationInput, generate::GenContext, openapi::Operation};
use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use penstock_store::{
    catalog::IndexRecord,
    ingest::{Author, Idempotency, RequestPart},
};
use penstock_wire::{IMPORT_HEADER, ImportId};

use super::idempotency::IdempotencyKey;
use crate::{
    auth::context::Context,
    http::{
        body::Payload,
        problem::{Problem, Result},
    },
};

/// A request that changes one index or its documents. A dialect translates the body, and passes
/// the result to an `accept` method or to a function of `ingest::indexes`.
pub(crate) struct WriteRequest {
    pub cx: Context,
    pub index: IndexRecord,
    pub idempotency_key: IdempotencyKey,
    pub parts: Parts,
    pub body: Payload,
    /// Set if the request is accepted in several jobs: the import that they make up unless it names
    /// another, and the place of the job at hand.
    pub part: Option<(ImportId, RequestPart)>,
}

impl WriteRequest {
    pub fn idempotency(&self) -> Result<Option<Idempotency<'_>>> {
        self.idempotency_key.for_request(Some(self.index.id), &self.body.0)
    }

    /// Who asks for the request's writes, and the import that they are a part of.
    pub fn author(&self) -> Result<Author> {
        let named = self.parts.headers.get(IMPORT_HEADER).map(|value| {
            let id = value.to_str().ok().and_then(|text| text.parse().ok());
            id.ok_or(Problem::invalid("Penstock-Import is `imp_` and 32 hex digits of your choice"))
        });
        let (own, part) = self.part.unzip();
        Ok(Author { key: self.cx.caller.key, import: named.transpose()?.or(own), part })
    }

    /// Reads the index again, for a request that goes on after its schema may have changed.
    pub async fn reload_index(&mut self) -> Result<()> {
        self.index = self.cx.store.catalog.summary(self.index.id).await?.index;
        Ok(())
    }
}

impl<S: Send + Sync> FromRequest<S> for WriteRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        Ok(Self {
            cx: Context::from_request_parts(&mut parts, state).await?,
            index: parts
                .extensions
                .remove()
                .ok_or_else(|| Problem::internal("no index is open"))?,
            idempotency_key: IdempotencyKey::from_request_parts(&mut parts, state).await?,
            body: Payload::read(&parts, body).await?,
            parts,
            part: None,
        })
    }
}

impl OperationInput for WriteRequest {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        IdempotencyKey::operation_input(context, operation);
    }
}
