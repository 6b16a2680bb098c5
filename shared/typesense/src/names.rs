//! How a caller's ids and keys are spelled in Typesense. Changing any of this takes a reindex.

use std::{borrow::Cow, fmt::Write};

use penstock_wire::OrganizationId;
use sha2::{Digest, Sha256};

pub(crate) const TENANT: &str = "tenantId";
pub(crate) const HASH: &str = "_ps_hash";
/// A digest of each short string, because Typesense's own `:=` ignores case, accents and symbols.
pub(crate) const EXACT: &str = "_ps_exact";
/// Digests of text with symbols, which `equality` explains.
pub(crate) const SYMBOLS: &str = "_ps_symbols";
/// Lets a collection be read in slices, which Typesense cannot do by ranges of ids.
pub(crate) const SLOT: &str = "_ps_slot";

/// Typesense 27 and later take this key for a command, such as an increment, and would run it again
/// on each retry.
const OPERATIONS: &str = "$operations";

const OURS: &str = "_ps_";
const ESCAPED: &str = "_ps_u_";

/// The longest string that has a digest in `EXACT`.
pub(crate) const EXACT_BYTES: usize = 100;

/// Fixed-length lowercase hex is one token, so even Typesense compares it exactly.
pub(crate) fn tenant(organization: OrganizationId) -> String {
    organization.0.simple().to_string()
}

pub(crate) fn exact(field: &str, value: &str) -> u64 {
    let digest = Sha256::new().chain_update(field).chain_update([0]).chain_update(value).finalize();
    digest[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) >> 1
}

pub(crate) fn slot(id: &str) -> u16 {
    let digest = Sha256::digest(id);
    u16::from_be_bytes([digest[0], digest[1]])
}

/// Moves a caller's key, or dotted path, out of the way of ours and of Typesense's.
pub(crate) fn stored_key(key: &str) -> Cow<'_, str> {
    match key.starts_with(OURS) || key == OPERATIONS || key.split('.').next() == Some(TENANT) {
        true => Cow::Owned(format!("{ESCAPED}{key}")),
        false => Cow::Borrowed(key),
    }
}

/// Nothing for a key of our own.
pub(crate) fn callers_key(stored: &str) -> Option<&str> {
    let ours = stored == TENANT || stored.starts_with(OURS);
    if ours { stored.strip_prefix(ESCAPED) } else { Some(stored) }
}

/// Safe in a URL and in a filter's list, where a raw comma, backtick, edge space or `*` would name
/// other documents.
pub(crate) fn stored_id(id: &str) -> String {
    let mut stored = String::with_capacity(id.len());
    for byte in id.bytes() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_') {
            stored.push(byte.into());
        } else {
            let _ = write!(stored, "~{byte:02x}");
        }
    }
    stored
}

/// Nothing for an id that Penstock would not have written.
pub(crate) fn callers_id(stored: &str) -> Option<String> {
    let mut parts = stored.split('~');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (escape, plain) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(escape, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    String::from_utf8(bytes).ok().filter(|id| stored_id(id) == stored)
}

/// One of Typesense's messages, with the caller's own field names.
pub(crate) fn for_caller(message: &str) -> String {
    message.replace(ESCAPED, "")
}
