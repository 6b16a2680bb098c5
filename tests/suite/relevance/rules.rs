//! Synonyms and curations are stored in PostgreSQL, applied by the worker and checked by the audit.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::harness::{Call, Fault};

/// An index with a synonym and a pin, which make `couch` find `c/3`, and then `a`.
async fn curated_shop() -> World {
    let documents = json!([{"id": "a", "name": "Sofa"}, {"id": "b", "name": "T-shirt"}, {"id": "c/3", "name": "Lamp"}]);
    let world = shop(json!([{"name": "name", "type": "string"}]), documents).await;
    for (path, body) in [("synonyms/seats", seats()), ("curations/lamp%20first", pin())] {
        let job = put_rule(&world, path, body).await;
        assert_eq!([&job["kind"], &job["status"]], ["rule", "complete"]);
    }
    world
}

fn seats() -> Value {
    json!({"synonyms": ["Sofa", "couch", "love seat"]})
}

fn pin() -> Value {
    json!({"rule": {"query": "couch", "match": "exact"}, "includes": [{"id": "c/3", "position": 1}]})
}

async fn couch(world: &World) -> String {
    hits(&world.api, json!({"q": "couch"})).await
}

/// The path of the live collection's rules in Typesense, which up to 29 is under the collection.
async fn in_typesense(world: &World, kind: &str) -> String {
    let collection = world.collection("live").await;
    match (world.typesense_release().await >= 30, kind) {
        (true, _) => format!("/{kind}_sets/{collection}_{kind}s_index/items"),
        (false, "synonym") => format!("/collections/{collection}/synonyms"),
        (false, _) => format!("/collections/{collection}/overrides"),
    }
}

#[tokio::test]
async fn they_outlive_a_reindex_and_a_loss_with_no_search_left_without_them() {
    let world = curated_shop().await;
    world.api.post(&format!("{SHOP}/reindex"), "").await.expect(202);
    while world.worker.turn().await.unwrap() {
        assert_eq!(couch(&world).await, "c/3 a");
    }
    lose_collection(&world).await;
    assert_eq!(couch(&world).await, "c/3 a");
    assert_eq!(hits(&world.api, json!({"q": "couch", "enable_overrides": false})).await, "a");
    assert_eq!(hits(&world.api, json!({"q": "couch", "enable_curations": false})).await, "a");
}

#[tokio::test]
async fn they_are_read_listed_replaced_and_deleted() {
    let world = curated_shop().await;
    let mut stored = pin();
    stored["id"] = "lamp first".into();
    assert_eq!(world.api.get(&format!("{SHOP}/curations/lamp%20first")).await.expect(200), stored);
    put_rule(&world, "synonyms/tops", json!({"root": "tee", "synonyms": ["t-shirt"]})).await;
    assert_eq!(found(&world, json!({"q": "tee", "num_typos": 0})).await, "b");
    let page = world.api.get(&format!("{SHOP}/synonyms?limit=1")).await.expect(200);
    let rest = world
        .api
        .get(&format!("{SHOP}/synonyms?cursor={}", page["next"].as_str().unwrap()))
        .await
        .json;
    assert_eq!(
        [&page["synonyms"][0]["id"], &rest["synonyms"][0]["id"], &rest["next"]],
        [&json!("seats"), &json!("tops"), &Value::Null]
    );

    put_rule(&world, "synonyms/seats", json!({"synonyms": ["couch", "shirt"]})).await;
    assert_eq!(couch(&world).await, "c/3 b");
    for path in ["synonyms/seats", "curations/lamp%20first"].map(|path| format!("{SHOP}/{path}")) {
        let job = world.api.delete(&path).await.expect(202);
        world.api.get(&path).await.refused(404, "not_found");
        world.api.delete(&path).await.refused(404, "not_found");
        assert_eq!(finish(&world, &job).await["status"], "complete");
    }
    assert_eq!(couch(&world).await, "");
    assert_eq!(world.count("rules").await, 1);
}

#[tokio::test]
async fn a_change_is_accepted_while_typesense_is_down_and_is_pending_until_it_applies() {
    let world = curated_shop().await;
    world.proxy.script(|_| Fault::Status(503));
    world.proxy.take_calls();
    let mut jobs = Vec::new();
    for n in 0..150 {
        let body = json!({"root": format!("word{n}x"), "synonyms": ["lamp"]});
        jobs.push(
            world.api.send(Method::PUT, &format!("{SHOP}/synonyms/{n}"), body).await.expect(202),
        );
    }
    assert!(world.proxy.take_calls().is_empty());
    world.pass(600, 20).await;
    assert_eq!(world.api.job(&jobs[0]).await["status"], "pending");

    world.proxy.once(|call: &Call| call.path.ends_with("/120"), Fault::Cut);
    assert_eq!(finish(&world, &jobs[0]).await["status"], "complete");
    assert_eq!(world.count("runs WHERE ended_at IS NULL OR error IS NOT NULL").await, 0);
    assert_eq!(found(&world, json!({"q": "word149x", "num_typos": 0})).await, "c/3");
}

#[tokio::test]
async fn a_change_at_any_moment_of_a_reindex_outlives_the_switch() {
    let world = curated_shop().await;
    for turns in 0..8 {
        let job = world.api.post(&format!("{SHOP}/reindex"), "").await.expect(202);
        for _ in 0..turns {
            world.worker.turn().await.unwrap();
        }
        let path = format!("{SHOP}/synonyms/seats");
        match turns % 2 {
            0 => world.api.delete(&path).await.expect(202),
            _ => world.api.send(Method::PUT, &path, seats()).await.expect(202),
        };
        finish(&world, &job).await;
        assert_eq!(couch(&world).await, ["c/3", "c/3 a"][turns % 2], "after {turns} turns");
    }
}

#[tokio::test]
async fn an_audit_repairs_those_that_are_missing_changed_or_stray() {
    let world = curated_shop().await;
    let full = json!({
        "rule": {"query": "Sale!", "match": "contains", "filter_by": "name:=Lamp"}, "filter_by": "name:lamp",
        "excludes": [{"id": "a"}], "stop_processing": false, "effective_to_ts": 4_000_000_000_u64,
    });
    put_rule(&world, "curations/full", full).await;
    put_rule(
        &world,
        "synonyms/full",
        json!({"root": "C++", "synonyms": ["Café"], "symbols_to_index": ["+"]}),
    )
    .await;
    assert_eq!(audit(&world).await["progress"]["rules"], 0);

    let (synonyms, curations) =
        (in_typesense(&world, "synonym").await, in_typesense(&world, "curation").await);
    let mut changed = pin();
    changed["includes"][0]["id"] = "b".into();
    world.typesense(Method::DELETE, &format!("{synonyms}/seats"), "").await.expect(200);
    world.typesense(Method::PUT, &format!("{curations}/lamp~20first"), changed).await.expect(200);
    world
        .typesense(
            Method::PUT,
            &format!("{synonyms}/stray"),
            json!({"synonyms": ["couch", "lamp"]}),
        )
        .await
        .expect(200);
    assert_eq!(couch(&world).await, "b c/3");
    assert_eq!(audit(&world).await["progress"]["rules"], 3);
    assert_eq!(couch(&world).await, "c/3 a");
    assert_eq!(audit(&world).await["progress"]["rules"], 0);
}

#[tokio::test]
async fn those_that_were_set_directly_on_an_old_collection_are_kept() {
    let world = World::new().await;
    create(&world, json!([{"name": "name", "type": "string"}])).await;
    world.sql.batch_execute("UPDATE collections SET layout = 1").await.unwrap();
    store(&world, json!([{"id": "a", "name": "Sofa"}, {"id": "c/3", "name": "Lamp"}])).await;
    // Release 30 has sets only once something has made them.
    put_rule(&world, "synonyms/own", json!({"synonyms": ["light", "lamp"]})).await;
    let direct = pin().to_string().replace("c/3", "c~2f3");
    world
        .typesense(Method::PUT, &format!("{}/pin", in_typesense(&world, "curation").await), direct)
        .await
        .expect(200);
    world
        .typesense(
            Method::PUT,
            &format!("{}/seats", in_typesense(&world, "synonym").await),
            seats(),
        )
        .await
        .expect(200);

    audit(&world).await;
    world.maintain().await;
    world.pass(4, 2).await;
    assert_eq!(world.count("collections WHERE state = 'live' AND layout = 2").await, 1);
    assert_eq!(couch(&world).await, "c/3 a");
    assert_eq!(
        world.api.get(&format!("{SHOP}/curations/pin")).await.expect(200)["includes"],
        pin()["includes"]
    );
}

#[tokio::test]
async fn one_that_a_collection_cannot_take_is_reported_and_kept() {
    let world = curated_shop().await;
    let tagged = json!({"rule": {"tags": ["sale"]}, "includes": [{"id": "b", "position": 1}], "metadata": {"banner": 1}});
    let job = put_rule(&world, "curations/tagged", tagged).await;
    if world.typesense_release().await >= 26 {
        let answer = world.api.search("shop", json!({"q": "sofa", "curation_tags": "sale"})).await;
        assert_eq!(
            (&answer["hits"][0]["document"]["id"], &answer["metadata"]["banner"]),
            (&json!("b"), &json!(1))
        );
    } else {
        assert!(job["error"]["message"].as_str().unwrap().contains("needs Typesense 26"), "{job}");
        assert_eq!(index(&world).await["warnings"], json!([job["error"]["message"]]));
    }
    finish(&world, &world.api.delete(&format!("{SHOP}/curations/tagged")).await.expect(202)).await;

    let narrowing = json!({"rule": {"query": "any", "match": "exact"}, "filter_by": "name:=lamp"});
    put_rule(&world, "curations/narrow", narrowing).await;
    assert_eq!(reindex(&world, json!({"fields": []})).await["status"], "complete");
    assert!(
        index(&world).await["warnings"][0].as_str().unwrap().contains(r#"the curation "narrow""#)
    );
    reindex(&world, json!({"rollback": true})).await;
    assert_eq!(
        (index(&world).await["warnings"].take(), found(&world, json!({"q": "any"})).await),
        (json!([]), "c/3".into())
    );
}

#[tokio::test]
async fn a_body_that_would_not_do_what_it_says_is_refused() {
    let world = curated_shop().await;
    let rule = json!({"query": "a", "match": "exact"});
    for (kind, body, reason) in [
        ("synonyms", json!({"synonyms": []}), "at least one"),
        ("synonyms", json!({"synonyms": ["a", "!!"]}), "a letter"),
        ("synonyms", json!({"synonyms": ["a"], "rooot": "b"}), "rooot"),
        ("synonyms", json!({"synonyms": ["a"], "id": "other"}), "differs"),
        ("curations", json!({"rule": {"query": "a"}, "sort_by": "name:asc"}), "its match"),
        ("curations", json!({"rule": rule}), "give includes"),
        ("curations", json!({"rule": rule, "includes": [{"id": "a", "position": 0}]}), "from 1"),
        ("curations", json!({"rule": rule, "filter_by": "tenantId:x"}), "does not declare"),
        ("curations", json!({"rule": rule, "filter_by": "$other(a:1)"}), "no joins"),
        (
            "curations",
            json!({"rule": {"query": "{_ps_symbols}", "match": "exact"}, "replace_query": "a"}),
            "does not declare",
        ),
    ] {
        let reply = world.api.send(Method::PUT, &format!("{SHOP}/{kind}/new"), &body).await;
        assert!(reply.refused(400, "invalid_request").contains(reason), "{body}: {}", reply.text);
    }
    let large = json!({"synonyms": ["a".repeat(70_000)]});
    world
        .api
        .send(Method::PUT, &format!("{SHOP}/synonyms/new"), large)
        .await
        .refused(413, "payload_too_large");
}
