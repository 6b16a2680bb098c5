//! Reads what a collection holds: ids and content hashes, and never the documents themselves.

use std::{collections::HashMap, ops::Range, time::Instant};

use penstock_domain::json::{self, Entry};
use penstock_wire::{CollectionId, DocumentId};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    Error, Result, Typesense,
    http::Call,
    names::{self, SLOTS},
    record::ShortHash,
};

/// Typesense's limits on one page of hits, and on the searches of one request.
const MAX_PER_PAGE: usize = 250;
const MAX_SEARCHES: usize = 50;

#[derive(Debug, Clone, Copy)]
pub struct DocumentCounts {
    pub documents: u64,
    /// How many of them have no slot, because something other than Penstock wrote them.
    pub foreign: u64,
}

impl Typesense {
    /// Fetches documents' hashes, leaving out absent ids. `None` means another program wrote it.
    pub async fn content_hashes(
        &self,
        collection: CollectionId,
        ids: &[&DocumentId],
        deadline: Instant,
    ) -> Result<HashMap<DocumentId, Option<ShortHash>>> {
        let search = |ids: &[&DocumentId]| {
            let ids: Vec<_> = ids.iter().map(|id| names::stored_id(id.as_str())).collect();
            json!({
                "collection": collection, "q": "*", "per_page": MAX_PER_PAGE,
                "filter_by": format!("id:[{}]", ids.join(",")),
                "include_fields": format!("id,{}", names::HASH),
            })
        };
        let mut hashes = HashMap::new();
        for ids in ids.chunks(MAX_PER_PAGE * MAX_SEARCHES) {
            let searches: Vec<_> = ids.chunks(MAX_PER_PAGE).map(search).collect();
            let hits = |_, response: &[Entry]| json::parse_value::<Vec<Value>>(response, "hits");
            for hits in self.multi_search(&searches, hits, deadline).await? {
                for hit in hits? {
                    let hash = hit["document"][names::HASH].as_str().and_then(ShortHash::parse);
                    hashes.extend(id_of(&hit["document"]).map(|id| (id, hash)));
                }
            }
        }
        Ok(hashes)
    }

    pub async fn count_documents(
        &self,
        collection: CollectionId,
        deadline: Instant,
    ) -> Result<DocumentCounts> {
        let filter = in_slots(0..SLOTS);
        let search =
            json!({"collection": collection, "q": "*", "per_page": 0, "filter_by": filter});
        let counts = |_, response: &[Entry]| {
            Ok((json::parse_value(response, "out_of")?, json::parse_value(response, "found")?))
        };
        let (documents, ours): (u64, u64) =
            self.multi_search(&[search], counts, deadline).await?.swap_remove(0)?;
        Ok(DocumentCounts { documents, foreign: documents.saturating_sub(ours) })
    }

    /// Lists the ids in some slots, or in all. `None` is an id that Penstock would not write.
    pub async fn export_ids(
        &self,
        collection: CollectionId,
        slots: Option<Range<u32>>,
        deadline: Instant,
    ) -> Result<Vec<Option<DocumentId>>> {
        let (path, filter) = (collection.to_string(), slots.map(in_slots));
        let mut query = vec![("include_fields", "id")];
        query.extend(filter.as_deref().map(|filter| ("filter_by", filter)));
        let path = ["collections", &path, "documents", "export"];
        let answer = self.send(Call::new(Method::GET, &path).query(&query), deadline).await?;
        // An export can end in an error after its 200.
        let read = |line: serde_json::Result<Value>| match line? {
            document if document["id"].is_string() => Ok(id_of(&document)),
            _ => Err(Error::Unanswered("an export broke off".to_owned())),
        };
        serde_json::Deserializer::from_slice(&answer).into_iter().map(read).collect()
    }

    /// Whether each collection is reported missing. A node that is still loading reports that too,
    /// so confirm it with a write.
    pub async fn seem_missing(
        &self,
        collections: &[CollectionId],
        deadline: Instant,
    ) -> Result<Vec<bool>> {
        let search = |id| json!({"collection": id, "q": "*", "per_page": 0, "filter_by": "id:[0]"});
        let searches: Vec<_> = collections.iter().map(search).collect();
        let answers = self.multi_search(&searches, |_, _| Ok(()), deadline).await?;
        Ok(answers.iter().map(|answer| matches!(answer, Err(Error::NotFound))).collect())
    }
}

fn in_slots(slots: Range<u32>) -> String {
    format!("{}:[{}..{}]", names::SLOT, slots.start, slots.end - 1)
}

fn id_of(document: &Value) -> Option<DocumentId> {
    names::callers_id(document["id"].as_str()?)?.parse().ok()
}
