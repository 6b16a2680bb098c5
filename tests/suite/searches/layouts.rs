//! A collection of an older layout keeps working, and the chores move it to the latest.

use serde_json::{Value, json};

use super::{matching, store};
use crate::harness::World;

/// An index whose collection has the first layout.
async fn old_shop(documents: Value) -> World {
    let world = World::new().await;
    let fields = json!([
        {"name": "size", "type": "string"},
        {"name": "box", "type": "object", "optional": true},
    ]);
    world.api.create_index("shop", fields).await;
    world.sql.batch_execute("UPDATE collections SET layout = 1").await.unwrap();
    store(&world, documents).await;
    world
}

async fn audit(world: &World) {
    world.api.post("/v1/indexes/shop/audit", "").await.expect(202);
    world.pass(4, 2).await;
}

#[tokio::test]
async fn it_is_left_alone_while_postgresql_may_be_behind() {
    let sizes = ["a", "b", "c"].map(|id| json!({"id": id, "size": "s"}));
    let world = old_shop(json!(sizes)).await;
    world.sql.batch_execute("DELETE FROM documents WHERE id > 'a'").await.unwrap();
    // Before any audit, and after one that is held.
    for _ in 0..2 {
        world.maintain().await;
        audit(&world).await;
        assert_eq!(matching(&world, "size:=s").await, "a b c");
    }
}

#[tokio::test]
async fn it_serves_until_the_chores_have_reindexed_it_once() {
    let world = old_shop(json!([{"id": "a", "size": "4.5"}, {"id": "b", "size": "45"}])).await;
    let token = json!({"index": "shop", "filter_by": "size:=45"});
    let token = world.api.post("/v1/tokens", token).await.expect(201);
    let token = world.api.with_key(token["token"].as_str().unwrap());
    let imports = world.proxy.take_calls().into_iter().filter(|call| call.is_import());
    let sent: String =
        imports.map(|call| String::from_utf8_lossy(&call.body).into_owned()).collect();
    assert!(sent.contains("_ps_exact") && !sent.contains("_ps_symbols"), "{sent}");
    assert_eq!(matching(&world, "size:=45").await, "a b");
    assert_eq!(token.searchable("shop").await, json!([{"id": "b", "size": "45"}]));

    audit(&world).await;
    world.maintain().await;
    store(&world, json!([{"id": "c", "size": "4,5"}])).await;
    world.pass(4, 2).await;
    assert_eq!(matching(&world, "size:=45").await, "b");
    assert_eq!(matching(&world, "size:!=4.5").await, "b c");
    assert_eq!(token.searchable("shop").await, json!([{"id": "b", "size": "45"}]));
    world.advance(7 * 3_600).await;
    world.maintain().await;
    assert_eq!(world.count("runs WHERE kind = 'reindex'").await, 1);
}

#[tokio::test]
async fn a_move_that_would_lose_a_document_is_given_up_and_tried_later() {
    // In the order of their ids, Typesense takes the depth for an integer and rejects the second.
    let world = old_shop(json!([{"id": "b", "size": "s", "box": {"depth": 9.5}}])).await;
    store(&world, json!([{"id": "a", "size": "s", "box": {"depth": 10}}])).await;
    audit(&world).await;
    for _ in 0..2 {
        world.maintain().await;
        world.pass(4, 2).await;
        assert_eq!(world.count("runs WHERE kind = 'reindex'").await, 1);
        assert_eq!(matching(&world, "box.depth:>9").await, "a b");
    }

    store(&world, json!([{"id": "a", "size": "s", "box": {"depth": 10.5}}])).await;
    world.advance(7 * 3_600).await;
    world.maintain().await;
    world.pass(4, 2).await;
    assert_eq!(world.count("collections WHERE state = 'live' AND layout = 2").await, 1);
}
