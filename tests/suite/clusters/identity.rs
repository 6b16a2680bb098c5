//! A process that points at the wrong Typesense says so, and rebuilds nothing.

use std::process::Command;

use penstock_stack::{ChildGuard, Dir};

use super::*;
use crate::harness::{Served, eventually, shared_typesense};

/// `penstock serve` in one role, with another Typesense as its `TYPESENSE_URL`.
fn pointed_at(world: &World, role: &str, typesense: &Typesense) -> Command {
    let mut command = world.command(&["serve", "--role", role]);
    command.env("TYPESENSE_URL", typesense.url()).env("TYPESENSE_API_KEY", typesense.api_key());
    command
}

async fn serve_at(world: &World, role: &str, typesense: &Typesense) -> Served {
    Served::start(pointed_at(world, role, typesense)).await
}

fn start_worker_at(world: &World, typesense: &Typesense) -> ChildGuard {
    ChildGuard::spawn(pointed_at(world, "worker", typesense)).unwrap()
}

async fn shop() -> World {
    let world =
        World::with(Setup { api_flags: &["--metrics-token", "metrics"], ..Setup::default() }).await;
    world.api.create_products("shop").await;
    world.api.upsert("shop", products(0..3)).await;
    world.drain().await;
    world
}

async fn cluster_error(world: &World) -> Value {
    world.api.get("/v1/indexes/shop").await.expect(200)["clusterError"].take()
}

async fn assert_checks(world: &World, code: i32) {
    for command in [&["status", "--check"], &["backlog", "--check"]] {
        let output = world.cli(command).await;
        assert_eq!(output.status.code(), Some(code), "{output:?}");
    }
}

#[tokio::test]
async fn a_worker_that_is_pointed_at_another_typesense_writes_nothing_there() {
    let world = shop().await;
    let live = world.collection("live").await;
    let worker = start_worker_at(&world, second_typesense());
    let job = world.api.upsert("shop", products(3..4)).await;
    eventually("it is reported", async || !cluster_error(&world).await.is_null()).await;
    assert_says(&cluster_error(&world).await, "the worker points at a different Typesense");
    assert_checks(&world, 1).await;
    assert_says(
        &json!(world.api.with_key("metrics").get("/metrics").await.text),
        "penstock_mismatched_clusters 1",
    );
    assert_eq!(found(&world.api, "shop").await, 3);
    assert_eq!(world.api.job(&job).await["status"], "pending");

    drop(worker);
    world.advance(200).await;
    world.maintain().await;
    world.drain().await;
    assert_eq!(found(&world.api, "shop").await, 4);
    assert_eq!((world.count("collections").await, world.collection("live").await), (1, live));
    assert_checks(&world, 0).await;
}

#[tokio::test]
async fn an_api_that_is_pointed_at_another_typesense_starts_no_rebuild() {
    let world = shop().await;
    let served = serve_at(&world, "api", second_typesense()).await;
    let reply = Caller::new(&served.url, &world.api.key).post("/v1/indexes/shop/search", "").await;
    assert!(reply.refused(503, "unavailable").contains("the API points at a different Typesense"));
    assert_says(&cluster_error(&world).await, "the API points at");
    assert_checks(&world, 1).await;
    assert_eq!(world.count("runs").await, 0);
    assert_eq!(found(&world.api, "shop").await, 3);

    drop(served);
    world.advance(200).await;
    assert_checks(&world, 0).await;
}

#[tokio::test]
async fn two_entries_that_lead_to_one_typesense_are_reported() {
    let fleet = Fleet::with_shop(3).await;
    let _worker = start_worker_at(&fleet, second_typesense());
    eventually("it is reported", async || fleet.cluster("default").await["mismatched"] == true)
        .await;
    assert_says(&fleet.cluster("default").await["errors"], "leads to the cluster east");
    assert_eq!(fleet.cluster("east").await["healthy"], true);
    assert_eq!(fleet.count("collections").await, 1);
}

#[tokio::test]
async fn a_reset_takes_the_new_typesense_and_rebuilds_there() {
    let world = shop().await;
    let served = serve_at(&world, "all", second_typesense()).await;
    let api = Caller::new(&served.url, &world.api.key);
    eventually("it is reported", async || !cluster_error(&world).await.is_null()).await;
    assert!(world.cli(&["cluster", "reset", "default"]).await.status.success());
    let is_back = async || api.post("/v1/indexes/shop/search", "").await.json["found"] == 3;
    eventually("it is rebuilt", is_back).await;
    assert_eq!(cluster_error(&world).await, Value::Null);
}

#[tokio::test]
async fn a_typesense_that_replaces_a_dead_one_is_filled_without_being_asked() {
    let old = Typesense::start(&Dir::temporary().unwrap()).unwrap();
    let world = World::with(Setup { typesense: Some(&old), ..Setup::default() }).await;
    let before = serve_at(&world, "all", &old).await;
    world.api.create_products("shop").await;
    world.api.upsert("shop", products(0..3)).await;
    let finds_all = async |served: &Served| {
        let api = Caller::new(&served.url, &world.api.key);
        let is_there = async || api.post("/v1/indexes/shop/search", "").await.json["found"] == 3;
        eventually("it is searchable", is_there).await;
    };
    finds_all(&before).await;
    drop(before);
    old.kill();
    world.advance(200).await;
    finds_all(&serve_at(&world, "all", shared_typesense()).await).await;
}

#[tokio::test]
async fn a_cluster_that_is_wiped_is_rebuilt_and_its_neighbour_is_left_alone() {
    let east = Typesense::start(&Dir::temporary().unwrap()).unwrap();
    let fleet = Fleet::with_east(Setup::default(), &east).await;
    let (_, eastern) = fleet.tenant_on("east").await;
    fleet.stock(&fleet.api, "shop", 3).await;
    fleet.stock(&eastern, "shop", 5).await;
    east.wipe().unwrap();
    fleet.proxy.take_calls();

    eastern.post("/v1/indexes/shop/search", "").await.refused(503, "unavailable");
    fleet.pass(60, 5).await;
    assert_eq!(found(&eastern, "shop").await, 5);
    assert_eq!(fleet.proxy.take_calls().len(), 0);
    assert_eq!(fleet.cluster("east").await["errors"], json!([]));
}
