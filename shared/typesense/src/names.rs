//! How a caller's ids and keys are spelled in Typesense. Changing any of this takes a reindex.

use std::{borrow::Cow, fmt::Write};

use penstock_wire::OrganizationId;
use sha2::{Digest, Sha256};

/// The number of slots. A hash of its id puts each document in one, so audits can read by range.
pub const SLOTS: u32 = 1 << 16;
/// Documents are put only in every so many slots, since each value in use costs Typesense time.
pub const SLOT_SPACING: u32 = 64;

pub(crate) const TENANT: &str = "tenantId";
pub(crate) const HASH: &str = "_ps_hash";
/// Holds a digest of each short string, since Typesense's `:=` ignores case, accents and symbols.
pub(crate) const EXACT: &str = "_ps_exact";
/// Holds the digests of text with symbols. See `equality`.
pub(crate) const SYMBOLS: &str = "_ps_symbols";
/// Holds a hash of the id, so that a collection can be read in ranges. Ids allow no range filter.
pub(crate) const SLOT: &str = "_ps_slot";

/// A key that Typesense 27 and later run as a command, such as an increment, again on every retry.
const OPERATIONS: &str = "$operations";

const INTERNAL_PREFIX: &str = "_ps_";
const ESCAPE_PREFIX: &str = "_ps_u_";
/// Starts the key of a value that is kept for hits, and does not fit the field of its own name.
const UNINDEXED_PREFIX: &str = "_ps_x_";

/// The longest string that has a digest in `EXACT`.
pub(crate) const MAX_EXACT_BYTES: usize = 100;

/// The value of `tenantId`. Lowercase hex is a single token, so Typesense compares it exactly.
pub(crate) fn tenant(organization: OrganizationId) -> String {
    organization.0.simple().to_string()
}

/// The digest of one value of a field.
pub(crate) fn exact(field: &str, value: &str) -> u64 {
    digest(&[field, "\0", value])
}

/// A digest of these texts, joined. It has 63 bits, to fit an `int64`.
pub(crate) fn digest(parts: &[&str]) -> u64 {
    let mut hasher = Sha256::new();
    parts.iter().for_each(|part| hasher.update(part));
    let digest = hasher.finalize();
    digest[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) >> 1
}

/// A document's slot. Older records have any number below `SLOTS`, so readers ask for ranges.
pub(crate) fn slot(id: &str) -> u32 {
    let digest = Sha256::digest(id);
    u32::from(u16::from_be_bytes([digest[0], digest[1]])) / SLOT_SPACING * SLOT_SPACING
}

/// Escapes a caller's key or dotted path, if it collides with Penstock's or Typesense's own.
pub(crate) fn stored_key(key: &str) -> Cow<'_, str> {
    match key.starts_with(INTERNAL_PREFIX)
        || key == OPERATIONS
        || key.split('.').next() == Some(TENANT)
    {
        true => Cow::Owned(format!("{ESCAPE_PREFIX}{key}")),
        false => Cow::Borrowed(key),
    }
}

/// The key under which a value is stored so that Typesense does not index it.
pub(crate) fn unindexed_key(key: &str) -> String {
    format!("{UNINDEXED_PREFIX}{key}")
}

/// Undoes `stored_key` and `unindexed_key`. `None` for one of Penstock's own keys.
pub(crate) fn callers_key(stored: &str) -> Option<&str> {
    let is_internal = stored == TENANT || stored.starts_with(INTERNAL_PREFIX);
    match is_internal {
        true => {
            stored.strip_prefix(ESCAPE_PREFIX).or_else(|| stored.strip_prefix(UNINDEXED_PREFIX))
        }
        false => Some(stored),
    }
}

/// Escapes an id for URLs and filters, where a comma, backtick, outer space or `*` would be syntax.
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

/// Undoes `stored_id`. `None` for an id that Penstock would not have written.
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

/// Restores the caller's field names in one of Typesense's error messages.
pub(crate) fn callers_message(message: &str) -> String {
    message.replace(ESCAPE_PREFIX, "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Ids that look like escapes, or like the syntax of filters and URLs.
    const ID: &str = "(~|~7e|~2C|7e|[,`* \\[\\]/%.&|\\\\aA0_é-]|(?s:.)){0,6}";
    const KEY: &str = "(_ps_|_ps_u_|u_|x_|hash|exact|tenantId|\\$operations|\\.|a){0,4}";

    proptest! {
        #![proptest_config(seeded())]

        /// Having an inverse also makes the escaping injective.
        #[test]
        fn an_id_is_escaped_to_safe_characters_and_back(id in ID) {
            let stored = stored_id(&id);
            prop_assert!(stored.chars().all(|c| c.is_ascii_alphanumeric() || "-_~".contains(c)));
            prop_assert_eq!(callers_id(&stored), Some(id));
        }

        #[test]
        fn only_the_one_spelling_of_an_id_is_read_back(stored in "(~[0-9a-fA-F+]{0,2}|[a,é]){0,3}") {
            if let Some(id) = callers_id(&stored) {
                prop_assert_eq!(stored_id(&id), stored);
            }
        }

        #[test]
        fn a_key_is_escaped_away_from_reserved_keys_and_back(key in KEY) {
            let stored = stored_key(&key);
            let field = stored.split('.').next().unwrap_or_default();
            prop_assert!(![TENANT, HASH, EXACT, SYMBOLS, SLOT].contains(&field));
            prop_assert_ne!(&stored, OPERATIONS);
            prop_assert_eq!(callers_key(&stored), Some(key.as_str()));
            let unindexed = unindexed_key(&key);
            prop_assert_eq!(callers_key(&unindexed), Some(key.as_str()));
        }
    }

    /// Collections of earlier releases hold these spellings.
    #[test]
    fn the_stored_spellings_do_not_change() {
        assert_eq!(stored_id("Az09-_ ~,é"), "Az09-_~20~7e~2c~c3~a9");
        assert_eq!(stored_key("tenantId.name"), "_ps_u_tenantId.name");
        assert_eq!(stored_key("tenantIds"), "tenantIds");
        assert_eq!([TENANT, HASH, EXACT, SYMBOLS, SLOT].map(callers_key), [None; 5]);
    }
}
