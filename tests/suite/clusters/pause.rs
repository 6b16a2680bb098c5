//! The writes of a paused organization or cluster are accepted, and wait.

use super::*;

#[tokio::test]
async fn writes_wait_until_the_resume_and_searches_go_on() {
    let fleet = Fleet::with_shop(3).await;
    let (_, eastern) = fleet.tenant_on("east").await;
    fleet.stock(&eastern, "shop", 0).await;
    for (n, what) in
        [(3, format!("/organizations/{}", fleet.organization)), (4, "/clusters/default".to_owned())]
    {
        assert_eq!(
            fleet.operator.post(&format!("{what}/pause"), "").await.expect(200)["paused"],
            true
        );
        fleet.proxy.take_calls();
        let write = fleet.api.upsert("shop", products(n..n + 1)).await;
        let reindex = fleet.api.post("/v1/indexes/shop/reindex", "").await.expect(202);
        eastern.upsert("shop", products(n..n + 1)).await;
        fleet.pass(86_400, 21_600).await;

        assert_eq!(fleet.proxy.take_calls().len(), 0);
        assert_eq!(found(&fleet.api, "shop").await, n as u64);
        assert_eq!(found(&eastern, "shop").await, n as u64 - 2);
        assert_eq!(fleet.api.job(&write).await["status"], "pending");
        assert_eq!(fleet.index("shop").await["paused"], true);

        fleet.operator.post(&format!("{what}/resume"), "").await.expect(200);
        fleet.drain().await;
        assert_eq!(fleet.api.job(&write).await["status"], "complete");
        assert_eq!(crate::upkeep::finish(&fleet, &reindex).await["status"], "complete");
        assert_eq!(fleet.api.searchable("shop").await, products(0..n + 1));
    }
}

#[tokio::test]
async fn a_paused_organization_s_neighbour_on_the_cluster_goes_on() {
    let fleet = Fleet::with_shop(3).await;
    fleet.operator.post(&fleet.own("pause"), "").await.expect(200);
    fleet.api.upsert("shop", products(3..9)).await;
    let (_, neighbour) = fleet.tenant_on("default").await;
    fleet.stock(&neighbour, "shop", 2).await;
    assert_eq!(found(&neighbour, "shop").await, 2);

    let backlog = fleet.operator.get("/backlog").await.expect(200);
    let [whose] = &backlog["organizations"].as_array().unwrap()[..] else { panic!("{backlog}") };
    assert_eq!(whose["id"], fleet.organization.to_string());
    assert_eq!([&whose["backlog"], &whose["paused"]], [&json!(6), &json!(true)]);
}

#[tokio::test]
async fn a_move_waits_while_its_organization_or_its_target_is_paused() {
    for (what, reason) in
        [(None, "the organization is paused"), (Some("/clusters/east"), "the target is paused")]
    {
        let fleet = Fleet::with_shop(50).await;
        let what = what.map_or(format!("/organizations/{}", fleet.organization), str::to_owned);
        fleet.start_move("east").await;
        fleet.until_some_are_copied().await;
        fleet.operator.post(&format!("{what}/pause"), "").await.expect(200);
        fleet.east.take_calls();
        fleet.pass(600, 60).await;
        assert_eq!(fleet.moves().await[0]["waitingFor"], reason);
        assert_eq!(fleet.east.take_calls().len(), 0);

        fleet.operator.post(&format!("{what}/resume"), "").await.expect(200);
        assert_eq!(fleet.finish_moves().await["state"], "complete");
    }
}

#[tokio::test]
async fn a_paused_organization_can_still_be_deleted() {
    let fleet = Fleet::with_shop(3).await;
    let live = fleet.collection("live").await;
    fleet.operator.post(&fleet.own("pause"), "").await.expect(200);
    fleet.api.upsert("shop", products(3..4)).await;
    fleet.drain().await;
    fleet.operator.delete(&format!("/organizations/{}", fleet.organization)).await.expect(200);
    fleet.tidy().await;
    assert_eq!((fleet.count("organizations").await, fleet.held(&live).await), (0, [None, None]));
}

#[tokio::test]
async fn a_search_still_wakes_an_index_of_a_paused_organization() {
    let fleet = Fleet::with_shop(30).await;
    fleet.run("sleep").await;
    fleet.operator.post(&fleet.own("pause"), "").await.expect(200);
    fleet.start_worker();
    assert_eq!(found(&fleet.api, "shop").await, 30);
}

#[tokio::test]
async fn no_index_falls_asleep_on_a_paused_cluster() {
    let fleet = Fleet::with_shop(3).await;
    fleet.operator.post("/clusters/default/pause", "").await.expect(200);
    fleet.api.post("/v1/indexes/shop/sleep", "").await.expect(202);
    fleet.pass(120, 20).await;
    assert_eq!(found(&fleet.api, "shop").await, 3);

    fleet.operator.post("/clusters/default/resume", "").await.expect(200);
    fleet.pass(120, 20).await;
    assert_eq!(fleet.index("shop").await["asleep"], true);
}
