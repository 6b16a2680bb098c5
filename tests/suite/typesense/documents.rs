//! Collections and single documents, in what no comparison with Typesense shows.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    DOCUMENTS, SHOP, create_products, escape, found, lines, load, message, search, sorted_ids,
    world_with_shop,
};
use crate::harness::{Fault, Reply, World, products};

#[tokio::test]
async fn any_name_is_a_collection_of_its_own_in_every_dialect() {
    let world = World::new().await;
    let client = world.api.as_typesense_client();
    let (long, like_an_id) = ("長".repeat(255), format!("idx_{}", "0".repeat(32)));
    let names =
        ["shop", "Shop", "_airbyte", "sequin.public.t", "a b", "a+b", "a/b?#%", &long, &like_an_id];
    for name in names {
        assert_eq!(create_products(&client, name).await["name"], name);
        load(
            &client,
            name,
            json!([{"id": name.chars().take(9).collect::<String>(), "title": "Lamp"}]),
        )
        .await;
    }
    world.drain().await;
    for name in names {
        let answer = search(&client, name, "").await.expect(200);
        assert_eq!(
            (&answer["found"], &answer["request_params"]["collection_name"]),
            (&json!(1), &json!(name))
        );
        let index = world.api.get(&format!("/v1/indexes/{}", escape(name))).await.expect(200);
        assert_eq!(index["name"], name);
        assert!(index["slug"].as_str().unwrap().parse::<penstock_wire::Slug>().is_ok());
        let again =
            client.post("/collections", json!({"name": name, "fields": index["fields"]})).await;
        assert!(message(&again, 409).starts_with("A collection with name `"));
    }
    assert_eq!(client.get("/collections/a+b/").await.expect(200)["name"], "a b");
    let listed =
        client.get("/collections?offset=7&limit=1&exclude_fields=fields").await.expect(200);
    assert_eq!(
        (&listed[0]["name"], &listed[0]["fields"], &listed[1]),
        (&json!("Shop"), &Value::Null, &Value::Null)
    );
    assert_eq!(message(&client.get("/collections/a%00b").await, 404), "Collection not found");
    assert!(message(&client.get("/analytics/rules").await, 404).contains("no analytics"));
}

#[tokio::test]
async fn writes_succeed_and_are_read_back_with_no_call_to_typesense() {
    let (world, client) = world_with_shop().await;
    world.proxy.script(|call| panic!("a write called {}", call.path));
    for id in ["export", "import", "search", "a+b"] {
        let (document, path) =
            (json!({"id": id, "title": "Lamp"}), format!("{DOCUMENTS}/{}", escape(id)));
        assert_eq!(client.post(&format!("{DOCUMENTS}/"), &document).await.expect(201), document);
        let patched = client.send(Method::PATCH, &path, json!({"price": 5})).await.expect(200);
        assert_eq!(patched, json!({"id": id, "title": "Lamp", "price": 5}));
        assert_eq!(client.delete(&path).await.expect(200), patched);
        message(&client.delete(&path).await, 404);
    }
    let generated = client.post(DOCUMENTS, json!({"title": "Desk"})).await.expect(201);
    let later = client.post(DOCUMENTS, json!({"title": "Desk"})).await.expect(201);
    assert!(generated["id"].as_str() < later["id"].as_str());
    assert_eq!(client.get(SHOP).await.expect(200)["num_documents"], 2);
    assert_eq!(world.api.get("/v1/indexes/shop").await.expect(200)["failures"], 0);

    world.proxy.script(|_| Fault::None);
    world.drain().await;
    assert_eq!(
        found(&client, "shop", "").await,
        [&generated, &later].map(|it| it["id"].as_str().unwrap())
    );
}

#[tokio::test]
async fn an_increment_is_applied_once_however_often_it_is_sent_on() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..1)).await;
    let (path, increment) =
        (format!("{DOCUMENTS}/p000"), json!({"$operations": {"increment": {"price": 1}}}));
    let replies = join_all((0..20).map(|_| client.send(Method::PATCH, &path, &increment))).await;
    let mut prices =
        Vec::from_iter(replies.into_iter().map(|it| it.expect(200)["price"].as_i64().unwrap()));
    prices.sort();
    assert_eq!(prices, Vec::from_iter(1..=20));
    for _ in 0..2 {
        let request = client.request(Method::PATCH, &path).header("idempotency-key", "once");
        assert_eq!(Reply::to(request.json(&increment)).await.expect(200)["price"], 21);
    }
    world.proxy.script(|call| if call.is_import() { Fault::Duplicate } else { Fault::None });
    world.drain().await;
    assert_eq!(
        world.api.searchable("shop").await,
        json!([{"id": "p000", "title": "Lamp", "price": 21}])
    );
}

#[tokio::test]
async fn version_is_an_ordinary_key_here() {
    let (world, client) = world_with_shop().await;
    for version in [json!(7), json!("draft"), json!(3)] {
        let document = json!({"id": "a", "title": "Lamp", "_version": version});
        assert_eq!(
            client.post(&format!("{DOCUMENTS}?action=upsert"), &document).await.expect(201),
            document
        );
    }
    world.api.patch("shop", json!([{"id": "a", "price": 1, "_version": 9}])).await;
    let listed = world.api.get("/v1/indexes/shop/documents").await;
    assert!(
        listed.text.contains(r#"[{"id":"a","title":"Lamp","_version":3,"price":1}]"#),
        "{}",
        listed.text
    );
}

#[tokio::test]
async fn a_version_field_orders_the_writes_of_clients_that_know_nothing_of_it() {
    let (world, client) = world_with_shop().await;
    let at = |time: i64| json!({"id": "a", "title": format!("At {time}"), "updated": time});
    let upsert =
        async |document: Value| client.post(&format!("{DOCUMENTS}?action=upsert"), document).await;
    upsert(at(5)).await.expect(201);
    let named =
        world.api.send(Method::PATCH, "/v1/indexes/shop", json!({"versionField": "updated"})).await;
    assert_eq!(named.expect(200)["versionField"], "updated");

    // The document from before the field was named has its version too.
    assert_eq!(upsert(at(4)).await.expect(201), at(5));
    load(&client, "shop", json!([at(8), at(6)])).await;
    let late = world.api.upsert("shop", json!([at(7)])).await;
    assert_eq!(late["receipts"][0]["result"], "stale");
    let unreadable = upsert(json!({"id": "a", "title": "T", "updated": "noon"})).await;
    assert!(message(&unreadable, 400).contains("`updated`"));

    world.api.post("/v1/indexes/shop/reindex", json!({"versionField": "price"})).await.expect(400);
    let fields = json!([{"name": "title", "type": "string"}]);
    for reindex in [json!({"fields": fields}), json!({"rollback": true})] {
        world.api.post("/v1/indexes/shop/reindex", reindex).await.expect(202);
        world.pass(3, 1).await;
        assert_eq!(upsert(at(7)).await.expect(201), at(8));
    }
    client.delete(&format!("{DOCUMENTS}/a")).await.expect(200);
    upsert(at(7)).await.expect(201);
    message(&client.get(&format!("{DOCUMENTS}/a")).await, 404);

    client.send(Method::PATCH, SHOP, json!({"version_field": ""})).await.expect(200);
    assert_eq!(upsert(at(1)).await.expect(201), at(1));
}

#[tokio::test]
async fn a_document_that_fails_after_its_success_is_a_failure_like_any_other() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..2)).await;
    world.proxy.once(|call| call.is_import(), Fault::FailLine("p001".into(), 400));
    world.drain().await;
    let failures = world.api.get("/v1/indexes/shop/failures").await.expect(200);
    assert_eq!(failures["failures"][0]["documentId"], "p001");
    let why = world.cli(&["why", "--index", "shop", "p001"]).await;
    assert!(String::from_utf8_lossy(&why.stdout).contains("rejected"), "{why:?}");
    world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    world.drain().await;
    assert_eq!(found(&client, "shop", "").await, ["p000", "p001"]);
}

#[tokio::test]
async fn a_refused_document_is_replayed_as_it_was_meant() {
    let (world, client) = world_with_shop().await;
    let document = json!({"id": "a", "price": "12", "_version": "draft"});
    let path = format!("{DOCUMENTS}?action=upsert&dirty_values=coerce_or_reject");
    assert!(message(&client.post(&path, document).await, 400).contains("`title`"));
    client
        .send(Method::PATCH, SHOP, json!({"fields": [{"name": "title", "drop": true}]}))
        .await
        .expect(200);
    world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    let stored = client.get(&format!("{DOCUMENTS}/a")).await.expect(200);
    assert_eq!(stored, json!({"id": "a", "price": 12, "_version": "draft"}));
}

#[tokio::test]
async fn a_declared_name_may_have_any_symbol_that_is_no_syntax() {
    let world = World::new().await;
    let client = world.api.as_typesense_client();
    let create = async |fields: Value| {
        let schema = json!({"name": "shop", "enable_nested_fields": true, "fields": fields});
        client.post("/collections", schema).await
    };
    for name in ["a,b", "og:title", "Size (cm)", "$a", "a*", " a", ".a", "_text_match"] {
        message(&create(json!([{"name": name, "type": "string"}])).await, 400);
    }
    let names = ["@type", "km/h", "off%", "C#", "a+b", "it's", "a=b", "<a>", "a?", "~a;^", "हिन्दी"];
    let field = |name| json!({"name": name, "type": "string", "facet": true, "sort": true});
    let object = json!({"name": "@meta", "type": "object"});
    create(names.map(field).into_iter().chain([object]).collect()).await.expect(201);
    let document = |(id, colour, size)| {
        let mut document = json!({"id": id, "@meta": {"size": size}});
        names.iter().for_each(|name| document[name] = json!(colour));
        document
    };
    load(&client, "shop", [("1", "red", 1), ("2", "blue", 2)].map(document).into_iter().collect())
        .await;
    world.drain().await;

    assert_eq!(found(&client, "shop", "filter_by=@meta.size:2").await, ["2"]);
    for name in names.map(escape) {
        assert_eq!(
            found(&client, "shop", &format!("q=red&query_by={name}")).await,
            ["1"],
            "{name}"
        );
        for filter in [format!("filter_by={name}:=red"), format!("filter_by={name}:red")] {
            assert_eq!(found(&client, "shop", &filter).await, ["1"], "{filter}");
            let exported = lines(&client.get(&format!("{DOCUMENTS}/export?{filter}")).await);
            assert_eq!(sorted_ids(&exported), ["1"], "{filter}");
        }
        let query = format!("facet_by={name}&sort_by={name}:asc");
        let answer = search(&client, "shop", &query).await.expect(200);
        assert_eq!(answer["hits"][0]["document"], document(("2", "blue", 2)), "{name}");
        assert_eq!(answer["facet_counts"][0]["counts"].as_array().unwrap().len(), 2, "{name}");
    }
}

#[tokio::test]
async fn what_clients_really_send_is_taken_as_typesense_takes_it() {
    let world = World::new().await;
    let client = world.api.as_typesense_client();
    let fields = json!([
        {"name": "id", "type": "int64", "facet": true},
        {"name": "title", "type": "string", "num_dim": 0, "reference": ""},
        {"name": "meta", "type": "object", "optional": true},
    ]);
    let schema = json!({"name": "shop", "enable_nested_fields": true, "fields": fields});
    client.post("/collections", schema).await.expect(201);
    let emplace = async |document: &Value| {
        client.post(&format!("{DOCUMENTS}?action=emplace"), document).await.expect(201)
    };
    let new =
        json!({"id": "1", "title": "a", "meta": [], "deleted_at": null, "other": {"k": null}});
    assert_eq!(emplace(&new).await, new);
    emplace(&json!({"id": "2", "title": "b", "meta": {"kg": 1}})).await;
    world.drain().await;
    assert_eq!(found(&client, "shop", "filter_by=meta.kg:1").await, ["2"]);
    assert_eq!(emplace(&json!({"id": "2", "meta": []})).await["meta"], json!([]));
    world.drain().await;
    assert_eq!(found(&client, "shop", "").await, ["1", "2"]);
    assert_eq!(found(&client, "shop", "filter_by=meta.kg:1").await, [""; 0]);
}

#[tokio::test]
async fn a_version_field_takes_numbers_as_text_and_hides_no_conflict() {
    let world = World::new().await;
    let client = world.api.as_typesense_client();
    let schema = json!({"name": "shop", "fields": [{"name": ".*", "type": "auto"}]});
    client.post("/collections", schema).await.expect(201);
    load(&client, "shop", json!([{"id": "1", "at": 20, "day": "2024-01-01"}])).await;
    let name =
        async |field| client.send(Method::PATCH, SHOP, json!({"version_field": field})).await;
    assert!(message(&name("day").await, 400).contains("whole numbers"));
    name("at").await.expect(200);

    load(&client, "shop", json!([{"id": "1", "at": "30"}, {"id": "1", "at": "25"}])).await;
    assert_eq!(client.get(&format!("{DOCUMENTS}/1")).await.expect(200)["at"], 30);
    message(&client.post(DOCUMENTS, json!({"id": "1", "at": 1})).await, 409);
}
