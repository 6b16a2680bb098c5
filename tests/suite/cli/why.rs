//! "Why is this product not in search?"

use reqwest::Method;
use serde_json::{Value, json};

use super::Desk;
use crate::harness::{Call, Fault};

async fn why(desk: &Desk, id: &str, verdict: &str) -> Value {
    let ran = desk.run(&format!("why -i shop {id} --json")).await;
    let findings = if verdict == "searchable" { ran.ok() } else { ran.failed() }.json();
    assert_eq!(findings["verdict"], verdict, "{findings:#}");
    findings
}

#[tokio::test]
async fn each_stage_of_a_documents_life_has_its_answer() {
    let desk = Desk::without_worker().await;
    let (world, api, id) = (&desk.world, &desk.world.api, "https://a.example/1?x=(2,3)");
    api.create_products("shop").await;
    why(&desk, id, "unknown").await;

    api.upsert("shop", json!([{"id": id, "title": 5}])).await;
    assert_eq!(why(&desk, id, "refused").await["errors"][0]["field"], "title");

    let job = api.upsert("shop", json!([{"id": id, "title": "Kettle", "brand": "Acme"}])).await;
    let pending = why(&desk, id, "pending").await;
    assert_eq!((&pending["inSearch"], &pending["job"]["jobId"]), (&json!(false), &job["jobId"]));

    world.drain().await;
    assert_eq!(why(&desk, id, "searchable").await["undeclared"], json!(["brand"]));

    api.upsert("shop", json!([{"id": id, "title": "Pot", "price": "low"}])).await;
    assert_eq!(why(&desk, id, "outdated").await["document"]["title"], "Kettle");
    let text = desk.run(&format!("why -i shop {id}")).await.says("price: expected int64");
    text.says(job["jobId"].as_str().unwrap());

    api.remove("shop", json!([id])).await;
    world.drain().await;
    why(&desk, id, "deleted").await;
}

#[tokio::test]
async fn trouble_in_typesense_is_told_apart() {
    let desk = Desk::without_worker().await;
    let (world, api) = (&desk.world, &desk.world.api);
    let index = api.create_products("shop").await;
    world.proxy.once(Call::is_import, Fault::FailLine("b".into(), 400));
    api.upsert("shop", json!([{"id": "a", "title": "A"}, {"id": "b", "title": "B"}])).await;
    world.drain().await;
    why(&desk, "b", "rejected").await;

    desk.run("failures -i shop").await.ok().says("from the proxy");
    desk.run("failures -i shop --replay --no-wait").await.ok().says("Replayed 1 write");
    world.drain().await;
    why(&desk, "b", "searchable").await;
    desk.run("failures -i shop").await.ok().says("No failures");

    world.proxy.script(|_| Fault::Status(503));
    let findings = why(&desk, "a --retry-seconds 0", "unconfirmed").await;
    assert!(findings["searchError"].as_str().unwrap().contains("unavailable"));

    world.proxy.heal();
    let path = format!("/collections/{}/documents/a", index["alias"].as_str().unwrap());
    world.typesense(Method::DELETE, &path, "").await.expect(200);
    why(&desk, "a", "missing").await;
}
