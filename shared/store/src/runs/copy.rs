//! Starts the run that builds one index of a move on its target.

use penstock_domain::{collection::Health, run::Purpose};
use penstock_wire::{ClusterId, MoveId};

use super::{Runs, Urgency, start::Build};
use crate::{
    catalog::{fields::collections_in_use, indexes::IndexRecord},
    clusters::moving,
    db::statements,
    error::{Error, Result},
    ingest::{
        gate::{self, NewJob},
        idempotency::Attempt,
    },
    queue::outbox,
};

statements! {
    /// Puts the starts of copies to one cluster in order, so that each counts those before it.
    fn lock_target(id: ClusterId) = "SELECT FROM clusters WHERE id = {id} FOR NO KEY UPDATE";
}

impl Runs {
    /// Does nothing if the target has no room, or the index no longer needs it.
    pub(crate) async fn start_copy(
        &self,
        index: &IndexRecord,
        part_of: MoveId,
        target: ClusterId,
    ) -> Result<()> {
        let job = NewJob::for_run(index, None);
        let room = (lock_target(target), moving::find_room(target));
        let reads = (collections_in_use(index.id), outbox::count_documents(index.id), room);
        let (transaction, _, (in_use, documents, ((), room))) =
            match gate::enter(&self.db, &job, reads).await {
                Ok(Attempt::First(entered)) => entered,
                Ok(Attempt::Repeated(_)) | Err(Error::NotFound(_)) => return Ok(()),
                Err(error) => return Err(error),
            };
        let start = match &in_use[..] {
            [live]
                if room.is_some()
                    && live.cluster.id != target
                    && matches!(live.health, Health::New | Health::Ready) =>
            {
                let build = Build::like(live, documents, Purpose::Move(part_of))?;
                Some(Build { target: Some(target), ..build }.start(&job, Urgency::Awaited).1)
            }
            _ => None,
        };
        transaction.commit(start).await.map(drop)
    }
}
