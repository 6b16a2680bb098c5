//! Lets all work finish, and compares the result with the model.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use reqwest::Method;
use serde_json::{Deserializer, Value};

use super::{Deployment, EMBEDDED, INDEXES, deployment::PROGRESS_TIMEOUT, model::Model};
use crate::{
    embeddings::provider::vector,
    harness::{connect, eventually},
    history::tables_that_hold,
};

type Documents = BTreeMap<String, Value>;

/// Waits until no work is left. Whenever the workers are idle, it moves the clock to the next due
/// time.
pub async fn drain(deployment: &Deployment) {
    for index in INDEXES {
        // A collection lost after its last write is noticed by a search, or else within a minute.
        deployment.api.post(&format!("/v1/indexes/{index}/search"), "").await;
    }
    let sql = connect(&deployment.postgres.url("postgres")).await;
    let next = "SELECT extract(epoch FROM min(due_at) - clock())::float8,
                       (SELECT count(token) FROM leases)
                FROM (SELECT due_at FROM schedule UNION ALL SELECT due_at FROM text_queues) work";
    let ahead = "SELECT extract(epoch FROM clock() - statement_timestamp())::float8";
    let (mut ahead, mut jumped) =
        (sql.query_one(ahead, &[]).await.unwrap().get::<_, f64>(0), Instant::now());
    loop {
        let row = sql.query_one(next, &[]).await.unwrap();
        match (row.get::<_, Option<f64>>(0), row.get::<_, i64>(1)) {
            (None, 0) => return,
            (Some(pause), 0) if pause > 0.0 => ahead += pause.max(20.0),
            _ => {
                assert!(
                    jumped.elapsed() < PROGRESS_TIMEOUT,
                    "stuck with {}",
                    deployment.outbox().await
                );
                tokio::time::sleep(Duration::from_millis(25)).await;
                continue;
            }
        }
        assert!(ahead < 7_200.0, "the work never ends");
        println!("{ahead:.0} s ahead, outbox: {}", deployment.outbox().await);
        jumped = Instant::now();
        let clock = format!(
            "CREATE OR REPLACE FUNCTION clock() RETURNS timestamptz LANGUAGE sql STABLE
             AS $$ SELECT statement_timestamp() + interval '{ahead} seconds' $$"
        );
        sql.batch_execute(&clock).await.unwrap();
    }
}

/// Compares the jobs, PostgreSQL and every node with the models. Returns the number of documents.
pub async fn check(deployment: &Deployment, models: Vec<Model>) -> usize {
    let mut all = Model::default();
    let sql = connect(&deployment.postgres.url("postgres")).await;
    for model in models {
        if !model.erased.is_empty() {
            assert_eq!(tables_that_hold(&sql, &model.erased).await, [""; 0]);
        }
        for (link, failures) in model.jobs {
            let counts = deployment.read(&link).await["counts"].take();
            assert_eq!([&counts["pending"], &counts["failed"]], [0, failures], "{link}");
        }
        for (key, (version, document)) in model.documents {
            all.set(key, version, document);
        }
    }
    let mut count = 0;
    for index in INDEXES {
        let documents = all.documents.iter().filter(|((of, _), _)| *of == index);
        let mut expected = by_id(documents.filter_map(|(_, (_, document))| document.clone()));
        count += expected.len();
        assert_same(&stored(deployment, index).await, &expected, "PostgreSQL");

        let described = deployment.read(&format!("/v1/indexes/{index}")).await;
        assert_eq!([&described["documents"], &described["backlog"]], [expected.len(), 0]);
        for document in expected.values_mut().filter(|_| index == EMBEDDED) {
            if let Some(text) = document["text"].as_str() {
                document["meaning"] = vector("small", text);
            }
        }
        for node in 0..deployment.nodes.len() {
            let held = exported(deployment, node, described["alias"].as_str().unwrap()).await;
            assert_same(&held, &expected, &format!("Typesense node {node}"));
        }
    }
    count
}

async fn stored(deployment: &Deployment, index: &str) -> Documents {
    let (mut documents, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let path = format!("/v1/indexes/{index}/documents?limit=5000&cursor={from}");
        let mut page = deployment.read(&path).await;
        documents.append(page["documents"].as_array_mut().unwrap());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    by_id(documents)
}

/// Exports a collection from one node, once that has applied all that its leader has.
async fn exported(deployment: &Deployment, node: usize, alias: &str) -> Documents {
    eventually("the node has caught up", async || {
        let mut places = Vec::new();
        for node in 0..deployment.nodes.len() {
            let Some(status) = deployment.call_node(node, Method::GET, "/status").await else {
                return false;
            };
            let status = status.json;
            places.push((status["committed_index"].as_u64(), status["queued_writes"] == 0));
        }
        places.iter().all(|place| *place == (places[0].0, true))
    })
    .await;
    let path = format!("/collections/{alias}/documents/export");
    let export = deployment.call_node(node, Method::GET, &path).await.unwrap();
    assert_eq!(export.status, 200, "{}", export.text);
    by_id(Deserializer::from_str(&export.text).into_iter().map(Result::unwrap))
}

pub fn by_id(documents: impl IntoIterator<Item = Value>) -> Documents {
    let own = |mut document: Value| {
        let fields = document.as_object_mut().unwrap();
        fields.retain(|key, _| !key.starts_with('_') && key != "tenantId");
        (document["id"].as_str().unwrap().to_owned(), document)
    };
    documents.into_iter().map(own).collect()
}

pub fn assert_same(found: &Documents, expected: &Documents, place: &str) {
    for id in expected.keys().chain(found.keys()) {
        assert_eq!(found.get(id), expected.get(id), "{place} (left) and the model differ on {id}");
    }
}
