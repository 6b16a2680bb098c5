//! A client that keeps an index up to date by full syncs, with a live edit inside each.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use rand::{RngExt, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Deployment, Progress, SYNCED, model::Model};

pub async fn sync(
    deployment: Arc<Deployment>,
    progress: Arc<Progress>,
    mut random: StdRng,
) -> Model {
    let mut model = Model::default();
    for round in 1.. {
        let post = async |path: &str, body: Value, part: &str| {
            deployment
                .send_with_retries(Method::POST, path, &body, &format!("sync-{round}-{part}"))
                .await
        };
        let sync =
            post(&format!("/v1/indexes/{SYNCED}/syncs"), json!({}), "open").await.expect(201);
        let sync = sync["syncId"].as_str().unwrap();

        let mut catalogue = Vec::new();
        for n in 0..600 {
            let id = format!("item-{n}");
            let changed = json!({"id": id, "step": round});
            let document = match random.random_range(0..10) {
                0 => None,
                1 => Some(changed),
                _ => model.get(SYNCED, &id).cloned().or(Some(changed)),
            };
            model.set((SYNCED, id), 0, document.clone());
            catalogue.extend(document);
        }
        for (number, page) in catalogue.chunks(150).enumerate() {
            let query = if number == 1 { String::new() } else { format!("?sync={sync}") };
            let path = format!("/v1/indexes/{SYNCED}/documents:batch{query}");
            let job = post(&path, json!({"documents": page}), &number.to_string()).await;
            model.expect_job(&job.expect(202), 0);
            progress.writes.fetch_add(page.len() as u64, Relaxed);
        }
        let job = post(&format!("/v1/syncs/{sync}/commit"), json!({}), "commit").await.expect(202);
        model.expect_job(&job, 0);
        let wait = format!("{}?wait=1", job["links"]["self"].as_str().unwrap());
        while !progress.stop.is_cancelled() {
            if deployment.read(&wait).await["status"] != "pending" {
                break;
            }
        }
        if progress.stop.is_cancelled() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    model
}
