//! Changes to whole indexes: creating, extending and deleting them, and the jobs that run over them.

use std::sync::Arc;

use aide::OperationInput;
use axum::{extract::FromRequestParts, http::request::Parts};
use penstock_domain::schema::Schema;
use penstock_store::{Caller, Idempotency, JobRecord, OpenIndex};
use penstock_wire::{Audit, Commit, Field, IndexId, JobId, Reindex, Slug, SyncId};

use crate::{
    http::{
        extract::from_guard,
        problem::{Problem, Result},
    },
    state::Api,
};

/// The ingest service, acting for one request's caller.
pub(crate) struct Ingest {
    pub api: Arc<Api>,
    pub caller: Caller,
}

impl OperationInput for Ingest {}

impl FromRequestParts<Arc<Api>> for Ingest {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        Ok(Self { api: api.clone(), caller: from_guard(parts.extensions.get().cloned())? })
    }
}

impl Ingest {
    pub async fn create_index(
        &self,
        slug: &Slug,
        schema: &Schema,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<IndexId> {
        self.check_embedding_models(schema.fields())?;
        let organization = self.caller.organization;
        self.apply(self.api.store.create_index(organization, slug, schema, idempotency)).await
    }

    pub async fn add_fields(&self, index: &OpenIndex, fields: &[Field]) -> Result<()> {
        self.apply(self.api.store.add_fields(index, fields)).await
    }

    pub async fn delete_index(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
    ) -> Result<()> {
        self.apply(self.api.store.delete_index_once(index, idempotency)).await
    }

    pub async fn start_reindex(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
        options: Reindex,
    ) -> Result<JobRecord> {
        self.check_embedding_models(options.fields.as_deref().unwrap_or_default())?;
        self.start_job(self.api.store.reindex(index, idempotency, options)).await
    }

    pub async fn start_audit(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
        options: Audit,
    ) -> Result<JobRecord> {
        self.start_job(self.api.store.audit(index, idempotency, options)).await
    }

    /// Starts the job that deletes the documents which a full sync did not send.
    pub async fn commit_sync(
        &self,
        index: &OpenIndex,
        idempotency: Option<Idempotency<'_>>,
        sync: SyncId,
        options: Commit,
    ) -> Result<JobRecord> {
        self.start_job(self.api.store.commit_sync(index, idempotency, sync, options.force)).await
    }

    pub async fn cancel_job(&self, job: JobId) -> Result<JobRecord> {
        self.apply(self.api.store.cancel(&self.caller, job)).await?;
        Ok(self.api.store.job(&self.caller, job).await?)
    }

    /// Runs a call to the store that leaves work for the worker, and wakes the worker if it succeeds.
    pub async fn apply<T>(
        &self,
        change: impl Future<Output = penstock_store::Result<T>>,
    ) -> Result<T> {
        let outcome = change.await?;
        self.api.wake.wake().await;
        Ok(outcome)
    }

    async fn start_job(
        &self,
        start: impl Future<Output = penstock_store::Result<JobId>>,
    ) -> Result<JobRecord> {
        let job = self.apply(start).await?;
        tracing::Span::current().record("job_id", job.to_string());
        Ok(self.api.store.job(&self.caller, job).await?)
    }

    /// Refuses a field whose model the provider does not offer. Its writes would be accepted, and
    /// never become searchable.
    fn check_embedding_models(&self, fields: &[Field]) -> Result<()> {
        for field in fields {
            let Some(embed) = &field.embed else { continue };
            let offered = self.api.embeddings.ensure_offered(&embed.model);
            offered
                .map_err(|error| Problem::invalid(format!("field {:?}: {error}", field.name)))?;
        }
        Ok(())
    }
}
