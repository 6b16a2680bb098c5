//! Typesense's scoped search keys, which its clients sign offline with a search key, their *parent*.
//!
//! One is the Base64 of an HMAC of some search parameters, the parent's first characters, and those
//! parameters. HMAC replaces a long secret by its SHA-256, so the parent's stored hash verifies it.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use penstock_domain::{
    filter::{self, Filter},
    key::PREFIX_LENGTH,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::Sha256;

/// The length of an HMAC-SHA256 in Base64.
const SIGNATURE_LENGTH: usize = 44;

/// A scoped key as it was sent. Its parameters mean nothing until `is_signed_by` holds.
pub(crate) struct UnverifiedScopedKey {
    signature: Vec<u8>,
    pub parent_prefix: String,
    /// Clients space JSON differently, so it is checked byte for byte.
    json: String,
}

/// What a scoped key sets for each of its searches.
#[derive(Debug, Clone)]
pub(crate) struct Embedded {
    /// It holds beside a search's own.
    pub filter: Option<Filter>,
    /// These take the place of a search's own.
    pub overrides: Map<String, Value>,
    /// The names in its `exclude_fields`.
    pub excluded: Vec<String>,
    pub most_searches: Option<usize>,
    /// In Unix seconds.
    pub expires_at: Option<i64>,
}

#[derive(Deserialize)]
struct Parameters {
    filter_by: Option<String>,
    limit_multi_searches: Option<usize>,
    expires_at: Option<i64>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl UnverifiedScopedKey {
    pub fn parse(key: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64.decode(key).ok()?).ok()?;
        let (signature, rest) = text.split_at_checked(SIGNATURE_LENGTH)?;
        let (prefix, json) = rest.split_at_checked(PREFIX_LENGTH)?;
        let signature = BASE64.decode(signature).ok()?;
        let is_prefix = prefix.bytes().all(|byte| byte.is_ascii_graphic());
        is_prefix.then(|| Self { signature, parent_prefix: prefix.into(), json: json.into() })
    }

    pub fn is_signed_by(&self, key_hash: &[u8]) -> bool {
        let mac = Hmac::<Sha256>::new_from_slice(key_hash).expect("HMAC takes a key of any length");
        mac.chain_update(&self.json).verify_slice(&self.signature).is_ok()
    }

    pub fn embedded(&self) -> Result<Embedded, String> {
        // PHP writes an empty set of parameters as a list.
        let text = if self.json == "[]" { "{}" } else { &self.json };
        let Parameters { filter_by, limit_multi_searches, expires_at, others } =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        let filter = filter_by.filter(|text| !text.trim().is_empty());
        let filter = filter.as_deref().map(filter::parse).transpose();
        let lists = match others.get("exclude_fields") {
            Some(Value::Array(lists)) => lists.iter().collect(),
            other => Vec::from_iter(other),
        };
        let names = lists.into_iter().filter_map(Value::as_str).flat_map(|list| list.split(','));
        Ok(Embedded {
            filter: filter.map_err(|error| format!("filter_by: {error}"))?,
            excluded: names
                .map(|name| name.trim().to_owned())
                .filter(|it| !it.is_empty())
                .collect(),
            overrides: others,
            most_searches: limit_multi_searches,
            expires_at,
        })
    }
}

#[cfg(test)]
mod tests {
    use penstock_domain::key;
    use penstock_wire::Scope;

    use super::*;

    /// Signs as Typesense's clients do, with the parent's own text.
    fn sign(parent: &str, parameters: &str) -> UnverifiedScopedKey {
        let mac = Hmac::<Sha256>::new_from_slice(parent.as_bytes()).expect("any length");
        let signature = BASE64.encode(mac.chain_update(parameters).finalize().into_bytes());
        let key = BASE64.encode(format!("{signature}{}{parameters}", key::prefix(parent)));
        UnverifiedScopedKey::parse(&key).expect("a scoped key")
    }

    #[test]
    fn only_the_hash_of_its_parent_verifies_it() {
        let [parent, other] = [(); 2].map(|()| key::generate(&[Scope::Search]));
        let mut scoped = sign(&parent, r#"{"filter_by": "a:1"}"#);
        assert!(scoped.is_signed_by(&key::hash(&parent)));
        assert!(!scoped.is_signed_by(&key::hash(&other)));
        scoped.json = r#"{"filter_by": "a:2"}"#.to_owned();
        assert!(!scoped.is_signed_by(&key::hash(&parent)));
    }

    #[test]
    fn a_limit_that_cannot_be_read_is_not_dropped() {
        for parameters in [
            r#"{"filter_by": "a:1) || (b:2"}"#,
            r#"{"filter_by": ["a:1"]}"#,
            r#"{"filter_by": "a:1", "filter_by": ""}"#,
            r#"{"expires_at": "tomorrow"}"#,
            r#"["a:1"]"#,
        ] {
            assert!(sign("parent", parameters).embedded().is_err(), "{parameters}");
        }
    }
}
