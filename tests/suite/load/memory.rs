//! What large requests and answers may take of a process's memory.

use std::{fs, io::Write};

use axum::{body::Body, http::Request};
use flate2::{Compression, write::GzEncoder};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::{BATCH, BOOKS, IMPORT, neighbour, open_library, open_shop, search_shop};
use crate::harness::{Caller, Reply, Served, Setup, World, shared_typesense};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

async fn send_gzip(api: &Caller, method: Method, path: &str, body: &[u8]) -> Reply {
    Reply::to(api.request(method, path).header("content-encoding", "gzip").body(body.to_vec()))
        .await
}

fn peak_mib(served: &Served) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", served.process.pid())).unwrap();
    let kib = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap() / 1024
}

fn large_documents(count: usize, bytes: usize) -> Vec<Value> {
    (0..count)
        .map(|n| json!({"id": n.to_string(), "title": "Lamp", "text": "x".repeat(bytes)}))
        .collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn small_bodies_that_inflate_to_the_limit_take_turns() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    open_library(&world).await;
    let quiet = neighbour(&world).await;
    let served = Served::start(world.command(&["serve", "--role", "api"])).await;
    let api = Caller::new(&served.url, &world.api.key);

    let documents = large_documents(32, 1_000_000);
    let batch = gzip(&json!({"documents": documents}).to_string());
    let lines = gzip(&documents.iter().map(|it| format!("{it}\n")).collect::<String>());
    let with_key = gzip(&json!({"auth_token": api.key, "documents": documents}).to_string());
    let (anyone, swiftype) = (api.with_key(""), format!("{BOOKS}/documents/bulk_create_or_update"));
    let requests = [(&api, BATCH, &batch), (&api, IMPORT, &lines), (&anyone, &swiftype, &with_key)];
    let send = |(api, path, body): (_, _, &Vec<u8>)| {
        let body = body.clone();
        async move { (path, send_gzip(api, Method::POST, path, &body).await) }
    };
    let replies = join_all(requests.into_iter().cycle().take(51).map(send)).await;

    for (path, reply) in &replies {
        let refusal = if *path == IMPORT { 503 } else { 429 };
        assert!([200, 202, refusal].contains(&reply.status), "{path}: {}", reply.text);
        assert_eq!(reply.header("retry-after").is_some(), reply.status == refusal);
    }
    assert!(replies.iter().any(|(_, reply)| reply.status < 300));
    search_shop(&Caller::new(&served.url, &quiet.key)).await.expect(200);
    assert!(peak_mib(&served) < 512, "it took {} MiB", peak_mib(&served));
}

#[tokio::test]
async fn nothing_is_inflated_past_its_routes_limit_or_before_its_key_is_known() {
    let world = World::with_shop().await;
    open_library(&world).await;
    // What follows the limit is no gzip, so inflating that far would give a 400.
    let past = |bytes: usize| [gzip(&" ".repeat(bytes + 100_000)), b"no gzip".to_vec()].concat();
    for (method, path, bytes, limit) in [
        (Method::PUT, "/v1/indexes/shop/synonyms/a", 64 << 10, "64 KiB"),
        (Method::PUT, "/collections/shop/overrides/a", 64 << 10, "64 KiB"),
        (Method::PUT, "/presets/a", 64 << 10, "64 KiB"),
        (Method::POST, "/v1/indexes", 4 << 20, "4 MiB"),
        (Method::POST, "/multi_search", 4 << 20, "4 MiB"),
        (Method::PUT, "/v1/indexes/shop/documents/a", 4 << 20, "4 MiB"),
        (Method::POST, &format!("{BOOKS}/search"), 4 << 20, "4 MiB"),
        (Method::POST, BATCH, 32 << 20, "32 MiB"),
    ] {
        let body = past(bytes);
        let reply = send_gzip(&world.api, method.clone(), path, &body).await;
        assert_eq!(reply.status, 413, "{path}: {}", reply.text);
        assert!(reply.text.contains(&format!("over {limit} once inflated")), "{}", reply.text);
        let stranger = world.api.with_key("ss_admin_00000000000000000000");
        send_gzip(&stranger, method, path, &body).await.expect(401);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_search_whose_answer_is_too_large_is_refused_before_it_is_read() {
    let world = World::with_shop().await;
    world.api.upsert("shop", json!(large_documents(250, 15_000))).await;
    world.drain().await;
    let mut command = world.command(&["serve", "--role", "api"]);
    command.env("TYPESENSE_URL", shared_typesense().url());
    let served = Served::start(command).await;
    let api = Caller::new(&served.url, &world.api.key);
    search_shop(&api).await.expect(200);

    let before = peak_mib(&served);
    let searches = vec![json!({"collection": "shop", "q": "*", "per_page": 250}); 12];
    let reply = api.post("/v1/multi_search", json!({"searches": searches})).await;
    assert!(reply.refused(400, "invalid_request").contains("lower per_page"));
    assert!(peak_mib(&served) - before < 24, "from {before} to {} MiB", peak_mib(&served));
}

#[tokio::test]
async fn answers_that_are_not_read_count_against_their_tenants_share() {
    let world = World::with_shop().await;
    let quiet = neighbour(&world).await;
    for api in [&world.api, &quiet] {
        api.upsert("shop", json!(large_documents(4, 500_000))).await;
    }
    // The router's own responses, whose bodies stay as unread as a stalled client would leave them.
    let get = async |api: &Caller, path: &str| {
        let request = Request::get(path).header("authorization", format!("Bearer {}", api.key));
        world.router.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
    };
    let page = "/v1/indexes/shop/documents";
    let mut unread = Vec::new();
    for _ in 0..17 {
        unread.push(get(&world.api, page).await);
    }
    let statuses = Vec::from_iter(unread.iter().map(|response| response.status().as_u16()));
    assert_eq!(statuses, [&[200; 16][..], &[429]].concat(), "32 MiB is 16 pages of 2 MB");
    assert_eq!(get(&quiet, page).await.status(), 200);
    unread.clear();
    assert_eq!(get(&world.api, page).await.status(), 200);

    let export = "/collections/shop/documents/export";
    let unread = join_all((0..5).map(|_| get(&world.api, export))).await;
    assert_eq!(unread.iter().filter(|response| response.status() == 503).count(), 1);
    assert_eq!(get(&quiet, export).await.status(), 200);
}

#[tokio::test]
async fn a_tenants_imports_have_a_share_of_the_temporary_directory() {
    let setup = Setup { api_flags: &["--max-import-mib", "6"], ..Setup::default() };
    let world = World::with(setup).await;
    world.api.create_products("shop").await;
    // Each takes 8 MiB of the share of 24, until its client has sent the rest.
    let (finish, finished) = tokio::sync::watch::channel(false);
    let import = async |_| {
        let mut finished = finished.clone();
        let start = futures_util::stream::iter([Ok::<_, std::io::Error>("\n".repeat(5 << 20))]);
        let end = futures_util::stream::once(async move {
            drop(finished.wait_for(|it| *it).await);
            Ok(String::new())
        });
        let request = Request::post(IMPORT).header("x-typesense-api-key", &world.api.key);
        let request = request.body(Body::from_stream(futures_util::StreamExt::chain(start, end)));
        let status = world.router.clone().oneshot(request.unwrap()).await.unwrap().status();
        finish.send_replace(true);
        status.as_u16()
    };
    let mut statuses = join_all((0..4).map(import)).await;
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 503]);
}
