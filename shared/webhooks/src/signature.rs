//! Secrets and signatures, as the Standard Webhooks specification has them.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const SECRET_PREFIX: &str = "whsec_";

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64.encode(rand::random::<[u8; 32]>()))
}

/// The `webhook-signature` header of a call, or `None` if the secret is not one of [`new_secret`]'s.
pub(crate) fn sign(secret: &str, id: &str, timestamp: u64, body: &str) -> Option<String> {
    let key = BASE64.decode(secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    let mac =
        Hmac::<Sha256>::new_from_slice(&key).ok()?.chain_update(format!("{id}.{timestamp}.{body}"));
    Some(format!("v1,{}", BASE64.encode(mac.finalize().into_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_signs_as_the_specifications_own_library_does() {
        let (secret, body) = (new_secret(), r#"{"name":"é"}"#);
        let theirs = standardwebhooks::Webhook::new(&secret).expect("a valid secret");
        assert_eq!(
            sign(&secret, "msg_1", 1_700_000_000, body),
            theirs.sign("msg_1", 1_700_000_000, body.as_bytes()).ok()
        );
    }
}
