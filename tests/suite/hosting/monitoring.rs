//! What an operator sees off AWS: `/metrics`, the two `--check` commands and the log.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    embeddings::provider::{Answer, KEY, Provider},
    harness::{Caller, Reply, Served, Setup, World, eventually, shared_typesense},
};

const TOKEN: &str = "only-for-prometheus";

async fn scrape(world: &World, name: &str) -> f64 {
    let page = world.api.with_key(TOKEN).get("/metrics").await.text;
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("penstock_{name} ")));
    value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
}

#[tokio::test]
async fn metrics_follow_the_work_and_are_closed_to_tenants() {
    let setup = Setup { api_flags: &["--metrics-token", TOKEN], ..Setup::default() };
    let world = World::with(setup).await;
    for caller in [&world.api, &world.api.with_key("")] {
        caller.get("/metrics").await.refused(401, "unauthorized");
    }
    world.api.with_key(TOKEN).get("/v1/indexes").await.refused(401, "unauthorized");

    world.api.create_products("shop").await;
    let documents = json!([{"id": "a", "title": "A"}, {"id": "b", "title": "B"}, {"id": "c"}]);
    world.api.upsert("shop", documents).await;
    world.advance(400).await;
    for (name, value) in [("accepted_total", 2.0), ("failed_total", 1.0), ("backlog", 2.0)] {
        assert_eq!(scrape(&world, name).await, value, "{name}");
    }
    assert!((400.0..700.0).contains(&scrape(&world, "oldest_outbox_age_seconds").await));

    world.drain().await;
    for (name, value) in
        [("projected_total", 2.0), ("backlog", 0.0), ("oldest_outbox_age_seconds", 0.0)]
    {
        assert_eq!(scrape(&world, name).await, value, "{name}");
    }
}

#[tokio::test]
async fn a_misspelt_model_has_its_own_metric_and_hides_no_lag() {
    let provider = Provider::start().await;
    provider.always(Answer::Body(404, json!({})));
    let world = World::with(Setup {
        api_flags: &["--metrics-token", TOKEN],
        embeddings_flags: &["--embeddings-url", &provider.url, "--embeddings-api-key", KEY],
        ..Setup::default()
    })
    .await;
    let embed = json!({"from": ["title"], "model": "smal"});
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "meaning", "type": "float[]", "numDim": 8, "embed": embed},
    ]);
    world.api.create_index("misspelt", fields).await;
    world.api.upsert("misspelt", json!([{"id": "a", "title": "A"}])).await;
    world.drain().await;
    world.advance(9_000).await;
    let check = async |flags: &[&str]| {
        world.cli(&[&["backlog", "--check"], flags].concat()).await.status.code().unwrap()
    };
    assert_eq!(scrape(&world, "oldest_outbox_age_seconds").await, 0.0);
    assert!(scrape(&world, "oldest_embedding_wait_seconds").await >= 9_000.0);
    assert_eq!([check(&[]).await, check(&["--max-embedding-wait", "300"]).await], [0, 1]);

    world.api.create_products("shop").await;
    world.api.upsert("shop", json!([{"id": "a", "title": "A"}])).await;
    world.advance(400).await;
    assert!((400.0..9_000.0).contains(&scrape(&world, "oldest_outbox_age_seconds").await));
    assert_eq!(check(&[]).await, 1);
}

#[tokio::test]
async fn without_a_token_there_are_no_metrics() {
    for api_flags in [&[][..], &["--metrics-token", ""]] {
        let world = World::with(Setup { api_flags, ..Setup::default() }).await;
        for caller in [&world.api, &world.api.with_key("")] {
            assert_eq!(caller.get("/metrics").await.status, 404);
        }
    }
}

#[tokio::test]
async fn a_check_fails_only_while_a_write_is_older_than_the_threshold() {
    let world = World::new().await;
    let codes = async |flags: &[&str]| {
        let code = async |command| world.cli(&[&[command], flags].concat()).await.status.code();
        [code("status").await.unwrap(), code("backlog").await.unwrap()]
    };
    world.api.create_products("shop").await;
    world.api.upsert("shop", json!([{"id": "a", "title": "A"}])).await;
    assert_eq!(codes(&["--check"]).await, [0, 0]);

    world.advance(301).await;
    assert_eq!(codes(&["--check"]).await, [1, 1]);
    assert_eq!(codes(&["--check", "--max-lag", "900"]).await, [0, 0]);
    assert_eq!(codes(&[]).await, [0, 0]);

    world.drain().await;
    assert_eq!(codes(&["--check"]).await, [0, 0]);
}

#[tokio::test]
async fn the_log_is_json_that_follows_a_job_and_holds_no_secret() {
    let (world, file) = (World::new().await, NamedTempFile::new().unwrap());
    let mut command = world.command(&["serve", "--log-level", "trace", "--metrics-token", TOKEN]);
    command.stderr(file.reopen().unwrap());
    let served = Served::start(command).await;
    let api = Caller::new(&served.url, &world.api.key);
    api.create_products("shop").await;
    let put = api.request(Method::PUT, "/v1/indexes/shop/documents/a");
    let reply = Reply::to(put.json(&json!({"title": "Unannounced kettle"}))).await;
    let request_id = reply.header("x-request-id").unwrap().to_owned();
    let job = reply.expect(202)["jobId"].as_str().unwrap().to_owned();
    api.with_key(TOKEN).get("/metrics").await.expect(200);
    api.with_key("ss_admin_mistyped").get("/v1/indexes").await.expect(401);
    api.get(&format!("/collections/shop/documents/search?q=*&x-typesense-api-key={}", api.key))
        .await;

    let read = || fs::read_to_string(&file).unwrap();
    eventually("the worker has named the job", async || {
        read().lines().any(|line| line.contains("job_ids") && line.contains(&job))
    })
    .await;
    drop(served);

    let log = read();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    let answered = lines.iter().find(|line| line["job_id"] == job && line["status"] == 202);
    assert_eq!(answered.unwrap()["request_id"], request_id);

    let database: tokio_postgres::Config = world.database_url.parse().unwrap();
    let password = str::from_utf8(database.get_password().unwrap()).unwrap();
    let engine_key = shared_typesense().api_key();
    for secret in [&api.key, password, engine_key, TOKEN, "mistyped", "Unannounced"] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}
