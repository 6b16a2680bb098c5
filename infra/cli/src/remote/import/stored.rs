//! An index's stored documents, fetched in the order of their ids with few requests.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use penstock_client::{Client, DocumentId, Index, Lookup, Pages};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Listing this many documents costs about as much as looking one up.
const LISTED_PER_LOOKUP: u64 = 200;
pub(super) const CANNOT_READ_STORED: &str = "cannot read the index's documents";

pub(super) enum StoredDocuments {
    /// Each document is fetched by itself, which suits a few ids of a large index.
    LookedUp { client: Client, index: String },
    /// The whole index is paged through. `page` holds what is left of the last page, by id.
    Listed { pages: Box<Pages<Box<RawValue>>>, page: VecDeque<(String, Box<RawValue>)> },
}

#[derive(Deserialize)]
struct OnlyId {
    id: String,
}

impl StoredDocuments {
    /// Chooses the cheaper way to fetch up to `id_count` documents.
    pub(super) fn new(client: &Client, index: &Index, id_count: u64) -> Result<Self> {
        let id = index.id.to_string();
        Ok(if id_count * LISTED_PER_LOOKUP < index.documents.unsigned_abs() {
            Self::LookedUp { client: client.clone(), index: id }
        } else {
            Self::Listed { pages: Box::new(client.documents(&id)?), page: VecDeque::new() }
        })
    }

    /// The document as JSON, with its `_version` if it has one. Ids must be asked for in order.
    pub(super) async fn get(&mut self, id: &DocumentId) -> Result<Option<String>> {
        match self {
            Self::LookedUp { client, index } => {
                let found =
                    client.document(index, id.as_str()).await.context(CANNOT_READ_STORED)?;
                let Lookup::Found(state) = found else { return Ok(None) };
                let json = state.document.get();
                Ok(Some(match state.version.zip(json.strip_suffix('}')) {
                    Some((version, open)) => format!(r#"{open},"_version":{version}}}"#),
                    None => json.to_owned(),
                }))
            }
            Self::Listed { pages, page } => loop {
                match page.front() {
                    Some((next, _)) if next.as_str() < id.as_str() => drop(page.pop_front()),
                    Some((next, json)) => {
                        return Ok((next == id.as_str()).then(|| json.get().to_owned()));
                    }
                    None => {
                        let Some(more) = pages.next_page().await.context(CANNOT_READ_STORED)?
                        else {
                            return Ok(None);
                        };
                        for json in more {
                            let OnlyId { id } = serde_json::from_str(json.get())?;
                            page.push_back((id, json));
                        }
                    }
                }
            },
        }
    }
}
