//! A client that writes at random. Its own ids get unversioned writes, in an order that it knows.
//! The ids that all clients share get distinct versions, in any order.
//!
//! The ids in use drift upwards, so that later writes do not hide what a fault has left.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use rand::{RngExt, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Deployment, EMBEDDED, Progress, REBUILT, STEADY, WRITERS, model::Model};

const PATCH_OR_CREATE: &str = "batchUpdate?createMissing=true";
const VERBS: [(&str, &str); 4] = [
    ("batch", "documents"),
    ("batchUpdate", "documents"),
    (PATCH_OR_CREATE, "documents"),
    ("batchDelete", "ids"),
];

/// The average time between one client's writes. Any faster, they would swamp the workers and a
/// node that is replaying its log, and leave time for few faults.
const WRITE_INTERVAL: Duration = Duration::from_millis(3);

struct Writer {
    number: u64,
    random: StdRng,
    model: Model,
    /// A counter that rises with each write, and is stored in the document.
    step: u64,
}

/// A write, and the result that its receipt must have if that can be known.
type Planned = (Value, Option<&'static str>);

pub async fn write(
    deployment: Arc<Deployment>,
    progress: Arc<Progress>,
    number: u64,
    random: StdRng,
) -> Model {
    let mut writer = Writer { number, random, model: Model::default(), step: 0 };
    let mut earlier: Option<(Method, String, Value, String, Value)> = None;
    let started = tokio::time::Instant::now();
    while !progress.stop.is_cancelled() {
        let due = started + WRITE_INTERVAL * writer.step as u32;
        let is_late = due.elapsed() > Duration::from_secs(5);
        tokio::time::sleep_until(due).await;
        let index = [STEADY, STEADY, REBUILT, EMBEDDED][writer.random.random_range(0..4)];
        let (verb, list) = VERBS[[0, 0, 0, 1, 2, 3][writer.random.random_range(0..6)]];
        let size = [1, 20, 60, 200][writer.random.random_range(0..4)];
        let (writes, results): (Vec<_>, Vec<_>) =
            (0..size).map(|_| writer.plan(index, verb)).unzip();

        let (method, path, body) = request(index, (verb, list), &writes);
        let (key, sent) = (format!("{number}-{}", writer.step), Instant::now());
        let job =
            deployment.send_with_retries(method.clone(), &path, &body, &key).await.expect(202);
        progress.writes.fetch_add(size, Relaxed);
        for (receipt, result) in job["receipts"].as_array().unwrap().iter().zip(&results) {
            let found = receipt["result"].as_str().unwrap_or("failed");
            assert!(result.is_none_or(|result| result == found), "not {result:?}: {receipt}");
        }
        writer.model.expect_job(&job, results.iter().filter(|r| **r == Some("failed")).count());

        if writer.random.random_bool(if is_late { 0.05 } else { 0.3 }) {
            let wait = format!("{}?wait=1", job["links"]["self"].as_str().unwrap());
            if deployment.read(&wait).await["status"] != "pending" {
                let changes = writes.iter().zip(results).filter(|(_, result)| result.is_some());
                for (write, _) in changes.filter(|(_, result)| *result != Some("failed")) {
                    writer.assert_acknowledged(
                        &deployment,
                        index,
                        write["id"].as_str().unwrap(),
                        sent,
                        &job,
                    );
                    progress.receipts_checked.fetch_add(1, Relaxed);
                }
            }
        }
        // A duplicate of an old request, after newer writes to its documents.
        if writer.random.random_bool(0.1)
            && let Some((method, path, body, key, first)) =
                earlier.replace((method, path, body, key, job))
        {
            let again = deployment.send_with_retries(method, &path, &body, &key).await.expect(202);
            assert_eq!(again["jobId"], first["jobId"]);
        }
    }
    writer.model
}

/// An object whose key changes now and then. Each key has whole numbers first and decimals later, so
/// that fields are found and widened throughout.
fn spec(step: u64) -> Value {
    const STEPS_PER_KEY: u64 = 3_000;
    let is_whole = step % STEPS_PER_KEY < STEPS_PER_KEY / 2;
    json!({format!("key{}", step / STEPS_PER_KEY): if is_whole { json!(1) } else { json!(1.5) }})
}

/// A batch, except that a lone patch or delete names its document in the query.
fn request(index: &str, (verb, list): (&str, &str), writes: &[Value]) -> (Method, String, Value) {
    let documents = format!("/v1/indexes/{index}/documents");
    let by_id = |write: &Value| format!("{documents}?id={}", write["id"].as_str().unwrap());
    match (verb, writes) {
        ("batchUpdate", [patch]) => (Method::PATCH, by_id(patch), patch.clone()),
        ("batchDelete", [delete]) => {
            let version = delete.get("_version").map(|version| format!("&_version={version}"));
            (Method::DELETE, by_id(delete) + &version.unwrap_or_default(), json!({}))
        }
        _ => (Method::POST, format!("{documents}:{verb}"), json!({list: writes})),
    }
}

impl Writer {
    fn plan(&mut self, index: &'static str, verb: &str) -> Planned {
        self.step += 1;
        // Some writes go to much older ids, which a lagging worker may have in flight.
        let reach = if self.random.random_bool(0.2) { 1_500 } else { 60 };
        let step = self.step;
        let place = 1_500 + step / 8 - self.random.random_range(0..reach);
        if !verb.starts_with("batchUpdate") && self.random.random_bool(0.25) {
            return self.plan_shared(index, format!("{index}-all-{place}"), verb == "batchDelete");
        }
        let id = format!("{index}-{}-{place}", self.number);
        let (held, roll) = (self.model.get(index, &id).cloned(), self.random.random_range(0..20));
        let (write, document) = match (verb, held) {
            ("batchDelete", _) => (json!({"id": id}), None),
            _ if roll == 0 => return (json!({"id": id, "step": "invalid"}), Some("failed")),
            ("batchUpdate", None) => return (json!({"id": id, "step": step}), Some("failed")),
            ("batchUpdate" | PATCH_OR_CREATE, held) => {
                let mut held = held.unwrap_or_else(|| json!({"id": id}));
                let extra = format!("extra{}", roll % 3);
                (held["step"], held[&extra]) = (step.into(), step.into());
                (json!({"id": id, "step": step, extra: step}), Some(held))
            }
            (_, Some(held)) if roll < 4 => (held.clone(), Some(held)),
            _ => {
                let mut document =
                    json!({"id": id, "step": step, "text": format!("text {}", step / 3)});
                if index == REBUILT {
                    document["spec"] = spec(step);
                }
                (document.clone(), Some(document))
            }
        };
        (write, Some(self.model.set((index, id), 0, document)))
    }

    fn plan_shared(&mut self, index: &'static str, id: String, delete: bool) -> Planned {
        let distinct = self.step * WRITERS + self.number;
        let version = self.random.random_range(1..1_000_u64) << 32 | distinct;
        let mut write = json!({"id": id, "step": version});
        self.model.set((index, id), version, (!delete).then(|| write.clone()));
        write["_version"] = version.into();
        (write, None)
    }

    /// Asserts that Typesense has acknowledged a document's current state. It must have, since the
    /// job is complete and no other client writes this id.
    fn assert_acknowledged(
        &self,
        deployment: &Deployment,
        index: &'static str,
        id: &str,
        sent: Instant,
        job: &Value,
    ) {
        let latest = deployment.acknowledged.of(id);
        let was_deleted = |r: &Value| r["documentId"] == id && r["result"] == "deleted";
        let is_true = match self.model.get(index, id) {
            Some(document) => document["step"] == latest.highest_step,
            None if job["receipts"].as_array().unwrap().iter().any(was_deleted) => {
                latest.last_delete > Some(sent)
            }
            None => true,
        };
        assert!(is_true, "the receipt of {id} is complete, but Typesense has only {latest:?}");
    }
}
