//! Keys with Typesense's actions and collections, and the scoped search keys that clients sign.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::Sha256;

use super::{
    DOCUMENTS, SHOP, create_products, escape, found, load, message, new_key, point_alias, search,
    world_with_shop,
};
use crate::harness::{Caller, World};

/// Signs a scoped key as Typesense's clients do.
pub(crate) fn scoped(parent: &Caller, parameters: Value) -> Caller {
    let (mac, json) =
        (Hmac::<Sha256>::new_from_slice(parent.key.as_bytes()).unwrap(), parameters.to_string());
    let signature = BASE64.encode(mac.chain_update(&json).finalize().into_bytes());
    parent.with_key(&BASE64.encode(format!("{signature}{}{json}", &parent.key[..4])))
}

async fn world_with_brands() -> (World, Caller) {
    let (world, admin) = world_with_shop().await;
    let colours = ["acme", "ACME", "acme corp", "other"].into_iter().enumerate();
    let documents = colours.map(|(id, colour)| json!({"id": id.to_string(), "title": "Lamp", "colour": colour, "price": id}));
    load(&admin, "shop", documents.collect()).await;
    world.drain().await;
    (world, admin)
}

#[tokio::test]
async fn a_key_is_shown_once_and_does_only_what_it_lists() {
    let (world, admin) = world_with_shop().await;
    let secret = create_products(&admin, "Shop secret").await;
    let rights = json!({"description": "Feed", "actions": ["documents:import", "collections:*", "aliases:*", "keys:*"], "collections": ["shop.*"]});
    let mut created = admin.post("/keys", &rights).await.expect(201);
    let feed =
        admin.with_key(created.as_object_mut().unwrap().remove("value").unwrap().as_str().unwrap());
    created["value_prefix"] = feed.key[..4].into();
    let path = format!("/keys/{}", created["id"].as_u64().unwrap());
    assert_eq!(
        (admin.get(&path).await.expect(200), &created["expires_at"]),
        (created.clone(), &json!(64_723_363_199_u64))
    );
    assert_eq!(admin.get("/keys").await.expect(200)["keys"][1], created);

    load(&feed, "shop", json!([{"id": "a", "title": "Lamp"}])).await;
    create_products(&feed, "shop_2").await;
    assert_eq!(feed.get("/collections").await.expect(200).as_array().unwrap().len(), 2);
    point_alias(&admin, "theirs", "Shop secret").await;
    assert_eq!(feed.get("/aliases").await.expect(200), json!({"aliases": []}));
    for (method, path, body) in [
        (Method::DELETE, format!("{DOCUMENTS}/a"), json!({})),
        (Method::GET, format!("{DOCUMENTS}/search"), json!({})),
        (Method::GET, "/collections/Shop%20secret".into(), json!({})),
        (Method::POST, "/collections".into(), json!({"name": "mine", "fields": secret["fields"]})),
        (Method::POST, "/collections?src_name=Shop%20secret".into(), json!({"name": "shop_3"})),
        (Method::PUT, "/aliases/shop_4".into(), json!({"collection_name": "Shop secret"})),
        (Method::PUT, "/aliases/theirs".into(), json!({"collection_name": "shop"})),
        (Method::DELETE, "/aliases/theirs".into(), json!({})),
        (Method::POST, "/keys".into(), rights),
    ] {
        assert_eq!(feed.send(method, &path, body).await.status, 401, "{path}");
    }
    // Its pattern matches the slug that is derived from the other collection's name.
    let slug = world.api.get("/v1/indexes/Shop%20secret").await.expect(200)["slug"].take();
    message(&feed.get(&format!("/collections/{}", slug.as_str().unwrap())).await, 404);
    world.api.with_key(&feed.key).get("/v1/indexes/shop").await.refused(403, "forbidden");

    assert_eq!(admin.delete(&path).await.expect(200), json!({"id": created["id"]}));
    message(&feed.get(SHOP).await, 401);
}

#[tokio::test]
async fn a_chosen_value_works_until_it_expires_and_is_never_stored() {
    let (world, admin) = world_with_brands().await;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let key = |value: &str| {
        json!({"description": "", "actions": ["documents:search"], "collections": ["*"], "value": value,
               "expires_at": now + 1_000, "autodelete": true})
    };
    let values = ["same".repeat(8), "same".repeat(17), "same".repeat(18)];
    for value in &values {
        assert_eq!(admin.post("/keys", key(value)).await.expect(201)["value"], **value);
        assert_eq!(found(&admin.with_key(value), "shop", "").await.len(), 4);
        let signed = search(&scoped(&admin.with_key(value), json!({})), "shop", "").await;
        assert_eq!(signed.status, if value.len() > 64 { 200 } else { 401 }, "{}", signed.text);
    }
    message(&world.another_tenant().await.post("/keys", key(&values[0])).await, 409);
    assert_eq!(world.count("api_keys k WHERE k::text LIKE '%samesame%'").await, 0);
    world.advance(2_000).await;
    assert_eq!(search(&admin.with_key(&values[0]), "shop", "").await.status, 401);
    assert_eq!(admin.get("/keys").await.expect(200)["keys"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_scoped_keys_filter_and_parameters_hold_whatever_the_search_asks() {
    let (world, admin) = world_with_brands().await;
    let parent = new_key(&admin, &["documents:search"], &["shop"]).await;
    for (filter, ids) in [
        ("colour:=acme", &["0"][..]),
        ("colour:acme && price:>0", &["1", "2"]),
        ("colour:!=acme", &["2", "3"]),
    ] {
        let visitor = scoped(&parent, json!({"filter_by": filter}));
        assert_eq!(found(&visitor, "shop", "").await, ids, "{filter}");
        let wider = format!("filter_by={}", escape("price:>=0 || colour:=other"));
        assert_eq!(found(&visitor, "shop", &wider).await, ids, "{filter}");
    }

    let parameters = json!({"filter_by": "price:<3", "exclude_fields": "colour", "per_page": 2, "limit_multi_searches": 1});
    let visitor = scoped(&parent, parameters);
    let preset = json!({"value": {"limit": 9, "include_fields": "colour,title"}});
    admin.send(Method::PUT, "/presets/all", preset).await.expect(200);
    let one = json!({"collection": "shop", "q": "*", "per_page": 9, "exclude_fields": "", "preset": "all"});
    let answer = visitor.post("/multi_search?limit=9", json!({"searches": [one]})).await;
    assert_eq!(answer.json["results"][0]["found"], 3);
    assert_eq!(answer.json["results"][0]["hits"].as_array().unwrap().len(), 2);
    assert!(!answer.text.to_lowercase().contains("acme"), "{}", answer.text);
    visitor.post("/multi_search", json!({"searches": [one, one]})).await.expect(400);
    for query in
        ["facet_by=colour", "filter_by=colour:=acme", "q=acme&query_by=colour", "pinned_hits=3:1"]
    {
        let reply = search(&visitor, "shop", query).await;
        assert!(
            reply.status == 400 || !reply.text.contains(r#""id":"3""#) && query.contains("pinned"),
            "{query}"
        );
    }
    world.api.with_key(&visitor.key).post("/v1/indexes/shop/search", "").await.expect(403);
    message(&visitor.get(&format!("{DOCUMENTS}/export")).await, 401);
}

#[tokio::test]
async fn a_scoped_key_gets_no_more_than_its_parent_and_ends_with_it() {
    let (world, admin) = world_with_brands().await;
    create_products(&admin, "other").await;
    let native =
        json!({"name": "Site", "scopes": ["search"], "index": "shop", "hiddenFields": ["price"]});
    let native = world.api.post("/v1/keys", native).await.expect(201);
    let parent = admin.with_key(native["key"].as_str().unwrap());
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let visitor = scoped(&parent, json!({"expires_at": now + 1_000}));
    let answer = search(&visitor, "shop", "").await;
    assert!(answer.json["found"] == 4 && !answer.text.contains("price"), "{}", answer.text);
    assert_eq!(search(&visitor, "other", "").await.status, 403);
    assert_eq!(
        search(&scoped(&parent, json!({"filter_by": "price:1"})), "shop", "").await.status,
        400
    );

    let forged = admin.with_key(&format!("{}{}", &parent.key[..4], "x".repeat(70)));
    let wide =
        json!({"description": "", "actions": ["*"], "collections": ["*"], "value": "w".repeat(70)});
    admin.post("/keys", wide).await.expect(201);
    for refused in [
        scoped(&parent, json!({"expires_at": now - 1_000})),
        scoped(&parent, json!({"filter_by": "colour:=`acme"})),
        scoped(&forged, json!({})),
        scoped(&admin.with_key(&"w".repeat(70)), json!({})),
    ] {
        assert_eq!(search(&refused, "shop", "").await.status, 401);
    }
    world.api.delete(&format!("/v1/keys/{}", native["id"].as_str().unwrap())).await.expect(204);
    assert_eq!(search(&visitor, "shop", "").await.status, 401);
}
