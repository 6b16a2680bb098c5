//! Aliases, and the swap in which a client loads a collection, moves the alias and drops the old one.

use std::cell::Cell;

use reqwest::Method;
use serde_json::{Value, json};

use super::{create_products, found, load, message, new_key, point_alias, search};
use crate::harness::{Caller, Fault, World, products};

/// A world whose alias `live` leads to the searchable collection `v1`, with its admin and a visitor.
async fn world_with_alias(worker_flags: &[&str]) -> (World, Caller, Caller) {
    let world = World::with_worker_flags(worker_flags).await;
    let admin = world.api.as_typesense_client();
    create_products(&admin, "v1").await;
    load(&admin, "v1", products(0..10)).await;
    point_alias(&admin, "live", "v1").await;
    world.drain().await;
    let visitor = new_key(&admin, &["documents:search"], &["live"]).await;
    (world, admin, visitor)
}

async fn swap(admin: &Caller, old: &str, new: &str, documents: usize) {
    create_products(admin, new).await;
    load(admin, new, products(0..documents)).await;
    point_alias(admin, "live", new).await;
    admin.delete(&format!("/collections/{old}")).await.expect(200);
}

/// How many documents the alias has, which both kinds of search have to agree on.
async fn visible(visitor: &Caller) -> Value {
    let single = search(visitor, "live", "").await.expect(200)["found"].take();
    let searches = json!({"searches": [{"collection": "live", "q": "*"}]});
    assert_eq!(
        visitor.post("/multi_search", searches).await.expect(200)["results"][0]["found"],
        single
    );
    single
}

#[tokio::test]
async fn searches_stay_with_the_dropped_collection_until_the_new_one_is_whole() {
    let (world, admin, visitor) = world_with_alias(&["--batch-size", "4"]).await;
    let old = format!("/collections/{}", world.collection("live").await);
    swap(&admin, "v1", "v2", 20).await;
    // A second swap, before the first has taken effect.
    swap(&admin, "v2", "v3", 30).await;
    assert_eq!(admin.get("/collections/live").await.expect(200)["name"], "v3");
    message(&admin.get("/collections/v1").await, 404);

    world.proxy.script(|call| if call.is_import() { Fault::Status(503) } else { Fault::None });
    world.pass(300, 30).await;
    world.maintain().await;
    assert_eq!(visible(&visitor).await, 10);

    world.proxy.script(|_| Fault::None);
    world.advance(20).await;
    let mut seen = Vec::new();
    while world.worker.turn().await.unwrap() {
        seen.push(visible(&visitor).await);
    }
    seen.dedup();
    assert_eq!(seen.last(), Some(&json!(30)));
    assert!(seen.iter().all(|count| *count == 10 || *count == 30), "{seen:?}");

    world.typesense(Method::GET, &old, "").await.expect(200);
    world.pass(90, 10).await;
    world.typesense(Method::GET, &old, "").await.expect(404);
    assert_eq!(world.count("indexes").await, 1);
}

#[tokio::test]
async fn the_new_collection_has_its_synonyms_before_it_is_searched() {
    let (world, admin, visitor) = world_with_alias(&[]).await;
    create_products(&admin, "v2").await;
    load(&admin, "v2", products(0..3)).await;
    world.drain().await;
    let synonym = json!({"synonyms": ["lamp", "light"]});
    admin.send(Method::PUT, "/collections/v2/synonyms/a", synonym).await.expect(200);
    point_alias(&admin, "live", "v2").await;
    assert_eq!(visible(&visitor).await, 10);
    world.drain().await;
    assert_eq!(found(&visitor, "live", "q=light&query_by=title").await.len(), 3);
    // Later writes do not send searches back.
    load(&admin, "live", products(3..4)).await;
    assert_eq!(visible(&visitor).await, 3);
}

#[tokio::test]
async fn a_first_alias_shows_nothing_of_a_load_that_is_under_way() {
    let world = World::new().await;
    let admin = world.api.as_typesense_client();
    let visitor = new_key(&admin, &["documents:search"], &["*"]).await;
    point_alias(&admin, "live", "v1").await;
    assert_eq!(search(&visitor, "live", "").await.json["message"], "Collection not found");
    create_products(&admin, "v1").await;
    admin.delete("/aliases/live").await.expect(200);
    load(&admin, "v1", products(0..5)).await;
    point_alias(&admin, "live", "v1").await;
    let reply = search(&visitor, "live", "").await;
    assert_eq!((reply.status, reply.header("retry-after")), (503, Some("2")));
    world.drain().await;
    assert_eq!(visible(&visitor).await, 5);

    // Dropping by the alias drops its collection and leaves the alias.
    admin.delete("/collections/live").await.expect(200);
    assert_eq!(search(&visitor, "live", "").await.status, 404);
    let listed = admin.get("/aliases").await.expect(200);
    assert_eq!(listed, json!({"aliases": [{"name": "live", "collection_name": "v1"}]}));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_search_sees_a_part_or_a_gap_while_swaps_follow_one_another() {
    let (world, admin, visitor) = world_with_alias(&["--batch-size", "20"]).await;
    world.start_worker();
    let last = Cell::new(None);
    let swaps = async {
        for version in 2..=8 {
            swap(&admin, &format!("v{}", version - 1), &format!("v{version}"), 100 * version + 1)
                .await;
        }
        last.set(Some(801));
    };
    let searches = async {
        let mut latest = 0;
        while last.get() != Some(latest) {
            let count = search(&visitor, "live", "").await.expect(200)["found"].as_u64().unwrap();
            assert!((count == 10 || count % 100 == 1) && count >= latest, "{count} after {latest}");
            latest = count;
        }
    };
    tokio::join!(swaps, searches);
}
