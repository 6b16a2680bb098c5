//! Writes documents, and reads what became of each.

use std::{collections::HashSet, time::Instant};

use penstock_domain::document::Document;
use penstock_wire::DocumentId;
use reqwest::Method;
use serde::Deserialize;

use crate::{Error, Result, Target, Typesense, http::Call, names, record};

/// Proxies and load balancers refuse much longer URLs. An escaped `~` or comma takes three bytes.
const DELETE_FILTER_BYTES: usize = 3_000;

/// What became of one document of an import.
#[derive(Debug, Clone)]
pub enum ImportResult {
    Stored,
    Rejected(String),
    /// An error of Typesense's own, which may pass.
    ServerError(String),
    /// The answer did not mention it.
    Unanswered,
}

#[derive(Deserialize)]
struct Answer {
    success: bool,
    id: Option<String>,
    code: Option<u16>,
    #[serde(default)]
    error: String,
}

impl Typesense {
    /// Upserts whole documents with distinct ids. One line comes back for each, in order.
    pub async fn upsert(
        &self,
        target: Target<'_>,
        documents: &[(&DocumentId, &Document)],
        deadline: Instant,
    ) -> Result<Vec<ImportResult>> {
        let bytes: usize = documents.iter().map(|(_, document)| document.body.len() + 256).sum();
        let mut lines = String::with_capacity(bytes);
        for (id, document) in documents {
            record::push(&mut lines, target, id, document)?;
        }
        let answers = self.import(target, lines, deadline).await?;

        if answers.len() == documents.len() && answers.iter().all(Option::is_some) {
            return Ok(answers.into_iter().flatten().map(Answer::into_line).collect());
        }
        // Positions mean nothing once a line is missing, but a success still carries its id.
        let stored = answers.into_iter().flatten().filter(|answer| answer.success);
        let stored: HashSet<_> = stored.filter_map(|answer| answer.id).collect();
        let line = |id: &DocumentId| match stored.contains(&names::stored_id(id.as_str())) {
            true => ImportResult::Stored,
            false => ImportResult::Unanswered,
        };
        Ok(documents.iter().map(|(id, _)| line(id)).collect())
    }

    /// A write that changes nothing. Its answer shows that writes are being served, and that all
    /// those before it have been applied, also the ones that a restarted node is still replaying.
    pub async fn probe(&self, target: Target<'_>, deadline: Instant) -> Result<()> {
        match self.import(target, "[]".to_owned(), deadline).await?[..] {
            [Some(_)] => Ok(()),
            _ => Err(Error::Unanswered("an import drew no result".to_owned())),
        }
    }

    async fn import(
        &self,
        target: Target<'_>,
        lines: String,
        deadline: Instant,
    ) -> Result<Vec<Option<Answer>>> {
        let path = ["collections", &target.collection.to_string(), "documents", "import"];
        let query = [("action", "upsert"), ("dirty_values", "reject"), ("return_id", "true")];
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
            let size = stored.len() + 2 * stored.matches('~').count() + 3;
            if bytes + size > DELETE_FILTER_BYTES && place > start {
                groups.push(&ids[start..place]);
                (start, bytes) = (place, 0);
            }
            bytes += size;
        }
        groups.extend((start < ids.len()).then(|| &ids[start..]));
        groups
    }

    /// Ids that are absent already count as deleted.
    pub async fn delete(
        &self,
        target: Target<'_>,
        ids: &[&DocumentId],
        deadline: Instant,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Deleted {
            #[serde(rename = "num_deleted")]
            _count: u64,
        }
        let ids: Vec<_> = ids.iter().map(|id| names::stored_id(id.as_str())).collect();
        let path = ["collections", &target.collection.to_string(), "documents"];
        let query = [("filter_by", &*format!("id:[{}]", ids.join(",")))];
        let answer = self.send(Call::new(Method::DELETE, &path).query(&query), deadline).await?;
        Ok(serde_json::from_slice::<Deleted>(&answer).map(drop)?)
    }
}

impl Answer {
    fn into_line(self) -> ImportResult {
        match self {
            Self { success: true, .. } => ImportResult::Stored,
            Self { code: Some(400), error, .. } => {
                ImportResult::Rejected(names::for_caller(&error))
            }
            Self { error, .. } => ImportResult::ServerError(names::for_caller(&error)),
        }
    }
}
