//! The limits of the HTTP API, as docs/api.md states them.

const MIB: usize = 1024 * 1024;

pub const REQUEST_DOCUMENTS: usize = 5_000;
/// The size of a body as it is sent. Base64 adds a third, and Lambda takes an event of 6 MB.
pub const REQUEST_BYTES: usize = 4 * MIB;
/// The size of a decompressed body, and of the stored documents that one request patches or replays.
pub const INFLATED_BYTES: usize = 32 * MIB;
/// The size of a page of a list. Lambda's envelope can double JSON, and its limit is 6 MB.
pub const RESPONSE_BYTES: usize = 5 * MIB / 2;

pub const DOCUMENT_BYTES: usize = MIB;
/// How deeply objects and arrays may nest in a document, counting the document itself.
pub const DOCUMENT_DEPTH: usize = 32;
pub const ID_BYTES: usize = 512;
/// The size of the patch of an update by filter, which thousands of documents take at once.
pub const PATCH_BY_FILTER_BYTES: usize = 16 * 1024;
pub const ERRORS_PER_RECEIPT: usize = 10;

/// The name of a collection or an alias.
pub const NAME_BYTES: usize = 1_024;
/// An organization's aliases.
pub const ALIASES: usize = 10_000;

pub const SCHEMA_FIELDS: usize = 500;
/// The fields that documents may bring to an index, inside objects or under a pattern.
pub const FOUND_FIELDS: usize = 1_000;
/// The length of a dotted name.
pub const PATH_BYTES: usize = 500;
pub const VECTOR_DIMENSIONS: u32 = 8_192;
pub const EMBEDDED_FIELDS: usize = 4;
pub const EMBED_SOURCES: usize = 50;
/// The size of a text to embed. A token is at least a byte, so this fits OpenAI's 8,192 tokens.
pub const EMBED_BYTES: u32 = 8_000;

/// The JSON of one synonym, curation, set of stop words or preset.
pub const RULE_BYTES: usize = 64 * 1024;
pub const RULE_ID_BYTES: usize = 200;
/// An index's synonyms and curations together, by number and by size.
pub const RULES: usize = 20_000;
pub const RULES_BYTES: usize = 16 * MIB;
/// An organization's sets of stop words, and likewise its presets and its sets of rules.
pub const SEARCH_SETTINGS: usize = 1_000;
pub const HIDDEN_FIELDS: usize = 100;

/// The longest that an index can ask its history to be kept: ten years.
pub const HISTORY_SECONDS: i64 = 315_360_000;
/// The undos and restores of one index that may be under way or waiting.
pub const REVERTS: usize = 20;

/// An organization's webhooks.
pub const WEBHOOKS: usize = 10;
pub const WEBHOOK_URL_BYTES: usize = 2_000;

pub const PAGE_DEFAULT: usize = 100;
pub const PAGE_MAX: usize = 5_000;
/// How long a request may wait for a job to end.
pub const WAIT_SECONDS: u64 = 20;

/// The number of searches in one multi-search.
pub const SEARCHES: usize = 50;
/// The size of a search's answer. It is mostly text, which Lambda's envelope grows less than JSON.
pub const SEARCH_BYTES: usize = 4 * MIB;
