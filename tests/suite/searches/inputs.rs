//! No route passes over a parameter, a body or a condition that it does not read.

use reqwest::Method;
use serde_json::json;

use super::shop;
use crate::harness::Reply;

#[tokio::test]
async fn every_route_refuses_what_it_would_not_read() {
    let world = shop(&["title:string"], json!([{"id": "a", "title": "Lamp"}])).await;
    let (api, mut routes) = (&world.api, 0);
    for (path, methods) in penstock_api::openapi()["paths"].as_object().unwrap() {
        let path = path.replace("{index}", "shop").replace("{id}", "a");
        for (method, operation) in methods.as_object().unwrap() {
            let is_tenant_s = path.starts_with("/v1/") && !path.starts_with("/v1/operator/");
            if !is_tenant_s || path == "/v1/multi_search" {
                continue;
            }
            let method: Method = method.to_uppercase().parse().unwrap();
            let example = &operation["requestBody"]["content"]["application/json"]["example"];
            let reply = api.send(method.clone(), &format!("{path}?filter_by=id:b"), example).await;
            assert!(reply.refused(400, "invalid_request").starts_with("filter_by"), "{path}");

            // A document may have any key, and what is committed or undone has to exist.
            let is_document =
                matches!(method, Method::PUT | Method::PATCH) && path.contains("/doc");
            if !is_document && !path.ends_with("/commit") && !path.ends_with("/undo") {
                let mut body = example.clone();
                body["where"] = "id:b".into();
                let reply = api.send(method.clone(), &path, body).await;
                assert_eq!(reply.status, 400, "{method} {path}: {}", reply.text);
            }
            if method != Method::GET {
                let request = api.request(method, &path).header("if-match", "\"7\"").json(example);
                assert!(Reply::to(request).await.refused(400, "invalid_request").contains("if-"));
            }
            routes += 1;
        }
    }
    assert!(routes > 30);
    api.get("/v1/indexes/shop/jobs?status=failed").await.refused(400, "invalid_request");
    assert_eq!(world.count("jobs").await, 1, "a refused request made a job");
    assert_eq!(api.searchable("shop").await, json!([{"id": "a", "title": "Lamp"}]));
}

#[tokio::test]
async fn a_delete_with_a_misspelt_version_deletes_nothing() {
    let world = shop(&["title:string"], json!([{"id": "a", "_version": 10}])).await;
    let job = world.api.remove("shop", json!([{"id": "a", "version": 5}])).await;
    let error = &job["receipts"][0]["errors"][0];
    assert_eq!([&error["code"], &error["field"]], ["invalid_key", "version"]);
    world.api.delete("/v1/indexes/shop/documents/a?version=5").await.expect(400);
    world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    world.api.get("/v1/indexes/shop/documents/a").await.expect(200);

    let whole_row = world.api.remove("shop", json!([{"id": "a", "title": "Lamp"}])).await;
    assert_eq!(whole_row["receipts"][0]["result"], "deleted");
}
