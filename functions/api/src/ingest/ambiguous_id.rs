//! Refuses a write whose path may have named another document before API Gateway changed it.
//!
//! An HTTP API delivers the path of `page?id=2` as that of `page`, and the path of `a%20b` as that
//! of `a b`. The event shows no sign of it, so the stored ids are the only evidence.

use penstock_store::ingest::Spellings;
use penstock_wire::{DocumentId, clip};
use percent_encoding::percent_encode_byte;

use super::request::WriteRequest;
use crate::http::{
    gateway::target::PathEncoding,
    problem::{Problem, Result},
};

impl WriteRequest {
    /// Fails if the path of another stored document would arrive as this request's did.
    ///
    /// `suffix` is what followed `id` in the path, and `advice` names the routes to use instead.
    pub async fn refuse_ambiguous_id(&self, id: &str, suffix: &str, advice: &str) -> Result<()> {
        // A write with an invalid id changes no document.
        let Ok(id) = id.parse::<DocumentId>() else { return Ok(()) };
        let parts = match self.parts.extensions.get() {
            None | Some(PathEncoding::AsSent) => return Ok(()),
            Some(PathEncoding::Decoded) => vec![std::array::from_fn(|_| id.to_string())],
            Some(PathEncoding::DecodedTwice) => id.as_str().chars().map(spellings).collect(),
        };
        match self.cx.store.ingest.lookalike_id(self.index.id, &id, &parts, suffix).await? {
            None => Ok(()),
            Some(other) => Err(Problem::invalid(format!(
                "{advice}: API Gateway delivers the same path for the id {:?} and the stored id {:?}",
                clip(id.as_str(), 100),
                clip(other.as_str(), 100),
            ))),
        }
    }
}

/// Returns a character as it is, and percent-encoded in upper and in lower case.
fn spellings(character: char) -> Spellings {
    let plain = character.to_string();
    let upper: String = plain.bytes().map(percent_encode_byte).collect();
    let lower = upper.to_lowercase();
    [plain, upper, lower]
}
