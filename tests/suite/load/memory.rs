//! What large requests and answers may take of a process's memory.

use std::{fs, io::Write, time::Duration};

use axum::{body::Body, http::Request};
use flate2::{Compression, write::GzEncoder};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tower::ServiceExt;

use super::{BATCH, BOOKS, IMPORT, neighbour, open_library, open_shop, search_shop};
use crate::harness::{Caller, Fault, Reply, Served, Setup, World, shared_typesense};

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
    // Unoptimized, one such request takes many seconds.
    let served =
        Served::start(world.command(&["serve", "--role", "api", "--request-timeout", "120"])).await;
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
        // Any of them gets 503 if another holds the index's locks for too long, as on a busy machine.
        let refusals: &[u16] = if *path == IMPORT { &[503] } else { &[429, 503] };
        let is_refused = refusals.contains(&reply.status);
        assert!(is_refused || reply.status < 300, "{path}: {}", reply.text);
        assert_eq!(reply.header("retry-after").is_some(), is_refused);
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
        (Method::POST, "/v1/tokens", 16 << 10, "16 KiB"),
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
        let stranger = world.api.with_key("a-key-that-no-one-has-made");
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

#[tokio::test]
async fn a_body_is_measured_by_what_it_takes_once_parsed() {
    let world = World::with_shop().await;
    open_library(&world).await;
    let nested = |lists: usize| format!(r#"{{"q": [{}0]}}"#, "[[[[[[[[0]]]]]]]],".repeat(lists));
    for (path, lists, limit) in [
        ("/v1/indexes/shop/search", 10_000, "16 MiB"),
        (&format!("{BOOKS}/search"), 10_000, "16 MiB"),
        ("/v1/indexes", 100_000, "96 MiB"),
    ] {
        let reply = world.api.post(path, nested(lists)).await;
        assert_eq!(reply.status, 413, "{path}: {}", reply.text);
        assert!(reply.text.contains(&format!("over {limit} once parsed")), "{}", reply.text);
    }
}

#[tokio::test]
async fn a_tenant_that_reads_no_receipts_has_to_before_it_writes_more() {
    let world = World::with_shop().await;
    let quiet = neighbour(&world).await;
    // Each has 5,000 receipts. The first is small, and the second a bulk write.
    for (padding, room) in [(0, 14), (100_000, 12)] {
        let body =
            format!(r#"{{"documents": [{}{{}}]{}}}"#, "{},".repeat(4_999), " ".repeat(padding));
        let post = async |api: &Caller| {
            let request =
                Request::post(BATCH).header("authorization", format!("Bearer {}", api.key));
            let request = request.header("host", "here").body(Body::from(body.clone()));
            world.router.clone().oneshot(request.unwrap()).await.unwrap()
        };
        let mut unread = Vec::new();
        for _ in 0..room {
            unread.push(post(&world.api).await);
        }
        assert!(unread.iter().all(|response| response.status() == 202));
        assert_eq!(post(&world.api).await.status(), 429);
        assert_eq!(post(&quiet).await.status(), 202);
    }
}

#[tokio::test]
async fn bodies_that_are_announced_and_never_sent_take_no_room_from_others() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    open_library(&world).await;
    let (upsert, search) =
        (format!("{BOOKS}/documents/bulk_create_or_update"), "/v1/indexes/shop/search");
    let key = format!("Authorization: Bearer {}\r\n", world.api.key);
    let mut stalled = Vec::new();
    for (path, key) in
        [(&*upsert, ""), ("/api/v1/public/engines/search", ""), (search, &key)].repeat(10)
    {
        let mut socket =
            TcpStream::connect(world.api.url.trim_start_matches("http://")).await.unwrap();
        let head =
            format!("POST {path} HTTP/1.1\r\nHost: here\r\n{key}Content-Length: 4194304\r\n\r\n{{");
        socket.write_all(head.as_bytes()).await.unwrap();
        stalled.push(socket);
    }
    search_shop(&world.api).await.expect(200);

    let padded = |body: Value| format!("{body}{}", " ".repeat(100_000));
    world.api.post(search, padded(json!({"q": "*"}))).await.expect(200);
    let books =
        json!({"auth_token": world.api.key, "documents": [{"external_id": "c", "fields": []}]});
    world.api.with_key("").post(&upsert, padded(books)).await.expect(200);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn searches_that_wait_have_one_copy_of_their_index() {
    let world = World::new().await;
    let field = |n| json!({"name": format!("field{n}"), "type": "string", "optional": true});
    world.api.create_index("shop", (0..400).map(field).collect()).await;
    world.drain().await;
    let served = Served::start(world.command(&["serve", "--role", "api"])).await;
    let api = Caller::new(&served.url, &world.api.key);
    search_shop(&api).await.expect(200);

    let before = peak_mib(&served);
    world.proxy.script(|_| Fault::Delay(Duration::from_secs(3)));
    let searches = json!({"searches": vec![json!({"collection": "shop", "q": "*"}); 50]});
    let replies = join_all((0..40).map(|_| api.post("/v1/multi_search", &searches))).await;
    assert!(replies.iter().all(|reply| [200, 429].contains(&reply.status)));
    assert!(peak_mib(&served) - before < 64, "from {before} to {} MiB", peak_mib(&served));
}
