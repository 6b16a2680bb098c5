//! Injects one fault after another, each kind once before any kind is repeated.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::{task::spawn_blocking, time::sleep};

use super::{
    Deployment, EMBEDDED, REBUILT, SITE, STEADY, SYNCED,
    deployment::{IMPORT_TIMEOUT, PROCESSES, PROGRESS_TIMEOUT},
};
use crate::harness::{Call, Fault};

/// How long a late call is delayed: longer than a lease, so that newer writes have overtaken it.
const LATE_DELAY: Duration = IMPORT_TIMEOUT.saturating_mul(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    KillWorker,
    KillWorkersInMidImport,
    PauseWorkers,
    KillApi,
    KillPostgres,
    KillTypesenseLeader,
    DelayWrites,
    CutWrites,
    DuplicateWrites,
    TruncateImports,
    FailLines,
    Outage,
    EmbedderOutage,
    Reindex,
    LoseCollection,
    LoseCluster,
}

use Kind::*;

#[rustfmt::skip]
const KINDS: [Kind; 16] = [
    KillWorker, KillWorkersInMidImport, PauseWorkers, KillApi, KillPostgres, KillTypesenseLeader,
    DelayWrites, CutWrites, DuplicateWrites, TruncateImports, FailLines, Outage, Reindex,
    LoseCollection, EmbedderOutage, LoseCluster,
];

/// Injects faults until `enough` says so, and returns how many there were of each kind.
pub async fn inject_until(
    deployment: &Arc<Deployment>,
    mut random: StdRng,
    enough: impl AsyncFn(u64) -> bool,
) -> BTreeMap<Kind, u64> {
    let (mut made, mut remaining) = (BTreeMap::new(), Vec::new());
    while !enough(made.values().sum()).await {
        if remaining.is_empty() {
            remaining = KINDS.into();
            remaining.shuffle(&mut random);
        }
        let kind = remaining.pop().unwrap();
        sleep(Duration::from_millis(random.random_range(500..2_000))).await;
        inject(deployment, kind, &mut random).await;
        *made.entry(kind).or_default() += 1;
    }
    // Writes go on while the last held calls land.
    sleep(LATE_DELAY).await;
    made
}

async fn inject(deployment: &Arc<Deployment>, kind: Kind, random: &mut StdRng) {
    let index = [REBUILT, SYNCED, EMBEDDED, SITE][random.random_range(0..4)];
    let worker = random.random_range(1..PROCESSES);
    match kind {
        KillWorker => restart_processes(deployment, worker..worker + 1),
        KillApi => restart_processes(deployment, 0..1),
        KillWorkersInMidImport => {
            fault_writes(deployment, |_| Fault::Delay(LATE_DELAY)).await;
            restart_processes(deployment, 1..PROCESSES);
        }
        PauseWorkers => {
            // Pauses all workers but one, which takes over their indexes.
            let signal = |signal| {
                let processes = deployment.processes.lock().unwrap();
                for paused in (1..PROCESSES).filter(|number| *number != worker) {
                    let pid = Pid::from_raw(processes[paused].pid() as i32).unwrap();
                    kill_process(pid, signal).unwrap();
                }
            };
            signal(Signal::STOP);
            sleep(LATE_DELAY).await;
            signal(Signal::CONT);
        }
        KillPostgres => {
            deployment.postgres.kill();
            // The restart blocks, so it runs on another thread.
            let deployment = deployment.clone();
            spawn_blocking(move || deployment.postgres.restart()).await.unwrap().unwrap();
        }
        KillTypesenseLeader => {
            all_healthy(deployment).await;
            let node = &deployment.nodes[leader(deployment).await];
            note_disturbance(deployment);
            node.kill();
            // In a cluster, the faults go on under a new leader while the old one replays its log.
            leader(deployment).await;
        }
        DelayWrites => {
            fault_writes(deployment, |_| Fault::Delay(LATE_DELAY)).await;
            // Another fault now would keep newer writes from overtaking them.
            sleep(LATE_DELAY).await;
        }
        CutWrites => fault_writes(deployment, |_| Fault::Cut).await,
        DuplicateWrites => fault_writes(deployment, |_| Fault::Duplicate).await,
        Outage => {
            // A worker repeats its oldest batch throughout an outage, and that may hold no import.
            let hits = |call: &Call| imports_steady(call) || deletes_steady(call);
            fault_writes_until(deployment, |_| Fault::Status(503), hits).await
        }
        TruncateImports => fault_writes(deployment, |_| Fault::Truncate(3)).await,
        FailLines => {
            fault_writes(deployment, |call| {
                call.ids().pop().map_or(Fault::None, |id| Fault::FailLine(id, 500))
            })
            .await
        }
        EmbedderOutage => {
            deployment.provider.take_calls();
            deployment.provider.go_down();
            sleep(IMPORT_TIMEOUT).await;
            deployment.provider.heal();
        }
        Reindex => {
            let (path, key) = (format!("/v1/indexes/{index}/reindex"), random.random::<u64>());
            let reply = deployment
                .send_with_retries(Method::POST, &path, &json!({}), &key.to_string())
                .await;
            assert!(
                reply.status == 202 || reply.json["code"] == "reindex_running",
                "{}",
                reply.text
            );
        }
        LoseCollection => {
            // Deleting by its alias drops the collection itself.
            let alias = deployment.read(&format!("/v1/indexes/{index}")).await["alias"].take();
            let path = format!("/collections/{}", alias.as_str().unwrap());
            deployment.call_node(leader(deployment).await, Method::DELETE, &path).await;
        }
        LoseCluster => {
            let proxy = deployment.proxies.last().unwrap();
            proxy.take_calls();
            let is_in_use = async || proxy.take_calls().iter().any(Call::is_import);
            crate::harness::eventually_within(PROGRESS_TIMEOUT, "it is in use", is_in_use).await;
            let deployment = deployment.clone();
            spawn_blocking(move || deployment.second.wipe()).await.unwrap().unwrap();
        }
    }
}

/// Starts a node that is down, as its supervisor would. Not every death is the test's doing:
/// Typesense 0.24.1 now and then crashes in its vector index, also while it replays its log.
pub async fn supervise(deployment: &Arc<Deployment>) -> ! {
    loop {
        sleep(Duration::from_secs(2)).await;
        let deployment = deployment.clone();
        let revive = move || {
            for node in deployment.nodes.iter().filter(|node| !node.is_running()) {
                note_disturbance(&deployment);
                if node.restart().is_err() {
                    println!("a Typesense node failed to start");
                }
                note_disturbance(&deployment);
            }
        };
        spawn_blocking(revive).await.unwrap();
    }
}

fn note_disturbance(deployment: &Deployment) {
    *deployment.node_disturbed_at.lock().unwrap() = Some(Instant::now());
}

fn restart_processes(deployment: &Deployment, numbers: Range<usize>) {
    let mut processes = deployment.processes.lock().unwrap();
    for number in numbers {
        assert!(processes[number].is_running(), "process {number} has ended by itself");
        processes[number].kill();
        processes[number] = deployment.spawn(number);
    }
}

/// Injects a fault into every import and delete, until a second after it has hit an import into
/// `STEADY`, where no rebuild could hide the damage.
async fn fault_writes(deployment: &Deployment, fault: fn(&Call) -> Fault) {
    fault_writes_until(deployment, fault, imports_steady).await;
}

/// Injects a fault into every import and delete, until a second after a call for which `hits` holds.
async fn fault_writes_until(
    deployment: &Deployment,
    fault: fn(&Call) -> Fault,
    hits: fn(&Call) -> bool,
) {
    let writes = |call: &Call| call.is_import() || call.is_delete();
    for proxy in &deployment.proxies {
        proxy.take_calls();
        proxy.script(move |call| if writes(call) { fault(call) } else { Fault::None });
    }
    let written = async || deployment.proxies.iter().any(|p| p.take_calls().iter().any(hits));
    crate::harness::eventually("a worker writes to Typesense", written).await;
    sleep(Duration::from_secs(1)).await;
    deployment.proxies.iter().for_each(|proxy| proxy.heal());
}

fn imports_steady(call: &Call) -> bool {
    call.is_import() && call.ids().iter().any(|id| id.starts_with(STEADY))
}

fn deletes_steady(call: &Call) -> bool {
    call.is_delete() && call.path.contains(STEADY)
}

/// Waits until every node is healthy. A restarted node first indexes all of its documents again,
/// which takes longer as a run goes on.
async fn all_healthy(deployment: &Deployment) {
    for node in 0..deployment.nodes.len() {
        crate::harness::eventually_within(PROGRESS_TIMEOUT, "the node is back", async || {
            let health = deployment.call_node(node, Method::GET, "/health").await;
            health.is_some_and(|health| health.status == 200)
        })
        .await;
    }
}

async fn leader(deployment: &Deployment) -> usize {
    let mut leader = 0;
    crate::harness::eventually("Typesense has a leader", async || {
        leader = (leader + 1) % deployment.nodes.len();
        let debug = deployment.call_node(leader, Method::GET, "/debug").await;
        debug.is_some_and(|debug| debug.json["state"] == 1)
    })
    .await;
    leader
}
