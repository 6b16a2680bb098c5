//! Documents' earlier states, undos and restores, and erasure.

mod changes;
mod erasure;
mod erasure_faults;
mod expiry;
pub mod model;
mod restore;
mod undo;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Reply, World};

const SHOP: &str = "/v1/indexes/shop";

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn priced(documents: &[(&str, i64)]) -> Value {
    documents.iter().map(|(id, price)| json!({"id": id, "title": "Lamp", "price": price})).collect()
}

async fn write(world: &World, documents: &[(&str, i64)]) -> Value {
    world.api.upsert("shop", priced(documents)).await
}

async fn write_in_import(world: &World, import: &str, documents: &[(&str, i64)]) -> Reply {
    let request = world.api.request(Method::POST, &format!("{SHOP}/documents:batch"));
    let body = json!({"documents": priced(documents)});
    Reply::to(request.header("penstock-import", import).json(&body)).await
}

/// Has the worker do all that is due, letting time pass until this job has ended.
async fn finish(world: &World, job: &Value) -> Value {
    crate::upkeep::finish(world, job).await
}

async fn ask_to_undo(world: &World, job: &Value, body: Value) -> Reply {
    world.api.post(&format!("/v1/jobs/{}/undo", text(&job["jobId"])), body).await
}

async fn undo(world: &World, job: &Value) -> Value {
    finish(world, &ask_to_undo(world, job, json!({})).await.expect(202)).await
}

async fn ask_to_restore(world: &World, to: &Value) -> Reply {
    world.api.post(&format!("{SHOP}/restore"), json!({"to": to})).await
}

async fn restore(world: &World, to: &Value) -> Value {
    finish(world, &ask_to_restore(world, to).await.expect(202)).await
}

async fn ask_to_erase(world: &World, ids: &[&str]) -> Value {
    world.api.post(&format!("{SHOP}/documents:erase"), json!({"ids": ids})).await.expect(202)
}

async fn keep_history(world: &World, seconds: Value) -> Reply {
    world.api.send(Method::PATCH, SHOP, json!({"historySeconds": seconds})).await
}

/// The database's time, which a test may have moved.
async fn now(world: &World) -> Value {
    let now = world.sql.query_one("SELECT to_json(clock()) #>> '{}'", &[]).await.unwrap();
    now.get::<_, String>(0).into()
}

/// Asserts that exactly these documents are stored, counted and searchable.
async fn assert_holds(world: &World, documents: &[(&str, i64)]) {
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, priced(documents));
    let index = world.api.get(SHOP).await.expect(200);
    assert_eq!([&index["documents"], &index["backlog"]], [documents.len(), 0]);
}

/// The tables that hold one of these texts anywhere in any row, as it is or in the hex of a `bytea`.
pub async fn tables_that_hold(
    sql: &tokio_postgres::Client,
    texts: &[impl AsRef<str>],
) -> Vec<String> {
    let tables = sql
        .query("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1", &[])
        .await;
    let spellings =
        texts.iter().flat_map(|text| [text.as_ref().to_owned(), hex::encode(text.as_ref())]);
    let patterns = Vec::from_iter(spellings.map(|spelling| format!("%{spelling}%")));
    let mut holding = Vec::new();
    for table in tables.unwrap().iter().map(|row| row.get::<_, String>(0)) {
        let search = format!("SELECT FROM {table} t WHERE t::text LIKE ANY ($1) LIMIT 1");
        let found = sql.query_opt(&search, &[&patterns]).await.unwrap();
        holding.extend(found.map(|_| table));
    }
    holding
}
