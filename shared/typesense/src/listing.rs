//! Lists the collections and aliases of a whole cluster. Names that are not Penstock's are left out.

use std::{collections::HashMap, time::Instant};

use penstock_wire::CollectionId;
use reqwest::Method;
use serde::Deserialize;

use crate::{Result, Typesense, http::Call};

impl Typesense {
    /// How many documents each collection holds.
    pub async fn collection_sizes(&self, deadline: Instant) -> Result<HashMap<CollectionId, u64>> {
        #[derive(Deserialize)]
        struct Collection {
            name: String,
            num_documents: u64,
        }
        let answer = self.send(Call::new(Method::GET, &["collections"]), deadline).await?;
        let listed: Vec<Collection> = serde_json::from_slice(&answer)?;
        Ok(listed.iter().filter_map(|it| Some((ours(&it.name)?, it.num_documents))).collect())
    }

    /// The aliases that point to each collection.
    pub async fn aliases(&self, deadline: Instant) -> Result<HashMap<CollectionId, Vec<String>>> {
        #[derive(Deserialize)]
        struct Listed {
            aliases: Vec<Alias>,
        }
        #[derive(Deserialize)]
        struct Alias {
            name: String,
            collection_name: String,
        }
        let answer = self.send(Call::new(Method::GET, &["aliases"]), deadline).await?;
        let mut aliases = HashMap::<_, Vec<_>>::new();
        for alias in serde_json::from_slice::<Listed>(&answer)?.aliases {
            if let Some(collection) = ours(&alias.collection_name) {
                aliases.entry(collection).or_default().push(alias.name);
            }
        }
        Ok(aliases)
    }
}

/// The collection's id, if its name is spelled exactly as Penstock spells one.
fn ours(name: &str) -> Option<CollectionId> {
    name.parse().ok().filter(|id: &CollectionId| id.to_string() == name)
}
