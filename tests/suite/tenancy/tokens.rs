//! A scoped token sees exactly what its filter says, for as long as its key lives.

use serde_json::{Value, json};

use super::{ids, new_key, new_token};
use crate::harness::World;

const SHOPS: [&str; 8] = ["acme", "ACME", "acme.", "acmé", "acme ", "acme-corp", "acme_corp", "*"];
const SEARCH: &str = "/v1/indexes/shop/search";

async fn shops() -> World {
    let world = World::new().await;
    let fields = json!([
        {"name": "shop", "type": "string", "facet": true},
        {"name": "note", "type": "string", "facet": true},
    ]);
    world.api.create_index("shop", fields).await;
    let document = |shop| json!({"id": shop, "shop": shop, "note": "acme"});
    world.api.upsert("shop", SHOPS.into_iter().map(document).collect::<Value>()).await;
    world.drain().await;
    world
}

#[tokio::test]
async fn its_equality_is_exact_in_hits_facets_and_counts() {
    let world = shops().await;
    let loose = world.api.found("shop", json!({"filter_by": "shop:=acme"})).await;
    assert_eq!(ids(&loose), ["ACME", "acme", "acme ", "acmé"], "a search's own is not");
    let release = world.typesense_release().await;
    for shop in SHOPS {
        let token = new_token(&world.api, &format!("shop:=`{shop}`")).await;
        assert_eq!(ids(&token.found("shop", json!({"q": "acme"})).await), [shop]);
        let answer = token.search("shop", json!({"facet_by": "note,shop"})).await;
        assert_eq!([&answer["found"], &answer["out_of"]], [1, 1]);
        let counted = |facet: usize| -> Vec<_> {
            let counts = answer["facet_counts"][facet]["counts"].as_array().unwrap().iter();
            counts.map(|count| json!([count["value"], count["count"]])).collect()
        };
        assert_eq!(counted(0), [json!(["acme", 1])]);
        // Newer versions leave a value that is only symbols out of facets.
        let listed = shop != "*" || release == 24;
        assert_eq!(counted(1), Vec::from_iter(listed.then(|| json!([shop, 1]))));
    }
}

#[tokio::test]
async fn it_expires_and_dies_with_its_key() {
    let world = shops().await;
    let key = new_key(&world.api, json!({"name": "signer"})).await;
    let expiring = new_token(&key, "shop:=acme").await;
    assert!(!expiring.key.contains(&key.key[10..]));
    expiring.post(SEARCH, "").await.expect(200);
    world.advance(3_601).await;
    expiring.post(SEARCH, "").await.refused(401, "unauthorized");

    let orphan = new_token(&key, "shop:=acme").await;
    let keys = world.api.get("/v1/keys").await.expect(200);
    let signer = keys["keys"].as_array().unwrap().iter().find(|key| key["name"] == "signer");
    world.api.delete(&format!("/v1/keys/{}", signer.unwrap()["id"].as_str().unwrap())).await;
    orphan.post(SEARCH, "").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn it_cannot_be_widened() {
    let world = shops().await;
    world.api.create_products("other").await;
    let (narrow, wide) =
        (new_token(&world.api, "shop:=acme").await, new_token(&world.api, "note:=acme").await);
    let (claims, signature) = (wide.key.split_once('.'), narrow.key.split_once('.'));
    let spliced = narrow.with_key(&format!("{}.{}", claims.unwrap().0, signature.unwrap().1));
    spliced.post(SEARCH, "").await.refused(401, "unauthorized");
    narrow.post("/v1/indexes/other/search", "").await.refused(403, "forbidden");
    let another = json!({"index": "shop", "filter_by": "note:=acme"});
    narrow.post("/v1/tokens", another).await.refused(403, "forbidden");

    // With its field gone from the schema, it shows nothing rather than everything.
    let fields = json!({"fields": [{"name": "note", "type": "string"}]});
    world.api.post("/v1/indexes/shop/reindex", fields).await.expect(202);
    world.drain().await;
    narrow.post(SEARCH, "").await.expect(400);
}

#[tokio::test]
async fn a_filter_that_could_not_be_exact_is_refused_at_once() {
    let world = World::new().await;
    let kinds = ["string", "int32", "float", "bool", "object"];
    let fields = kinds.into_iter().map(|kind| json!({"name": kind, "type": kind})).collect();
    world.api.create_index("shop", fields).await;
    let long = format!("string:={}", "x".repeat(101));
    let inexact =
        ["string:!=a", "int32:!=1", "id:!=a", "bool:!=[true,false]", "float:=1", "object.a:=1"];
    for filter in inexact.into_iter().chain([long.as_str()]) {
        let reply =
            world.api.post("/v1/tokens", json!({"index": "shop", "filter_by": filter})).await;
        assert!(reply.refused(400, "invalid_request").contains("a token"), "{filter}");
    }
    for filter in ["string:!a", "string:=a*", "string:>5", r#"string:="a b""#, "id:*", "id:[1..5]"]
    {
        let reply =
            world.api.post("/v1/tokens", json!({"index": "shop", "filter_by": filter})).await;
        assert!(reply.refused(400, "invalid_request").contains("token"), "{filter}");
    }
    new_token(&world.api, "bool:!=true && float:>1").await;
}
