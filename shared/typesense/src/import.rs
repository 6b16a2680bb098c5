//! Upserts and deletes documents, and reads the result for each.

use std::{collections::HashSet, time::Instant};

use penstock_domain::document::ParsedDocument;
use penstock_wire::DocumentId;
use reqwest::Method;
use serde::Deserialize;

use crate::{
    Error, Result, Target, Typesense,
    http::{Call, MAX_QUERY_BYTES},
    names, record,
};

/// The result of an import for one document.
#[derive(Debug, Clone)]
pub enum ImportResult {
    Stored,
    Rejected(String),
    /// Typesense failed on it for a reason of its own, so a retry may succeed.
    ServerError(String),
    /// The response did not mention it, so it may or may not be stored.
    Unanswered,
}

#[derive(Deserialize)]
struct ResponseLine {
    success: bool,
    id: Option<String>,
    code: Option<u16>,
    #[serde(default)]
    error: String,
}

impl Typesense {
    /// Upserts whole documents with distinct ids, and returns a result for each, in order.
    pub async fn upsert(
        &self,
        target: Target<'_>,
        documents: &[(&DocumentId, &ParsedDocument<'_>)],
        deadline: Instant,
    ) -> Result<Vec<ImportResult>> {
        let entries = documents.iter().flat_map(|(_, document)| &document.entries);
        let bytes: usize = entries.map(|(key, value)| key.len() + value.len() + 4).sum();
        let mut lines = String::with_capacity(bytes + 512 * documents.len());
        for (id, document) in documents {
            record::push_line(&mut lines, target, id, document)?;
        }
        let answers = self.import(target, lines, deadline).await?;

        if answers.len() == documents.len() && answers.iter().all(Option::is_some) {
            return Ok(answers.into_iter().flatten().map(ResponseLine::into_result).collect());
        }
        // Once a line is missing, results cannot be matched by position. Successes carry their ids.
        let stored = answers.into_iter().flatten().filter(|answer| answer.success);
        let stored: HashSet<_> = stored.filter_map(|answer| answer.id).collect();
        let line = |id: &DocumentId| match stored.contains(&names::stored_id(id.as_str())) {
            true => ImportResult::Stored,
            false => ImportResult::Unanswered,
        };
        Ok(documents.iter().map(|(id, _)| line(id)).collect())
    }

    /// Sends an empty import. Success shows that Typesense serves writes and has applied all
    /// earlier ones, including those that a restarted node was still replaying.
    pub async fn probe(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        match self.import(target, "[]".to_owned(), deadline).await?[..] {
            [Some(_)] => Ok(()),
            _ => Err(Error::Unanswered("an import returned no result".to_owned())),
        }
    }

    async fn import(
        &self,
        target: Target<'_>,
        lines: String,
        deadline: Instant,
    ) -> Result<Vec<Option<ResponseLine>>> {
        let path = ["collections", &target.collection.to_string(), "documents", "import"];
        let query = [
            ("action", "upsert"),
            ("dirty_values", "reject"),
            ("return_id", "true"),
            // Release 29 indexes up to 1,000 at a time whatever this says. 0.24 is slower with less.
            ("batch_size", "1000"),
        ];
        let call = Call::new(Method::POST, &path).query(&query).body(lines);
        let answer = self.send(call, deadline).await?;
        let lines = answer.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        Ok(lines.map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Splits ids into groups that each fit one call of `delete`.
    pub fn split_for_delete<'a, 'b>(ids: &'a [&'b DocumentId]) -> Vec<&'a [&'b DocumentId]> {
        let (mut groups, mut start, mut bytes) = (Vec::new(), 0, 0);
        for (place, id) in ids.iter().enumerate() {
            let stored = names::stored_id(id.as_str());
            // In a URL, each `~` and the comma take three bytes.
            let size = stored.len() + 2 * stored.matches('~').count() + 3;
            if bytes + size > MAX_QUERY_BYTES && place > start {
                groups.push(&ids[start..place]);
                (start, bytes) = (place, 0);
            }
            bytes += size;
        }
        groups.extend((start < ids.len()).then(|| &ids[start..]));
        groups
    }

    /// Deletes documents by id. An id that is already absent counts as deleted.
    pub async fn delete(
        &self,
        target: Target<'_>,
        ids: &[&DocumentId],
        deadline: Instant,
    ) -> Result<()> {
        let ids: Vec<_> = ids.iter().map(|id| names::stored_id(id.as_str())).collect();
        let path = ["collections", &target.collection.to_string(), "documents"];
        let query = [("filter_by", &*format!("id:[{}]", ids.join(",")))];
        let answer = self.send(Call::new(Method::DELETE, &path).query(&query), deadline).await?;
        let deleted = serde_json::from_slice::<serde_json::Value>(&answer)?["num_deleted"].as_u64();
        deleted.map(drop).ok_or(Error::Unanswered("a delete gave no count".to_owned()))
    }
}

impl ResponseLine {
    fn into_result(self) -> ImportResult {
        let reason = names::callers_message(&self.error);
        match self {
            Self { success: true, .. } => ImportResult::Stored,
            Self { code: Some(400), .. } => ImportResult::Rejected(reason),
            _ => ImportResult::ServerError(reason),
        }
    }
}
