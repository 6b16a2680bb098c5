//! An organization that never stays put. While it is written to and searched, it moves back and forth
//! between the two clusters, and one of its two indexes keeps going to sleep. So every fault meets those.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Deserializer, Value, json};
use tokio::time::sleep;

use super::{
    Deployment, Progress,
    deployment::until_final,
    model::Model,
    verify::{assert_same, by_id},
};
use crate::harness::{Caller, Reply};

const AWAKE: &str = "awake";
const DROWSY: &str = "drowsy";
/// Each index starts with this many documents that are never written again. A search has to find them all.
const FIXED: usize = 600;
/// For this long after a restart a node may answer searches from a part of its log.
const REPLAY_TIME: Duration = Duration::from_secs(30);

/// The organization, and what it has to hold.
pub struct Mover {
    id: String,
    api: Caller,
    model: Model,
}

async fn send(caller: &Caller, method: Method, path: &str, body: Value) -> Reply {
    until_final(caller.request(method, path).body(body.to_string())).await
}

async fn read(caller: &Caller, path: &str) -> Value {
    send(caller, Method::GET, path, Value::Null).await.expect(200)
}

/// Returns the job once it has ended.
async fn await_job(api: &Caller, mut job: Value) -> Value {
    while job["status"] == "pending" {
        job = read(api, &format!("/v1/jobs/{}?wait=5", job["jobId"].as_str().unwrap())).await;
    }
    job
}

/// Creates the organization on the cluster `second`, with its fixed documents.
pub async fn create(deployment: &Deployment) -> Mover {
    let new = json!({"name": "mover", "cluster": "second"});
    let made = send(&deployment.operator, Method::POST, "/v1/operator/organizations", new)
        .await
        .expect(200);
    let api = deployment.api.with_key(made["adminKey"].as_str().unwrap());
    let mut mover =
        Mover { id: made["id"].as_str().unwrap().to_owned(), api, model: Model::default() };
    for index in [AWAKE, DROWSY] {
        let new = json!({"slug": index, "fields": [{"name": "step", "type": "int64"}]});
        send(&mover.api, Method::POST, "/v1/indexes", new).await.expect(201);
        let job = mover.upsert(index, 0, (0..FIXED).map(|n| format!("fixed-{n}"))).await;
        await_job(&mover.api, job).await;
    }
    mover
}

pub async fn run(
    deployment: &Deployment,
    progress: &Progress,
    mut mover: Mover,
    mut random: StdRng,
) -> Mover {
    let (id, api, own) = (mover.id.clone(), mover.api.clone(), StdRng::from_rng(&mut random));
    let (moves, sleeps, searches, ()) = tokio::join!(
        keep_moving(deployment, progress, &id, own),
        keep_sleeping(&api, progress),
        keep_searching(deployment, progress, &api),
        mover.keep_writing(progress, random),
    );
    println!("{moves} moves and {sleeps} sleeps completed, under {searches} whole searches");
    assert!(moves > 0 && sleeps > 0 && searches > 0);
    await_job(
        &api,
        send(&api, Method::POST, "/v1/indexes/drowsy/wake", Value::Null).await.expect(202),
    )
    .await;
    mover
}

impl Mover {
    async fn upsert(
        &mut self,
        index: &'static str,
        step: u64,
        ids: impl Iterator<Item = String>,
    ) -> Value {
        let documents = Vec::from_iter(ids.map(|id| json!({"id": id, "step": step})));
        for document in &documents {
            self.model.set(
                (index, document["id"].as_str().unwrap().to_owned()),
                0,
                Some(document.clone()),
            );
        }
        self.write(index, "batch", step, json!({"documents": documents})).await
    }

    async fn write(&mut self, index: &str, verb: &str, step: u64, body: Value) -> Value {
        let request =
            self.api.request(Method::POST, &format!("/v1/indexes/{index}/documents:{verb}"));
        let request = request.header("idempotency-key", format!("{index}-{step}"));
        let job = until_final(request.body(body.to_string())).await.expect(202);
        self.model.expect_job(&job, 0);
        job
    }

    /// The ids drift, so that each is soon left alone and a write that is lost stays lost.
    async fn keep_writing(&mut self, progress: &Progress, mut random: StdRng) {
        for step in (1..).take_while(|_| !progress.stop.is_cancelled()) {
            let index = [AWAKE, DROWSY][random.random_range(0..2)];
            let ids = [(); 5].map(|()| format!("moving-{}", step + random.random_range(0..20)));
            if random.random_ratio(1, 4) {
                for id in &ids {
                    self.model.set((index, id.clone()), 0, None);
                }
                self.write(index, "batchDelete", step, json!({"ids": ids})).await;
            } else {
                self.upsert(index, step, ids.into_iter()).await;
            }
            progress.writes.fetch_add(5, Relaxed);
            sleep(Duration::from_millis(200)).await;
        }
    }
}

async fn home(deployment: &Deployment, id: &str) -> Value {
    let listed = read(&deployment.operator, "/v1/operator/organizations").await;
    listed["organizations"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap()["cluster"]
        .clone()
}

/// Returns how many moves were completed. One in four is cancelled on its way, and none may fail.
async fn keep_moving(
    deployment: &Deployment,
    progress: &Progress,
    id: &str,
    mut random: StdRng,
) -> u64 {
    let (operator, path) = (&deployment.operator, format!("/v1/operator/organizations/{id}/move"));
    let mut completed = 0;
    while !progress.stop.is_cancelled() {
        let to = if home(deployment, id).await == "default" { "second" } else { "default" };
        send(operator, Method::POST, &path, json!({"to": to})).await.expect(200);
        if random.random_ratio(1, 4) {
            sleep(Duration::from_millis(random.random_range(0..1_500))).await;
            let cancel = send(operator, Method::DELETE, &path, Value::Null).await;
            assert!(matches!(cancel.status, 200 | 404 | 409), "{}", cancel.text);
        }
        loop {
            sleep(Duration::from_secs(1)).await;
            let last = read(operator, "/v1/operator/moves").await["moves"][0].take();
            assert_ne!(last["state"], "failed", "{last}");
            if !last["endedAt"].is_null() {
                completed += u64::from(last["state"] == "complete");
                break;
            }
        }
        sleep(Duration::from_secs(2)).await;
    }
    completed
}

/// Returns how often the index was put to sleep. Only a search wakes it.
async fn keep_sleeping(api: &Caller, progress: &Progress) -> u64 {
    let mut completed = 0;
    while !progress.stop.is_cancelled() {
        let job =
            send(api, Method::POST, "/v1/indexes/drowsy/sleep", Value::Null).await.expect(202);
        completed += u64::from(await_job(api, job).await["status"] == "complete");
        sleep(Duration::from_secs(6)).await;
    }
    completed
}

/// Returns how many searches were answered. During a fault one may fail, but none may come back short.
async fn keep_searching(deployment: &Deployment, progress: &Progress, api: &Caller) -> u64 {
    let mut answered = 0;
    for round in (0..).take_while(|_| !progress.stop.is_cancelled()) {
        let index = if round % 20 == 0 { DROWSY } else { AWAKE };
        let request = api.request(Method::POST, &format!("/v1/indexes/{index}/search"));
        let reply = Reply::try_to(request.body(r#"{"filter_by": "step:0"}"#)).await;
        let is_replaying = deployment
            .node_disturbed_at
            .lock()
            .unwrap()
            .is_some_and(|at| at.elapsed() < REPLAY_TIME);
        if let Some(reply) = reply.ok().filter(|reply| reply.status != 503 && !is_replaying) {
            assert_eq!(reply.expect(200)["found"], FIXED, "in {index}");
            answered += 1;
        }
        sleep(Duration::from_millis(200)).await;
    }
    answered
}

/// Compares the jobs, and the cluster on which the organization has ended, with the model.
pub async fn check(deployment: &Deployment, Mover { id, api, model }: Mover) {
    for (link, _) in &model.jobs {
        assert_eq!(read(&api, link).await["status"], "complete", "{link}");
    }
    let is_on_second = home(deployment, &id).await == "second";
    let node = if is_on_second { &deployment.second } else { &deployment.nodes[0] };
    let typesense = Caller::new(&node.url(), node.api_key()).as_typesense_client();
    for index in [AWAKE, DROWSY] {
        // A cluster that was lost after the last write is noticed by this search.
        send(&api, Method::POST, &format!("/v1/indexes/{index}/search"), json!({}))
            .await
            .expect(200);
        super::verify::drain(deployment).await;
        let alias = read(&api, &format!("/v1/indexes/{index}")).await["alias"].take();
        let export = format!("/collections/{}/documents/export", alias.as_str().unwrap());
        let export = until_final(typesense.request(Method::GET, &export)).await;
        assert_eq!(export.status, 200, "{}", export.text);
        let held = by_id(Deserializer::from_str(&export.text).into_iter().map(Result::unwrap));
        let own = model.documents.iter().filter(|((of, _), _)| *of == index);
        assert_same(&held, &by_id(own.filter_map(|(_, (_, document))| document.clone())), index);
    }
}
