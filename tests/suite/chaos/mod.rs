//! The seeded fault test: random writes against real processes, while everything fails in turn.
//! Afterwards PostgreSQL and Typesense must equal a model. docs/guarantees.md has the long run.
//!
//! The seed fixes the writes and the order of the faults. How they interleave is up to the machine.

mod connector;
mod deployment;
mod faults;
mod model;
mod swiftype;
mod verdict;
mod witness;
mod writer;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use deployment::Deployment;
use futures_util::future::join_all;
use rand::{SeedableRng, rngs::StdRng};

/// No reindex or audit ever touches this index, since either would cover up a lost write.
const STEADY: &str = "steady";
const REBUILT: &str = "rebuilt";
/// Written by full syncs.
const SYNCED: &str = "synced";
const EMBEDDED: &str = "embedded";
/// A Swiftype document type.
const SITE: &str = "site_pages";
const INDEXES: [&str; 5] = [STEADY, REBUILT, SYNCED, EMBEDDED, SITE];
const WRITERS: u64 = 4;

#[derive(Default)]
struct Tally {
    writes: AtomicU64,
    /// Receipts that were checked against what Typesense had really taken by then.
    witnessed: AtomicU64,
    stop: AtomicBool,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_accepted_is_lost_reordered_or_misreported() {
    let seed = setting("FAULT_SEED", 1);
    let (writes, faults) = (setting("FAULT_WRITES", 5_000), setting("FAULT_COUNT", 15));
    let deployment = Arc::new(Deployment::start(setting("FAULT_NODES", 1) as usize).await);
    let (tally, random) = (Tally::default(), |n: u64| StdRng::seed_from_u64(100 * seed + n));

    let breaking = async {
        let enough = async |made| {
            let written = tally.writes.load(Relaxed);
            println!("{made} faults, {written} writes, outbox: {}", deployment.outbox().await);
            made >= faults && written >= writes
        };
        let made = faults::inflict(&deployment, random(99), enough).await;
        tally.stop.store(true, Relaxed);
        made
    };
    let writing = join_all((0..WRITERS).map(|n| writer::write(&deployment, &tally, n, random(n))));
    let syncing = connector::sync(&deployment, &tally, random(98));
    let publishing = swiftype::publish(&deployment, &tally, random(97));
    let run = async {
        let (made, mut models, synced, published) =
            tokio::join!(breaking, writing, syncing, publishing);
        models.extend([synced, published]);
        verdict::settle(&deployment).await;
        (made, verdict::check(&deployment, models).await)
    };
    let (made, documents) = tokio::select! {
        outcome = run => outcome,
        _ = faults::supervise(&deployment) => unreachable!(),
    };
    let (writes, witnessed) = (tally.writes.load(Relaxed), tally.witnessed.load(Relaxed));
    assert!(witnessed > 0, "no receipt completed while the faults went on");
    println!("seed {seed}: {writes} writes, {witnessed} witnessed, {documents} documents left");
    println!("{} faults: {made:?}", made.values().sum::<u64>());
}
