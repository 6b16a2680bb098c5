//! The limits that docs/api.md states.

const MIB: usize = 1024 * 1024;

pub const REQUEST_DOCUMENTS: usize = 5_000;
/// Base64 adds a third, and Lambda takes an event of 6 MB.
pub const REQUEST_BYTES: usize = 4 * MIB;
/// Also bounds the stored documents that one request may patch or replay.
pub const INFLATED_BYTES: usize = 32 * MIB;
/// Lambda's envelope can double JSON by escaping it, and its response limit is 6 MB.
pub const RESPONSE_BYTES: usize = 5 * MIB / 2;

pub const DOCUMENT_BYTES: usize = MIB;
pub(crate) const DOCUMENT_DEPTH: usize = 32;
pub(crate) const ID_BYTES: usize = 512;
pub(crate) const ERRORS_PER_RECEIPT: usize = 10;

pub const SCHEMA_FIELDS: usize = 500;
pub(crate) const VECTOR_DIMENSIONS: u32 = 8_192;
pub(crate) const EMBEDDED_FIELDS: usize = 4;
pub(crate) const EMBED_SOURCES: usize = 50;
/// A token is at least a byte, so this fits OpenAI's 8,192 tokens in any language.
pub(crate) const EMBED_BYTES: u32 = 8_000;

pub const PAGE_DEFAULT: usize = 100;
pub const PAGE_MAX: usize = 5_000;
pub const WAIT_SECONDS: u64 = 20;

pub const SEARCHES: usize = 50;
/// A search's answer is mostly text, which Lambda's envelope grows far less than it can grow JSON.
pub const SEARCH_BYTES: usize = 4 * MIB;
