//! API keys. Only a key's SHA-256 is stored: a generated key's random bits make a slow hash needless.

use penstock_wire::Scope;
use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

const RANDOM_BYTES: usize = 24;
/// Makes a search key longer than [`HMAC_BLOCK_BYTES`].
const SEARCH_RANDOM_BYTES: usize = 28;
/// How many characters of its parent a scoped search key has.
pub const PREFIX_LENGTH: usize = 4;
/// HMAC replaces a key that is longer than this by its SHA-256, which is what is stored.
const HMAC_BLOCK_BYTES: usize = 64;
/// Starts the label of every key and token that Penstock makes.
const RESERVED_START: &str = "ss_";

/// The label of a key with this as its widest scope. It is for people, and authorizes nothing.
fn label(scope: Scope) -> &'static str {
    match scope {
        Scope::Admin => "ss_admin_",
        Scope::Ingest => "ss_connector_",
        _ => "ss_search_",
    }
}

/// A search key starts with random characters, since a scoped search key names its parent by those.
pub fn generate(scopes: &[Scope]) -> String {
    match scopes.iter().copied().min().unwrap_or(Scope::Search) {
        Scope::Search => format!(
            "{}_{}{}",
            Alphanumeric.sample_string(&mut rand::rng(), PREFIX_LENGTH),
            label(Scope::Search),
            hex::encode(rand::random::<[u8; SEARCH_RANDOM_BYTES]>())
        ),
        widest => format!("{}{}", label(widest), hex::encode(rand::random::<[u8; RANDOM_BYTES]>())),
    }
}

/// Whether this text could be a key. Any other can be refused without a query.
pub fn is_well_formed(key: &str) -> bool {
    let scopes = [Scope::Admin, Scope::Ingest, Scope::Search];
    match scopes.into_iter().find_map(|scope| key.strip_prefix(label(scope))) {
        Some(random) => hex::decode_to_slice(random, &mut [0; RANDOM_BYTES]).is_ok(),
        None => can_be_chosen(key),
    }
}

pub const CHOSEN_KEY_RULE: &str = "16 to 256 visible ASCII characters that do not start with ss_";

/// Whether a caller may have this text as a key. All tenants share a host, so a short one would be guessed.
pub fn can_be_chosen(key: &str) -> bool {
    (16..=256).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_graphic())
        && !key.starts_with(RESERVED_START)
}

/// Whether the scoped search keys that a client signs with this key can be verified from its hash.
pub fn is_verifiable_from_hash(key: &str) -> bool {
    key.len() > HMAC_BLOCK_BYTES
}

pub fn prefix(key: &str) -> &str {
    key.get(..PREFIX_LENGTH).unwrap_or_default()
}

pub fn hash(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

/// Generates an organization's short id, which starts the names of its aliases in Typesense.
pub fn short_id() -> String {
    hex::encode(rand::random::<[u8; 6]>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_has_the_label_of_its_widest_scope_and_is_well_formed() {
        for (scopes, label) in [
            (&[Scope::Search, Scope::Admin][..], "ss_admin_"),
            (&[Scope::Search, Scope::Ingest], "ss_connector_"),
        ] {
            let key = generate(scopes);
            assert!(key.starts_with(label) && is_well_formed(&key));
            for malformed in [&key[..key.len() - 2], &format!("{key}00"), label, "xyz"] {
                assert!(!is_well_formed(malformed));
            }
        }
    }

    #[test]
    fn a_search_key_can_be_the_parent_of_scoped_keys() {
        let keys = [(); 3].map(|()| generate(&[Scope::Search]));
        assert!(keys.iter().all(|key| is_well_formed(key) && is_verifiable_from_hash(key)));
        assert!(keys.iter().any(|key| prefix(key) != prefix(&keys[0])));
    }
}
