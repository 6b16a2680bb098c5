//! API keys, with Typesense's actions and collections. The list also has those made on `/v1`.

use chrono::DateTime;
use penstock_domain::{
    key,
    rights::{Rights, SEARCH_ACTION},
};
use penstock_store::tenancy::{NewNumberedKey, NumberedKey};
use penstock_wire::{Refusal, Scope};

use super::errors;
use crate::{
    auth::{permission::check_reach, scoped_key::UnverifiedScopedKey},
    prelude::*,
};

/// What Typesense shows as the expiry of a key that has none, in Unix seconds.
const NEVER: i64 = 64_723_363_199;
const MAX_DESCRIPTION_BYTES: usize = 1_000;

#[derive(Deserialize)]
struct NewKey {
    description: String,
    #[serde(flatten)]
    rights: Rights,
    value: Option<String>,
    expires_at: Option<u64>,
    #[serde(default)]
    autodelete: bool,
}

pub(super) async fn create(cx: Context, body: Payload) -> Result<Created<Value>> {
    check_reach(&cx.caller)?;
    let NewKey { description, rights, value, expires_at, autodelete } = errors::parse(&body)?;
    rights.check().map_err(Problem::invalid)?;
    if description.len() > MAX_DESCRIPTION_BYTES || description.contains('\0') {
        return Err(Problem::invalid("`description` is up to 1,000 bytes of text, with no NUL"));
    }
    let is_usable =
        |it: &String| key::can_be_chosen(it) && UnverifiedScopedKey::parse(it).is_none();
    if !value.as_ref().is_none_or(is_usable) {
        return Err(Problem::invalid(format!("`value` is {}", key::CHOSEN_KEY_RULE)));
    }
    let label = match rights.is_search_only() {
        true => Scope::Search,
        false if rights.scopes() == [Scope::Admin] => Scope::Admin,
        false => Scope::Ingest,
    };
    let secret = value.unwrap_or_else(|| key::generate(&[label]));
    let seconds = expires_at.and_then(|it| i64::try_from(it).ok()).filter(|it| *it < NEVER);
    let expires_at = seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    let new = NewNumberedKey {
        secret: &secret,
        description: &description,
        rights: &rights,
        expires_at,
        autodelete,
    };
    let created = cx.store.tenancy.create_numbered_key(cx.caller.organization, new).await?;
    let conflict = "API key generation conflict: give a `value` with other first characters.";
    let created = created.ok_or(Problem::new(Refusal::AlreadyExists, conflict))?;
    Ok(Created::new((), show(created, Some(&secret))))
}

pub(super) async fn list(cx: Context) -> Result<Json<Value>> {
    check_reach(&cx.caller)?;
    let keys = cx.store.tenancy.numbered_keys(cx.caller.organization, None).await?;
    Ok(Json(json!({"keys": Vec::from_iter(keys.into_iter().map(|key| show(key, None)))})))
}

pub(super) async fn get(cx: Context, path: PathId<i64>) -> Result<Json<Value>> {
    check_reach(&cx.caller)?;
    let mut keys = cx.store.tenancy.numbered_keys(cx.caller.organization, Some(path.id)).await?;
    Ok(Json(show(keys.pop().ok_or(Problem::not_found("key"))?, None)))
}

pub(super) async fn delete(cx: Context, path: PathId<i64>) -> Result<Json<Value>> {
    check_reach(&cx.caller)?;
    let revoked = cx.store.tenancy.revoke_numbered_key(cx.caller.organization, path.id).await?;
    cx.api.memory.forget_key(revoked);
    Ok(Json(json!({"id": path.id})))
}

/// Only the answer that creates a key has its `secret`.
fn show(key: NumberedKey, secret: Option<&str>) -> Value {
    let rights = key.rights.unwrap_or_else(|| {
        let actions =
            Vec::from_iter(key.scopes.iter().flat_map(|scope| actions_of(*scope)).copied());
        let unbound = Rights::on_all_collections(&actions);
        Rights {
            collections: key.bound_to.map_or(unbound.collections, |name| vec![name]),
            ..unbound
        }
    });
    let mut shown = json!({
        "actions": rights.actions,
        "autodelete": key.autodelete,
        "collections": rights.collections,
        "description": key.name,
        "expires_at": key.expires_at.map_or(NEVER, |time| time.timestamp()),
        "id": key.number,
    });
    match secret {
        Some(secret) => shown["value"] = secret.into(),
        None => shown["value_prefix"] = key.prefix.unwrap_or_default().into(),
    }
    shown
}

/// What a scope allows on these routes.
fn actions_of(scope: Scope) -> &'static [&'static str] {
    match scope {
        Scope::Admin => &["*"],
        Scope::Search => &[SEARCH_ACTION],
        Scope::Ingest => &[
            "collections:get",
            "collections:list",
            "documents:create",
            "documents:delete",
            "documents:export",
            "documents:get",
            "documents:import",
            "documents:update",
        ],
    }
}
