//! The seeded fault test: random writes against real processes, while everything fails in turn.
//! Afterwards PostgreSQL and Typesense must equal a model. docs/guarantees.md has the long run.
//!
//! The seed fixes the writes and the order of the faults. How they interleave is up to the machine.

mod acknowledged;
mod connector;
mod deployment;
mod faults;
mod model;
mod mover;
mod reverter;
mod swiftype;
mod typesense;
mod verify;
mod writer;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use deployment::Deployment;
use rand::{SeedableRng, rngs::StdRng};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// An index that no reindex or audit touches, since either would hide a lost write.
const STEADY: &str = "steady";
const REBUILT: &str = "rebuilt";
/// An index that is written by full syncs.
const SYNCED: &str = "synced";
const EMBEDDED: &str = "embedded";
/// A Swiftype document type.
const SITE: &str = "site_pages";
/// An alias on Typesense's routes, which keeps moving to new collections.
const SWAPPED: &str = "swapped";
/// An index whose writes are undone, restored and erased.
const REVERTED: &str = "reverted";
const INDEXES: [&str; 7] = [STEADY, REBUILT, SYNCED, EMBEDDED, SITE, SWAPPED, REVERTED];
const WRITERS: u64 = 4;

/// What the clients share while they run.
#[derive(Default)]
struct Progress {
    writes: AtomicU64,
    /// Complete receipts that were checked against what Typesense had acknowledged by then.
    receipts_checked: AtomicU64,
    /// Cancelled once there have been enough faults and writes. Each client then finishes.
    stop: CancellationToken,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_accepted_is_lost_reordered_or_misreported() {
    let seed = setting("FAULT_SEED", 1);
    let (writes, faults) = (setting("FAULT_WRITES", 5_000), setting("FAULT_COUNT", 16));
    let deployment = Arc::new(Deployment::start(setting("FAULT_NODES", 1) as usize).await);
    let (mover, progress) = (mover::create(&deployment).await, Arc::new(Progress::default()));
    let random = |n: u64| StdRng::seed_from_u64(100 * seed + n);

    let mut clients = JoinSet::new();
    for number in 0..WRITERS {
        let (deployment, progress) = (deployment.clone(), progress.clone());
        clients.spawn(writer::write(deployment, progress, number, random(number)));
    }
    clients.spawn(connector::sync(deployment.clone(), progress.clone(), random(98)));
    clients.spawn(swiftype::publish(deployment.clone(), progress.clone(), random(97)));
    clients.spawn(typesense::write(deployment.clone(), progress.clone(), random(96)));
    clients.spawn(reverter::revert(deployment.clone(), progress.clone(), random(94)));
    let breaking = async {
        let enough = async |made| {
            let written = progress.writes.load(Relaxed);
            println!("{made} faults, {written} writes, outbox: {}", deployment.outbox().await);
            made >= faults && written >= writes
        };
        let made = faults::inject_until(&deployment, random(99), enough).await;
        progress.stop.cancel();
        made
    };
    let run = async {
        let moving = mover::run(&deployment, &progress, mover, random(95));
        let (made, models, moved) = tokio::join!(breaking, clients.join_all(), moving);
        verify::drain(&deployment).await;
        mover::check(&deployment, moved).await;
        (made, verify::check(&deployment, models).await)
    };
    let (made, documents) = tokio::select! {
        outcome = run => outcome,
        _ = faults::supervise(&deployment) => unreachable!(),
    };
    let (writes, checked) =
        (progress.writes.load(Relaxed), progress.receipts_checked.load(Relaxed));
    assert!(checked > 0, "no receipt completed while the faults went on");
    println!(
        "seed {seed}: {writes} writes, {checked} receipts checked, {documents} documents left"
    );
    println!("{} faults: {made:?}", made.values().sum::<u64>());
}
