//! Every one of these routes, with no key, too few rights, and another tenant's key.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;

use super::{create_products, load, message, new_key, point_alias, world_with_shop};
use crate::harness::{Caller, products};

const SYNONYM: &str = r#"{"synonyms": ["Lamp", "light"]}"#;
const CURATION: &str = r#"{"rule": {"query": "Lamp", "match": "exact"}, "sort_by": "price:asc"}"#;
const KEY: &str = r#"{"description": "", "actions": ["x"], "collections": ["*"]}"#;

/// The route, the scope and the action that it needs, and a body. Deletes come last. A row with `*`
/// for a kind of rule stands for both.
#[rustfmt::skip]
const ROUTES: &[(&str, &str, &str, &str)] = &[
    ("GET /debug", "ingest", "debug:list", ""),
    ("POST /collections", "admin", "collections:create", r#"{"name": "new", "fields": [{"name": "a", "type": "bool"}]}"#),
    ("GET /collections", "ingest", "collections:list", ""),
    ("GET /collections/{index}", "ingest", "collections:get", ""),
    ("PATCH /collections/{index}", "admin", "collections:update", r#"{"metadata": {}}"#),
    ("POST /collections/{index}/documents", "ingest", "documents:create", r#"{"title": "T"}"#),
    ("POST /collections/{index}/documents/import", "ingest", "documents:import", r#"{"title": "T"}"#),
    ("GET /collections/{index}/documents/export", "ingest", "documents:export", ""),
    ("GET /collections/{index}/documents/{id}", "ingest", "documents:get", ""),
    ("PATCH /collections/{index}/documents/{id}", "ingest", "documents:update", "{}"),
    ("PATCH /collections/{index}/documents", "ingest", "documents:update", "{}"),
    ("GET /collections/{index}/synonyms", "admin", "synonyms:list", ""),
    ("GET /collections/{index}/synonyms/{id}", "admin", "synonyms:get", ""),
    ("PUT /collections/{index}/synonyms/{id}", "admin", "synonyms:upsert", SYNONYM),
    ("GET /collections/{index}/overrides", "admin", "overrides:list", ""),
    ("GET /collections/{index}/overrides/{id}", "admin", "overrides:get", ""),
    ("PUT /collections/{index}/overrides/{id}", "admin", "overrides:upsert", CURATION),
    ("GET /*_sets", "admin", "*_sets:list", ""),
    ("GET /*_sets/{set}", "admin", "*_sets:get", ""),
    ("GET /*_sets/{set}/items", "admin", "*_sets/items:get", ""),
    ("GET /*_sets/{set}/items/{id}", "admin", "*_sets/items:get", ""),
    ("PUT /*_sets/{set}/items/{id}", "admin", "*_sets/items:upsert", "RULE"),
    ("GET /aliases", "admin", "aliases:list", ""),
    ("GET /aliases/{id}", "admin", "aliases:get", ""),
    ("GET /keys", "admin", "keys:list", ""),
    ("GET /keys/{id}", "admin", "keys:get", ""),
    ("POST /keys", "admin", "keys:create", KEY),
    ("GET /presets", "admin", "presets:list", ""),
    ("GET /presets/{id}", "admin", "presets:get", ""),
    ("GET /stopwords", "admin", "stopwords:list", ""),
    ("GET /stopwords/{id}", "admin", "stopwords:get", ""),
    ("DELETE /*_sets/{set}/items/{id}", "admin", "*_sets/items:delete", ""),
    ("DELETE /*_sets/{set}", "admin", "*_sets:delete", ""),
    ("DELETE /aliases/{id}", "admin", "aliases:delete", ""),
    ("DELETE /keys/{id}", "admin", "keys:delete", ""),
    ("DELETE /presets/{id}", "admin", "presets:delete", ""),
    ("DELETE /stopwords/{id}", "admin", "stopwords:delete", ""),
    ("DELETE /collections/{index}/synonyms/{id}", "admin", "synonyms:delete", ""),
    ("DELETE /collections/{index}/overrides/{id}", "admin", "overrides:delete", ""),
    ("DELETE /collections/{index}/documents/{id}", "ingest", "documents:delete", ""),
    ("DELETE /collections/{index}/documents", "ingest", "documents:delete", ""),
    ("DELETE /collections/{index}", "admin", "collections:delete", ""),
    // These would give the stranger something of its own under the owner's names.
    ("PUT /*_sets/{set}", "admin", "*_sets:upsert", r#"{"items": []}"#),
    ("PUT /aliases/{id}", "admin", "aliases:upsert", r#"{"collection_name": "shop"}"#),
    ("PUT /presets/{id}", "admin", "presets:upsert", r#"{"value": {}}"#),
    ("PUT /stopwords/{id}", "admin", "stopwords:upsert", r#"{"stopwords": ["the"]}"#),
];

fn rows() -> impl Iterator<Item = (String, &'static str, String, &'static str)> {
    ROUTES.iter().flat_map(|&(route, scope, action, body)| {
        let kinds = [("synonym", SYNONYM), ("curation", CURATION)];
        kinds.into_iter().take(if route.contains('*') { 2 } else { 1 }).map(move |(kind, rule)| {
            let body = if body == "RULE" { rule } else { body };
            (route.replace('*', kind), scope, action.replace('*', kind), body)
        })
    })
}

/// The routes that this table covers.
pub fn routes() -> BTreeSet<String> {
    rows().map(|row| row.0).collect()
}

#[tokio::test]
async fn no_route_serves_the_wrong_caller() {
    let (world, owner) = world_with_shop().await;
    let stranger = world.another_tenant().await.as_typesense_client();
    load(&owner, "shop", json!([{"id": "own", "title": "Lamp"}, products(0..1)[0]])).await;
    point_alias(&owner, "own", "Lamp").await;
    let lamp = json!({"description": "Lamp", "actions": ["x"], "collections": ["*"]});
    let key = owner.post("/keys", lamp).await.expect(201)["id"].to_string();
    for (path, body) in [
        ("/collections/shop/synonyms/own", SYNONYM),
        ("/collections/shop/overrides/own", CURATION),
        ("/synonym_sets/own", r#"{"items": []}"#),
        ("/synonym_sets/own/items/own", SYNONYM),
        ("/curation_sets/own", r#"{"items": []}"#),
        ("/curation_sets/own/items/own", CURATION),
        ("/presets/own", r#"{"value": {"q": "Lamp"}}"#),
        ("/stopwords/own", r#"{"stopwords": ["Lamp"]}"#),
    ] {
        owner.send(Method::PUT, path, body).await.expect(200);
    }
    create_products(&owner, "elsewhere").await;
    let native = async |key: serde_json::Value| {
        owner.with_key(world.api.post("/v1/keys", key).await.expect(201)["key"].as_str().unwrap())
    };
    let bound = native(json!({"name": "b", "scopes": ["admin"], "index": "elsewhere"})).await;
    let ingest = native(json!({"name": "i", "scopes": ["ingest"]})).await;
    let search = native(json!({"name": "s", "scopes": ["search"]})).await;
    let id = world.api.get("/v1/indexes/shop").await.expect(200)["id"].as_str().unwrap().to_owned();

    for (route, scope, action, body) in rows() {
        let (method, template) = route.split_once(' ').unwrap();
        let takes_filter = method != "POST" && template.ends_with("/documents");
        let path = format!("{template}{}", if takes_filter { "?filter_by=id:p000" } else { "" });
        let path = path
            .replace("keys/{id}", &format!("keys/{key}"))
            .replace("{id}", "own")
            .replace("{set}", "own");
        let call = async |who: &Caller, index: &str| {
            who.send(method.parse().unwrap(), &path.replace("{index}", index), body).await
        };

        let others = Vec::from_iter(rows().map(|row| row.2).filter(|other| *other != action));
        let lacking =
            new_key(&owner, &Vec::from_iter(others.iter().map(String::as_str)), &["*"]).await;
        let mut refused = vec![
            owner.with_key(""),
            owner.with_key("a-guess-of-some-length"),
            search.clone(),
            lacking,
        ];
        refused.extend((scope == "admin").then(|| ingest.clone()));
        if template.contains("{index}") {
            refused.push(new_key(&owner, &["*"], &["elsewhere"]).await);
        }
        for caller in &refused {
            message(&call(caller, "shop").await, 401);
        }
        for (caller, index) in [(&stranger, "shop"), (&stranger, &id), (&bound, "shop")] {
            let reply = call(caller, index).await;
            let makes_its_own = method == "PUT" && template.matches('/').count() == 2;
            let finds_nothing = matches!(reply.status, 401 | 404);
            assert!(
                finds_nothing || makes_its_own || !template.contains('{'),
                "{route}: {}",
                reply.text
            );
            assert!(!reply.text.contains("Lamp") && !reply.text.contains("title\":"), "{route}");
        }
        // The row itself is sound: its action is enough, and it finds what it names.
        let reply = call(&new_key(&owner, &[&action], &["*"]).await, "shop").await;
        assert!(reply.status < 300, "{route}: {}", reply.text);
    }
}
