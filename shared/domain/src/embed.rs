//! Fields whose vector is made from a document's text, and the rule that gives that text.

use penstock_wire::{Embed, Field, Kind, OrganizationId, limits};
use sha2::{Digest, Sha256};

use crate::{json::Entry, schema::Schema};

/// Names a vector among all those that are kept.
pub type VectorKey = [u8; 32];

/// A field that declares `embed`.
#[derive(Debug, Clone, Copy)]
pub struct Embedded<'a> {
    pub name: &'a str,
    pub dimensions: usize,
    pub embed: &'a Embed,
}

pub(crate) fn check(embed: &Embed, field: &Field) -> Result<(), String> {
    if let Some(option) = embed.unknown_option() {
        return Err(format!("unknown option {option:?} in embed: use from, model or maxBytes"));
    }
    let fault = if field.num_dim.is_none() {
        "embed needs the type float[], and numDim set to the size of the model's vectors"
    } else if !(1..=limits::EMBED_SOURCES).contains(&embed.from.len()) {
        "embed.from takes 1 to 50 fields"
    } else if embed.model.trim().is_empty()
        || embed.model.len() > 200
        || embed.model.contains(char::is_control)
    {
        "embed.model is a name of up to 200 bytes"
    } else if embed.max_bytes.is_some_and(|n| !(16..=limits::EMBED_BYTES).contains(&n)) {
        "embed.maxBytes must be from 16 to 8000"
    } else {
        return Ok(());
    };
    Err(fault.to_owned())
}

pub(crate) fn check_sources(embed: &Embed, schema: &Schema) -> Result<(), String> {
    let is_text = |name| schema.field(name).is_some_and(|f| f.field_type.kind == Kind::String);
    match embed.from.iter().find(|name| !is_text(name)) {
        Some(name) => Err(format!("embed.from: {name:?} is not a declared string or string[]")),
        None => Ok(()),
    }
}

impl Embedded<'_> {
    /// Joins the words with single spaces, and cuts at the last whole character that fits.
    /// Nothing if there are no words. Kept vectors depend on this rule, so it may never change.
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

    /// Nothing for a document that has no text, or brings its own vector.
    pub fn text_of(&self, entries: &[Entry]) -> Option<String> {
        let value = |name: &str| {
            let found = entries.iter().find(|(key, value)| key == name && *value != "null");
            found.map(|(_, value)| *value)
        };
        if value(self.name).is_some() {
            return None;
        }
        let strings = |value: &str| match value.starts_with('[') {
            true => serde_json::from_str::<Vec<String>>(value).unwrap_or_default(),
            false => serde_json::from_str(value).into_iter().collect(),
        };
        let values = self.embed.from.iter().filter_map(|name| value(name));
        let parts: Vec<_> = values.flat_map(strings).collect();
        self.text(parts.iter().map(String::as_str))
    }

    /// Tenants share no vectors, so that none can tell what another has written.
    pub fn key(&self, tenant: OrganizationId, text: &str) -> VectorKey {
        let head = format!("{}\0{}\0{}\0", tenant.0, self.embed.model, self.dimensions);
        Sha256::new().chain_update(head).chain_update(text).finalize().into()
    }
}

impl Schema {
    pub fn embedded(&self) -> impl Iterator<Item = Embedded<'_>> {
        self.fields().iter().filter_map(|field| {
            let (embed, dimensions) = (field.embed.as_ref()?, field.num_dim? as usize);
            Some(Embedded { name: &field.name, dimensions, embed })
        })
    }

    pub fn embeds(&self) -> bool {
        self.embedded().next().is_some()
    }
}
