//! When an index goes to sleep, and what it does while it is asleep. `waking.rs` has the searches.

use super::*;
use crate::{harness::eventually, upkeep::finish};

const DAY: u64 = 86_400;

async fn sleep_after(fleet: &Fleet, seconds: u64) {
    fleet
        .operator
        .send(Method::PUT, "/plans/idle", json!({"sleepAfter": seconds}))
        .await
        .expect(200);
    fleet.operator.send(Method::PUT, &fleet.own("plan"), json!({"plan": "idle"})).await.expect(200);
}

/// Lets some time pass, and returns the names of the indexes that are then asleep.
async fn asleep_after(fleet: &Fleet, seconds: u64) -> Vec<String> {
    fleet.advance(seconds).await;
    fleet.maintain().await;
    fleet.pass(10, 5).await;
    let listed = fleet.api.get("/v1/indexes").await.expect(200);
    let asleep =
        listed["indexes"].as_array().unwrap().iter().filter(|index| index["asleep"] == true);
    asleep.map(|index| index["slug"].as_str().unwrap().to_owned()).collect()
}

/// Searches an index, and waits until that has been recorded.
async fn search(fleet: &Fleet, index: &str) {
    found(&fleet.api, index).await;
    let recorded = format!("indexes WHERE slug = '{index}' AND searched_until > clock()");
    eventually("it is recorded", async || fleet.count(&recorded).await == 1).await;
}

#[tokio::test]
async fn only_an_index_that_has_gone_unsearched_for_its_plan_s_time_sleeps() {
    let fleet = Fleet::with_shop(3).await;
    fleet.stock(&fleet.api, "busy", 3).await;
    assert_eq!(asleep_after(&fleet, 365 * DAY).await, [""; 0], "no plan asks for it");

    search(&fleet, "shop").await;
    search(&fleet, "busy").await;
    sleep_after(&fleet, DAY).await;
    assert_eq!(asleep_after(&fleet, DAY - 600).await, [""; 0]);
    search(&fleet, "busy").await;
    fleet.api.upsert("shop", products(3..4)).await;
    assert_eq!(asleep_after(&fleet, 1_200).await, ["shop"], "a write keeps nothing awake");
    assert_eq!(fleet.held(&fleet.alias().await).await, [None, None]);

    fleet.run("wake").await;
    assert_eq!(asleep_after(&fleet, 3_600).await, [""; 0], "a wake starts its time again");
    assert_eq!(asleep_after(&fleet, DAY).await, ["busy", "shop"]);
}

#[tokio::test]
async fn a_search_calls_off_the_sleep_that_a_plan_has_started() {
    let fleet = Fleet::with_shop(3).await;
    sleep_after(&fleet, 600).await;
    fleet.advance(700).await;
    fleet.maintain().await;
    assert_eq!(fleet.count("runs WHERE kind = 'sleep' AND ended_at IS NULL").await, 1);
    search(&fleet, "shop").await;
    assert_eq!(asleep_after(&fleet, 0).await, [""; 0]);
}

#[tokio::test]
async fn a_write_is_complete_once_stored_and_raises_no_alarm() {
    let fleet = Fleet::with_shop(5).await;
    fleet.add_rules().await;
    fleet.run("sleep").await;
    fleet.proxy.take_calls();

    let jobs = [
        fleet.api.upsert("shop", products(5..8)).await,
        fleet.api.patch("shop", json!([{"id": "p000", "price": 99}])).await,
        fleet.api.remove("shop", json!(["p001"])).await,
        fleet
            .api
            .send(Method::PUT, "/v1/indexes/shop/documents/p008", &products(8..9)[0])
            .await
            .expect(202),
    ];
    for job in &jobs {
        assert_eq!([&job["status"], &fleet.api.job(job).await["status"]], ["complete"; 2]);
        assert!(
            fleet.api.receipts(job).await.iter().all(|receipt| receipt["status"] == "complete")
        );
    }
    let invalid = fleet.api.upsert("shop", json!([{"id": "bad", "price": "dear"}])).await;
    assert_eq!(invalid["receipts"][0]["status"], "failed");

    fleet.advance(30 * DAY).await;
    assert!(fleet.cli(&["backlog", "--check"]).await.status.success());
    let index = fleet.index("shop").await;
    assert_eq!([&index["documents"], &index["backlog"]], [8, 0]);
    fleet.tidy().await;
    fleet.operator.post("/reindex-all", "").await.expect(200);
    fleet.drain().await;
    assert!(fleet.proxy.take_calls().iter().all(|call| !call.path.contains("/collections")));

    fleet.run("wake").await;
    let mut expected = products(0..9);
    expected[0]["price"] = 99.into();
    expected.as_array_mut().unwrap().remove(1);
    assert_eq!(fleet.api.searchable("shop").await, expected);
    assert_eq!(fleet.lights().await, 8);
    assert_eq!(fleet.held(&fleet.alias().await).await, [Some(8), None]);
}

#[tokio::test]
async fn writes_that_were_waiting_when_it_fell_asleep_complete_too() {
    let fleet = Fleet::with_shop(3).await;
    fleet.api.post("/v1/indexes/shop/sleep", "").await.expect(202);
    let job = fleet.api.upsert("shop", products(3..200)).await;
    fleet.pass(20, 5).await;
    assert_eq!(
        [&fleet.api.job(&job).await["status"], &fleet.index("shop").await["asleep"]],
        [&json!("complete"), &json!(true)]
    );
    fleet.run("wake").await;
    assert_eq!(found(&fleet.api, "shop").await, 200);
}

#[tokio::test]
async fn every_other_way_to_change_it_works_while_it_is_asleep() {
    let fleet = Fleet::with_shop(10).await;
    fleet.run("sleep").await;
    let run = async |method: Method, path: &str, body: Value| {
        let job = fleet.api.send(method, &format!("/v1/{path}"), body).await.expect(202);
        assert_eq!(finish(&fleet, &job).await["status"], "complete", "{path}");
    };
    let sync = fleet.api.post("/v1/indexes/shop/syncs", "").await.expect(201);
    let sync = sync["syncId"].as_str().unwrap();
    run(
        Method::POST,
        &format!("indexes/shop/documents:batch?sync={sync}"),
        json!({"documents": products(0..9)}),
    )
    .await;
    run(Method::POST, &format!("syncs/{sync}/commit"), json!({})).await;
    run(Method::POST, "indexes/shop/documents:deleteByFilter", json!({"filter_by": "price:8"}))
        .await;
    run(
        Method::POST,
        "indexes/shop/documents:updateByFilter",
        json!({"filter_by": "price:<2", "patch": {"size": 7}}),
    )
    .await;
    run(Method::POST, "indexes/shop/audit", json!({})).await;
    let size = json!({"fields": [{"name": "size", "type": "int64", "optional": true}]});
    assert!(fleet.api.send(Method::PATCH, "/v1/indexes/shop", size).await.status < 300);
    fleet.add_rules().await;
    let import = json!({"id": "p008", "title": "Lamp"});
    let imported =
        fleet.api.as_typesense_client().post("/collections/shop/documents/import", import).await;
    assert_eq!(imported.text, r#"{"success":true}"#);
    fleet.pass(20, 5).await;
    assert_eq!(fleet.index("shop").await["asleep"], true);

    fleet.run("wake").await;
    assert_eq!(fleet.lights().await, 9);
    assert_eq!(fleet.api.search("shop", json!({"filter_by": "size:7"})).await["found"], 2);
}

#[tokio::test]
async fn asking_twice_or_for_the_state_that_it_is_in_does_no_harm() {
    let fleet = Fleet::with_shop(3).await;
    for (what, asleep) in
        [("wake", false), ("sleep", true), ("sleep", true), ("wake", false), ("wake", false)]
    {
        fleet.run(what).await;
        assert_eq!(fleet.index("shop").await["asleep"], asleep);
    }
    let sleep = fleet.api.post("/v1/indexes/shop/sleep", "").await.expect(202);
    fleet.run("wake").await;
    assert_eq!(fleet.api.job(&sleep).await["error"]["code"], "cancelled");
    fleet.tidy().await;
    assert_eq!(found(&fleet.api, "shop").await, 3);
}

#[tokio::test]
async fn a_wake_at_any_step_of_a_sleep_and_a_write_at_any_step_of_a_wake_lose_nothing() {
    let fleet = Fleet::with_shop(50).await;
    let mut written = 50;
    for steps in 0..4 {
        fleet.api.post("/v1/indexes/shop/sleep", "").await.expect(202);
        for _ in 0..steps {
            fleet.step().await;
        }
        let wake = fleet.api.post("/v1/indexes/shop/wake", "").await.expect(202);
        for turn in 0.. {
            if fleet.api.job(&wake).await["status"] != "pending" {
                break;
            }
            if turn < 15 {
                // Ids before and after those that have been copied.
                let id = format!("{}{written}", ["a", "z"][turn % 2]);
                fleet.api.upsert("shop", json!([{"id": id, "title": "Lamp"}])).await;
                written += 1;
            }
            fleet.step().await;
        }
        fleet.tidy().await;
        assert_eq!(found(&fleet.api, "shop").await, written);
    }
}
