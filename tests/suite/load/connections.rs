//! Connections to PostgreSQL, and from clients.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_postgres::Client;

use super::{BATCH, IMPORT, neighbour, open_shop, search_shop};
use crate::harness::{Caller, Reply, Served, World, connect, products};

const BACKENDS: &str =
    "pg_stat_activity WHERE datname = current_database() AND application_name = 'penstock'";

/// A session that holds the locks of the first tenant's index, as a frozen process would.
async fn hold_locks(world: &World) -> Client {
    let (holder, organization) = (connect(&world.database_url).await, world.organization.0);
    let lock = format!(
        "BEGIN; SELECT lock_stripes(id, NULL) FROM indexes WHERE organization_id = '{organization}'"
    );
    holder.batch_execute(&lock).await.unwrap();
    holder
}

/// A statistic of the database, once Penstock's backends have reported theirs.
async fn statistic(world: &World, name: &str) -> i64 {
    world.rows_read().await;
    let read = format!("SELECT {name} FROM pg_stat_database WHERE datname = current_database()");
    world.sql.query_one(&read, &[]).await.unwrap().get(0)
}

async fn is_served(world: &World, tenant: &Caller, number: usize) {
    let job = tenant.upsert("shop", products(number..number + 1)).await;
    world.drain().await;
    assert_eq!(tenant.job(&job).await["status"], "complete");
    search_shop(tenant).await.expect(200);
}

#[tokio::test]
async fn bulk_writers_queue_before_they_take_a_connection() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    let quiet = neighbour(&world).await;
    let holder = hold_locks(&world).await;
    let writers = join_all((0..33).map(async |n| {
        let large = json!({"id": format!("w{n}"), "title": "Lamp", "text": "x".repeat(70_000)});
        let patches = Vec::from_iter((0..5).map(|_| json!({"id": "p000", "price": n})));
        match n % 3 {
            2 => {
                world
                    .api
                    .post(&format!("{BATCH}Update"), json!({"documents": patches}))
                    .await
                    .status
            }
            0 => {
                world
                    .api
                    .post(BATCH, json!({"documents": [large, {"id": "untitled"}]}))
                    .await
                    .status
            }
            _ => world.api.post(IMPORT, format!("{large}\n{{}}")).await.status,
        }
    }));
    let meanwhile = async {
        world.until_waiting_for_locks(2).await;
        is_served(&world, &quiet, 10).await;
        search_shop(&world.api).await.expect(200);
        assert_eq!(world.count(&format!("{BACKENDS} AND wait_event = 'advisory'")).await, 2);
        drop(holder);
    };
    assert_eq!(tokio::join!(writers, meanwhile).0, [202, 200, 202].repeat(11));
}

#[tokio::test]
async fn writers_that_give_up_and_retry_never_have_more_backends_than_their_share() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    let quiet = neighbour(&world).await;
    let holder = hold_locks(&world).await;
    let mut most_waiting = 0;
    for round in 0..8 {
        let patches = (0..10).map(|_| {
            let patch = world.api.request(Method::PATCH, "/v1/indexes/shop/documents/p000");
            patch.json(&json!({"price": 99})).timeout(Duration::from_millis(300)).send()
        });
        assert!(join_all(patches).await.iter().all(Result::is_err));
        most_waiting =
            most_waiting.max(world.count(&format!("{BACKENDS} AND wait_event = 'advisory'")).await);
        is_served(&world, &quiet, 10 + round).await;
    }
    assert!((1..=4).contains(&most_waiting), "{most_waiting} backends waited");

    world.until_waiting_for_locks(0).await;
    drop(holder);
    is_served(&world, &world.api, 10).await;
    assert_eq!(world.api.searchable("shop").await[0]["price"], 0, "no abandoned patch is stored");
}

#[tokio::test]
async fn a_wait_for_a_lock_ends_in_a_503_and_leaves_no_backend_waiting() {
    let world = World::with_shop().await;
    let _holder = hold_locks(&world).await;
    let in_one_call = world.api.post(BATCH, json!({"documents": products(0..1)}));
    let in_a_transaction = world.api.post(BATCH, json!({"documents": products(0..200)}));
    for reply in <[Reply; 2]>::from(tokio::join!(in_one_call, in_a_transaction)) {
        reply.refused(503, "unavailable");
        assert_eq!(reply.header("retry-after"), Some("2"));
    }
    assert_eq!(world.count(&format!("{BACKENDS} AND wait_event = 'advisory'")).await, 0);
}

#[tokio::test]
async fn abandoned_requests_close_no_connection() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    let before = statistic(&world, "sessions").await;
    let searches = json!({"searches": [{"collection": "shop", "q": "*"}]});
    for round in 0..100 {
        let timeout = Duration::from_micros(500 + 200 * round);
        let requests = [
            world.api.request(Method::POST, "/multi_search").json(&searches),
            world.api.request(Method::POST, "/v1/indexes/shop/search"),
            world.api.request(Method::GET, "/v1/indexes/shop/documents"),
        ];
        join_all(requests.map(|request| request.timeout(timeout).send())).await;
    }
    let opened = statistic(&world, "sessions").await - before;
    assert!(opened <= 16, "{opened} sessions were opened");
}

#[tokio::test]
async fn requests_that_wait_for_jobs_share_their_polls() {
    let world = World::with_shop().await;
    let mut jobs = Vec::new();
    for n in 0..4 {
        jobs.push(world.api.upsert("shop", products(n..n + 1)).await);
        if n == 1 {
            world.drain().await;
        }
    }
    let before = statistic(&world, "xact_commit").await;
    let wait = async |job: &Value| {
        let link = format!("{}?wait=4", job["links"]["self"].as_str().unwrap());
        world.api.get(&link).await.expect(200)["status"].clone()
    };
    let statuses = join_all(jobs.iter().cycle().take(200).map(wait)).await;
    assert_eq!(statuses, ["complete", "complete", "pending", "pending"].repeat(50));
    // Each request looks its key up and reads its job, twice if it has waited. Alone, it polls 50 times.
    let queries = statistic(&world, "xact_commit").await - before;
    assert!((200..1_200).contains(&queries), "{queries} queries");
}

#[tokio::test]
async fn connections_that_send_nothing_make_room_for_those_that_do() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    let served = Served::start(world.command(&["serve", "--max-connections", "20"])).await;
    let address = served.url.trim_start_matches("http://");
    let silent = join_all((0..30).map(|_| TcpStream::connect(address))).await;
    let api = Caller::new(&served.url, &world.api.key);
    search_shop(&api).await.expect(200);

    let is_open = |socket: &&TcpStream| socket.try_read(&mut [0]).is_err();
    let open = silent.iter().flatten().filter(is_open).count();
    assert!((1..20).contains(&open), "{open} are open: none has to time out, and the oldest go");
}
