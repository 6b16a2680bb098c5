//! Moves and wakes of indexes with embedded fields.

use super::*;
use crate::embeddings::{
    self,
    provider::{KEY, Provider},
};

/// An index `shop` of ten lamps, each with its vector.
async fn embedded_shop() -> (Fleet, Provider) {
    let provider = Provider::start().await;
    let embeddings_flags = &["--embeddings-url", &provider.url, "--embeddings-api-key", KEY];
    let fleet = Fleet::with(Setup { embeddings_flags, ..Setup::default() }).await;
    fleet.api.create_index("shop", embeddings::fields("small", 8)).await;
    embeddings::load(&fleet, embeddings::lamps(0..10)).await;
    (fleet, provider)
}

async fn limit_embeddings(fleet: &Fleet, limit: i64) {
    let plan = json!({"monthlyEmbeddings": limit});
    fleet.operator.send(Method::PUT, "/plans/small", plan).await.expect(200);
    fleet
        .operator
        .send(Method::PUT, &fleet.own("plan"), json!({"plan": "small"}))
        .await
        .expect(200);
}

#[tokio::test]
async fn neither_a_move_nor_a_wake_embeds_anything_again() {
    let (fleet, provider) = embedded_shop().await;
    let vector = embeddings::held(&fleet, "p3").await;
    provider.take_calls();

    fleet.start_move("east").await;
    fleet.finish_moves().await;
    assert_eq!(embeddings::held(&fleet, "p3").await, vector);
    fleet.run("sleep").await;
    fleet.run("wake").await;
    assert_eq!(embeddings::held(&fleet, "p3").await, vector);
    assert_eq!(provider.take_calls().len(), 0);

    fleet.run("sleep").await;
    let job = fleet.api.upsert("shop", embeddings::lamps(10..11)).await;
    assert_eq!(job["status"], "complete");
    fleet.run("wake").await;
    assert_eq!(embeddings::held(&fleet, "p10").await.as_array().unwrap().len(), 8);
}

#[tokio::test]
async fn an_index_wakes_whole_while_no_text_can_be_embedded() {
    for is_over_its_plan in [true, false] {
        let (fleet, provider) = embedded_shop().await;
        fleet.run("sleep").await;
        fleet.api.upsert("shop", embeddings::lamps(10..12)).await;
        match is_over_its_plan {
            true => limit_embeddings(&fleet, 10).await,
            false => provider.go_down(),
        }
        fleet.run("wake").await;
        assert_eq!(fleet.api.search("shop", json!({"q": "lamp"})).await["found"], 12);
        assert!(fleet.index("shop").await["lastError"].is_string());

        limit_embeddings(&fleet, 100).await;
        provider.heal();
        fleet.pass(120, 20).await;
        assert_eq!(embeddings::held(&fleet, "p11").await.as_array().unwrap().len(), 8);
    }
}

#[tokio::test]
async fn indexes_that_wait_for_vectors_hold_up_no_other_organization_s_move() {
    let (fleet, _provider) = embedded_shop().await;
    fleet.api.create_index("second", embeddings::fields("small", 8)).await;
    let (_, neighbour) = fleet.tenant_on("default").await;
    fleet.stock(&neighbour, "shop", 3).await;
    limit_embeddings(&fleet, 10).await;
    fleet.start_move("east").await;
    for index in ["shop", "second"] {
        fleet.api.upsert(index, embeddings::lamps(10..11)).await;
    }
    fleet.pass(20, 2).await;

    fleet.operator.post("/clusters/default/drain", json!({"to": "east"})).await.expect(200);
    let has_moved = async || fleet.count("moves WHERE state = 'complete'").await == 1;
    fleet.step_until("the neighbour has moved", has_moved).await;
    assert_says(&fleet.moves().await[0]["waitingFor"], "embeddings for this month are used up");

    limit_embeddings(&fleet, 100).await;
    fleet.finish_moves().await;
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
}
