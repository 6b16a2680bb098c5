//! Tenants see only their own data, stay within their plans and take fair turns.

mod allowance;
mod fairness;
mod filters;
mod keys;
mod quota;
mod routes;
mod search;
mod stripes;
mod tokens;

use serde_json::{Value, json};

use crate::harness::Caller;

/// A caller with a new key, which is a search key unless `options` say otherwise.
async fn new_key(admin: &Caller, options: Value) -> Caller {
    let mut body = json!({"name": "test", "scopes": ["search"]});
    body.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    admin.with_key(admin.post("/v1/keys", body).await.expect(201)["key"].as_str().unwrap())
}

async fn new_token(signer: &Caller, filter: &str) -> Caller {
    let token = signer.post("/v1/tokens", json!({"index": "shop", "filter_by": filter})).await;
    signer.with_key(token.expect(201)["token"].as_str().unwrap())
}

fn ids(documents: &[Value]) -> Vec<&str> {
    documents.iter().map(|document| document["id"].as_str().unwrap()).collect()
}
