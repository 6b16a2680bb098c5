//! Read your writes: which searches wait for the worker, and that they then see the change.

use reqwest::Method;
use serde_json::json;

use super::{DOCUMENTS, SHOP, create_products, found, load, new_key, point_alias, world_with_shop};
use crate::harness::{Caller, Fault, World, eventually, products};

/// Whether a search by this key would wait now.
async fn would_wait(world: &World, client: &Caller, name: &str) -> bool {
    let lookup =
        penstock_store::tenancy::KeyLookup::ByHash(penstock_domain::key::hash(&client.key));
    let index = penstock_store::tenancy::IndexLookup::ForSearch(name.parse().unwrap());
    !world.store.tenancy.authenticate(lookup, index).await.unwrap().unwrap().index_is_ready
}

/// Stops the database's clock, so that on a busy machine the worker does not seem to have gone.
async fn stop_clock(world: &World) {
    let now: String = world.sql.query_one("SELECT clock()::text", &[]).await.unwrap().get(0);
    let clock = format!(
        "CREATE OR REPLACE FUNCTION clock() RETURNS timestamptz LANGUAGE sql STABLE
         AS $$ SELECT '{now}'::timestamptz $$"
    );
    world.sql.batch_execute(&clock).await.unwrap();
}

#[tokio::test]
async fn only_the_key_that_has_just_changed_something_waits() {
    let (world, admin) = world_with_shop().await;
    let other = new_key(&admin, &["*"], &["*"]).await;
    create_products(&admin, "elsewhere").await;
    load(&admin, "shop", products(0..3)).await;
    world.drain().await;
    let field = json!({"fields": [{"name": "size", "type": "int32", "optional": true}]});
    for (method, path, body) in [
        (Method::POST, format!("{DOCUMENTS}?action=upsert"), json!({"id": "a", "title": "Desk"})),
        (Method::PATCH, format!("{DOCUMENTS}/a"), json!({"price": 1})),
        (Method::PATCH, format!("{DOCUMENTS}?filter_by=price:1"), json!({"price": 2})),
        (Method::DELETE, format!("{DOCUMENTS}/a"), json!({})),
        (Method::PUT, format!("{SHOP}/synonyms/a"), json!({"synonyms": ["desk", "table"]})),
        (Method::PATCH, SHOP.to_owned(), field),
    ] {
        stop_clock(&world).await;
        assert!(admin.send(method, &path, body).await.status < 300, "{path}");
        assert!(would_wait(&world, &admin, "shop").await, "{path}");
        assert!(!would_wait(&world, &other, "shop").await, "{path}");
        assert!(!would_wait(&world, &admin, "elsewhere").await, "{path}");
        world.pass(2, 1).await;
        assert!(!would_wait(&world, &admin, "shop").await, "{path}");
    }
    // A write on `/v1` has a receipt to wait on.
    world.api.upsert("shop", products(5..6)).await;
    assert!(!would_wait(&world, &admin, "shop").await);
}

#[tokio::test]
async fn nothing_waits_during_an_outage_or_for_a_worker_that_is_gone() {
    let (world, admin) = world_with_shop().await;
    stop_clock(&world).await;
    load(&admin, "shop", products(0..3)).await;
    assert!(would_wait(&world, &admin, "shop").await);
    world.advance(3).await;
    assert!(!would_wait(&world, &admin, "shop").await);

    world.proxy.script(|_| Fault::Status(503));
    world.drain().await;
    stop_clock(&world).await;
    load(&admin, "shop", products(3..6)).await;
    assert!(!would_wait(&world, &admin, "shop").await);
}

#[tokio::test]
async fn a_search_that_waits_sees_the_write_and_the_move_of_an_alias() {
    let (world, admin) = world_with_shop().await;
    point_alias(&admin, "live", "shop").await;
    create_products(&admin, "next").await;
    world.drain().await;
    let mut written = 0;
    // The wait is bounded, and a busy machine may outlast it. A search that never waited sees nothing.
    eventually("a search outlasts the worker's turn", async || {
        stop_clock(&world).await;
        let name = ["next", "shop"][written % 2];
        written += 1;
        load(&admin, name, json!([{"id": written.to_string(), "title": "Lamp"}])).await;
        point_alias(&admin, "live", name).await;
        let worker = async {
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            world.drain().await;
        };
        let (ids, ()) = tokio::join!(found(&admin, "live", ""), worker);
        ids.contains(&written.to_string())
    })
    .await;
}
