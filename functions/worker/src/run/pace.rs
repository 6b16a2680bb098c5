//! Keeps a reindex in step with the embeddings provider.

use std::time::{Duration, Instant};

use penstock_store::Collection;

use super::{PATIENCE, RunTurn};
use crate::turn::Step;

/// How many texts the copy may queue ahead of the provider.
const AHEAD: usize = 5_000;
/// As many texts as one turn embeds by default.
const GAP: usize = 128;
const LOOK_AGAIN: Duration = Duration::from_millis(25);

impl RunTurn<'_> {
    /// True if this step goes to documents whose vectors have come, or to waiting for them. The
    /// copy's progress then says how far the provider is.
    pub(super) async fn keep_pace_with_provider(&mut self, built: &Collection) -> Step<bool> {
        let behind = self.behind(built).await?;
        if behind.documents.len() >= self.worker.batch_size(self.lease, &built.schema).0 {
            self.send(built, &behind).await?;
            return Ok(true);
        }
        let (awaited, _) = self.worker.store.awaited(built.id, AHEAD).await?;
        if awaited >= AHEAD {
            self.next.pause = PATIENCE;
        }
        Ok(awaited >= AHEAD)
    }

    /// Under steady writes some document would always be waiting, and the switch would never come.
    /// So while the provider is serving, the last few are waited for with the index held, briefly.
    pub(super) async fn close_the_gap(&mut self, built: &Collection) -> Step {
        let Self { worker, deadline, .. } = *self;
        let patience = worker.settings.import_timeout;
        // A probe may follow, and the import still needs its half of the turn.
        let until = (Instant::now() + patience / 5).min(deadline - patience * 3 / 5);
        let troubled = self.next.release.row_limit.is_some();
        let mut waited = false;
        while !troubled && Instant::now() + patience / 20 < until {
            match worker.store.awaited(built.id, GAP + 1).await? {
                (0, _) if waited => return self.send(built, &self.behind(built).await?).await,
                (1..=GAP, true) => waited = true,
                _ => break,
            }
            if !worker.embed_until(Some(built.id), until).await? {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        }
        Ok(())
    }
}
