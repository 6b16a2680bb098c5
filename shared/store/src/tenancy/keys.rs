//! Creates, lists and revokes API keys. Only a key's hash is stored.

use chrono::{DateTime, Utc};
use penstock_domain::key;
use penstock_wire::{Key, KeyId, NewKey, OrganizationId, Scope};
use uuid::Uuid;

use super::{Tenancy, binding::Binding};
use crate::{
    db::{Statement, decode_fields, statements},
    error::{Error, Result},
};

decode_fields!(Key {
    id,
    key: secret,
    name,
    scopes,
    index: index_id,
    rate_limit_per_minute,
    allowed_origins,
    expires_at,
    hidden_fields,
    created_at,
    last_used_at,
});

statements! {
    /// The share lock keeps the organization from being deleted without this key.
    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn insert_row(
        id: KeyId, organization: OrganizationId, name: &str, hash: &[u8], scopes: &Vec<Scope>,
        binding: Binding, rate_limit: Option<i32>, origins: &Option<Vec<String>>,
        expires_at: Option<DateTime<Utc>>, hidden_fields: &Vec<String>, prefix: &str, is_parent: bool,
    ) -> Option<Key> = "
        INSERT INTO api_keys (id, organization_id, name, hash, scopes, index_id, rate_limit_per_minute,
                              allowed_origins, expires_at, hidden_fields, prefix, is_parent)
        SELECT {id}, id, {name}, {hash}, {scopes}, {binding}, {rate_limit}, {origins}, {expires_at},
               {hidden_fields}, {prefix}, {is_parent}
        FROM organizations WHERE id = {organization} AND deleted_at IS NULL FOR SHARE
        RETURNING *, NULL AS secret";

    fn list(organization: OrganizationId, from: Uuid, limit: usize) -> Vec<Key> = "
        SELECT *, NULL AS secret FROM api_keys WHERE organization_id = {organization} AND id >= {from}
        ORDER BY id LIMIT {limit}";

    fn delete(organization: OrganizationId, id: KeyId) -> Option<()> =
        "DELETE FROM api_keys WHERE organization_id = {organization} AND id = {id} RETURNING id";
}

impl Tenancy {
    /// Creates a key, whose secret only this result has. The caller resolves `new.index` to `binding`.
    pub async fn create_key(
        &self,
        organization: OrganizationId,
        new: &NewKey,
        binding: Binding,
    ) -> Result<Key> {
        let secret = key::generate(&new.scopes);
        let created = self.db.query(insert(organization, new, binding, &secret)).await?;
        Ok(Key { key: Some(secret), ..created.ok_or(Error::NotFound("organization"))? })
    }

    /// Creates another admin key, for an organization that has lost its own.
    pub async fn create_admin_key(&self, organization: OrganizationId) -> Result<Key> {
        self.create_key(organization, &admin(), Binding::Unrestricted).await
    }

    /// A page of an organization's keys, oldest first, expired ones included.
    pub async fn keys(
        &self,
        organization: OrganizationId,
        from: Option<KeyId>,
        limit: usize,
    ) -> Result<Vec<Key>> {
        self.db.query(list(organization, from.map_or(Uuid::nil(), |id| id.0), limit)).await
    }

    pub async fn revoke_key(&self, organization: OrganizationId, id: KeyId) -> Result<()> {
        self.db.query(delete(organization, id)).await?.ok_or(Error::NotFound("key"))
    }
}

pub(super) fn admin() -> NewKey {
    NewKey::new("admin", &[Scope::Admin])
}

/// Stores a key with this secret. Returns no row if the organization has been deleted.
pub(crate) fn insert(
    organization: OrganizationId,
    new: &NewKey,
    binding: Binding,
    secret: &str,
) -> Statement<Option<Key>> {
    let NewKey { name, scopes, rate_limit_per_minute: rate, allowed_origins, expires_at, .. } = new;
    let (id, hash) = (KeyId::generate(), key::hash(secret));
    insert_row(
        id,
        organization,
        name,
        &hash,
        scopes,
        binding,
        *rate,
        allowed_origins,
        *expires_at,
        &new.hidden_fields,
        key::prefix(secret),
        scopes == &[Scope::Search] && key::is_verifiable_from_hash(secret),
    )
}
