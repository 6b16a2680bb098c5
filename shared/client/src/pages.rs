//! Lists that arrive a page at a time.

use std::marker::PhantomData;

use reqwest::RequestBuilder;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Client, Result, request::clone_request};

/// A list that is fetched as it is read. After an error, reading again asks for the same page.
#[derive(Debug)]
#[must_use = "nothing is fetched until a page is asked for"]
pub struct Pages<T> {
    client: Client,
    request: RequestBuilder,
    cursor: Option<String>,
    ended: bool,
    item: PhantomData<fn() -> T>,
}

/// One page of any list. Each route gives its items under another key.
#[derive(Deserialize)]
struct Page<T> {
    #[serde(alias = "indexes", alias = "documents", alias = "receipts", alias = "failures")]
    #[serde(alias = "keys", alias = "entries", alias = "synonyms", alias = "curations")]
    #[serde(alias = "stopwords", alias = "presets", alias = "jobs", alias = "changes")]
    #[serde(alias = "deliveries")]
    items: Vec<T>,
    next: Option<String>,
}

impl<T: DeserializeOwned> Pages<T> {
    pub(crate) fn new(client: &Client, request: RequestBuilder) -> Self {
        let request = request.query(&[("limit", 1_000)]);
        Self { client: client.clone(), request, cursor: None, ended: false, item: PhantomData }
    }

    /// Continues a list whose first page came with another answer.
    pub(crate) fn resume(self, next: Option<String>) -> Self {
        Self { ended: next.is_none(), cursor: next, ..self }
    }

    /// The next page, or `None` after the last.
    pub async fn next_page(&mut self) -> Result<Option<Vec<T>>> {
        if self.ended {
            return Ok(None);
        }
        let request = clone_request(&self.request)?.query(&[("cursor", &self.cursor)]);
        let page: Page<T> = self.client.send(request).await?;
        self.ended = page.next.is_none();
        self.cursor = page.next;
        Ok(Some(page.items))
    }

    /// Everything that is left, in memory.
    pub async fn all(mut self) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while let Some(page) = self.next_page().await? {
            items.extend(page);
        }
        Ok(items)
    }
}
