//! Searches outlive PostgreSQL, for the keys and indexes that an instance has lately confirmed.

use std::fs;

use penstock_stack::Postgres;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    BATCH, neighbour, open_library, open_shop, search_each_dialect, search_shop, statuses,
};
use crate::{
    embeddings::provider::{KEY, Provider},
    harness::{Caller, Reply, Served, Setup, World, connect, eventually, products},
    typesense::keys::scoped,
};

async fn world_with(setup: Setup<'_>) -> (World, Postgres) {
    let (world, postgres) = World::on_own_postgres(setup).await;
    open_shop(&world, &world.api).await;
    (world, postgres)
}

/// A search key that has been used once, with its id.
async fn confirmed_key(world: &World, mut terms: Value) -> (Caller, String) {
    (terms["name"], terms["scopes"]) = (json!("site"), json!(["search"]));
    let made = world.api.post("/v1/keys", terms).await.expect(201);
    let key = world.api.with_key(made["key"].as_str().unwrap());
    search_shop(&key).await.expect(200);
    (key, made["id"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn every_kind_of_search_gives_the_same_answer_without_the_database() {
    let (world, postgres) = world_with(Setup::default()).await;
    let (api, engine) = (&world.api, open_library(&world).await);
    let (key, _) = confirmed_key(&world, json!({"hiddenFields": ["title"]})).await;
    let token = key.post("/v1/tokens", json!({"index": "shop", "filter_by": "price:<1"})).await;
    let token = api.with_key(token.expect(201)["token"].as_str().unwrap());
    let scoped = scoped(&key, json!({"filter_by": "price:<2"}));
    api.send(Method::PUT, "/presets/dear", json!({"value": {"filter_by": "price:2"}}))
        .await
        .expect(200);
    api.send(Method::PUT, "/stopwords/few", json!({"stopwords": ["the"]})).await.expect(200);
    api.send(Method::PUT, "/aliases/store", json!({"collection_name": "shop"})).await.expect(200);
    let searches = json!({"searches": [
        {"collection": "store", "q": "*", "preset": "dear"},
        {"collection": "shop", "q": "the lamp", "query_by": "title", "stopwords": "few"},
    ]});
    let public = json!({"engine_key": engine["key"], "q": "lamp"});

    let search_all = async || {
        let multi = api.post("/multi_search", &searches).await.expect(200);
        let anyone = api.with_key("");
        let books = anyone.post("/api/v1/public/engines/search", &public).await.expect(200);
        json!([
            search_shop(&key).await.expect(200)["hits"],
            search_shop(&token).await.expect(200)["found"],
            scoped.get("/collections/shop/documents/search?q=*").await.expect(200)["found"],
            multi["results"][0]["found"],
            multi["results"][1]["found"],
            books["records"]["books"][0]["title"],
        ])
    };
    let before = search_all().await;
    assert_eq!(json!(before.as_array().unwrap()[1..]), json!([1, 2, 1, 3, "Lamp"]));
    postgres.kill();
    assert_eq!(search_all().await, before);

    // Only searches go on.
    for reply in [
        api.post(BATCH, json!({"documents": products(5..6)})).await,
        api.get("/v1/indexes/shop/documents/p000").await,
        key.post("/v1/tokens", json!({"index": "shop"})).await,
        api.get("/health").await,
    ] {
        reply.refused(503, "unavailable");
    }
    api.get("/health/live").await.expect(200);
}

#[tokio::test]
async fn an_outage_lets_no_key_do_more_than_it_could_before() {
    let (world, postgres) = world_with(Setup::default()).await;
    let api = &world.api;
    api.create_products("private").await;
    world.drain().await;
    api.search("private", json!({})).await;
    let other = neighbour(&world).await;
    search_shop(&other).await.expect(200);

    let engine = json!({"engine_key": open_library(&world).await["key"], "q": "lamp"});
    let search_engine =
        async || api.with_key("").post("/api/v1/public/engines/search", &engine).await;
    search_engine().await.expect(200);
    api.delete("/api/v1/engines/library").await.expect(204);
    api.create_products("unsearched").await;
    api.create_products("unbuilt").await;
    api.search("unbuilt", json!({})).await;

    let (bound, _) = confirmed_key(&world, json!({"index": "shop"})).await;
    let (limited, _) = confirmed_key(&world, json!({"rateLimitPerMinute": 2})).await;
    let (revoked_here, id) = confirmed_key(&world, json!({})).await;
    api.delete(&format!("/v1/keys/{id}")).await.expect(204);
    let (revoked_elsewhere, id) = confirmed_key(&world, json!({})).await;
    let token = revoked_elsewhere
        .post("/v1/tokens", json!({"index": "shop", "filter_by": "price:1"}))
        .await
        .expect(201);
    let its_token = api.with_key(token["token"].as_str().unwrap());
    search_shop(&its_token).await.expect(200);
    world.store.tenancy.revoke_key(world.organization, id.parse().unwrap()).await.unwrap();
    search_shop(&revoked_elsewhere).await.expect(401);
    let (expiring, id) = confirmed_key(&world, json!({})).await;
    let id = id.parse::<penstock_wire::KeyId>().unwrap().0;
    let expire =
        format!("UPDATE api_keys SET expires_at = clock() + interval '5 s' WHERE id = '{id}'");
    world.sql.batch_execute(&expire).await.unwrap();
    search_shop(&expiring).await.expect(200);

    postgres.kill();
    search_shop(&bound).await.expect(200);
    bound.post("/v1/indexes/private/search", "").await.refused(403, "forbidden");
    assert_eq!([search_shop(&limited).await.status, search_shop(&limited).await.status], [200; 2]);
    search_shop(&limited).await.refused(429, "rate_limited");
    search_engine().await.expect(503);
    let unknown = api.with_key("a-key-that-no-one-has-made");
    for key in [&revoked_here, &revoked_elsewhere, &its_token, &unknown] {
        search_shop(key).await.refused(503, "unavailable");
    }
    for (key, index) in [(api, "unsearched"), (api, "unbuilt"), (&other, "private")] {
        key.post(&format!("/v1/indexes/{index}/search"), "").await.refused(503, "unavailable");
    }
    eventually("the key has expired", async || search_shop(&expiring).await.status == 401).await;

    postgres.restart().unwrap();
    connect(&world.database_url).await.batch_execute("DELETE FROM api_keys").await.unwrap();
    search_shop(&bound).await.refused(401, "unauthorized");
}

#[tokio::test]
async fn searches_do_not_wait_for_a_frozen_database_and_the_log_says_what_the_runbook_does() {
    let (world, postgres) = world_with(Setup::default()).await;
    open_library(&world).await;
    let log = NamedTempFile::new().unwrap();
    let mut command = world.command(&["serve", "--role", "api"]);
    command.env_remove("PENSTOCK_LOOKUP_TIMEOUT").stderr(log.reopen().unwrap());
    let served = Served::start(command).await;
    let api = Caller::new(&served.url, &world.api.key);
    let all_answer = async || statuses(&search_each_dialect(&api).await) == [200; 3];
    eventually("they are confirmed", all_answer).await;

    postgres.freeze();
    // More writes than there are connections, each of which waits for the database.
    let write = |_| Reply::try_to(api.request(Method::DELETE, "/v1/indexes/shop/documents/p000"));
    let searches = async { [all_answer().await, all_answer().await] };
    tokio::select! {
        answered = searches => assert_eq!(answered, [true; 2]),
        _ = futures_util::future::join_all((0..40).map(write)) => panic!("the searches waited as long"),
    }
    search_shop(&api.with_key("a-key-that-no-one-has-made")).await.refused(503, "unavailable");
    postgres.thaw();
    api.get("/health").await.expect(200);

    let (log, runbook) =
        (fs::read_to_string(&log).unwrap(), include_str!("../../../docs/operations.md"));
    for message in ["searches go on without the database", "the database is unavailable"] {
        assert!(log.contains(&format!(r#""message":"{message}""#)), "{log}");
        assert!(runbook.contains(&format!("`{message}`")), "{message}");
    }
    assert!(!log.contains("cannot be used"), "the runbook would have them migrate");
}

#[tokio::test]
async fn searches_go_on_while_the_database_takes_no_writes() {
    let provider = Provider::start().await;
    let embeddings_flags = &["--embeddings-url", &provider.url, "--embeddings-api-key", KEY];
    let (world, _postgres) = world_with(Setup { embeddings_flags, ..Setup::default() }).await;
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "meaning", "type": "float[]", "numDim": 8, "embed": {"from": ["title"], "model": "small"}},
    ]);
    world.api.create_index("ideas", fields).await;
    world.api.upsert("ideas", products(0..1)).await;
    world.drain().await;
    let (key, _) = confirmed_key(&world, json!({"rateLimitPerMinute": 100})).await;
    let by_meaning = json!({"q": "light", "query_by": "meaning"});
    key.search("ideas", by_meaning.clone()).await;

    // Counting a request and counting an embedding both write. They fail as they do on a full disk.
    let full = "
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER fail BEFORE INSERT OR UPDATE ON rate_buckets EXECUTE FUNCTION fail();
        CREATE TRIGGER fail BEFORE INSERT OR UPDATE ON embedding_usage EXECUTE FUNCTION fail()";
    world.sql.batch_execute(full).await.unwrap();
    for api in [&key, &world.api] {
        assert_eq!(api.search("ideas", by_meaning.clone()).await["found"], 1);
    }
}
