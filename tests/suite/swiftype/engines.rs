//! Engines and document types.

use futures_util::future::{join, join_all};
use serde_json::json;

use super::*;

#[tokio::test]
async fn engines_and_types_have_the_recorded_keys_and_answer_to_slug_name_and_id() {
    let world = library().await;
    let api = &world.api;
    let new = json!({"engine": {"name": "My Big_Shop", "language": "de"}});
    let engine = api.post("/api/v1/engines.json", &new).await.expect(200);
    assert_eq!(keys(&engine), "_id document_count id key language name slug updated_at");
    assert_eq!((&engine["slug"], &engine["language"]), (&json!("my-big-shop"), &json!("de")));
    for name in ["my-big-shop", "my-big-shop.json", "My_Big_Shop", engine["id"].as_str().unwrap()] {
        assert_eq!(api.get(&format!("{ENGINES}/{name}")).await.expect(200), engine);
    }
    assert!(refused(api.post(ENGINES, &new).await, 400).contains("already been taken"));
    assert_eq!(world.count("api_keys").await, 3, "the refused engine left a key");

    let kind = create_type(api, "Audio books").await;
    assert_eq!(keys(&kind), "document_count engine_id field_mapping id name slug updated_at");
    for name in ["audio-books.json", kind["id"].as_str().unwrap()] {
        assert_eq!(api.get(&format!("{ENGINE}/document_types/{name}")).await.expect(200), kind);
    }
    assert_eq!(api.get("/v1/indexes/library_audio-books").await.expect(200)["id"], kind["id"]);

    for (path, slugs) in [
        ("/api/v1/engines.json", "library my-big-shop"),
        ("/api/v1/engines?per_page=1&page=2", "my-big-shop"),
        ("/api/v1/engines?page=2", ""),
        ("/api/v1/engines/library/document_types", "books audio-books"),
        ("/api/v1/engines/library/document_types?per_page=1&page=2", "audio-books"),
    ] {
        assert_eq!(column(&api.get(path).await.expect(200), "slug"), slugs, "{path}");
    }
}

#[tokio::test]
async fn a_bad_name_page_or_route_is_refused_with_its_cause() {
    let world = library().await;
    let (api, types) = (&world.api, format!("{ENGINE}/document_types"));
    api.create_products("library_private").await;
    for (path, body, cause) in [
        (ENGINES, json!({}), "Missing required parameter: engine[name]"),
        (ENGINES, json!({"engine": 5}), "Missing required parameter"),
        (ENGINES, json!({"engine": {"name": "--"}}), "ASCII letter"),
        (ENGINES, json!({"engine": {"name": "a\0"}}), "printable"),
        (ENGINES, json!({"engine": {"name": "a".repeat(49)}}), "48"),
        (&types, json!({"document_type": {"name": "a".repeat(60)}}), "1 to 64"),
        (&types, json!({"document_type": {"name": "Books"}}), "already been taken"),
        // Adopting an index would open it to the engine's public key.
        (&types, json!({"document_type": {"name": "private"}}), "already been taken"),
    ] {
        let error = refused(api.post(path, &body).await, 400);
        assert!(error.contains(cause), "{body}: {error}");
    }
    assert_eq!(column(&api.get(&types).await.expect(200), "slug"), "books");
    assert!(refused(api.get("/api/v1/engines?page=0").await, 400).contains("page"));
    let analytics = api.get(&format!("{ENGINE}/analytics/searches.json")).await;
    assert!(refused(analytics, 404).contains("analytics"));
    refused(api.delete(ENGINES).await, 405);
}

#[tokio::test]
async fn deleting_an_engine_takes_its_indexes_and_its_key_and_frees_the_names() {
    let world = library().await;
    let api = &world.api;
    store(api, [titled("b1")]).await;
    let before = api.get(ENGINE).await.expect(200);
    assert_eq!(before["document_count"], 1);

    let deleted = api.delete(&format!("{BOOKS}.json")).await;
    assert_eq!((deleted.status, deleted.text.as_str()), (204, ""));
    refused(api.get(BOOKS).await, 404);
    assert_eq!(create_type(api, "books").await["document_count"], 0);

    api.delete(ENGINE).await.expect(204);
    refused(api.get(ENGINE).await, 404);
    assert_eq!(api.get("/v1/indexes").await.expect(200)["indexes"], json!([]));
    create_engine(api, "library").await;
    let old_key = api.with_key(before["key"].as_str().unwrap());
    refused(old_key.get(&format!("{ENGINE}/search")).await, 401);
}

#[tokio::test]
async fn no_index_outlives_an_engine_that_is_deleted_as_types_are_made() {
    let world = library().await;
    let (api, path) = (&world.api, format!("{ENGINE}/document_types"));
    let create = |n| api.post(&path, json!({"document_type": {"name": format!("t{n}")}}));
    let (deleted, created) = join(api.delete(ENGINE), join_all((0..12).map(create))).await;
    deleted.expect(204);
    assert!(created.iter().all(|reply| matches!(reply.status, 200 | 404)), "{created:?}");
    assert_eq!(world.count("indexes WHERE deleted_at IS NULL").await, 0);
}

#[tokio::test]
async fn deleting_an_organization_removes_its_engines_and_no_others() {
    let world = library().await;
    let other = world.another_tenant().await;
    create_engine(&other, "library").await;
    create_type(&other, "films").await;
    store(&world.api, [titled("b1")]).await;

    world.store.tenancy.delete_organization(world.organization).await.unwrap();
    world.drain().await;
    world.maintain().await;
    assert_eq!((world.count("engines").await, world.count("document_types").await), (1, 1));
    other.get(&format!("{ENGINE}/document_types/films")).await.expect(200);
}
