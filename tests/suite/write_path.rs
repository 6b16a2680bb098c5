//! A write goes in, receipts come back, and the document is searchable.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Fault, Reply, Setup, World};

const BATCH: &str = "/v1/indexes/shop/documents:batch";

#[tokio::test]
async fn a_batch_is_pending_until_it_is_searchable() {
    let world = World::new().await;
    let api = &world.api;
    api.create_products("shop").await;
    let documents = json!([
        {"id": "a", "title": "Copper kettle", "price": 64, "undeclared": {"kept": [1, 2.5]}},
        {"id": "b", "title": "Iron pan"},
    ]);
    let reply = api.post(BATCH, json!({"documents": documents})).await;
    assert_eq!(reply.header("location"), reply.json["links"]["self"].as_str());
    let job = reply.expect(202);
    assert_eq!(job["counts"], json!({"total": 2, "pending": 2, "complete": 0, "failed": 0}));
    assert_eq!(api.searchable("shop").await, json!([]));

    world.drain().await;

    assert_eq!(api.job(&job).await["status"], "complete");
    assert_eq!(api.searchable("shop").await, documents);
    assert_eq!(api.found("shop", json!({"q": "ketle"})).await, [documents[0].clone()]);
    let links = &job["receipts"][0]["links"];
    let receipt = api.get(links["self"].as_str().unwrap()).await.expect(200);
    assert_eq!((&receipt["status"], &receipt["result"]), (&json!("complete"), &json!("created")));
    let stored = api.get(links["document"].as_str().unwrap()).await.expect(200);
    assert_eq!((&stored["document"], &stored["status"]), (&documents[0], &json!("complete")));
}

#[tokio::test]
async fn no_write_request_calls_typesense() {
    let world = World::new().await;
    world.proxy.script(|_| Fault::Status(503));
    let api = &world.api;
    api.create_products("shop").await;
    api.upsert("shop", json!([{"id": "a", "title": "A"}])).await;
    api.patch("shop", json!([{"id": "a", "price": 1}])).await;
    api.remove("shop", json!(["a"])).await;
    api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    api.delete("/v1/indexes/shop").await.expect(204);
    assert_eq!(world.proxy.take_calls().len(), 0);
}

#[tokio::test]
async fn a_bad_document_fails_alone_and_names_its_field() {
    let world = World::new().await;
    let api = &world.api;
    api.create_products("shop").await;
    api.upsert("shop", json!([{"id": "kept", "title": "Good"}])).await;
    let job = api
        .upsert(
            "shop",
            json!([
                {"id": "kept", "title": "Bad", "price": "cheap"},
                {"id": "untitled"},
                {"title": "No id"},
                7,
                {"id": 12, "title": "Fine"},
            ]),
        )
        .await;
    world.drain().await;

    let receipts = api.receipts(&job).await;
    let seen: Vec<_> = (receipts.iter())
        .map(|r| {
            json!([r["documentId"], r["status"], r["errors"][0]["code"], r["errors"][0]["field"]])
        })
        .collect();
    let expected = json!([
        ["kept", "failed", "invalid_type", "price"],
        ["untitled", "failed", "missing_field", "title"],
        [null, "failed", "invalid_id", "id"],
        [null, "failed", "invalid_document", null],
        ["12", "complete", null, null],
    ]);
    assert_eq!(Value::from(seen), expected);
    assert_eq!(api.job(&job).await["status"], "failed");
    let expected = json!([{"id": "12", "title": "Fine"}, {"id": "kept", "title": "Good"}]);
    assert_eq!(api.searchable("shop").await, expected);
}

#[tokio::test]
async fn json_lines_and_gzip_give_the_same_documents() {
    let world = World::with_shop().await;
    let lines = "\u{feff}{\"id\":\"a\",\"title\":\"A\"}\r\n\r\n{\"id\":\"b\",\"title\":\"B\"}\n";
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(lines.as_bytes()).unwrap();
    let request =
        || world.api.request(Method::POST, BATCH).header("content-type", "application/x-ndjson");

    let plain = Reply::to(request().body(lines)).await.expect(202);
    let packed = request().header("content-encoding", "gzip").body(packed.finish().unwrap());
    let packed = Reply::to(packed).await.expect(202);

    assert_eq!(
        (&plain["results"]["created"], &packed["results"]["unchanged"]),
        (&json!(2), &json!(2))
    );
    let untyped = world.api.post(BATCH, lines).await;
    assert!(untyped.refused(400, "invalid_request").contains("application/x-ndjson"));
}

#[tokio::test]
async fn single_document_routes_take_the_id_from_the_path() {
    let world = World::new().await;
    let api = &world.api;
    api.create_products("shop").await;
    let path = "/v1/indexes/shop/documents/a%2Fb";
    api.send(Method::PUT, path, json!({"title": "A"})).await.expect(202);
    api.send(Method::PATCH, path, json!({"price": 5})).await.expect(202);
    let other = api.send(Method::PUT, path, json!({"id": "c", "title": "C"})).await.expect(202);
    assert_eq!(other["receipts"][0]["errors"][0]["code"], "invalid_id");
    world.drain().await;
    assert_eq!(api.searchable("shop").await, json!([{"id": "a/b", "title": "A", "price": 5}]));

    let deleted = api.delete(path).await.expect(202);
    world.drain().await;
    assert_eq!(api.receipts(&deleted).await[0]["result"], "deleted");
    assert_eq!(api.searchable("shop").await, json!([]));
    api.get(path).await.refused(404, "document_not_found");
    assert_eq!(api.delete(path).await.expect(202)["status"], "complete");
    let patched = api.send(Method::PATCH, path, json!({"price": 6})).await.expect(202);
    assert_eq!(patched["receipts"][0]["errors"][0]["code"], "document_not_found");
}

#[tokio::test]
async fn a_job_can_be_waited_for() {
    let world = World::with_shop().await;
    let job = world.api.upsert("shop", json!([{"id": "a", "title": "A"}])).await;
    let link = job["links"]["self"].as_str().unwrap();
    assert_eq!(world.api.get(&format!("{link}?wait=0.05")).await.expect(200)["status"], "pending");
    world.api.get(&format!("{link}?wait=-1")).await.refused(400, "invalid_request");

    let patient = format!("{link}?wait=20");
    let (waited, ()) = tokio::join!(world.api.get(&patient), world.drain());
    assert_eq!(waited.expect(200)["status"], "complete");
}

#[tokio::test]
async fn lists_come_in_pages_that_miss_nothing() {
    let world = World::new().await;
    let api = &world.api;
    for slug in ["shop", "blog", "docs"] {
        api.create_products(slug).await;
    }
    let document = |n| match n % 3 {
        0 => json!({"id": format!("é {n:03}&")}),
        _ => json!({"id": format!("é {n:03}&"), "title": "T"}),
    };
    let job = api.upsert("shop", (0..150).map(document).collect::<Value>()).await;
    let receipts = job["links"]["receipts"].as_str().unwrap();
    assert_eq!(api.get(receipts).await.expect(200)["receipts"].as_array().unwrap().len(), 100);

    for (path, list, total) in [
        (&*format!("{receipts}?limit=40"), "receipts", 150),
        (&format!("{receipts}?limit=7&status=failed"), "receipts", 50),
        (&format!("{receipts}?limit=50&status=pending"), "receipts", 100),
        ("/v1/indexes/shop/documents?limit=33", "documents", 100),
        ("/v1/indexes/shop/failures?limit=25", "failures", 50),
        ("/v1/indexes?limit=2", "indexes", 3),
    ] {
        let (mut ids, mut next) = (Vec::new(), json!(""));
        while let Some(cursor) = next.as_str() {
            let page = api.get(&format!("{path}&cursor={cursor}")).await.expect(200);
            ids.extend(page[list].as_array().unwrap().iter().map(|item| item["id"].to_string()));
            next = page["next"].clone();
        }
        let listed = ids.len();
        ids.sort();
        ids.dedup();
        assert_eq!((listed, ids.len()), (total, total), "{path}");
    }
}

#[tokio::test]
async fn receipts_are_found_in_bulk_and_a_minimal_answer_has_only_failures() {
    let world = World::with_shop().await;
    let body = json!({"documents": [{"id": "a", "title": "A"}, {"id": "b"}]}).to_string();
    let request = world.api.request(Method::POST, BATCH).header("prefer", "return=minimal");
    let job = Reply::to(request.body(body)).await.expect(202);
    let all = world.api.receipts(&job).await;
    assert_eq!(job["receipts"], json!([all[1]]));

    let ids = json!({"ids": [all[1]["id"], "rcpt_unknown", all[0]["id"]]});
    let found = world.api.post("/v1/receipts:lookup", ids).await.expect(200);
    assert_eq!(found["receipts"], json!([all[1], all[0]]));
}

#[tokio::test]
async fn documents_are_tagged_and_aliased_but_written_by_the_collections_own_name() {
    let world = World::new().await;
    let index = world.api.create_products("shop").await;
    let own = json!([{"id": "a", "title": "A", "tenantId": "theirs", "_ps_hash": 1}]);
    world.api.upsert("shop", &own).await;
    world.drain().await;

    let alias = index["alias"].as_str().unwrap();
    let path = format!("/collections/{alias}/documents/a");
    let raw = world.typesense(Method::GET, &path, "").await.expect(200);
    assert_eq!(raw["tenantId"], world.organization.0.simple().to_string());
    assert_eq!(world.api.searchable("shop").await, own);
    let imports: Vec<_> = world.proxy.take_calls().into_iter().filter(|c| c.is_import()).collect();
    assert!(imports.len() == 1 && !imports[0].path.contains(alias), "{imports:?}");
}

#[tokio::test]
async fn a_schema_that_typesense_would_refuse_is_refused_at_once() {
    let world = World::with_shop().await;
    let create = async |slug, field: Value| {
        world.api.post("/v1/indexes", json!({"slug": slug, "fields": [field]})).await
    };
    let title = json!({"name": "title", "type": "string"});
    create("shop", title.clone()).await.refused(409, "index_exists");
    create("Not A Slug", title.clone()).await.refused(400, "invalid_request");
    create("idx_0190b1f0c0de7000800000000000abcd", title).await.refused(400, "invalid_request");
    for (field, cause) in [
        (json!({"name": "a", "type": "text"}), "unknown type"),
        (json!({"name": "a", "type": "int32", "stem": true}), "stem"),
        (json!({"name": "a", "type": "string[]", "sort": true}), "sorted"),
        (json!({"name": "a,b", "type": "string"}), "none of ,"),
        (json!({"name": "@a", "type": "auto"}), "letters"),
    ] {
        let reply = create("other", field).await;
        assert!(reply.refused(400, "invalid_request").contains(cause), "{}", reply.text);
    }
}

#[tokio::test]
async fn every_schema_that_is_accepted_can_be_built_and_filled() {
    let world = World::new().await;
    let values = [
        ("string", json!("x")),
        ("int32", json!(1)),
        ("int64", json!(1)),
        ("float", json!(1.5)),
        ("bool", json!(true)),
        ("geopoint", json!([1.5, 2])),
        ("object", json!({"inner": 1})),
    ];
    let (mut fields, mut document) = (Vec::new(), json!({"id": "a"}));
    for (kind, value) in values {
        for variant in 0..24 {
            let list = variant & 1 == 1;
            let name = format!("{kind} {variant}");
            let sort = [None, Some(true), Some(false)][variant / 8];
            let field = json!({
                "name": name, "type": format!("{kind}{}", if list { "[]" } else { "" }),
                "facet": variant & 2 == 2, "optional": variant & 4 == 4, "sort": sort,
            });
            let declared = serde_json::from_value(json!([field])).unwrap();
            if penstock_domain::schema::Schema::partial(declared).is_ok() {
                fields.push(field);
                document[name] = if list { json!([value]) } else { value.clone() };
            }
        }
    }
    assert!(fields.len() > 100);
    world.api.create_index("all", fields.into()).await;
    let job = world.api.upsert("all", json!([document])).await;
    world.drain().await;
    let index = world.api.get("/v1/indexes/all").await.expect(200);
    assert_eq!(world.api.receipts(&job).await[0]["errors"], json!([]));
    assert_eq!(world.api.searchable("all").await, json!([document]), "{}", index["lastError"]);
}

#[tokio::test]
async fn links_follow_the_public_url_and_metrics_need_their_own_token() {
    let api_flags = &["--public-url", "https://search.example/base/", "--metrics-token", "secret"];
    let world = World::with(Setup { api_flags, ..Setup::default() }).await;
    world.api.create_products("shop").await;
    let job = world.api.upsert("shop", json!([{"id": "a", "title": "A"}, {"id": "b"}])).await;
    assert!(job["links"]["self"].as_str().unwrap().starts_with("https://search.example/base/v1/"));

    world.api.get("/metrics").await.refused(401, "unauthorized");
    let metrics = world.api.with_key("secret").get("/metrics").await.text;
    for line in ["penstock_accepted_total 1", "penstock_failed_total 1", "penstock_backlog 1"] {
        assert!(metrics.lines().any(|seen| seen == line), "{metrics}");
    }
}
