//! Creating, reading, deleting and searching indexes.

use penstock_wire::NewIndex;
use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Client, Field, Index, IndexOptions, Pages, Result,
    request::{idempotent, invalid_index},
};

impl Client {
    /// Creates an index, which needs an admin key. A slug that is taken is refused with
    /// `index_exists`.
    pub async fn create_index(&self, slug: &str, fields: &[Field]) -> Result<Index> {
        self.create_index_with(slug, fields, &IndexOptions::default()).await
    }

    /// Creates an index with options, such as its separators or its default order.
    pub async fn create_index_with(
        &self,
        slug: &str,
        fields: &[Field],
        options: &IndexOptions,
    ) -> Result<Index> {
        let slug = Some(slug.parse().map_err(|error| invalid_index(slug, error))?);
        let (fields, options) = (fields.to_vec(), options.clone());
        let body =
            NewIndex { slug, fields, history_seconds: None, options, summary: Default::default() };
        self.send(idempotent(self.request(Method::POST, &["indexes"])).json(&body)).await
    }

    /// An index's fields, size, backlog and failures.
    pub async fn index(&self, index: &str) -> Result<Index> {
        self.send(self.index_request(Method::GET, index, &[])?).await
    }

    /// Every index that the key may read.
    pub async fn indexes(&self) -> Result<Vec<Index>> {
        Pages::new(self, self.request(Method::GET, &["indexes"])).all().await
    }

    /// Deletes an index with all its documents. Needs an admin key.
    pub async fn delete_index(&self, index: &str) -> Result<()> {
        let request = idempotent(self.index_request(Method::DELETE, index, &[])?);
        self.send_removal(request).await
    }

    /// Searches with an object of Typesense's parameters. The answer is Typesense's, read as any
    /// type that fits it, such as `serde_json::Value`.
    pub async fn search<T: DeserializeOwned>(
        &self,
        index: &str,
        parameters: &impl Serialize,
    ) -> Result<T> {
        self.send(self.index_request(Method::POST, index, &["search"])?.json(parameters)).await
    }
}
