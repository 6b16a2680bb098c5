//! Keys, scopes, tenants and limits on Swiftype's routes.

use std::{fs, io::Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Method;
use serde_json::json;

use super::*;
use crate::harness::{Served, eventually};

async fn key(world: &World, mut options: Value) -> Caller {
    options["name"] = "test".into();
    let made = world.api.post("/v1/keys", options).await.expect(201);
    world.api.with_key(made["key"].as_str().unwrap())
}

/// The least that each route needs. `owner` is an admin key that is not bound to an index.
fn needs(route: &str) -> &'static str {
    let route =
        route.replace("/api/v1/engines/{engine}", "E").replace("E/document_types/{type}", "T");
    let (method, path) = route.split_once(" ").unwrap();
    match (method, path.trim_start_matches("/api/v1")) {
        ("POST", "/engines" | "E/document_types") | ("DELETE", "E") => "owner",
        ("DELETE", "T") => "admin",
        ("GET", "/engines" | "E" | "E/document_types" | "T" | "/document_receipts/{id}")
        | ("GET" | "POST", "/document_receipts" | "T/documents")
        | ("GET" | "PUT" | "DELETE", "T/documents/{*id}")
        | ("PUT", "T/documents/bulk_update")
        | (
            "POST",
            "T/documents/create_or_update"
            | "T/documents/bulk_create"
            | "T/documents/bulk_create_or_update"
            | "T/documents/bulk_create_or_update_verbose"
            | "T/documents/async_bulk_create_or_update"
            | "T/documents/bulk_destroy",
        ) => "ingest",
        ("GET" | "POST", "E/search" | "E/suggest" | "T/search" | "T/suggest")
        | ("GET" | "POST", "/public/engines/search" | "/public/engines/suggest") => "search",
        _ => panic!("{route} has no row here"),
    }
}

#[tokio::test]
async fn every_route_refuses_no_key_the_wrong_scope_another_tenant_and_another_index() {
    let world = library().await;
    let api = &world.api;
    let accepted = bulk(api, "async_bulk_create_or_update", [titled("a")]).await.expect(202);
    let receipt = accepted["document_receipts"][0]["id"].as_str().unwrap();
    let kind = api.get(BOOKS).await.expect(200);
    create_type(api, "films").await;
    api.create_products("apart").await;
    let stranger = world.another_tenant().await;
    let ingest = key(&world, json!({"scopes": ["ingest"]})).await;
    let search = key(&world, json!({"scopes": ["search"], "index": "library_books"})).await;
    let bound = async |index| key(&world, json!({"scopes": ["admin"], "index": index})).await;
    let (own, sibling, apart) =
        (bound("library_books").await, bound("library_films").await, bound("apart").await);
    let public = api.with_key(api.get(ENGINE).await.json["key"].as_str().unwrap());
    let body = json!({
        "engine": {"name": "new"}, "document_type": {"name": "new"}, "ids": [receipt],
        "document": titled("b"), "documents": [], "fields": {},
    });

    let mut routes = penstock_api::route_list();
    // Each is tried below both with `.json` and without.
    routes.retain(|route| route.contains(" /api/v1/") && !route.ends_with(".json"));
    // What the other routes need is deleted last.
    routes.sort_by_key(|route| (route.starts_with("DELETE"), usize::MAX - route.len()));
    for route in routes {
        let (need, (method, pattern)) = (needs(&route), route.split_once(' ').unwrap());
        let call = async |caller: &Caller, engine: &str, kind: &str, suffix: &str| {
            let id = if method == "PUT" { "a/update_fields" } else { "a" };
            let path = pattern.replace("{engine}", engine).replace("{type}", kind);
            let path = path.replace("{*id}", id).replace("{id}", receipt) + suffix;
            // A list refuses options that are not its own.
            let only_reads = method == "GET" && !pattern.contains("receipts");
            let body = if only_reads { &json!({}) } else { &body };
            caller.send(method.parse().unwrap(), &path, body).await
        };
        let refuses = async |caller: &Caller, status: u16| {
            let ids = (kind["engine_id"].as_str().unwrap(), kind["id"].as_str().unwrap());
            for (engine, kind, suffix) in [("library", "books", ""), (ids.0, ids.1, ".json")] {
                let reply = call(caller, engine, kind, suffix).await;
                assert_eq!(reply.status, status, "{route}: {}", reply.text);
                refused(reply, status);
            }
        };
        refuses(&api.with_key(""), 401).await;
        refuses(&api.with_key("ss_admin_0"), 401).await;
        let (allowed, lesser) = match need {
            "search" => (&search, vec![&ingest]),
            "ingest" => (&ingest, vec![&search, &public]),
            "admin" => (&own, vec![&ingest, &search, &public]),
            _ => (api, vec![&sibling, &ingest, &search, &public]),
        };
        for caller in lesser {
            refuses(caller, 403).await;
        }
        if pattern.contains("receipts") {
            refuses(&stranger, 404).await;
            refuses(&sibling, 404).await;
        } else if pattern.contains("{engine}") {
            refuses(&stranger, 404).await;
            refuses(&apart, 403).await;
        } else if pattern.contains("public") {
            refuses(&stranger, 403).await;
            refuses(&apart, 404).await;
        }
        if pattern.contains("{type}") {
            refuses(&sibling, 403).await;
        }
        if route == "POST /api/v1/engines/{engine}/document_types/{type}/documents" {
            api.delete(&format!("{DOCUMENTS}/b")).await.expect(204);
        }
        let reply = call(allowed, "library", "books", ".json").await;
        assert!(reply.status < 300, "{route}: {}", reply.text);
    }
    for outsider in [&stranger, &apart] {
        assert_eq!(outsider.get(ENGINES).await.expect(200), json!([]));
    }
}

#[tokio::test]
async fn a_key_works_wherever_a_client_puts_it_and_reaches_no_log() {
    let world = library().await;
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut serve = world.command(&["serve", "--role", "api"]);
    let append = || fs::File::options().append(true).open(log.path()).unwrap();
    serve.stdout(append()).stderr(append());
    let served = Served::start(serve).await;
    let (anyone, secret) = (Caller::new(&served.url, ""), &world.api.key);
    let path = format!("{DOCUMENTS}/bulk_create_or_update");
    let (plain, keyed) = (
        json!({"documents": [titled("a")]}),
        json!({"documents": [titled("a")], "auth_token": secret}),
    );
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(keyed.to_string().as_bytes()).unwrap();
    let post = || anyone.request(Method::POST, &path).json(&plain);
    for request in [
        post().bearer_auth(secret),
        post().basic_auth(secret, None::<&str>),
        post().header("authorization", format!("Basic {}", BASE64_STANDARD.encode(secret))),
        post().query(&[("auth_token", secret)]),
        post().json(&keyed),
        post().header("content-encoding", "gzip").body(packed.finish().unwrap()),
    ] {
        assert_eq!(Reply::to(request).await.expect(200), json!([true]));
    }
    let searched = anyone.post(&format!("{BOOKS}/search"), json!({"auth_token": secret})).await;
    assert_eq!(searched.expect(200)["errors"], json!({}));

    let cut_short = anyone.post(&path, format!(r#"{{"auth_token": "{secret}", "#)).await;
    assert!(refused(cut_short, 401).contains("EOF"));
    refused(
        anyone.post(&path, json!({"auth_token": secret, "pad": "x".repeat(4 << 20)})).await,
        413,
    );
    refused(anyone.get(&format!("{ENGINE}/domains?auth_token={secret}")).await, 404);
    let logged = || fs::read_to_string(log.path()).unwrap();
    eventually("the last request is logged", async || logged().contains("unknown}")).await;
    assert!(logged().contains("bulk_create_or_update") && !logged().contains(secret));
}

#[tokio::test]
async fn each_kind_of_search_key_sees_its_own_part_of_an_engine() {
    let world = library().await;
    let api = &world.api;
    create_type(api, "films").await;
    let owned = |id, owner| document(id, json!({"owner:enum": owner}));
    store(api, [owned("a", "ann"), owned("b", "bob")]).await;
    world.drain().await;
    let token = json!({"index": "library_books", "filter_by": "owner:=ann"});
    let token = api.post("/v1/tokens", token).await.expect(201)["token"].take();
    let bound = key(&world, json!({"scopes": ["admin"], "index": "library_books"})).await;
    let engine_key = api.get(ENGINE).await.json["key"].take();

    let anyone = api.with_key("");
    for (key, types, ids) in [
        (&engine_key, "books films", "b a"),
        (&json!(bound.key), "books", "b a"),
        (&token, "books", "a"),
    ] {
        let options = json!({
            "engine_key": key, "filters": {"books": {"owner": ["ann", "bob"]}},
            "sort_field": {"books": "owner"},
        });
        for path in ["/api/v1/public/engines/search.json".to_owned(), format!("{ENGINE}/suggest")] {
            let answer = anyone.post(&path, &options).await.expect(200);
            assert_eq!(keys(&answer["records"]), types);
            assert_eq!(column(&answer["records"]["books"], "external_id"), ids);
        }
    }
    assert_eq!(column(&bound.get(&format!("{ENGINE}/document_types")).await.json, "slug"), "books");
    for lesser in [bound, key(&world, json!({"scopes": ["ingest"]})).await] {
        assert_eq!(lesser.get(ENGINES).await.expect(200)[0].get("key"), Some(&Value::Null));
    }

    let public = api.with_key(engine_key.as_str().unwrap());
    api.create_products("apart").await;
    create_engine(api, "other").await;
    public.post("/v1/indexes/apart/search", "{}").await.refused(403, "forbidden");
    refused(public.get("/api/v1/engines/other/search").await, 403);
    let listed = api.get("/v1/keys").await.expect(200);
    assert_eq!(listed["keys"][1]["name"], "engine library");
    api.delete(&format!("/v1/keys/{}", listed["keys"][1]["id"].as_str().unwrap()))
        .await
        .expect(204);
    refused(public.get("/api/v1/public/engines/search").await, 401);
    assert_eq!(api.get(ENGINE).await.expect(200)["key"], Value::Null);
}

#[tokio::test]
async fn a_page_that_sends_credentials_may_search_from_an_allowed_origin() {
    let world = library().await;
    let (shop, path) = ("https://shop.example", "/api/v1/public/engines/search.json");
    let options = json!({"scopes": ["search"], "index": "library_books", "allowedOrigins": [shop]});
    let (secret, anyone) = (key(&world, options).await.key, world.api.with_key(""));
    let preflight =
        anyone.request(Method::OPTIONS, path).header("access-control-request-method", "POST");
    let search = || anyone.request(Method::GET, &format!("{path}?engine_key={secret}"));
    for (request, status) in [(preflight, 204), (search(), 200)] {
        let reply = Reply::to(request.header("origin", shop)).await;
        assert_eq!(
            (reply.status, reply.header("access-control-allow-origin")),
            (status, Some(shop))
        );
        assert_eq!(reply.header("access-control-allow-credentials"), Some("true"));
    }
    refused(Reply::to(search().header("origin", "https://other.example")).await, 403);
}

#[tokio::test]
async fn rate_limits_and_quotas_hold() {
    let world = library().await;
    let api = &world.api;
    let limited = key(&world, json!({"scopes": ["ingest"], "rateLimitPerMinute": 2})).await;
    limited.get("/v1/indexes").await.expect(200);
    assert_eq!(limited.get(ENGINE).await.header("x-ratelimit-remaining"), Some("0"));
    let over = api.with_key("").post(DOCUMENTS, json!({"auth_token": limited.key})).await;
    assert!(over.header("retry-after").is_some());
    refused(over, 429);

    let plan = "INSERT INTO plans (name, monthly_writes, indexes) VALUES ('small', 2, 1);
                UPDATE organizations SET plan = 'small'";
    world.sql.batch_execute(plan).await.unwrap();
    let last = bulk(api, "async_bulk_create_or_update", [titled("a"), titled("b")]).await;
    assert_eq!(last.header("penstock-quota-warning"), Some("writes=2/2"));
    refused(bulk(api, "bulk_create", [titled("c")]).await, 402);
    refused(show(api, "c").await, 404);
    assert_eq!(bulk(api, "bulk_destroy", ["a"]).await.expect(200), json!([true]));
    let second = json!({"document_type": {"name": "films"}});
    refused(api.post(&format!("{ENGINE}/document_types"), second).await, 402);
}
