//! Creates, changes, lists and drops collections and aliases. Every call is safe to repeat.

use std::{collections::HashMap, time::Instant};

use penstock_domain::layout::Layout;
use penstock_wire::{CollectionId, Field, FieldType, Kind};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{Error, Result, Target, Typesense, http::Call, names};

/// The type of each field of a collection, by its name in Typesense, such as `maker.zip`.
pub type LeafTypes = HashMap<String, FieldType>;

impl Typesense {
    pub async fn create_collection(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        let declared = target.schema.fields();
        let mut internal = vec![
            json!({"name": names::TENANT, "type": "string"}),
            json!({"name": names::EXACT, "type": "int64[]", "optional": true}),
            json!({"name": names::SLOT, "type": "int32", "optional": true, "sort": false}),
        ];
        if target.layout == Layout::FoldedDigests {
            internal.push(json!({"name": names::SYMBOLS, "type": "string[]", "optional": true}));
        }
        let body = json!({
            "name": target.collection,
            "fields": declared.iter().map(field_definition).chain(internal).collect::<Value>(),
            "enable_nested_fields": declared.iter().any(|f| f.field_type.kind == Kind::Object),
        });
        let call = Call::new(Method::POST, &["collections"]).body(body.to_string());
        // The name is a UUID, so an existing collection is from an earlier attempt at this call.
        match self.send(call, deadline).await {
            Ok(_) | Err(Error::AlreadyExists) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Adds the declared fields that the collection lacks. Typesense refuses a field that it has
    /// already, and one whose type conflicts with a document that it holds.
    pub async fn add_missing_fields(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        // Waits for any earlier attempt that is still being applied, so that its fields are seen.
        self.probe(target, deadline).await?;
        let path = ["collections", &target.collection.to_string()];
        let existing: Value = self.get(&path, deadline).await?;
        let mut missing: Vec<_> = target.schema.fields().iter().map(field_definition).collect();
        missing.retain(|field| !items(&existing["fields"]).any(|it| it["name"] == field["name"]));
        if missing.is_empty() {
            return Ok(());
        }
        let body = json!({"fields": missing}).to_string();
        self.send(Call::new(Method::PATCH, &path).body(body), deadline).await.map(drop)
    }

    /// Fetches the field types. Inside an object, each is that of the first value Typesense saw.
    pub async fn leaf_types(&self, id: CollectionId, deadline: Instant) -> Result<LeafTypes> {
        let collection: Value = self.get(&["collections", &id.to_string()], deadline).await?;
        let typed = |field: &Value| {
            let field_type = field["type"].as_str()?.to_owned().try_into().ok()?;
            Some((field["name"].as_str()?.to_owned(), field_type))
        };
        Ok(items(&collection["fields"]).filter_map(typed).collect())
    }

    /// Lists Penstock's collections in the whole cluster, with the number of documents in each.
    pub async fn collection_sizes(&self, deadline: Instant) -> Result<HashMap<CollectionId, u64>> {
        let listed: Vec<Value> = self.get(&["collections"], deadline).await?;
        let size = |it: &Value| collection_id(&it["name"]).zip(it["num_documents"].as_u64());
        Ok(listed.iter().filter_map(size).collect())
    }

    /// Lists the aliases that point to each of Penstock's collections.
    pub async fn aliases(&self, deadline: Instant) -> Result<HashMap<CollectionId, Vec<String>>> {
        let listed: Value = self.get(&["aliases"], deadline).await?;
        let mut aliases = HashMap::<_, Vec<_>>::new();
        for alias in items(&listed["aliases"]) {
            if let Some(id) = collection_id(&alias["collection_name"]) {
                aliases.entry(id).or_default().extend(alias["name"].as_str().map(String::from));
            }
        }
        Ok(aliases)
    }

    pub async fn drop_collection(&self, collection: CollectionId, deadline: Instant) -> Result<()> {
        self.remove(&["collections", &collection.to_string()], deadline).await
    }

    /// Points an alias at a collection atomically, or removes the alias if given `None`.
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

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The collection's id, if its name is spelled exactly as Penstock spells one.
fn collection_id(name: &Value) -> Option<CollectionId> {
    name.as_str()?.parse().ok().filter(|id: &CollectionId| *name == id.to_string())
}

fn field_definition(field: &Field) -> Value {
    let mut definition = json!({
        "name": names::stored_key(&field.name),
        "type": field.field_type,
        "facet": field.facet,
        // Objects are optional, as Typesense takes `[]` for a missing field. Penstock checks them.
        "optional": field.optional || field.embed.is_some() || field.field_type.kind == Kind::Object,
    });
    if let Some(sort) = field.sort {
        definition["sort"] = sort.into();
    }
    if let Some(dimensions) = field.num_dim {
        definition["num_dim"] = dimensions.into();
    }
    definition
}
