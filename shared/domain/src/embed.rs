//! Embedded fields, whose vector is generated from a document's text, and the rule for that text.

use penstock_wire::{Embed, OrganizationId, limits};
use sha2::{Digest, Sha256};

use crate::{
    json::{self, Entry},
    schema::path,
};

/// The key under which a generated vector is cached.
pub type VectorKey = [u8; 32];

/// The text that one field of one document is embedded from.
#[derive(Debug, Clone)]
pub struct EmbeddingInput {
    pub field: String,
    pub key: VectorKey,
    pub text: String,
}

/// A field that declares `embed`.
#[derive(Debug, Clone, Copy)]
pub struct Embedded<'a> {
    pub name: &'a str,
    pub dimensions: usize,
    pub embed: &'a Embed,
}

impl Embedded<'_> {
    /// Builds the text to embed: the words joined by single spaces, cut at the last whole character
    /// that fits, or `None` if there are none. Cached vectors rely on this rule never changing.
    pub fn text<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let limit = self.embed.max_bytes.unwrap_or(limits::EMBED_BYTES) as usize;
        let between_words = |c: char| c.is_whitespace() || c.is_control();
        let words = parts.into_iter().flat_map(|part| part.split(between_words));
        let mut text = String::new();
        for word in words.filter(|word| !word.is_empty()) {
            let room = limit.saturating_sub(text.len());
            let fitting = &word[..word.floor_char_boundary(room)];
            text.extend([fitting, " "]);
            if fitting.len() < word.len() {
                break;
            }
        }
        text.truncate(text.trim_end().len());
        (!text.is_empty()).then_some(text)
    }

    /// The text to embed for a document. `None` if it has no text, or brings its own vector.
    pub fn text_of(&self, entries: &[Entry]) -> Option<String> {
        if json::value_of(entries, self.name).is_some_and(|value| value != "null") {
            return None;
        }
        let strings = |value: &str| match value.starts_with('[') {
            true => serde_json::from_str::<Vec<String>>(value).unwrap_or_default(),
            false => serde_json::from_str(value).into_iter().collect(),
        };
        let values =
            self.embed.from.iter().flat_map(|name| path::values_at(entries, name, true).items);
        let parts: Vec<_> = values.flat_map(strings).collect();
        self.text(parts.iter().map(String::as_str))
    }

    /// The cache key of a text. It includes the tenant, so none can tell what another has written.
    pub fn key(&self, tenant: OrganizationId, text: &str) -> VectorKey {
        let head = format!("{}\0{}\0{}\0", tenant.0, self.embed.model, self.dimensions);
        Sha256::new().chain_update(head).chain_update(text).finalize().into()
    }
}
