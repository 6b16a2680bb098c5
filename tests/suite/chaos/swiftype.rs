//! A client of Swiftype's routes. It has no idempotency keys, and keeps naming new fields.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use rand::{RngExt, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Deployment, Progress, SITE, model::Model};

const DOCUMENTS: &str = "/api/v1/engines/site/document_types/pages/documents";

pub async fn create_type(deployment: &Deployment) {
    let (api, kind) = (&deployment.api, json!({"document_type": {"name": "pages"}}));
    api.post("/api/v1/engines", json!({"engine": {"name": "site"}})).await.expect(200);
    api.post("/api/v1/engines/site/document_types", kind).await.expect(200);
}

pub async fn publish(
    deployment: Arc<Deployment>,
    progress: Arc<Progress>,
    mut random: StdRng,
) -> Model {
    let mut model = Model::default();
    for step in (1_u64..).take_while(|_| !progress.stop.is_cancelled()) {
        let (destroy, field) = (random.random_bool(0.2), format!("field{}", step.isqrt()));
        let plan = |_| {
            let id = format!("page-{}", step + random.random_range(0..100));
            let stored = json!({"id": id, "step": [step], &field: [step]});
            model.set((SITE, id.clone()), 0, (!destroy).then_some(stored));
            let fields =
                ["step", &field].map(|n| json!({"name": n, "type": "integer", "value": step}));
            if destroy { id.into() } else { json!({"external_id": id, "fields": fields}) }
        };
        let body = json!({"documents": (0..10).map(plan).collect::<Value>()});
        let (route, status) =
            if destroy { ("bulk_destroy", 200) } else { ("async_bulk_create_or_update", 202) };
        let (path, key) = (format!("{DOCUMENTS}/{route}"), format!("site-{step}"));
        deployment.send_with_retries(Method::POST, &path, &body, &key).await.expect(status);
        progress.writes.fetch_add(10, Relaxed);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    model
}
