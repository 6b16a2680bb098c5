//! What is sent to the provider, and how long its vectors are kept.

use serde_json::json;

use super::{fields, held, lamps, load, provider::vector, shop, status};

const WEEK: u64 = 604_801;

#[tokio::test]
async fn each_text_is_embedded_once_in_batches_and_lands_on_its_own_document() {
    let (world, provider) = shop().await;
    let job = load(&world, lamps(0..200)).await;
    assert_eq!(status(&world, &job).await, "complete");
    let mut sizes: Vec<_> = provider.take_calls().iter().map(|call| call.texts.len()).collect();
    sizes.sort();
    assert_eq!(sizes, [8, 32, 32, 32, 32, 32, 32]);
    for n in [0, 31, 77, 199] {
        assert_eq!(held(&world, &format!("p{n}")).await, vector("small", &format!("Lamp {n}")));
    }

    world.api.patch("shop", json!([{"id": "p1", "price": 5}])).await;
    load(&world, json!([{"id": "twin", "title": "Lamp 2"}])).await;
    assert_eq!(held(&world, "p1").await, vector("small", "Lamp 1"));
    assert_eq!(held(&world, "twin").await, vector("small", "Lamp 2"));
    assert!(provider.take_calls().is_empty());

    // Neither the stored document nor its hash knows of the vector.
    let stored = world.api.get("/v1/indexes/shop/documents/p2").await.expect(200);
    assert_eq!(stored["document"], lamps(2..3)[0]);
    assert_eq!(world.api.upsert("shop", lamps(2..3)).await["receipts"][0]["result"], "unchanged");
    let audit = world.api.post("/v1/indexes/shop/audit", "{}").await.expect(202);
    world.pass(4, 2).await;
    assert_eq!(status(&world, &audit).await, "complete");
    assert_eq!(world.api.job(&audit).await["progress"]["outdated"], 0);
}

#[tokio::test]
async fn text_is_joined_and_cut_and_an_empty_one_or_a_callers_vector_makes_no_call() {
    let (world, provider) = shop().await;
    let own = json!([1.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0]);
    let documents = json!([
        {"id": "joined", "tags": ["brass", "", "o\u{0}ld"], "title": " Desk\n\tlamp "},
        {"id": "same", "title": "Desk lamp brass o ld", "meaning": null},
        {"id": "long", "title": "€".repeat(5000), "tags": ["lost"]},
        {"id": "blank", "title": " \n", "tags": []},
        {"id": "bare"},
        {"id": "own", "title": "Never sent", "meaning": own},
    ]);
    let job = load(&world, documents).await;
    assert_eq!(status(&world, &job).await, "complete");
    assert_eq!(provider.take_texts(), ["Desk lamp brass o ld", &"€".repeat(2666)]);
    assert_eq!(held(&world, "same").await, vector("small", "Desk lamp brass o ld"));
    assert_eq!(held(&world, "own").await, own);
    assert_eq!(held(&world, "blank").await, json!(null));

    let short = world.api.upsert("shop", json!([{"id": "own", "meaning": [1, 2]}])).await;
    assert_eq!(short["receipts"][0]["errors"][0]["message"], "expected 8 numbers, got 2");
    load(&world, json!([{"id": "same"}])).await;
    assert_eq!(held(&world, "same").await, json!(null));

    let mut cut = fields("small", 8);
    cut[3]["embed"]["maxBytes"] = 16.into();
    world.api.create_index("cut", cut).await;
    world.api.upsert("cut", json!([{"id": "a", "title": "A very long title indeed"}])).await;
    world.drain().await;
    assert_eq!(provider.take_texts(), ["A very long titl"]);
}

#[tokio::test]
async fn vectors_are_shared_within_a_tenant_and_go_with_it() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..3)).await;
    world.api.create_index("outlet", fields("small", 8)).await;
    world.api.upsert("outlet", lamps(0..3)).await;
    world.drain().await;
    assert_eq!(provider.take_texts().len(), 3);

    let other = world.another_tenant().await;
    other.create_index("shop", fields("small", 8)).await;
    other.upsert("shop", lamps(0..2)).await;
    world.drain().await;
    assert_eq!(provider.take_texts().len(), 2);

    provider.go_down();
    let waiting = load(&world, lamps(3..6)).await;
    assert_eq!(status(&world, &waiting).await, "pending");
    provider.take_calls();
    world.store.tenancy.delete_organization(world.organization).await.unwrap();
    world.drain().await;
    world.maintain().await;
    assert!(provider.take_calls().is_empty());
    for (table, rows) in [("vectors", 2), ("vector_uses", 2), ("texts", 0), ("text_queues", 1)] {
        assert_eq!(world.count(table).await, rows, "{table}");
    }
    assert_eq!(world.count("organizations").await, 1);
}

#[tokio::test]
async fn a_vector_is_kept_for_as_long_as_it_is_used_and_a_term_more() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..4)).await;
    world.api.remove("shop", json!(["p0"])).await;
    load(&world, json!([{"id": "p1", "title": "Renamed"}])).await;
    for kept in [5, 3, 3] {
        world.advance(WEEK).await;
        world.maintain().await;
        world.drain().await;
        assert_eq!(world.count("vectors").await, kept);
    }
    provider.take_calls();
    world.api.patch("shop", json!([{"id": "p2", "price": 1}, {"id": "p1", "price": 1}])).await;
    world.drain().await;
    assert!(provider.take_calls().is_empty());

    world.api.delete("/v1/indexes/shop").await.expect(204);
    world.drain().await;
    for _ in 0..3 {
        world.maintain().await;
        world.advance(WEEK).await;
    }
    assert_eq!((world.count("vectors").await, world.count("vector_uses").await), (0, 0));
}

#[tokio::test]
async fn wide_vectors_make_imports_smaller() {
    let (world, _provider) = shop().await;
    world.api.create_index("wide", fields("wide", 1536)).await;
    world.api.upsert("wide", json!([{"id": "first", "title": "Lamp"}])).await;
    world.drain().await;
    let same = (0..500).map(|n| json!({"id": n, "title": "Lamp"})).collect::<serde_json::Value>();
    let job = world.api.upsert("wide", same).await;
    world.drain().await;
    assert_eq!(status(&world, &job).await, "complete");
    assert_eq!(world.proxy.take_imports().iter().map(Vec::len).max(), Some(105));
}
