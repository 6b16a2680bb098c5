//! The API behind a gateway: ids in paths, queries, and Lambda's limits.

use penstock_client::Client;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};

use super::front::{
    Front::{self, CargoLambda, DecodingOnce, DecodingTwice, FunctionUrl},
    invoke,
};
use crate::harness::{Reply, World};

const DOCUMENTS: &str = "/v1/indexes/shop/documents";
const BOOKS: &str = "/api/v1/engines/library/document_types/books/documents";
const NO_BODY: Value = Value::Null;

#[rustfmt::skip]
const AWKWARD_IDS: [&str; 20] = [
    "a", "a b", "a%20b", "a+b", "a#b", "a/b", "a%2Fb", "a\\b", "a//b", "a/", "/a", ".", "..",
    "../../shop", "a/../b", "100%", "größe", "a\tb", "<a>&=\"", "https://example.com/a#top",
];

fn escape(id: &str) -> String {
    utf8_percent_encode(id, NON_ALPHANUMERIC).to_string()
}

async fn store(world: &World, ids: &[&str]) {
    let documents: Value = ids.iter().map(|id| json!({"id": id, "title": "Old"})).collect();
    world.api.upsert("shop", documents).await;
}

/// The ids of the stored documents of every index, in order.
async fn stored_ids(world: &World) -> Vec<String> {
    let ids = "SELECT id FROM documents WHERE body IS NOT NULL ORDER BY id";
    world.sql.query(ids, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
}

/// The id and the result of a 202's only receipt.
#[track_caller]
fn outcome(reply: Reply) -> Value {
    let receipt = &reply.expect(202)["receipts"][0];
    json!([receipt["documentId"], receipt["result"]])
}

/// A world with a Swiftype type that holds these documents.
async fn library(ids: &[&str]) -> World {
    let world = World::new().await;
    world.api.post("/api/v1/engines", json!({"engine": {"name": "library"}})).await.expect(200);
    let types = "/api/v1/engines/library/document_types";
    world.api.post(types, json!({"document_type": {"name": "books"}})).await.expect(200);
    let fields = json!([{"name": "title", "type": "string", "value": "Old"}]);
    let books: Value = ids.iter().map(|id| json!({"external_id": id, "fields": fields})).collect();
    world.api.post(&format!("{BOOKS}/bulk_create"), json!({"documents": books})).await.expect(200);
    world
}

#[tokio::test]
async fn an_id_in_a_path_names_its_own_document_and_keeps_its_query() {
    for front in [DecodingOnce, FunctionUrl, CargoLambda] {
        let world = World::with_shop().await;
        let send = async |method, id, query: &str, body| {
            front.send(&world, method, &format!("{DOCUMENTS}/{}{query}", escape(id)), body).await
        };
        for id in AWKWARD_IDS {
            let put = send("PUT", id, "", json!({"title": id, "_version": 10})).await;
            assert_eq!(outcome(put), json!([id, "created"]), "{front:?}");
        }
        for id in AWKWARD_IDS {
            let patch = send("PATCH", id, "", json!({"price": 1})).await;
            assert_eq!(outcome(patch), json!([id, "updated"]));
            let late = send("DELETE", id, "?_version=5", NO_BODY).await;
            assert_eq!(outcome(late), json!([id, "stale"]));
            send("DELETE", id, "?sync=unknown", NO_BODY).await.refused(404, "not_found");
            let read = send("GET", id, "", NO_BODY).await.expect(200);
            assert_eq!(read["document"], json!({"id": id, "title": id, "price": 1}));
            assert_eq!(outcome(send("DELETE", id, "", NO_BODY).await), json!([id, "deleted"]));
        }
        assert_eq!(world.api.get("/v1/indexes/shop").await.expect(200)["documents"], 0);
    }
}

#[tokio::test]
async fn a_typesense_path_names_its_own_collection_and_document() {
    for front in [DecodingOnce, FunctionUrl] {
        let world = World::new().await;
        let schema = json!({"name": "Shop é", "fields": [{"name": ".*", "type": "auto"}]});
        front.send(&world, "POST", "/collections/", schema).await.expect(201);
        let documents = "/collections/Shop%20%C3%A9/documents";
        let ids = [&AWKWARD_IDS[..], &["import", "export"]].concat();
        for id in &ids {
            front
                .send(&world, "POST", &format!("{documents}/"), json!({"id": id}))
                .await
                .expect(201);
        }
        for id in ids {
            let path = format!("{documents}/{}", escape(id));
            front.send(&world, "PATCH", &path, json!({"price": 1})).await.expect(200);
            let deleted = front.send(&world, "DELETE", &path, NO_BODY).await.expect(200);
            assert_eq!(deleted, json!({"id": id, "price": 1}), "{front:?}");
        }
        assert_eq!(stored_ids(&world).await, [""; 0]);
    }
}

#[tokio::test]
async fn typesenses_routes_refuse_an_ambiguous_path_too() {
    let world = World::with_shop().await;
    store(&world, &["/page", "/page?id=2", "a b", "a%20b"]).await;
    for (method, body) in [("PATCH", json!({"title": "New"})), ("DELETE", NO_BODY)] {
        for id in ["/page?id=2", "a%20b"] {
            let path = format!("/collections/shop/documents/{}", escape(id));
            let reply = DecodingTwice.send(&world, method, &path, body.clone()).await;
            assert!(reply.expect(400)["message"].as_str().unwrap().contains("filter_by"));
        }
    }
    assert_eq!(world.count("documents WHERE body LIKE '%Old%'").await, 4);
}

#[tokio::test]
async fn an_import_fits_in_lambdas_limits_and_an_export_that_does_not_is_refused() {
    let world = World::with_shop().await;
    let documents = format!("{}/collections/shop/documents", DecodingTwice.serve(&world).await);
    for start in [0, 6_000] {
        let line = |n| json!({"id": format!("{n}"), "title": "Lamp", "notes": "x".repeat(600)});
        let lines = Vec::from_iter((start..start + 6_000).map(|n| line(n).to_string())).join("\n");
        let request = world.api.request(Method::POST, &format!("{documents}/import")).body(lines);
        assert_eq!(Reply::to(request).await.text, [r#"{"success":true}"#; 6_000].join("\n"));
    }
    let export = async |query: &str| {
        Reply::to(world.api.request(Method::GET, &format!("{documents}/export?{query}"))).await
    };
    assert!(export("").await.expect(400)["message"].as_str().unwrap().contains("6 MB"));
    assert_eq!(export("include_fields=id").await.text.lines().count(), 12_000);
}

#[tokio::test]
async fn an_id_in_a_swiftype_path_names_its_own_document() {
    for front in [DecodingOnce, FunctionUrl] {
        let world = library(&AWKWARD_IDS).await;
        for id in AWKWARD_IDS {
            // The key is in the query, as most of Swiftype's clients send it.
            let call = async |method, suffix: &str, body: Value| {
                let target = format!("{BOOKS}/{}{suffix}?auth_token={}", escape(id), world.api.key);
                let mut event = front.event(method, &target);
                event["body"] = body.to_string().into();
                invoke(&world.router, event).await
            };
            call("PUT", "/update_fields.json", json!({"fields": {"title": id}})).await.expect(200);
            let read = call("GET", ".json", json!({})).await.expect(200);
            assert_eq!([&read["external_id"], &read["title"]], [id, id], "{front:?}");
            call("DELETE", "", json!({})).await.expect(204);
            assert!(!stored_ids(&world).await.contains(&id.to_owned()), "{id}");
        }
    }
}

#[tokio::test]
async fn a_write_by_a_path_that_may_have_been_cut_is_refused() {
    let world = World::with_shop().await;
    store(&world, &["pag", "page", "page?id=2", "page@"]).await;
    for front in [DecodingOnce, DecodingTwice] {
        for method in ["DELETE", "PATCH", "PUT"] {
            let path = format!("{DOCUMENTS}/page%3Fid%3D2");
            let body = if method == "DELETE" { json!({}) } else { json!({"title": "New"}) };
            let reply = front.send(&world, method, &path, body).await;
            let detail = reply.refused(400, "invalid_request");
            assert!(detail.contains("documents?id=") && detail.contains("page?id=2"), "{detail}");
        }
    }
    assert_eq!(world.count("documents WHERE body LIKE '%Old%'").await, 4);

    let delete = async |front: Front, target: &str| {
        outcome(front.send(&world, "DELETE", &format!("{DOCUMENTS}{target}"), NO_BODY).await)
    };
    assert_eq!(delete(DecodingTwice, "/pag").await, json!(["pag", "deleted"]));
    assert_eq!(delete(FunctionUrl, "/page").await, json!(["page", "deleted"]));
    assert_eq!(delete(DecodingTwice, "?id=page%3Fid%3D2").await, json!(["page?id=2", "deleted"]));
    // With the lookalike gone, the path is clear again.
    assert_eq!(delete(DecodingTwice, "/page").await, json!(["page", "unchanged"]));
}

#[tokio::test]
async fn a_write_by_a_path_that_may_have_been_decoded_twice_is_refused() {
    let world = World::with_shop().await;
    let pairs = [("a b", "a%20b"), ("x/y z", "x%2fy z"), ("é", "%C3%A9"), ("c d", "c%20d?page=2")];
    store(&world, &pairs.map(<[&str; 2]>::from).concat()).await;
    let delete = async |id| {
        DecodingTwice.send(&world, "DELETE", &format!("{DOCUMENTS}/{}", escape(id)), NO_BODY).await
    };
    for (_, encoded) in pairs {
        assert!(delete(encoded).await.refused(400, "invalid_request").contains(encoded));
    }
    assert_eq!(stored_ids(&world).await.len(), 8);

    store(&world, &["a c", "a%20cd"]).await;
    assert_eq!(outcome(delete("a c").await), json!(["a c", "deleted"]));
}

#[tokio::test]
async fn looking_for_an_ambiguity_does_not_read_the_ids_that_only_begin_alike() {
    let world = World::with_shop().await;
    let ids: Vec<_> = (0..2_000).flat_map(|n| [format!("a b{n}"), format!("a%20b{n}")]).collect();
    store(&world, &ids.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let before = world.rows_read().await;
    DecodingTwice.send(&world, "DELETE", &format!("{DOCUMENTS}/a%20b"), NO_BODY).await.expect(202);
    let read = world.rows_read().await - before;
    assert!(read < 1_000, "{read} rows were read");
}

#[tokio::test]
async fn swiftype_refuses_an_ambiguous_path_too() {
    let world = library(&["/page", "/page?id=2", "a b", "a%20b"]).await;
    for (method, path, advice) in [
        ("DELETE", "%2Fpage%3Fid%3D2.json", "bulk_destroy"),
        ("DELETE", "a%2520b.json", "bulk_destroy"),
        ("PUT", "a%2520b/update_fields.json", "bulk_update"),
    ] {
        let body = json!({"fields": {"title": "New"}});
        let reply = DecodingTwice.send(&world, method, &format!("{BOOKS}/{path}"), body).await;
        assert!(reply.expect(400)["error"].as_str().unwrap().contains(advice));
    }
    // A path that still has its ending was not cut.
    let whole = format!("{BOOKS}/%2Fpage.json");
    DecodingTwice.send(&world, "DELETE", &whole, NO_BODY).await.expect(204);
    assert_eq!(stored_ids(&world).await, ["/page?id=2", "a b", "a%20b"]);
}

#[tokio::test]
async fn any_id_can_be_patched_and_deleted_by_the_query() {
    let world = World::with_shop().await;
    let ids = [&AWKWARD_IDS[..], &["a?b", "?"]].concat();
    store(&world, &ids).await;
    for query in ["", "?id=", "?id=a&id=b", "?id=%FF", "?_version=1"] {
        for method in [Method::PATCH, Method::DELETE] {
            let reply = world.api.send(method, &format!("{DOCUMENTS}{query}"), "{}").await;
            reply.refused(400, "invalid_request");
        }
    }
    for id in ids {
        let send = async |method, more: &str, body| {
            let target = format!("{DOCUMENTS}?id={}{more}", escape(id));
            outcome(DecodingTwice.send(&world, method, &target, body).await)
        };
        assert_eq!(send("PATCH", "", json!({"price": 1, "_version": 9})).await[1], "updated");
        assert_eq!(send("DELETE", "&_version=8", NO_BODY).await, json!([id, "stale"]));
        assert_eq!(send("DELETE", "&_version=9", NO_BODY).await, json!([id, "deleted"]));
    }
    assert_eq!(stored_ids(&world).await, [""; 0]);
}

#[tokio::test]
async fn characters_that_no_url_may_hold_are_served_or_refused() {
    let world = World::with_shop().await;
    let cheap = json!({"id": "cheap", "title": "Größe #1", "price": 5});
    world.api.upsert("shop", json!([cheap, {"id": "dear", "title": "Größe", "price": 50}])).await;
    world.drain().await;
    let search = "/collections/shop/documents/search?query_by=title&q=größe #&filter_by=price:";
    for (comparison, id) in [(">20", "dear"), ("<20", "cheap")] {
        let target = format!("{search}{comparison}");
        let found = DecodingOnce.send(&world, "GET", &target, NO_BODY).await.expect(200);
        assert_eq!((&found["found"], &found["hits"][0]["document"]["id"]), (&json!(1), &json!(id)));
    }

    let mut event = DecodingOnce.event("GET", "/health");
    event["headers"] = json!({"host": "not a host", "x-forwarded-proto": "::"});
    invoke(&world.router, event).await.expect(200);
    let endless = format!("/health?{}", ">".repeat(70_000));
    DecodingOnce.send(&world, "GET", &endless, NO_BODY).await.refused(400, "invalid_request");
}

#[tokio::test]
async fn the_client_stays_within_lambdas_limits_with_documents_full_of_quotes() {
    let world = World::with_shop().await;
    let client = Client::new(&DecodingTwice.serve(&world).await, &world.api.key).unwrap();
    let client = client.with_retry_time(std::time::Duration::ZERO);
    let quotes = "\"".repeat(100_000);
    let documents: Vec<_> = (10..35)
        .map(|n| json!({"id": format!("p?{n}"), "title": "Lamp", "notes": quotes}))
        .collect();
    assert_eq!(client.upsert("shop", &documents).await.unwrap().results().created, 25);
    assert!(client.documents::<Value>("shop").unwrap().all().await.unwrap() == documents);
    world.drain().await;

    // Under the 4 MiB of any search's answer, and twice that once escaped.
    let search = |hits: u32| format!("/collections/shop/documents/search?q=*&per_page={hits}");
    world.api.get(&search(18)).await.expect(200);
    DecodingTwice.send(&world, "GET", &search(15), NO_BODY).await.expect(200);
    let mut event = DecodingTwice.event("GET", &search(18));
    event["headers"] = json!({"x-typesense-api-key": world.api.key, "origin": "https://a.example"});
    let reply = invoke(&world.router, event).await;
    assert_eq!(reply.header("access-control-allow-origin"), Some("https://a.example"));
    assert!(reply.expect(400)["message"].as_str().unwrap().contains("6 MB"));
    let error = client.search::<Value>("shop", &json!({"per_page": 18})).await.unwrap_err();
    assert_eq!(error.code(), Some("invalid_request"), "{error}");
}

#[tokio::test]
async fn gzip_that_was_passed_as_text_is_refused_with_the_cure() {
    let world = World::with_shop().await;
    let url = format!("{}{DOCUMENTS}:batch", DecodingOnce.serve(&world).await);
    let gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default()).finish().unwrap();
    let request = world.api.request(Method::POST, &url).header("content-encoding", "gzip");
    let reply = Reply::to(request.header("content-type", "application/json").body(gzip)).await;
    assert!(reply.refused(400, "invalid_request").contains("application/octet-stream"));
}

#[tokio::test]
async fn a_malformed_key_costs_no_query() {
    let world = World::new().await;
    // From here on, looking a key up fails.
    world.sql.batch_execute("ALTER TABLE api_keys RENAME TO hidden").await.unwrap();
    world.api.get("/v1/indexes").await.refused(503, "unavailable");
    let key = &world.api.key;
    let (short, not_hex) = (&key[..key.len() - 1], format!("ss_admin_{}", "z".repeat(48)));
    for malformed in ["", "guess", short, &format!("{key}00"), &not_hex, "ss_scoped_e30.AAAA"] {
        for path in ["/v1/indexes", "/collections/shop/documents/search", "/api/v1/engines"] {
            world.api.with_key(malformed).get(path).await.expect(401);
        }
    }
}
