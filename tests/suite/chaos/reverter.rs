//! A client that writes an index of its own, undoes jobs and imports, restores it, and erases documents.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use rand::rngs::StdRng;

use super::{Deployment, Progress, REVERTED, deployment::until_final, model::Model};
use crate::history::model::{Action, Ledger};

const IDS: usize = 900;

pub async fn revert(
    deployment: Arc<Deployment>,
    progress: Arc<Progress>,
    mut random: StdRng,
) -> Model {
    let (mut ledger, mut model, mut reverts) = (Ledger::new(IDS), Model::default(), 0);
    for number in 0.. {
        // However few turns the faults leave the workers, the run has to try each kind of request.
        if progress.stop.is_cancelled() && reverts >= 5 && !ledger.erased.is_empty() {
            break;
        }
        let request = ledger.choose(REVERTED, &mut random);
        let job = until_final(
            request.build(&deployment.api).header("idempotency-key", format!("revert-{number}")),
        )
        .await;
        let job = job.expect(202);
        model.expect_job(&job, 0);
        match request.action {
            // The model needs to know that it has made its writes. They need not be searchable yet.
            Action::Undo(_) | Action::Restore(_) => {
                let wait = format!("{}?wait=0.1", job["links"]["self"].as_str().unwrap());
                while !["wait", "done"]
                    .contains(&deployment.read(&wait).await["progress"]["stage"].as_str().unwrap())
                {
                }
                reverts += 1;
            }
            Action::Write(_) => drop(progress.writes.fetch_add(IDS as u64 / 3, Relaxed)),
            Action::Erase(_) => {}
        }
        ledger.apply(request, &job);
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }
    println!("{reverts} undos and restores, {} erasures", ledger.erased.len());
    for document in ledger.documents() {
        model.set(
            (REVERTED, document["id"].as_str().unwrap().to_owned()),
            0,
            Some(document.clone()),
        );
    }
    Model { erased: ledger.erased, ..model }
}
