//! Creates, changes, lists and drops collections and aliases. Every call is safe to repeat.

use std::{collections::HashMap, time::Instant};

use penstock_wire::{CollectionId, Field};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{Error, Result, Target, Typesense, definition, http::Call, names, release::Release};

/// Whether a call to create a collection has made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Creation {
    Created,
    /// The name is a UUID, so it is from an earlier attempt, whose schema may have been older.
    Existed,
}

impl Typesense {
    pub async fn create_collection(
        &self,
        target: Target<'_>,
        deadline: Instant,
    ) -> Result<Creation> {
        let body = definition::collection(target, self.release_for(target, deadline).await?);
        let call = Call::new(Method::POST, &["collections"]).body(body.to_string());
        match self.send(call, deadline).await {
            Ok(_) => Ok(Creation::Created),
            Err(Error::AlreadyExists) => Ok(Creation::Existed),
            Err(error) => Err(error),
        }
    }

    /// Adds the fields that the collection lacks. Fails with `BadRequest` if it has one with another
    /// type, or holds a document that does not fit one.
    pub async fn add_missing_fields(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        // Waits for any earlier attempt that is still being applied, so that its fields are seen.
        self.probe(target, deadline).await?;
        let path = ["collections", &target.collection.to_string()];
        let existing: Value = self.get(&path, deadline).await?;
        let types: HashMap<_, _> =
            items(&existing["fields"]).map(|it| (&it["name"], &it["type"])).collect();
        let mut missing = Vec::new();
        for field in definition::fields(target.schema, self.release_for(target, deadline).await?) {
            match types.get(&field["name"]) {
                None => missing.push(field),
                Some(existing) if **existing == field["type"] => {}
                Some(_) => {
                    return Err(Error::BadRequest(format!("{} has another type", field["name"])));
                }
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let body = json!({"fields": missing}).to_string();
        self.send(Call::new(Method::PATCH, &path).body(body), deadline).await.map(drop)
    }

    /// A warning for each option in the schema that this server lacks, and so is not given.
    pub async fn lacking_options(
        &self,
        target: Target<'_>,
        deadline: Instant,
    ) -> Result<Vec<String>> {
        Ok(definition::warnings(target.schema, self.release_for(target, deadline).await?))
    }

    /// The release to write a schema for. Few schemas need a call.
    async fn release_for(&self, target: Target<'_>, deadline: Instant) -> Result<Release> {
        match definition::depends_on_release(target.schema) {
            true => self.release(deadline).await,
            false => Ok(Release::V30),
        }
    }

    /// Fetches the fields that Typesense has detected inside the objects of a collection from before
    /// Penstock found their types.
    pub async fn detected_fields(&self, id: CollectionId, deadline: Instant) -> Result<Vec<Field>> {
        let collection: Value = self.get(&["collections", &id.to_string()], deadline).await?;
        let leaf = |detected: &Value| {
            let name =
                names::callers_key(detected["name"].as_str()?).filter(|it| it.contains('.'))?;
            let mut field =
                Field::new(name, detected["type"].as_str()?.to_owned().try_into().ok()?);
            (field.facet, field.optional) = (detected["facet"] == true, true);
            Some(field)
        };
        Ok(items(&collection["fields"]).filter_map(leaf).collect())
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
        self.remove(&["collections", &collection.to_string()], deadline).await?;
        self.drop_rule_sets(collection, deadline).await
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
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The collection's id, if its name is spelled exactly as Penstock spells one.
fn collection_id(name: &Value) -> Option<CollectionId> {
    name.as_str()?.parse().ok().filter(|id: &CollectionId| *name == id.to_string())
}
