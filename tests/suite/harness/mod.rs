//! A Penstock of its own for each test: a fresh database, the real router and a worker that the
//! test steps, in front of one real Typesense behind a proxy.

mod caller;
mod cluster_keys;
mod process;
mod proxy;
mod python;
mod servers;
mod world;

use std::time::{Duration, Instant};

pub use caller::{Caller, Reply};
pub use cluster_keys::ClusterKeys;
pub use process::{Served, penstock};
pub use proxy::{Call, Fault, Gate, Proxy};
pub use python::{python, succeed};
pub use servers::{
    connect, empty_database, fresh_database, second_typesense, secret, set_clock, settings,
    shared_typesense,
};
pub use world::{Setup, World};

/// Polls until a condition holds, for work that another process does. A test that steps the worker
/// itself has no need to wait.
pub async fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) {
    eventually_within(Duration::from_secs(120), what, holds).await;
}

/// Polls like [`eventually`], for something that may take longer than its two minutes.
pub async fn eventually_within(limit: Duration, what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// Products with the ids `p000`, `p001` and so on.
pub fn products(numbers: std::ops::Range<usize>) -> serde_json::Value {
    numbers
        .map(|n| serde_json::json!({"id": format!("p{n:03}"), "title": "Lamp", "price": n}))
        .collect()
}
