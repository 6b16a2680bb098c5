//! What `penstock org move` and `penstock cluster drain` have in common: their options, and the wait.

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use penstock_domain::plural::number;
use penstock_operator::Task;
use penstock_store::{Error, Store, clusters::Move};
use penstock_wire::Slug;

use super::request::Request;
use crate::output;

const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// How long nothing may be copied before the command says what it may be waiting for.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Args)]
pub(crate) struct Destination {
    /// The cluster to move to
    #[arg(long, value_name = "NAME", required_unless_present = "cancel")]
    to: Option<Slug>,
    /// Call it off. An organization that has not begun to switch stays as it was
    #[arg(long, conflicts_with_all = ["to", "no_wait"])]
    cancel: bool,
    /// Leave it running, and do not wait for it
    #[arg(long)]
    no_wait: bool,
}

impl Destination {
    pub(super) fn into_request(self, start: impl FnOnce(Slug) -> Task, cancel: Task) -> Request {
        Request { waits: !self.cancel && !self.no_wait, ..self.to.map_or(cancel, start).into() }
    }
}

/// Shows a progress bar until all these moves have ended. They go on even if this command does not.
pub(super) async fn wait_with_progress(store: &Store, mut moves: Vec<Move>) -> Result<Vec<Move>> {
    let bar = output::progress_bar("{msg} {wide_bar} {human_pos}/{human_len} documents")?;
    let ids = Vec::from_iter(moves.iter().map(|one| one.id));
    let (mut progress_at, mut last_note) = (Instant::now(), None);
    while let Some(first) = moves.iter().find(|one| !one.state.has_ended()) {
        // A move that has ended counts no documents, so what is left says how far all have come.
        let sum = |of: fn(&Move) -> i64| moves.iter().map(of).sum::<i64>().unsigned_abs();
        let total = sum(|one| one.documents).max(bar.length().unwrap_or(0));
        let copied = total - sum(|one| one.documents - one.documents_copied);
        if copied != bar.position() {
            progress_at = Instant::now();
        }
        let ended = moves.iter().filter(|one| one.state.has_ended()).count();
        bar.set_message(format!("{} of {} moved", number(ended), number(moves.len())));
        bar.set_length(total);
        bar.set_position(copied);

        let obstacle = moves.iter().find_map(|one| Some((one, one.waiting_for.as_deref()?)));
        let silence = (progress_at.elapsed() > PATIENCE).then_some((first, "is a worker running?"));
        let note = obstacle
            .or(silence)
            .map(|(one, why)| format!("{} is waiting: {why}", one.organization_id));
        if note.is_some() && note != last_note {
            bar.suspend(|| note.iter().for_each(output::note));
            last_note = note;
        }

        // Reading thousands of moves takes a while, and should keep the database busy only a little.
        let asked = Instant::now();
        match store.clusters.moves(Some(ids.clone())).await {
            Err(Error::Unavailable(_) | Error::Busy(_)) => {}
            read => moves = read?,
        }
        tokio::time::sleep((10 * asked.elapsed()).clamp(POLL_INTERVAL, 20 * POLL_INTERVAL)).await;
    }
    Ok(moves)
}
