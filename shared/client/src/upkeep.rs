//! Changing an index's schema, rebuilding it, auditing it, and its sleep. Each needs an admin key.

use penstock_wire::{Audit, NewFields};
use reqwest::Method;

use crate::{Client, Field, Index, Job, JobId, Reindex, Result, request::idempotent};

impl Client {
    /// Adds optional fields, with no rebuild.
    pub async fn add_fields(&self, index: &str, fields: &[Field]) -> Result<Index> {
        let request = self.index_request(Method::PATCH, index, &[])?;
        self.send(request.json(&NewFields { fields: fields.to_vec(), ..NewFields::default() }))
            .await
    }

    /// Names the top-level key whose whole number orders each document's writes, or none. Stored
    /// documents take their versions from it at once.
    pub async fn set_version_field(&self, index: &str, field: Option<&str>) -> Result<Index> {
        let request = self.index_request(Method::PATCH, index, &[])?;
        let version_field = Some(field.unwrap_or_default().to_owned());
        self.send(request.json(&NewFields { version_field, ..NewFields::default() })).await
    }

    /// Starts a rebuild. Searches and writes go on while it runs.
    pub async fn reindex(&self, index: &str, options: &Reindex) -> Result<Job> {
        let request = self.index_request(Method::POST, index, &["reindex"])?;
        self.send(idempotent(request).json(options)).await
    }

    /// Starts comparing Typesense with the stored documents, and repairing what differs.
    pub async fn audit(&self, index: &str) -> Result<Job> {
        self.send(idempotent(self.index_request(Method::POST, index, &["audit"])?)).await
    }

    /// Starts an audit that goes ahead even if it removes over a fifth of what Typesense holds.
    pub async fn force_audit(&self, index: &str) -> Result<Job> {
        let request = self.index_request(Method::POST, index, &["audit"])?;
        self.send(idempotent(request).json(&Audit { force: true })).await
    }

    /// Starts taking an index out of Typesense's memory. It goes on taking writes, and a search wakes it.
    pub async fn sleep(&self, index: &str) -> Result<Job> {
        self.send(idempotent(self.index_request(Method::POST, index, &["sleep"])?)).await
    }

    /// Starts waking an index, so that its next search need not wait.
    pub async fn wake(&self, index: &str) -> Result<Job> {
        self.send(idempotent(self.index_request(Method::POST, index, &["wake"])?)).await
    }

    /// Stops an audit, a sync's deletes, an undo, a restore, or a reindex that has not switched.
    pub async fn cancel(&self, job: JobId) -> Result<Job> {
        self.send(self.request(Method::POST, &["jobs", &job.to_string(), "cancel"])).await
    }
}
