//! A tenant's share of Typesense's time, and a request's deadline.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    BATCH, BOOKS, IMPORT, neighbour, open_library, open_shop, search_each_dialect, search_shop,
    statuses,
};
use crate::harness::{
    Caller, Fault, Gate, Proxy, Served, Setup, World, products, shared_typesense,
};

async fn world_with(api_flags: &[&str]) -> World {
    let world = World::with(Setup { api_flags, ..Setup::default() }).await;
    open_shop(&world, &world.api).await;
    open_library(&world).await;
    world
}

#[tokio::test]
async fn a_tenant_has_its_share_of_searches_even_if_it_abandons_them() {
    let world = world_with(&[]).await;
    let quiet = neighbour(&world).await;
    let gates = [(); 8].map(|()| Gate::default());
    let mut unused = Vec::from(gates.clone());
    world.proxy.script(move |_| unused.pop().map_or(Fault::None, Fault::Hold));
    tokio::select! {
        _ = join_all(gates.iter().map(|_| search_shop(&world.api))) => unreachable!("they are held"),
        _ = join_all(gates.iter().map(Gate::reached)) => {}
    }
    world.proxy.take_calls();

    let refused = search_each_dialect(&world.api).await;
    assert_eq!(statuses(&refused), [429, 503, 429], "Typesense's clients retry only a 503");
    assert!(refused.iter().all(|reply| reply.header("retry-after") == Some("1")));
    assert!(refused[0].refused(429, "too_busy").contains("share of searches"));
    assert!(world.proxy.take_calls().is_empty());
    search_shop(&quiet).await.expect(200);
    world.api.upsert("shop", products(5..6)).await;

    join_all(gates.iter().map(Gate::open)).await;
    assert_eq!(statuses(&search_each_dialect(&world.api).await), [200; 3]);
}

#[tokio::test]
async fn a_tenant_has_its_share_of_requests() {
    let world = world_with(&["--max-connections", "6"]).await;
    let quiet = neighbour(&world).await;
    let job = world.api.upsert("shop", products(5..6)).await;
    let link = format!("{}?wait=20", job["links"]["self"].as_str().unwrap());
    let wait = async |_| {
        let status = world.api.get(&link).await.status;
        if status == 429 {
            search_shop(&quiet).await.expect(200);
            world.drain().await;
        }
        status
    };
    let mut statuses = join_all((0..4).map(wait)).await;
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 429]);
}

#[tokio::test]
async fn a_full_backlog_is_a_503_for_typesenses_clients() {
    let world = world_with(&["--backlog-cap", "3"]).await;
    world.api.upsert("shop", products(5..8)).await;
    let document = &products(8..9)[0];
    world.api.post(BATCH, json!({"documents": [document]})).await.refused(429, "backlog_full");
    let reply = world.api.post(IMPORT, document).await;
    assert_eq!((reply.status, reply.header("retry-after")), (503, Some("5")));
}

#[tokio::test]
async fn every_search_has_a_cutoff_and_none_a_longer_one_than_the_operator_allows() {
    let world = world_with(&["--search-cutoff", "20", "--max-search-cutoff", "50"]).await;
    world.proxy.take_calls();
    search_each_dialect(&world.api).await;
    let calls = world.proxy.take_calls();
    assert_eq!(calls.iter().filter(|call| call.path.contains("search_cutoff_ms=20000")).count(), 3);

    let search =
        |cutoff: Value| json!({"collection": "shop", "q": "*", "search_cutoff_ms": cutoff});
    let searches = [json!(""), json!(9_000), json!(""), json!(900_000)].map(search);
    world.api.post("/multi_search", json!({"searches": searches})).await.expect(200);
    let sent: Value = serde_json::from_slice(&world.proxy.take_calls()[0].body).unwrap();
    let sent = sent["searches"].as_array().unwrap().iter().map(|it| &it["search_cutoff_ms"]);
    assert_eq!(Vec::from_iter(sent), ["20000", "9000", "40000", "50000"]);
}

#[tokio::test]
async fn a_search_that_typesense_has_cut_off_is_passed_on_and_tried_on_no_other_node() {
    let world = world_with(&[]).await;
    let second = Proxy::start(shared_typesense().url()).await;
    let mut command = world.command(&["serve", "--role", "api"]);
    command.env("TYPESENSE_URL", format!("{},{}", world.proxy.url, second.url));
    let served = Served::start(command).await;
    let api = Caller::new(&served.url, &world.api.key);

    // The new process may still be checking its cluster, and would change nodes if that failed.
    let to_searches = |fault: Fault| {
        world.proxy.script(move |call| match call.path.contains("search") {
            true => fault.clone(),
            false => Fault::None,
        })
    };
    to_searches(Fault::Status(408));
    let replies = search_each_dialect(&api).await;
    assert_eq!(statuses(&replies), [408; 3]);
    assert!(replies[0].refused(408, "search_timed_out").contains("search_cutoff_ms"));
    let two = json!({"searches": vec![json!({"collection": "shop", "q": "*"}); 2]});
    api.post("/multi_search", &two).await.expect(408);

    let cut_short = json!({"found": 0, "hits": [], "search_cutoff": true});
    let results = json!({"results": [{"code": 408, "error": "Request Timeout"}, cut_short]});
    to_searches(Fault::Answer(results));
    let results = &api.post("/multi_search", &two).await.expect(200)["results"];
    assert_eq!((&results[0]["code"], &results[1]["search_cutoff"]), (&json!(408), &json!(true)));

    // Swiftype's answers have no such flag.
    to_searches(Fault::Answer(cut_short));
    let answer = api.post(&format!("{BOOKS}/search"), json!({"q": "lamp"})).await.expect(200);
    assert!(answer["errors"].to_string().contains("results may be missing"), "{answer}");
    assert!(second.take_calls().is_empty());
}

#[tokio::test]
async fn a_request_is_answered_at_its_deadline_whatever_it_waits_for() {
    let world = world_with(&[]).await;
    let served =
        Served::start(world.command(&["serve", "--role", "api", "--request-timeout", "1"])).await;
    let api = Caller::new(&served.url, &world.api.key);
    world.proxy.script(|_| Fault::Delay(Duration::from_secs(100)));
    let replies = search_each_dialect(&api).await;
    assert_eq!(statuses(&replies), [503; 3]);
    assert!(replies.iter().all(|reply| reply.text.contains("not finished in 1 s")));

    let mut socket = TcpStream::connect(served.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST {BATCH} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {}\r\nContent-Length: 9\r\n\r\n",
        api.key
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 503", "to a body that never comes");
}
