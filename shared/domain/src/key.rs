//! API keys. Only a key's SHA-256 is stored: its 192 random bits make a slow hash needless.

use penstock_wire::Scope;
use sha2::{Digest, Sha256};

const RANDOM_BYTES: usize = 24;

/// A new key. Its prefix tells people what it is for, and authorizes nothing.
pub fn generate(scopes: &[Scope]) -> String {
    let kind = match scopes.iter().min() {
        Some(Scope::Admin) => "admin",
        Some(Scope::Ingest) => "connector",
        _ => "search",
    };
    format!("ss_{kind}_{}", hex::encode(rand::random::<[u8; RANDOM_BYTES]>()))
}

/// Whether `generate` could have made this text. Any other is refused without a query.
pub fn is_well_formed(key: &str) -> bool {
    let prefixes = ["ss_admin_", "ss_connector_", "ss_search_"];
    let random = prefixes.iter().find_map(|prefix| key.strip_prefix(prefix));
    random.is_some_and(|random| hex::decode_to_slice(random, &mut [0; RANDOM_BYTES]).is_ok())
}

pub fn hash(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

/// The random part of an organization's aliases in Typesense.
pub fn short_id() -> String {
    hex::encode(rand::random::<[u8; 6]>())
}
