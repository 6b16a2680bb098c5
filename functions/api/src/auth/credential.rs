//! Verifies the API key or the scoped token that a request carries.

use penstock_domain::{
    filter::{self, Filter},
    hidden::HiddenFields,
    key,
};
use penstock_store::tenancy::{Access, KeyLookup};
use penstock_wire::{IndexRef, Refusal, Scope};

use super::token::UnverifiedToken;
use crate::{
    http::problem::{Problem, Result},
    state::Api,
};

/// A credential that has been verified.
#[derive(Clone)]
pub(crate) enum Credential {
    /// An API key, with its hash, which signs its tokens.
    Key { hash: Vec<u8> },
    /// A scoped token. Its searches see only the documents that pass this filter, if it has one.
    Token(Option<Filter>),
}

pub(crate) struct Authenticated {
    pub access: Access,
    pub credential: Credential,
}

/// Verifies a key or a token and counts the request against its rate limit. The `index` that the
/// request's path names is opened in the same round trip to the database.
pub(crate) async fn authenticate(
    api: &Api,
    secret: &str,
    index: Option<&IndexRef>,
) -> Result<Authenticated> {
    if let Some(token) = UnverifiedToken::parse(secret) {
        return authenticate_token(api, token, index).await;
    }
    if !key::is_well_formed(secret) {
        return Err(unknown_key());
    }
    let hash = key::hash(secret);
    let access = api.store.tenancy.authenticate(KeyLookup::ByHash(hash), index).await?;
    let access = access.ok_or_else(unknown_key)?;
    Ok(Authenticated { credential: Credential::Key { hash: hash.into() }, access })
}

async fn authenticate_token(
    api: &Api,
    token: UnverifiedToken<'_>,
    index: Option<&IndexRef>,
) -> Result<Authenticated> {
    let claims = &token.claims;
    let is_valid = |access: &Access| {
        token.is_signed_by(&access.key_hash)
            && access.caller.checked_at.timestamp_millis() < claims.expires
            && Scope::Search.is_granted_by(&access.caller.scopes)
    };
    let access = api.store.tenancy.authenticate(KeyLookup::ById(claims.key), index).await?;
    let mut access = access.filter(is_valid).ok_or_else(unknown_key)?;
    // Whoever holds a key can sign any claims with it, so a token gets no more than its key has.
    access.caller.binding =
        access.caller.binding.for_token(claims.index).ok_or_else(unknown_key)?;
    access.caller.scopes = vec![Scope::Search];
    if let Some(limit) = access.rate_limit {
        access.rate = api.store.tenancy.count_request(access.caller.key, limit).await?;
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
