//! Collections and aliases. Every call may be repeated.

use std::time::Instant;

use penstock_domain::layout::Layout;
use penstock_wire::{CollectionId, Field, Kind};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{Error, Result, Target, Typesense, http::Call, names};

impl Typesense {
    pub async fn create_collection(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        let declared = target.schema.fields();
        let mut ours = vec![
            json!({"name": names::TENANT, "type": "string"}),
            json!({"name": names::EXACT, "type": "int64[]", "optional": true}),
            json!({"name": names::SLOT, "type": "int32", "optional": true, "sort": false}),
        ];
        if target.layout == Layout::FoldedDigests {
            ours.push(json!({"name": names::SYMBOLS, "type": "string[]", "optional": true}));
        }
        let body = json!({
            "name": target.collection,
            "fields": declared.iter().map(error_chain).chain(ours).collect::<Value>(),
            "enable_nested_fields": declared.iter().any(|f| f.field_type.kind == Kind::Object),
        });
        let call = Call::new(Method::POST, &["collections"]).body(body.to_string());
        // The name is a UUID, so one that exists is from an earlier try at this same call.
        match self.send(call, deadline).await {
            Ok(_) | Err(Error::AlreadyExists) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Typesense refuses a field that it has already, and one that a document of its own misfits.
    pub async fn add_missing_fields(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        // An earlier try may still be at work, and has to show in what is read next.
        self.probe(target, deadline).await?;
        let path = ["collections", &target.collection.to_string()];
        let held = self.send(Call::new(Method::GET, &path), deadline).await?;
        let held: Value = serde_json::from_slice(&held)?;
        let is_held = |field: &Value| {
            held["fields"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|held| held["name"] == field["name"])
        };
        let missing =
            target.schema.fields().iter().map(error_chain).filter(|field| !is_held(field));
        let missing: Vec<_> = missing.collect();
        if missing.is_empty() {
            return Ok(());
        }
        let body = json!({"fields": missing}).to_string();
        self.send(Call::new(Method::PATCH, &path).body(body), deadline).await.map(drop)
    }

    pub async fn drop_collection(&self, collection: CollectionId, deadline: Instant) -> Result<()> {
        self.remove(&["collections", &collection.to_string()], deadline).await
    }

    /// Moves the alias in one step, or removes it.
    pub async fn point_alias(
        &self,
        alias: &str,
        collection: Option<CollectionId>,
        deadline: Instant,
    ) -> Result<()> {
        let path = ["aliases", alias];
        let Some(collection) = collection else { return self.remove(&path, deadline).await };
        let body = json!({"collection_name": collection}).to_string();
        self.send(Call::new(Method::PUT, &path).body(body), deadline).await.map(drop)
    }

    async fn remove(&self, path: &[&str], deadline: Instant) -> Result<()> {
        match self.send(Call::new(Method::DELETE, path), deadline).await {
            Ok(_) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn error_chain(field: &Field) -> Value {
    let mut described = json!({
        "name": names::stored_key(&field.name),
        "type": field.field_type,
        "facet": field.facet,
        // Typesense takes an empty list of objects for a missing field. Writes are checked already.
        "optional": field.optional || field.embed.is_some() || field.field_type.kind == Kind::Object,
    });
    if let Some(sort) = field.sort {
        described["sort"] = sort.into();
    }
    if let Some(dimensions) = field.num_dim {
        described["num_dim"] = dimensions.into();
    }
    described
}
