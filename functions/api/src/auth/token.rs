//! Scoped tokens. A token is an index, a filter, fields to hide and an expiry, signed with one key.
//!
//! The signing secret is the key's stored hash, so a token reveals no key, needs no row of its own,
//! and stops working when the key's row is gone.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use penstock_wire::{IndexId, KeyId};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::Sha256;

const PREFIX: &str = "ss_scoped_";

/// What a token grants: searches of one index, through a filter, until a time.
#[derive(Serialize, Deserialize)]
pub(crate) struct Claims {
    pub key: KeyId,
    pub index: IndexId,
    pub filter: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// When the token expires, in Unix milliseconds.
    pub expires: i64,
}

/// A token as it was sent. Its claims mean nothing until `is_signed_by` holds.
pub(super) struct UnverifiedToken<'a> {
    pub claims: Claims,
    payload: &'a str,
    signature: Vec<u8>,
}

impl Claims {
    pub fn sign(&self, key_hash: &[u8]) -> String {
        let payload = BASE64.encode(json!(self).to_string());
        let signature = BASE64.encode(mac(key_hash, &payload).finalize().into_bytes());
        format!("{PREFIX}{payload}.{signature}")
    }
}

impl<'a> UnverifiedToken<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (payload, signature) = token.strip_prefix(PREFIX)?.split_once('.')?;
        let claims = serde_json::from_slice(&BASE64.decode(payload).ok()?).ok()?;
        Some(Self { claims, payload, signature: BASE64.decode(signature).ok()? })
    }

    pub fn is_signed_by(&self, key_hash: &[u8]) -> bool {
        mac(key_hash, self.payload).verify_slice(&self.signature).is_ok()
    }
}

fn mac(key_hash: &[u8], payload: &str) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(key_hash).expect("HMAC takes a key of any length");
    mac.chain_update(PREFIX).chain_update(payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_verifies_only_with_its_own_key_and_claims() {
        let (key, index) = (KeyId::generate(), IndexId::generate());
        let sign = |filter: &str| {
            Claims { key, index, filter: Some(filter.into()), hidden: Vec::new(), expires: 1 }
                .sign(b"k")
        };
        let verifies = |token: &str, hash: &[u8]| {
            UnverifiedToken::parse(token).is_some_and(|token| token.is_signed_by(hash))
        };
        let (narrow, wide) = (sign("price:<5"), sign("price:<500"));
        assert!(verifies(&narrow, b"k") && !verifies(&narrow, b"other"));

        let (claims, _) = wide.split_once('.').expect("two parts");
        let (_, signature) = narrow.split_once('.').expect("two parts");
        assert!(!verifies(&format!("{claims}.{signature}"), b"k"));
    }
}
