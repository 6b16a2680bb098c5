//! Delivery: at least once, with backoff and a log, and in no one else's way.

use std::time::Duration;

use serde_json::{Value, json};

use super::{add, deliveries, endpoint::Endpoint, shop, work};
use crate::harness::{eventually, products};

fn outcome(delivery: &Value) -> Value {
    json!([delivery["status"], delivery["attempts"], delivery["responseStatus"]])
}

#[tokio::test]
async fn an_event_is_tried_again_under_its_id_until_it_is_taken() {
    let (world, endpoint) = shop(&["job.completed"]).await;
    endpoint.answer(Some(500));
    world.api.upsert("shop", products(0..1)).await;
    for _ in 0..5 {
        world.advance(120).await;
        work(&world).await;
    }
    // The fifth pause is over 20 s, and the function asks to be woken for its end.
    assert!(world.store.queue.next_due().await.unwrap() > Some(Duration::from_secs(10)));
    work(&world).await;
    assert_eq!(outcome(&deliveries(&world.api, &endpoint.id).await[0]), json!(["pending", 5, 500]));
    let listed = world.api.get("/v1/webhooks").await.expect(200)["webhooks"][0].take();
    assert_eq!(
        [&listed["lastError"], &listed["secret"]],
        [&json!("the endpoint answered 500"), &Value::Null]
    );

    endpoint.answer(Some(200));
    world.advance(120).await;
    work(&world).await;
    let (events, log) = (endpoint.take(), deliveries(&world.api, &endpoint.id).await);
    assert_eq!((events.len(), outcome(&log[0])), (6, json!(["complete", 6, 200])));
    assert!(events.iter().all(|event| *event == events[0] && event["id"] == log[0]["id"]));
    assert_eq!(world.store.queue.next_due().await.unwrap(), None);
}

#[tokio::test]
async fn a_dead_workers_call_is_made_again() {
    let (world, endpoint) = shop(&["job.completed"]).await;
    world.api.upsert("shop", products(0..1)).await;
    world.drain().await;
    world.store.webhooks.claim(Duration::from_secs(60), 8).await.unwrap().unwrap();
    work(&world).await;
    assert_eq!(endpoint.calls(), 0);
    world.advance(61).await;
    work(&world).await;
    assert_eq!(endpoint.take().len(), 1);
}

#[tokio::test]
async fn endpoints_that_hang_delay_no_write_and_no_other_tenant() {
    let (world, slow) = shop(&["job.completed"]).await;
    for _ in 1..10 {
        add(&world.api, &slow.url()).await.expect(201);
    }
    add(&world.api, &slow.url()).await.refused(402, "quota_exceeded");
    let other = world.another_tenant().await;
    other.create_products("shop").await;
    let quick = Endpoint::subscribe(&other, &["job.completed"]).await;
    slow.answer(None);
    world.api.upsert("shop", products(0..1)).await;

    // All this happens within the one invocation that is waiting for those calls.
    let meanwhile = async {
        eventually("all its calls hang", async || slow.calls() == 10).await;
        let own = world.api.upsert("shop", products(1..2)).await;
        other.upsert("shop", products(0..1)).await;
        eventually("the others go through", async || {
            quick.calls() == 1 && world.api.job(&own).await["status"] == "complete"
        })
        .await;
        assert_eq!(
            world.count("deliveries WHERE attempts > 0").await,
            world.count("deliveries WHERE response_status = 204").await
        );
        slow.answer(Some(200));
    };
    tokio::join!(work(&world), meanwhile);
    assert_eq!(slow.calls(), 20);
}

#[tokio::test]
async fn a_test_call_passes_a_backoff_and_is_made_once() {
    let (world, endpoint) = shop(&["job.failed"]).await;
    world
        .sql
        .batch_execute("UPDATE webhooks SET failures = 9, available_at = 'infinity'")
        .await
        .unwrap();
    let path = format!("/v1/webhooks/{}/test", endpoint.id);
    for (status, expected) in [(503, "failed"), (200, "complete")] {
        endpoint.answer(Some(status));
        let test = world.api.post(&path, "").await.expect(202);
        assert_eq!(world.api.post(&path, "").await.expect(202)["id"], test["id"]);
        work(&world).await;
        assert_eq!(
            Vec::from_iter(endpoint.take().iter().map(|event| &event["type"])),
            ["webhook.test"]
        );
        assert_eq!(
            outcome(&deliveries(&world.api, &endpoint.id).await[0]),
            json!([expected, 1, status])
        );
    }
    let page = world
        .api
        .get(&format!("/v1/webhooks/{}/deliveries?limit=1", endpoint.id))
        .await
        .expect(200);
    let rest = format!(
        "/v1/webhooks/{}/deliveries?cursor={}",
        endpoint.id,
        page["next"].as_str().unwrap()
    );
    assert_eq!(world.api.get(&rest).await.expect(200)["deliveries"][0]["status"], "failed");
}

#[tokio::test]
async fn old_events_are_given_up_and_nothing_outlives_its_webhook_or_its_organization() {
    let (world, endpoint) = shop(&["job.completed"]).await;
    endpoint.answer(Some(500));
    world.api.upsert("shop", products(0..1)).await;
    work(&world).await;
    for (days, statuses) in [(2, &["pending"][..]), (2, &["failed"]), (4, &[])] {
        world.advance(days * 86_400).await;
        world.maintain().await;
        let log = deliveries(&world.api, &endpoint.id).await;
        assert_eq!(Vec::from_iter(log.iter().map(|delivery| &delivery["status"])), statuses);
    }

    add(&world.api, &endpoint.url()).await.expect(201);
    world.api.upsert("shop", products(1..2)).await;
    world.drain().await;
    world.api.delete(&format!("/v1/webhooks/{}", endpoint.id)).await.expect(204);
    assert!(
        world
            .cli(&["org", "delete", &world.organization.to_string(), "--yes"])
            .await
            .status
            .success()
    );
    endpoint.take();
    for _ in 0..2 {
        work(&world).await;
        world.maintain().await;
    }
    assert_eq!(
        (endpoint.calls(), world.count("deliveries").await, world.count("organizations").await),
        (0, 0, 0)
    );
}
