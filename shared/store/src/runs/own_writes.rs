//! The writes that a run's step makes. They are planned and stored just as a request's are.

use std::collections::HashMap;

use penstock_domain::{
    plan::{self, Stored, WritePlan},
    queue::Lane,
    schema::Schema,
    write::Write,
};
use penstock_wire::{DocumentId, JobId, ReceiptId};

use crate::{
    catalog::collections,
    db::{Statement, Transaction, statements},
    error::{Error, Result},
    ingest::{
        apply::{self, PlanTarget},
        gate::{self, Gate},
        jobs,
        stored::NamedDocuments,
        syncs,
    },
    queue::{lease::Lease, outbox},
};

statements! {
    fn count_queued(job: JobId, writes: usize) =
        "UPDATE runs SET queued = queued + {writes} WHERE job_id = {job}";
}

/// A step's transaction, which holds all of the index's document locks. Each method that writes returns
/// the statements that are left to commit.
pub(crate) struct OwnWrites<'a> {
    pub transaction: &'a Transaction,
    pub lease: &'a Lease,
    /// The receipt of the step's first write.
    pub first_receipt: ReceiptId,
    pub gate: Gate,
}

impl<'a> OwnWrites<'a> {
    pub async fn begin(
        transaction: &'a Transaction,
        lease: &'a Lease,
        first_receipt: ReceiptId,
    ) -> Result<Self> {
        // Deleting an index revokes its lease.
        let gate = transaction.run(gate::read(&lease.index)).await?.ok_or(Error::LeaseLost)?;
        Ok(Self { transaction, lease, first_receipt, gate })
    }

    pub fn schema(&self) -> &Schema {
        self.gate.changed_schema.as_ref().unwrap_or(&self.lease.index.live.schema)
    }

    pub async fn resend(&self, ids: &[DocumentId]) -> Result<Vec<Statement>> {
        let writes = ids.iter().map(Write::resend).collect();
        self.store(&plan::plan(self.schema(), writes, HashMap::new())?).await
    }

    /// The step chose the ids without a lock, so they are checked again here.
    pub async fn delete_unsynced(&self, ids: &[DocumentId]) -> Result<Vec<Statement>> {
        let unnamed = syncs::unnamed_ids(self.first_receipt.job, ids.iter().collect());
        let mut writes: Vec<_> =
            self.transaction.run(unnamed).await?.iter().map(Write::delete).collect();
        let stored = self.read_stored(&writes).await?;
        writes.retain(|write| write.id().and_then(|id| stored.get(id)?.hash).is_some());
        self.store(&plan::plan(self.schema(), writes, stored)?).await
    }

    pub async fn read_stored(&self, writes: &[Write<'_>]) -> Result<HashMap<DocumentId, Stored>> {
        let named = NamedDocuments::by(writes);
        Ok(named.states(self.transaction.run(named.lock_and_read(self.lease.index.id)).await?)?)
    }

    pub async fn store(&self, plan: &WritePlan) -> Result<Vec<Statement>> {
        let Self { transaction, lease, first_receipt, ref gate } = *self;
        let (index, job) = (lease.index.id, first_receipt.job);
        if let Some(schema) = &plan.changed_schema {
            let update = collections::set_schema(gate.live_collection, gate.revision, schema);
            transaction.run(update).await?.ok_or(Error::SchemaChanged)?;
        }
        let mut statements = vec![count_queued(job, plan.writes.len())];
        statements
            .extend((!plan.documents.is_empty()).then(|| jobs::set_wrote_until(job, gate.now)));
        let target = PlanTarget {
            index,
            at: gate.now,
            first_receipt,
            lane: Lane::Bulk,
            has_dead_letters: gate.has_dead_letters,
            awaited_by: None,
        };
        apply::apply_plan(transaction, &mut statements, target, plan, &[]).await?;
        // The index gets its next turn when the lease is released.
        statements.push(outbox::change_counts(index, plan.growth, plan.queued().count() as i64));
        Ok(statements)
    }
}
