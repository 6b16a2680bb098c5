//! Widens an index's whole-number fields to floats, by a reindex, when a file has decimals for them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use penstock_client::{Client, Error, Index, Reindex};
use penstock_import::{Documents, Widening};

use super::stored::CANNOT_READ_STORED;
use crate::remote::job::wait_with_progress;

pub(super) async fn find(
    client: &Client,
    index: &Index,
    documents: &Documents,
) -> Result<Widening> {
    let mut pages = client.documents(&index.id.to_string())?;
    Widening::find(documents, index, async || pages.next_page().await.context(CANNOT_READ_STORED))
        .await
}

/// Reindexes, and waits for that, since writes are checked against the old type until it ends.
/// With a key that may not, it widens nothing, and the records with decimals fail by themselves.
pub(super) async fn apply(
    widening: &mut Widening,
    client: &Client,
    index: &Index,
    timeout: Duration,
) -> Result<()> {
    if widening.names.is_empty() {
        return Ok(());
    }
    let names = widening.names.join(", ");
    let Ok(outcome) = tokio::time::timeout(timeout, reindex(widening, client, index)).await else {
        bail!(
            "nothing was sent, since the reindex that makes {names} a float is still under \
             way; run the import again once `penstock status` shows that it has ended"
        );
    };
    match outcome {
        Err(error) if error.downcast_ref().and_then(Error::code) == Some("forbidden") => {
            widening.give_up(index);
            Ok(())
        }
        outcome => outcome.with_context(|| format!("cannot make {names} a float")),
    }
}

async fn reindex(widening: &Widening, client: &Client, index: &Index) -> Result<()> {
    let (id, slug) = (index.id.to_string(), index.slug.as_str());
    loop {
        // Another reindex may be under way, such as that of an import that was stopped.
        let current = client.index(&id).await?;
        let fields = widening.widened(current.fields.clone());
        if fields == current.fields {
            return Ok(());
        }
        if let Some(other) = current.reindex_job_id {
            wait_with_progress(client, slug, client.job(other).await?).await?;
            continue;
        }
        let mut options = Reindex::default();
        options.fields = Some(fields);
        let job = match client.reindex(&id, &options).await {
            Err(error) if error.code() == Some("reindex_running") => continue,
            started => wait_with_progress(client, slug, started?).await?,
        };
        return match job.error {
            Some(error) => bail!("the reindex {} stopped, since {}", job.job_id, error.message),
            None => Ok(()),
        };
    }
}
