//! Keys, scoped tokens and usage.

use std::time::Duration;

use reqwest::Method;

use crate::{Client, Key, KeyId, LedgerEntry, NewKey, NewToken, Pages, Result, Token, Usage};

impl Client {
    /// Creates a key, whose only copy is in the answer. It is not retried, since that would make
    /// two.
    pub async fn create_key(&self, new: &NewKey) -> Result<Key> {
        let once = self.clone().with_retry_time(Duration::ZERO);
        once.send(self.request(Method::POST, &["keys"]).json(new)).await
    }

    pub async fn keys(&self) -> Result<Vec<Key>> {
        Pages::new(self, self.request(Method::GET, &["keys"])).all().await
    }

    /// Revokes a key, and with it the tokens that it made.
    pub async fn revoke_key(&self, id: KeyId) -> Result<()> {
        let request = self.request(Method::DELETE, &["keys", &id.to_string()]);
        self.send_removal(request).await
    }

    /// Makes a search key for one index that sees only what passes `filter_by`.
    pub async fn create_token(
        &self,
        index: &str,
        filter_by: &str,
        lifetime: Duration,
    ) -> Result<Token> {
        let mut new = NewToken::default();
        (new.index, new.filter_by) = (index.to_owned(), Some(filter_by.to_owned()));
        new.expires_in = Some(lifetime.as_secs().try_into().unwrap_or(u32::MAX));
        self.create_token_with(&new).await
    }

    /// Makes a search key for one index that has a filter, hides fields, or both.
    pub async fn create_token_with(&self, new: &NewToken) -> Result<Token> {
        self.send(self.request(Method::POST, &["tokens"]).json(new)).await
    }

    pub async fn usage(&self) -> Result<Usage> {
        self.send(self.request(Method::GET, &["usage"])).await
    }

    /// What went into and out of the wallet, newest first.
    pub fn ledger(&self) -> Pages<LedgerEntry> {
        Pages::new(self, self.request(Method::GET, &["usage", "ledger"]))
    }
}
