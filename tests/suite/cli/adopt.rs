//! `penstock adopt`: what it copies, and how it resumes and follows its source.

use penstock_stack::{ChildGuard, Dir, Typesense};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Desk, Ran};
use crate::harness::{Caller, Fault, Gate, Proxy, eventually, products};

/// A Penstock, and a Typesense to copy from, which the command reaches through a proxy.
pub(super) struct Move {
    pub desk: Desk,
    pub source: Caller,
    /// Penstock's Typesense routes.
    pub penstock: Caller,
    pub proxy: Proxy,
    _server: Option<Typesense>,
}

impl Move {
    pub async fn new() -> Self {
        let start = || Typesense::start(&Dir::temporary().unwrap()).unwrap();
        let (server, desk) = tokio::join!(tokio::task::spawn_blocking(start), Desk::new());
        let server = server.unwrap();
        let source = Caller::new(&server.url(), server.api_key());
        Self { _server: Some(server), ..Self::between(source, desk).await }
    }

    pub async fn between(source: Caller, desk: Desk) -> Self {
        let (source, penstock) =
            (source.as_typesense_client(), desk.world.api.as_typesense_client());
        Self {
            proxy: Proxy::start(source.url.clone()).await,
            source,
            penstock,
            desk,
            _server: None,
        }
    }

    fn line(&self, flags: &str) -> String {
        format!("adopt --from {} --from-key {} {flags}", self.proxy.url, self.source.key)
    }

    pub async fn adopt(&self, flags: &str) -> Ran {
        let ran = self.desk.run(&self.line(flags)).await;
        assert!(!format!("{ran:?}").contains(&self.source.key), "the key is printed");
        assert!(self.proxy.take_calls().iter().all(|call| call.method == Method::GET));
        ran
    }

    /// Gives the source a collection with a `title` and a `price`, and that many products.
    pub async fn add_shop(&self, name: &str, size: usize) {
        let fields =
            json!([{"name": "title", "type": "string"}, {"name": "price", "type": "int32"}]);
        self.source.post("/collections", json!({"name": name, "fields": fields})).await.expect(201);
        upsert(&self.source, name, &products(0..size)).await;
    }
}

pub(super) async fn upsert(server: &Caller, collection: &str, documents: &Value) {
    let lines = Vec::from_iter(documents.as_array().unwrap().iter().map(Value::to_string));
    let path = format!("/collections/{collection}/documents/import?action=upsert");
    let answer = server.post(&path, lines.join("\n")).await.text;
    assert_eq!(answer.matches(r#""success":true"#).count(), lines.len(), "{answer}");
}

pub(super) async fn put(server: &Caller, path: &str, body: Value) {
    server.send(Method::PUT, path, body).await.expect(200);
}

/// A collection's documents, in the order of their ids.
pub(super) async fn export(server: &Caller, collection: &str) -> Value {
    let text = server.get(&format!("/collections/{collection}/documents/export")).await.text;
    let mut all: Vec<Value> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    all.sort_by_key(|document| document["id"].to_string());
    all.into()
}

/// The ids of a search's hits, in order.
async fn hits(server: &Caller, collection: &str, query: &str) -> Vec<Value> {
    let path = format!("/collections/{collection}/documents/search?{query}");
    let answer = server.get(&path).await.expect(200);
    answer["hits"].as_array().unwrap().iter().map(|hit| hit["document"]["id"].clone()).collect()
}

fn counts(summary: &Value, place: usize) -> Value {
    let keys = ["source", "stored", "searchable", "deleted"];
    keys.map(|key| summary["collections"][place][key].clone()).into()
}

#[tokio::test]
async fn a_copy_has_the_schema_documents_rules_aliases_and_hits_of_its_source() {
    let it = Move::new().await;
    let (name, path) = ("Shop v1+", "Shop%20v1%2B");
    let schema = json!({
        "name": name, "default_sorting_field": "rank", "enable_nested_fields": true,
        "symbols_to_index": ["+"], "metadata": {"team": "search"},
        "fields": [
            {"name": "title", "type": "string", "infix": true},
            {"name": "rank", "type": "int32"},
            {"name": "tags", "type": "string[]", "facet": true, "optional": true},
            {"name": "at", "type": "geopoint", "optional": true},
            {"name": "vec", "type": "float[]", "num_dim": 2, "optional": true},
            {"name": "spec", "type": "object", "optional": true},
            {"name": "parts", "type": "object[]", "optional": true},
        ],
    });
    it.source.post("/collections", schema).await.expect(201);
    let documents = json!([
        {"id": "a/1", "title": "Anti-theft bag", "rank": 3, "tags": ["new"], "_version": "x9",
         "spec": {"kg": 1.5, "maker": {"name": "Acme"}}, "vec": [0.25, 1.0], "at": [48.5, 2.25]},
        {"id": "b 2", "title": "C++ primer", "rank": 9, "parts": [{"n": 1}, {"n": 2}], "_version": 7},
        {"id": "c", "title": "C primer", "rank": 5, "tenantId": "mine", "big": 9007199254740993_u64},
        {"id": "d", "title": "Sofa", "rank": 1, "note": {"free": ["form", 1]}},
    ]);
    upsert(&it.source, path, &documents).await;
    let rules = format!("/collections/{path}");
    put(&it.source, &format!("{rules}/synonyms/seat%2B"), json!({"synonyms": ["sofa", "couch"]}))
        .await;
    put(
        &it.source,
        &format!("{rules}/synonyms/one"),
        json!({"root": "book", "synonyms": ["primer"]}),
    )
    .await;
    let pin = json!({"rule": {"query": "primer", "match": "exact"}, "includes": [{"id": "d", "position": 1}]});
    put(&it.source, &format!("{rules}/overrides/pin"), pin).await;
    let replace = json!({"rule": {"query": "luggage", "match": "exact"}, "replace_query": "bag"});
    put(&it.source, &format!("{rules}/overrides/replace"), replace).await;
    let filter =
        json!({"rule": {"query": "{tags} bag", "match": "contains"}, "filter_by": "tags:={tags}"});
    put(&it.source, &format!("{rules}/overrides/filter"), filter).await;
    put(&it.source, "/aliases/shop", json!({"collection_name": name})).await;
    put(&it.source, "/presets/top", json!({"value": {"query_by": "title", "per_page": 1}})).await;
    let words = json!({"stopwords": ["the"], "locale": "en"});
    let has_stop_words =
        it.source.send(Method::PUT, "/stopwords/common", words).await.status == 200;
    let key = json!({"description": "k", "actions": ["*"], "collections": ["*"]});
    it.source.post("/keys", key).await.expect(201);

    it.adopt("").await.ok().says("Adopted 1 collection").says("1 API key cannot be copied");

    assert_eq!(export(&it.penstock, "shop").await, documents);
    let (theirs, ours) = (it.source.get(&rules).await.json, it.penstock.get(&rules).await.json);
    for (key, value) in theirs.as_object().unwrap() {
        assert!(["created_at", "fields"].contains(&&**key) || ours[key] == *value, "{key}: {ours}");
    }
    let (theirs, ours) = (theirs["fields"].as_array().unwrap(), ours["fields"].as_array().unwrap());
    assert_eq!(theirs.len(), ours.len());
    for (theirs, ours) in theirs.iter().zip(ours) {
        for key in ["name", "type", "facet", "optional", "index", "sort", "infix", "num_dim"] {
            assert_eq!(theirs[key], ours[key], "{key} of {theirs}");
        }
    }
    for query in [
        "q=*",
        "q=antitheft",
        "q=c%2B%2B",
        "q=couch",
        "q=book",
        "q=primer",
        "q=luggage",
        "q=new+bag",
        "q=*&filter_by=spec.kg:>1",
        "q=*&filter_by=parts.n:2",
        "q=*&preset=top",
    ] {
        let query = format!("{query}&query_by=title");
        let expected = hits(&it.source, "shop", &query).await;
        assert!(!expected.is_empty(), "{query}");
        assert_eq!(hits(&it.penstock, "shop", &query).await, expected, "{query}");
    }
    assert_eq!(it.penstock.get("/stopwords/common").await.status == 200, has_stop_words);
    it.desk.run("status").await.ok().says("Shop v1+ (shop-v1_");
    it.adopt("").await.ok();
}

#[tokio::test]
async fn detected_fields_keep_their_types_and_whole_numbers_still_widen() {
    let it = Move::new().await;
    let fields = json!([{"name": ".*", "type": "auto"}, {"name": ".*_n", "type": "int64"}]);
    it.source.post("/collections", json!({"name": "auto", "fields": fields})).await.expect(201);
    // The values that gave `price` and `gone` their types are no longer there.
    upsert(&it.source, "auto", &json!([{"id": "1", "price": 1.5, "gone": "x"}])).await;
    let documents = json!([{"id": "1", "price": 2, "stock": 3, "sold_n": 4, "plain": {"a": 1}}]);
    upsert(&it.source, "auto", &documents).await;
    it.adopt("").await.ok();

    let types = async || super::types(&it.penstock.get("/collections/auto").await.json);
    let found = types().await;
    assert_eq!(["price", "gone", "stock"].map(|name| &found[name]), ["float", "string", "int64"]);
    assert_eq!(export(&it.penstock, "auto").await, documents);
    let written = it
        .desk
        .world
        .api
        .upsert("auto", json!([{"id": "2", "stock": 0.5}, {"id": "3", "sold_n": 0.5}]))
        .await;
    assert_eq!(
        (&written["counts"]["failed"], &types().await["stock"]),
        (&json!(1), &json!("float"))
    );
}

#[tokio::test]
async fn a_second_run_brings_over_what_has_changed() {
    let it = Move::new().await;
    it.add_shop("shop_1", 20).await;
    let synonym = |id| format!("/collections/shop_1/synonyms/{id}");
    for id in ["kept", "dropped"] {
        put(&it.source, &synonym(id), json!({"synonyms": ["lamp", id]})).await;
    }
    put(&it.source, "/aliases/shop", json!({"collection_name": "shop_1"})).await;
    put(&it.source, "/presets/top", json!({"value": {"per_page": 1}})).await;
    assert_eq!(counts(&it.adopt("--json").await.ok().json(), 0), json!([20, 20, 20, 0]));
    it.desk.world.proxy.take_calls();
    it.adopt("").await.ok();
    assert!(it.desk.world.proxy.take_imports().is_empty(), "unchanged documents are sent again");

    let add = json!({"fields": [{"name": "colour", "type": "string", "optional": true}]});
    it.source.send(Method::PATCH, "/collections/shop_1", add).await.expect(200);
    upsert(
        &it.source,
        "shop_1",
        &json!([{"id": "p000", "title": "Lamp", "price": 5, "colour": "red"}]),
    )
    .await;
    it.source.delete("/collections/shop_1/documents/p001").await.expect(200);
    it.source.delete(&synonym("dropped")).await.expect(200);
    put(&it.source, &synonym("kept"), json!({"synonyms": ["lamp", "light"]})).await;
    it.add_shop("shop_2", 3).await;
    put(&it.source, "/aliases/shop", json!({"collection_name": "shop_2"})).await;
    put(&it.source, "/presets/top", json!({"value": {"per_page": 2}})).await;
    let summary = it.adopt("--json").await.ok().json();
    assert_eq!(counts(&summary, 0), json!([19, 19, 19, 1]));
    assert_eq!(summary["collections"][0]["reindexed"], false);
    assert_eq!(export(&it.penstock, "shop_1").await, export(&it.source, "shop_1").await);
    assert_eq!(
        hits(&it.penstock, "shop_1", "q=light&query_by=title&filter_by=colour:red").await,
        ["p000"]
    );
    assert_eq!(it.penstock.get(&synonym("dropped")).await.status, 404);
    assert_eq!(export(&it.penstock, "shop").await, products(0..3));
    assert_eq!(it.penstock.get("/presets/top").await.json["value"]["per_page"], 2);

    // A collection that is made anew with another type, and one that is dropped.
    for name in ["shop_1", "shop_2"] {
        it.source.delete(&format!("/collections/{name}")).await.expect(200);
    }
    let schema = json!({"name": "shop_2", "fields": [{"name": "price", "type": "string"}]});
    it.source.post("/collections", schema).await.expect(201);
    let documents =
        Value::from_iter((0..3).map(|n| json!({"id": format!("p00{n}"), "price": "low"})));
    upsert(&it.source, "shop_2", &documents).await;
    it.adopt("")
        .await
        .ok()
        .says("shop_2: reindexed")
        .says(r#"The source has no collection "shop_1""#);
    assert_eq!(it.desk.world.api.searchable("shop").await, documents);
}

#[tokio::test]
async fn a_run_that_is_killed_is_completed_by_the_next() {
    let it = Move::new().await;
    it.add_shop("shop", 2_100).await;
    put(&it.source, "/aliases/live", json!({"collection_name": "shop"})).await;
    // The source is asked for its count again once the export has been sent, and the sync is open.
    let (gate, mut is_exported) = (Gate::default(), false);
    let held = gate.clone();
    it.proxy.script(move |call| {
        match std::mem::replace(&mut is_exported, call.path.ends_with("/export")) {
            true => Fault::Hold(held.clone()),
            false => Fault::None,
        }
    });
    let process = ChildGuard::spawn(it.desk.command(&it.line(""))).unwrap();
    gate.reached().await;
    drop(process);
    it.proxy.heal();
    assert_eq!(it.desk.world.count("syncs WHERE ended_at IS NULL").await, 1);
    assert_eq!(it.penstock.get("/aliases/live").await.status, 404);

    assert_eq!(counts(&it.adopt("--json").await.ok().json(), 0), json!([2_100, 2_100, 2_100, 0]));
    assert_eq!(export(&it.penstock, "live").await, export(&it.source, "shop").await);
}

#[tokio::test]
async fn an_alias_is_set_only_once_its_collection_is_searchable() {
    let it = Move::new().await;
    it.add_shop("shop", 3).await;
    put(&it.source, "/aliases/live", json!({"collection_name": "shop"})).await;
    let backend = &it.desk.world.proxy;
    backend.script(|call| if call.is_import() { Fault::Status(503) } else { Fault::None });
    it.adopt("--timeout 1")
        .await
        .failed()
        .says("gave up waiting")
        .says(r#"alias "live" is not set"#);
    assert_eq!(it.penstock.get("/aliases/live").await.status, 404);

    backend.heal();
    eventually("it is searchable", async || it.desk.world.count("outbox").await == 0).await;
    it.adopt("").await.ok();
    assert_eq!(it.desk.world.api.searchable("live").await, products(0..3));
}

/// Another tenant's Typesense routes stand in for release 30, whatever release is under test.
#[tokio::test]
async fn sets_of_rules_are_copied_and_attached() {
    let desk = Desk::new().await;
    let it = Move::between(desk.world.another_tenant().await, desk).await;
    it.add_shop("shop", 3).await;
    it.add_shop("other", 1).await;
    let words = |word| json!({"items": [{"id": "a", "synonyms": ["lamp", word]}]});
    put(&it.source, "/synonym_sets/words", words("light")).await;
    put(&it.source, "/synonym_sets/unused", words("bulb")).await;
    let hide = json!({"id": "h", "rule": {"query": "lamp", "match": "exact"}, "excludes": [{"id": "p001"}]});
    put(&it.source, "/curation_sets/hidden", json!({"items": [hide]})).await;
    let attach =
        async |sets| it.source.send(Method::PATCH, "/collections/shop", sets).await.expect(200);
    attach(json!({"synonym_sets": ["words"], "curation_sets": ["hidden"]})).await;
    let found =
        async |word| hits(&it.penstock, "shop", &format!("q={word}&query_by=title")).await.len();

    it.adopt("--collection shop").await.ok();
    assert_eq!((found("light").await, found("lamp").await), (3, 2));
    for absent in ["/synonym_sets/unused", "/collections/other"] {
        assert_eq!(it.penstock.get(absent).await.status, 404);
    }

    put(&it.source, "/synonym_sets/words", words("torch")).await;
    attach(json!({"curation_sets": []})).await;
    it.adopt("--collection shop").await.ok();
    assert_eq!((found("torch").await, found("light").await, found("lamp").await), (3, 0, 3));
    it.adopt("").await.ok();
    it.penstock.get("/synonym_sets/unused").await.expect(200);

    let items =
        json!([{"id": "bad", "synonyms": []}, {"id": "good", "synonyms": ["lamp", "glow"]}]);
    let shown = Fault::Answer(json!([{"name": "words", "items": items}]));
    it.proxy.once(|call| call.path == "/synonym_sets", shown);
    it.adopt("").await.failed().says(r#"the item "bad" of the set "words" is not copied"#);
    assert_eq!(found("glow").await, 3);
}
