//! The operator's HTTP API, and what it shows.

use std::collections::BTreeSet;

use super::*;
use crate::harness::{Reply, eventually};

/// Every route with a body that it accepts, in an order in which each succeeds.
#[rustfmt::skip]
const ROUTES: &[(&str, &str)] = &[
    ("POST /migrate", ""),
    ("PUT /plans/{name}", r#"{"documents": 5}"#),
    ("GET /plans", ""),
    ("POST /organizations", r#"{"name": "Acme"}"#),
    ("GET /organizations", ""),
    ("GET /ranking", ""),
    ("POST /organizations/{id}/keys", ""),
    ("PUT /organizations/{id}/plan", r#"{"plan": null}"#),
    ("POST /organizations/{id}/top-ups", r#"{"writes": 5}"#),
    ("POST /organizations/{id}/pause", ""),
    ("POST /organizations/{id}/resume", ""),
    ("POST /organizations/{id}/move", r#"{"to": "east"}"#),
    ("GET /moves", ""),
    ("DELETE /organizations/{id}/move", ""),
    ("GET /backlog", ""),
    ("POST /reindex-all", ""),
    ("GET /orphans", ""),
    ("POST /orphans:remove", r#"{"names": []}"#),
    ("GET /clusters", ""),
    ("PATCH /clusters/{name}", r#"{"capacityBytes": 1}"#),
    ("POST /clusters/{name}/pause", ""),
    ("POST /clusters/{name}/resume", ""),
    ("POST /clusters/{name}/reset", ""),
    ("POST /clusters/{name}/drain", r#"{"to": "default"}"#),
    ("DELETE /clusters/{name}/drain", ""),
    ("DELETE /clusters/{name}", ""),
    ("POST /clusters", r#"{"name": "east", "urls": ["{url}"], "keyEnv": "EAST_KEY"}"#),
    ("DELETE /organizations/{id}", ""),
    ("DELETE /plans/{name}", ""),
];

#[test]
fn every_route_has_a_row() {
    let mut routes = penstock_api::route_list();
    routes.retain(|route| route.contains(" /v1/operator/"));
    let rows = ROUTES.iter().map(|(route, _)| route.replace(" /", " /v1/operator/"));
    assert_eq!(BTreeSet::from_iter(rows), BTreeSet::from_iter(routes));
}

#[tokio::test]
async fn every_route_takes_the_operator_s_key_and_no_other_and_is_absent_without_one() {
    let (fleet, plain) = (Fleet::with_shop(3).await, World::new().await);
    let absent = Caller::new(&format!("{}/v1/operator", plain.api.url), OPERATOR_KEY);
    for (route, body) in ROUTES {
        let route =
            route.replace("{id}", &fleet.organization.to_string()).replace("{name}", "east");
        let (method, path) = route.split_once(' ').unwrap();
        if route == "DELETE /clusters/east" {
            fleet.drain().await;
        }
        let body = body.replace("{url}", &fleet.east.url);
        let call = async |who: &Caller| who.send(method.parse().unwrap(), path, &body).await;
        for key in ["", &fleet.api.key, &OPERATOR_KEY[1..], &format!("{OPERATOR_KEY}x")] {
            call(&fleet.operator.with_key(key)).await.refused(401, "unauthorized");
        }
        for key in ["", OPERATOR_KEY, &plain.api.key] {
            call(&absent.with_key(key)).await.refused(404, "not_found");
        }
        let narrowed =
            fleet.operator.send(method.parse().unwrap(), &format!("{path}?only=x"), &body).await;
        assert!(narrowed.refused(400, "invalid_request").starts_with("only"), "{route}");
        let mut unknown: Value = serde_json::from_str(&body).unwrap_or_default();
        unknown["only"] = "x".into();
        fleet
            .operator
            .send(method.parse().unwrap(), path, unknown)
            .await
            .refused(400, "invalid_request");
        let reply = call(&fleet.operator).await;
        assert_eq!(reply.status, 200, "{route}: {}", reply.text);
    }
    fleet.api.with_key(OPERATOR_KEY).get("/v1/indexes").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_sign_up_needs_no_database() {
    let fleet = Fleet::new().await;
    fleet.operator.send(Method::PUT, "/plans/free", json!({"indexes": 1})).await.expect(200);
    let made = fleet
        .operator
        .post("/organizations", json!({"name": "O'Neill <b>", "plan": "free"}))
        .await
        .expect(200);
    let customer = fleet.api.with_key(made["adminKey"].as_str().unwrap());
    fleet.stock(&customer, "shop", 3).await;
    assert_eq!(found(&customer, "shop").await, 3);
    assert_eq!(
        customer.post("/v1/indexes", json!({"slug": "more", "fields": []})).await.json["code"],
        "quota_exceeded"
    );

    fleet
        .operator
        .delete(&format!("/organizations/{}", made["id"].as_str().unwrap()))
        .await
        .expect(200);
    customer.get("/v1/indexes").await.refused(401, "unauthorized");
}

#[tokio::test]
async fn a_request_that_could_be_misread_is_refused() {
    let fleet = Fleet::new().await;
    let other = json!({"id": fleet.tenant_on("east").await.0});
    for (path, body, reason) in [
        ("/organizations".to_owned(), json!({"name": "Acme", "clutser": "east"}), "clutser"),
        ("/organizations".to_owned(), json!({"name": ""}), "needs a name"),
        ("/organizations".to_owned(), json!({"name": "a\0b"}), "NUL"),
        ("/organizations".to_owned(), json!({"name": "Acme", "task": "reindexAll"}), "task"),
        (fleet.own("move"), other, "the path gives another"),
        (fleet.own("top-ups"), json!({"writes": "many"}), "many"),
        (fleet.own("top-ups"), json!({"writes": i64::MAX}), "at most"),
        ("/organizations/nobody/pause".to_owned(), json!({}), "org_"),
    ] {
        assert_says(&fleet.operator.post(&path, body).await.expect(400)["detail"], reason);
    }
    let repeatable =
        fleet.operator.request(Method::POST, &fleet.own("top-ups")).header("idempotency-key", "1");
    Reply::to(repeatable.body(r#"{"writes": 5}"#)).await.expect(400);
    fleet.operator.send(Method::PUT, &fleet.own("plan"), "").await.expect(400);
    fleet.operator.get("/ranking?by=size").await.expect(400);
}

#[tokio::test]
async fn organizations_are_ranked_by_each_figure() {
    let fleet = Fleet::new().await;
    let mut tenants = Vec::new();
    for _ in 0..5 {
        let (id, api) = fleet.tenant_on("east").await;
        api.create_products("shop").await;
        tenants.push((id, api));
    }
    let [failing, large, busy, late, behind] = &tenants[..] else { unreachable!() };
    failing.1.upsert("shop", json!([{"id": "a"}, {"id": "b"}])).await;
    large.1.upsert("shop", products(0..30)).await;
    busy.1.upsert("shop", products(0..45)).await;
    busy.1
        .post(
            "/v1/indexes/shop/documents:deleteByFilter",
            json!({"filter_by": "price:>4", "force": true}),
        )
        .await
        .expect(202);
    fleet.pass(10, 5).await;
    late.1.upsert("shop", products(0..1)).await;
    fleet.advance(100).await;
    behind.1.upsert("shop", products(0..9)).await;

    for (by, (id, _), field, least) in [
        ("failures", failing, "failures", 2.0),
        ("documents", large, "documents", 30.0),
        ("writes", busy, "writes", 45.0),
        ("lag", late, "lagSeconds", 100.0),
        ("backlog", behind, "backlog", 9.0),
    ] {
        let ranked = fleet.operator.get(&format!("/ranking?by={by}&limit=1")).await.expect(200);
        let [first] = &ranked["organizations"].as_array().unwrap()[..] else { panic!("{ranked}") };
        assert_eq!(&first["id"], id, "{by}");
        assert!(first[field].as_f64().unwrap() >= least, "{first}");
    }
}

#[tokio::test]
async fn a_key_shows_when_it_was_last_used_and_its_searches_write_once_a_minute() {
    let fleet = Fleet::with_shop(1).await;
    let new = json!({"name": "site", "scopes": ["search"]});
    let key = fleet.api.post("/v1/keys", new).await.expect(201);
    let site = fleet.api.with_key(key["key"].as_str().unwrap());
    let last_used = async || {
        let keys = fleet.api.get("/v1/keys").await.expect(200);
        keys["keys"].as_array().unwrap().iter().find(|it| it["id"] == key["id"]).unwrap()["lastUsedAt"].clone()
    };
    assert_eq!(last_used().await, Value::Null);
    found(&site, "shop").await;
    eventually("it is recorded", async || !last_used().await.is_null()).await;
    // Searches that came before the first record may bring a second.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    let first = last_used().await;

    for _ in 0..20 {
        found(&site, "shop").await;
    }
    assert_eq!(last_used().await, first);
    fleet.advance(120).await;
    // No search waits for the record, which this lock keeps from being written.
    let locker = crate::harness::connect(&fleet.database_url).await;
    locker.batch_execute("BEGIN; LOCK api_keys, indexes IN EXCLUSIVE MODE").await.unwrap();
    found(&site, "shop").await;
    locker.batch_execute("COMMIT").await.unwrap();
    eventually("it is recorded again", async || {
        found(&site, "shop").await;
        last_used().await.as_str() > first.as_str()
    })
    .await;
}
