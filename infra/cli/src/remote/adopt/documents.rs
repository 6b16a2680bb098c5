//! Sends a collection's documents to its index as a full sync, whose commit deletes what the source
//! no longer has.

use std::mem;

use anyhow::{Context, Result, bail, ensure};
use penstock_client::{FullSync, Index};
use penstock_domain::plural::{count, number};
use penstock_wire::limits;

use super::{adoption::Adoption, export::Export, source::Collection, summary::Outcome};
use crate::remote::{
    job::Held,
    sync::{open_in_place_of_another, try_to_abandon},
};

/// The most documents in a request. Typesense gains little from more, and the progress bar would stall.
const BATCH_DOCUMENTS: usize = 2_000;
/// The size at which a request is sent. The document that crosses it still fits.
const BATCH_BYTES: usize = limits::REQUEST_BYTES / 2;

#[derive(Default)]
struct Batch {
    lines: String,
    ids: Vec<String>,
}

impl Adoption {
    pub(super) async fn copy_documents(
        &self,
        collection: &Collection,
        index: &Index,
        outcome: &mut Outcome,
    ) -> Result<()> {
        // A sync that is open is that of a run that was stopped, since nothing else writes here.
        let sync =
            open_in_place_of_another(&self.client, &index.id.to_string(), |_| Ok(())).await?;
        let sent = self.send_export(&collection.name, &sync, outcome).await;
        let committed =
            match sent.context("the copy is incomplete, and nothing was deleted; run this again") {
                Ok(()) => self.client.commit_sync(sync.sync_id, self.arguments.force).await,
                Err(error) => {
                    try_to_abandon(&self.client, &sync).await;
                    return Err(error);
                }
            };
        match committed {
            Ok(job) => outcome.sync_job_id = Some(job.job_id),
            Err(error) => {
                try_to_abandon(&self.client, &sync).await;
                let Some(held) = Held::of(&error) else { bail!(error) };
                outcome.problems.push(format!("nothing was deleted: the source lacks {held}"));
            }
        }
        Ok(())
    }

    async fn send_export(&self, name: &str, sync: &FullSync, outcome: &mut Outcome) -> Result<()> {
        let before = self.source.collection(name).await?.num_documents;
        self.start_progress(format_args!("Copying {name}"), before);
        let (mut export, mut batch) = (Export::start(&self.source, name).await?, Batch::default());
        while let Some(document) = export.next().await? {
            outcome.exported += 1;
            if document.json.len() >= BATCH_BYTES {
                outcome.add_failure(document.id, "it is over the limit of 1 MiB".to_owned());
                continue;
            }
            batch.lines.extend([&document.json, "\n"]);
            batch.ids.push(document.id);
            if batch.ids.len() == BATCH_DOCUMENTS || batch.lines.len() >= BATCH_BYTES {
                self.send_batch(sync, mem::take(&mut batch), outcome).await?;
            }
        }
        if !batch.ids.is_empty() {
            self.send_batch(sync, batch, outcome).await?;
        }
        // An export that stops between two lines looks whole, and the commit would delete the rest.
        let fewest = before.min(self.source.collection(name).await?.num_documents);
        ensure!(
            outcome.exported >= fewest,
            "its export ended after {} of {}",
            number(outcome.exported),
            count(fewest, "document")
        );
        Ok(())
    }

    async fn send_batch(&self, sync: &FullSync, batch: Batch, outcome: &mut Outcome) -> Result<()> {
        let results = self.routes.upsert_in_sync(sync, batch.lines).await?;
        ensure!(results.len() == batch.ids.len(), "Penstock's answer to an import is incomplete");
        for (id, result) in batch.ids.into_iter().zip(results) {
            if let Some(error) = result.error {
                outcome.add_failure(id, error);
            }
        }
        self.progress.set_position(outcome.exported);
        Ok(())
    }
}
