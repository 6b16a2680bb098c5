//! A client of Typesense's routes. It writes through an alias in every way that they have, and now and
//! then loads a new collection, moves the alias and drops the old collection.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use rand::{RngExt, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Deployment, Progress, SWAPPED, model::Model};
use crate::harness::Reply;

const STEPS_PER_COLLECTION: u64 = 120;
const GROUPS: u64 = 10;

fn collection(generation: u64) -> String {
    format!("Swapped.{generation}")
}

/// Creates a collection with these documents, and gives it the alias.
pub async fn swap_in(deployment: &Deployment, generation: u64, documents: String) {
    let name = collection(generation);
    let schema = json!({"name": name, "fields": [{"name": ".*", "type": "auto"}]});
    for (method, path, body) in [
        (Method::POST, "/collections".to_owned(), schema.to_string()),
        (Method::POST, format!("/collections/{name}/documents/import"), documents),
        (Method::PUT, format!("/aliases/{SWAPPED}"), json!({"collection_name": name}).to_string()),
    ] {
        let reply =
            deployment.send_with_retries(method, &path, &body, &format!("{name}{path}")).await;
        assert!(reply.status < 300 && !reply.text.contains(r#""success":false"#), "{}", reply.text);
    }
}

struct Client {
    deployment: Arc<Deployment>,
    model: Model,
    step: u64,
}

pub async fn write(
    deployment: Arc<Deployment>,
    progress: Arc<Progress>,
    mut random: StdRng,
) -> Model {
    let mut client = Client { deployment, model: Model::default(), step: 0 };
    while !progress.stop.is_cancelled() {
        client.step += 1;
        let id = |random: &mut StdRng| {
            format!("swapped-{}", client.step / 2 + random.random_range(0..40))
        };
        let (ids, group) = ([(); 10].map(|()| id(&mut random)), random.random_range(0..GROUPS));
        match random.random_range(0..10) {
            _ if client.step.is_multiple_of(STEPS_PER_COLLECTION) => client.swap().await,
            0..=2 => client.import("upsert", &ids, group).await,
            3 => client.import("emplace", &ids, group).await,
            4..=6 => client.increment(&ids[0]).await,
            7 => client.delete(&ids[0]).await,
            8 => client.write_group(group, None).await,
            _ => client.write_group(group, Some(json!({"mark": client.step}))).await,
        }
        progress.writes.fetch_add(1, Relaxed);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    client.model
}

impl Client {
    async fn send(&self, method: Method, rest: &str, body: String, attempt: u64) -> Reply {
        let path = format!("/collections/{SWAPPED}/documents{rest}");
        let key = format!("swapped-{}-{attempt}", self.step);
        self.deployment.send_with_retries(method, &path, &body, &key).await
    }

    fn documents(&self) -> impl Iterator<Item = &Value> {
        self.model.documents.values().filter_map(|(_, document)| document.as_ref())
    }

    fn set(&mut self, id: &str, document: Option<Value>) {
        self.model.set((SWAPPED, id.to_owned()), 0, document);
    }

    async fn import(&mut self, action: &str, ids: &[String], group: u64) {
        let mut lines = Vec::new();
        for id in ids {
            let kept = self.model.get(SWAPPED, id).filter(|_| action == "emplace");
            let mut document = kept.cloned().unwrap_or_else(|| json!({"id": id}));
            (document["step"], document["group"]) = (self.step.into(), group.into());
            self.set(id, Some(document));
            lines.push(json!({"id": id, "step": self.step, "group": group}).to_string());
        }
        let reply =
            self.send(Method::POST, &format!("/import?action={action}"), lines.join("\n"), 0).await;
        assert_eq!(reply.text, vec![r#"{"success":true}"#; ids.len()].join("\n"));
    }

    async fn increment(&mut self, id: &str) {
        let patch = json!({"$operations": {"increment": {"likes": 1}}});
        let reply = self.send(Method::PATCH, &format!("/{id}"), patch.to_string(), 0).await;
        let Some(mut document) = self.model.get(SWAPPED, id).cloned() else {
            return drop(reply.expect(404));
        };
        document["likes"] = (document["likes"].as_u64().unwrap_or(0) + 1).into();
        assert_eq!(reply.expect(200), document);
        self.set(id, Some(document));
    }

    async fn delete(&mut self, id: &str) {
        let reply = self.send(Method::DELETE, &format!("/{id}"), String::new(), 0).await;
        reply.expect(if self.model.get(SWAPPED, id).is_some() { 200 } else { 404 });
        self.set(id, None);
    }

    /// Patches or deletes by filter. A request that was cut off is sent again under a new key.
    async fn write_group(&mut self, group: u64, patch: Option<Value>) {
        let method = if patch.is_some() { Method::PATCH } else { Method::DELETE };
        let (query, body) =
            (format!("?filter_by=group:{group}&validate_field_names=false"), json!(patch));
        for attempt in 0.. {
            let reply = self.send(method.clone(), &query, body.to_string(), attempt).await;
            if reply.status != 409 {
                reply.expect(200);
                break;
            }
        }
        let matching = Vec::from_iter(self.documents().filter(|it| it["group"] == group).cloned());
        for mut document in matching {
            let id = document["id"].as_str().unwrap().to_owned();
            document["mark"] = body["mark"].clone();
            self.set(&id, patch.is_some().then_some(document));
        }
    }

    async fn swap(&mut self) {
        let generation = self.step / STEPS_PER_COLLECTION;
        let lines = Vec::from_iter(self.documents().map(Value::to_string)).join("\n");
        swap_in(&self.deployment, generation, lines).await;
        let old = format!("/collections/{}", collection(generation - 1));
        let dropped = self.deployment.send_with_retries(Method::DELETE, &old, &"", &old).await;
        assert!(matches!(dropped.status, 200 | 404), "{}", dropped.text);
    }
}
