//! Verifies the API key, the scoped token or the scoped search key that a request carries.

use std::sync::Arc;

use penstock_domain::{
    filter::{self, Filter},
    hidden::HiddenFields,
    key,
    rights::{Rights, SEARCH_ACTION},
};
use penstock_store::tenancy::{Access, IndexLookup, KeyLookup};
use penstock_wire::{Refusal, Scope};

use super::{
    scoped_key::{Embedded, UnverifiedScopedKey},
    token::UnverifiedToken,
};
use crate::{
    http::problem::{Problem, Result},
    lookups::Lookups,
};

/// A credential that has been verified.
#[derive(Clone)]
pub(crate) enum Credential {
    /// An API key, with its hash, which signs its tokens.
    Key { hash: Vec<u8> },
    /// A scoped token. Its searches see only the documents that pass this filter, if it has one.
    Token(Option<Filter>),
    /// A scoped search key of Typesense's, with what it sets for its searches.
    ScopedKey(Arc<Embedded>),
}

impl Credential {
    /// What it sets for its searches, if it is a scoped search key.
    pub fn embedded(&self) -> Option<&Embedded> {
        if let Self::ScopedKey(embedded) = self { Some(embedded) } else { None }
    }
}

pub(crate) struct Authenticated {
    pub access: Access,
    pub credential: Credential,
}

/// Verifies a key or a token and counts the request against its rate limit. The `index` that the
/// request's path names is opened in the same round trip to the database.
pub(crate) async fn authenticate(
    lookups: &Lookups,
    secret: &str,
    index: IndexLookup,
) -> Result<Authenticated> {
    if let Some(token) = UnverifiedToken::parse(secret) {
        return authenticate_token(lookups, token, index).await;
    }
    if let Some(scoped) = UnverifiedScopedKey::parse(secret) {
        return authenticate_scoped_key(lookups, scoped, index).await;
    }
    if !key::is_well_formed(secret) {
        return Err(unknown_key());
    }
    let hash = key::hash(secret);
    let access = lookups.authenticate(KeyLookup::ByHash(hash), index).await?;
    let access = access.ok_or_else(unknown_key)?;
    Ok(Authenticated { credential: Credential::Key { hash: hash.into() }, access })
}

async fn authenticate_token(
    lookups: &Lookups,
    token: UnverifiedToken<'_>,
    index: IndexLookup,
) -> Result<Authenticated> {
    let claims = &token.claims;
    let is_valid = |access: &Access| {
        token.is_signed_by(&access.key_hash)
            && access.caller.checked_at.timestamp_millis() < claims.expires
            && Scope::Search.is_granted_by(&access.caller.scopes)
    };
    let access = lookups.authenticate(KeyLookup::ById(claims.key), index).await?;
    let mut access = access.filter(is_valid).ok_or_else(unknown_key)?;
    // Whoever holds a key can sign any claims with it, so a token gets no more than its key has.
    access.caller.binding =
        access.caller.binding.for_token(claims.index).ok_or_else(unknown_key)?;
    (access.caller.scopes, access.caller.rights) = (vec![Scope::Search], None);
    if let Some(limit) = access.rate_limit {
        access.rate = lookups.count_request(&access.caller, limit).await?;
    }
    check_token_size(claims.filter.as_deref(), &claims.hidden).map_err(|_| unknown_key())?;
    let filter =
        claims.filter.as_deref().map(filter::parse).transpose().map_err(|_| unknown_key())?;
    if let Some(filter) = &filter {
        refuse_hidden_fields(filter, &access.caller.hidden_fields).map_err(|_| unknown_key())?;
    }
    access.caller.hidden_fields.extend_from_slice(&claims.hidden);
    Ok(Authenticated { access, credential: Credential::Token(filter) })
}

/// A scoped key has its parent's limits, and opens only Typesense's own search routes.
async fn authenticate_scoped_key(
    lookups: &Lookups,
    scoped: UnverifiedScopedKey,
    index: IndexLookup,
) -> Result<Authenticated> {
    let refuse =
        |reason: &str| Problem::new(Refusal::Unauthorized, format!("the scoped key {reason}"));
    let candidates = lookups.parent_keys(&scoped.parent_prefix).await?;
    let parent = candidates.iter().find(|parent| scoped.is_signed_by(&parent.hash));
    let parent = parent.ok_or_else(|| {
        refuse("is not signed by a known key that can only search and has over 64 characters")
    })?;
    let embedded = scoped.embedded().map_err(|reason| refuse(&format!("is invalid: {reason}")))?;
    let access = lookups.authenticate(KeyLookup::ById(parent.id), index).await?;
    let mut access = access.ok_or_else(unknown_key)?;
    let caller = &mut access.caller;
    if embedded.expires_at.is_some_and(|expiry| caller.checked_at.timestamp() > expiry) {
        return Err(refuse("has expired"));
    }
    if let Some(filter) = &embedded.filter {
        refuse_hidden_fields(filter, &caller.hidden_fields)?;
    }
    caller.scopes.clear();
    caller.rights.get_or_insert_with(|| Rights::on_all_collections(&[SEARCH_ACTION]));
    if let Some(limit) = access.rate_limit {
        access.rate = lookups.count_request(&access.caller, limit).await?;
    }
    Ok(Authenticated { access, credential: Credential::ScopedKey(embedded.into()) })
}

/// Checks a token's hidden fields, and that they and its filter fit in a header or a URL.
pub(crate) fn check_token_size(filter: Option<&str>, hidden: &[String]) -> Result<()> {
    const MAX_BYTES: usize = 2_000;
    HiddenFields::check(hidden).map_err(Problem::invalid)?;
    if filter.map_or(0, str::len) + hidden.iter().map(String::len).sum::<usize>() > MAX_BYTES {
        return Err(Problem::invalid(format!(
            "filter_by and hiddenFields are over {MAX_BYTES} bytes"
        )));
    }
    Ok(())
}

/// Refuses a filter that names a hidden field, whose values it would tell by what it lets through.
pub(crate) fn refuse_hidden_fields(filter: &Filter, hidden: &[String]) -> Result<()> {
    let hidden = HiddenFields::new(hidden.to_vec());
    match filter.clauses().into_iter().find(|clause| hidden.hides(&clause.field)) {
        Some(clause) => {
            Err(Problem::invalid(format!("this key hides the field {:?}", clause.field)))
        }
        None => Ok(()),
    }
}

fn unknown_key() -> Problem {
    Problem::new(Refusal::Unauthorized, "the key is unknown, revoked or expired")
}
