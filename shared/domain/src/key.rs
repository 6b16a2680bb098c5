//! API keys. Only a key's SHA-256 is stored: its 192 random bits make a slow hash needless.

use penstock_wire::Scope;
use sha2::{Digest, Sha256};

const RANDOM_BYTES: usize = 24;

/// The prefix of a key with this as its widest scope. It is only a label, and authorizes nothing.
fn prefix(scope: Scope) -> &'static str {
    match scope {
        Scope::Admin => "ss_admin_",
        Scope::Ingest => "ss_connector_",
        _ => "ss_search_",
    }
}

pub fn generate(scopes: &[Scope]) -> String {
    let widest = scopes.iter().copied().min().unwrap_or(Scope::Search);
    format!("{}{}", prefix(widest), hex::encode(rand::random::<[u8; RANDOM_BYTES]>()))
}

/// Whether `generate` could have made this text. Any other can be refused without a query.
pub fn is_well_formed(key: &str) -> bool {
    let scopes = [Scope::Admin, Scope::Ingest, Scope::Search];
    let random = scopes.into_iter().find_map(|scope| key.strip_prefix(prefix(scope)));
    random.is_some_and(|random| hex::decode_to_slice(random, &mut [0; RANDOM_BYTES]).is_ok())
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
    fn a_key_has_the_prefix_of_its_widest_scope_and_is_well_formed() {
        for (scopes, prefix) in [
            (&[Scope::Search, Scope::Admin][..], "ss_admin_"),
            (&[Scope::Search, Scope::Ingest], "ss_connector_"),
            (&[Scope::Search], "ss_search_"),
        ] {
            let key = generate(scopes);
            assert!(key.starts_with(prefix) && is_well_formed(&key));
            for malformed in [&key[1..], &key[..key.len() - 2], &format!("{key}00"), prefix] {
                assert!(!is_well_formed(malformed));
            }
        }
    }
}
