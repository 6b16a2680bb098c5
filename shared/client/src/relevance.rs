//! Synonyms, curations, stop words and presets. Each call needs an admin key.

use reqwest::{Method, RequestBuilder};

use crate::{
    Client, Curation, Error, Job, Pages, Preset, Result, StopWords, Synonym, request::idempotent,
};

impl Client {
    /// Creates or replaces the synonym with this `id`. The job is complete once searches use it.
    pub async fn put_synonym(&self, index: &str, synonym: &Synonym) -> Result<Job> {
        let request = self.rule_request(Method::PUT, index, "synonyms", &synonym.id)?;
        self.send(idempotent(request).json(synonym)).await
    }

    pub async fn synonym(&self, index: &str, id: &str) -> Result<Synonym> {
        self.send(self.rule_request(Method::GET, index, "synonyms", id)?).await
    }

    /// All of an index's synonyms, in the order of their ids.
    pub async fn synonyms(&self, index: &str) -> Result<Vec<Synonym>> {
        Pages::new(self, self.index_request(Method::GET, index, &["synonyms"])?).all().await
    }

    /// Deletes a synonym. The job is complete once searches no longer use it.
    pub async fn delete_synonym(&self, index: &str, id: &str) -> Result<Job> {
        self.send(idempotent(self.rule_request(Method::DELETE, index, "synonyms", id)?)).await
    }

    /// Creates or replaces the curation with this `id`. The job is complete once searches use it.
    pub async fn put_curation(&self, index: &str, curation: &Curation) -> Result<Job> {
        let request = self.rule_request(Method::PUT, index, "curations", &curation.id)?;
        self.send(idempotent(request).json(curation)).await
    }

    pub async fn curation(&self, index: &str, id: &str) -> Result<Curation> {
        self.send(self.rule_request(Method::GET, index, "curations", id)?).await
    }

    /// All of an index's curations, in the order of their ids.
    pub async fn curations(&self, index: &str) -> Result<Vec<Curation>> {
        Pages::new(self, self.index_request(Method::GET, index, &["curations"])?).all().await
    }

    /// Deletes a curation. The job is complete once searches no longer use it.
    pub async fn delete_curation(&self, index: &str, id: &str) -> Result<Job> {
        self.send(idempotent(self.rule_request(Method::DELETE, index, "curations", id)?)).await
    }

    /// Creates or replaces the set of stop words with this `id`, for all of the organization's indexes.
    pub async fn put_stop_words(&self, new: &StopWords) -> Result<StopWords> {
        self.send(self.request(Method::PUT, &["stopwords", in_path(&new.id)?]).json(new)).await
    }

    pub async fn stop_words(&self, id: &str) -> Result<StopWords> {
        self.send(self.request(Method::GET, &["stopwords", in_path(id)?])).await
    }

    pub async fn stop_word_sets(&self) -> Result<Vec<StopWords>> {
        Pages::new(self, self.request(Method::GET, &["stopwords"])).all().await
    }

    pub async fn delete_stop_words(&self, id: &str) -> Result<()> {
        self.send_removal(self.request(Method::DELETE, &["stopwords", in_path(id)?])).await
    }

    /// Creates or replaces the preset with this `id`, for all of the organization's indexes.
    pub async fn put_preset(&self, new: &Preset) -> Result<Preset> {
        self.send(self.request(Method::PUT, &["presets", in_path(&new.id)?]).json(new)).await
    }

    pub async fn preset(&self, id: &str) -> Result<Preset> {
        self.send(self.request(Method::GET, &["presets", in_path(id)?])).await
    }

    pub async fn presets(&self) -> Result<Vec<Preset>> {
        Pages::new(self, self.request(Method::GET, &["presets"])).all().await
    }

    pub async fn delete_preset(&self, id: &str) -> Result<()> {
        self.send_removal(self.request(Method::DELETE, &["presets", in_path(id)?])).await
    }

    /// A request for one of an index's `synonyms` or `curations`.
    fn rule_request(
        &self,
        method: Method,
        index: &str,
        list: &str,
        id: &str,
    ) -> Result<RequestBuilder> {
        self.index_request(method, index, &[list, in_path(id)?])
    }
}

/// Refuses an id that a URL cannot hold as a part of its path.
fn in_path(id: &str) -> Result<&str> {
    match id {
        "" | "." | ".." => Err(Error::Invalid(format!("{id:?} cannot be an id"))),
        id => Ok(id),
    }
}
