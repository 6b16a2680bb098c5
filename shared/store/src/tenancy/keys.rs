//! Creating, listing and revoking API keys.

use penstock_domain::key;
use penstock_wire::{IndexId, Key, KeyId, NewKey, OrganizationId, Scope};
use tokio_postgres::Row;

use crate::{
    Binding, Error, Result, Store,
    statement::{Statement, sql},
};

impl Store {
    /// Creates a key. Its secret is in the result only. The caller resolves `new.index` to `binding`.
    pub async fn create_key(
        &self,
        organization: OrganizationId,
        new: &NewKey,
        binding: Binding,
    ) -> Result<Key> {
        let secret = key::generate(&new.scopes);
        let hash = key::hash(&secret);
        let row = self.query_row(insert(organization, new, binding, &hash)).await?;
        Ok(Key { key: Some(secret), ..read(&row.ok_or(Error::NotFound("organization"))?) })
    }

    /// Oldest first, expired ones included.
    pub async fn keys(
        &self,
        organization: OrganizationId,
        from: Option<KeyId>,
        limit: usize,
    ) -> Result<Vec<Key>> {
        let page = sql("SELECT * FROM api_keys WHERE organization_id = $1 AND id >= $2
                        ORDER BY id LIMIT $3")
        .bind(organization.0)
        .bind(from.map(|id| id.0).unwrap_or_default())
        .bind(limit as i64);
        Ok(self.query(page).await?.iter().map(read).collect())
    }

    pub async fn revoke_key(&self, organization: OrganizationId, id: KeyId) -> Result<()> {
        let revoke =
            sql("DELETE FROM api_keys WHERE organization_id = $1 AND id = $2 RETURNING true");
        let revoked = self.query_row(revoke.bind(organization.0).bind(id.0)).await?;
        revoked.map(drop).ok_or(Error::NotFound("key"))
    }

    /// For the operator, when an organization has lost its own.
    pub async fn create_admin_key(&self, organization: OrganizationId) -> Result<Key> {
        self.create_key(organization, &admin(), Binding::Unrestricted).await
    }
}

pub(crate) fn admin() -> NewKey {
    NewKey::new("admin", &[Scope::Admin])
}

/// The share lock keeps the organization from being deleted without this key.
pub(crate) fn insert<'a>(
    organization: OrganizationId,
    new: &'a NewKey,
    binding: Binding,
    hash: &'a [u8],
) -> Statement<'a> {
    sql("INSERT INTO api_keys (organization_id, id, name, hash, scopes, index_id,
                               rate_limit_per_minute, allowed_origins, expires_at)
         SELECT id, $2, $3, $4, $5, $6, $7, $8, $9
         FROM organizations WHERE id = $1 AND deleted_at IS NULL FOR SHARE
         RETURNING *")
    .bind(organization.0)
    .bind(KeyId::generate().0)
    .bind(new.name.as_str())
    .bind(hash)
    .column(&new.scopes, |scope| scope.name())
    .bind(binding.stored_id())
    .bind(new.rate_limit_per_minute)
    .bind(new.allowed_origins.clone())
    .bind(new.expires_at)
}

pub(crate) fn scopes(row: &Row) -> Vec<Scope> {
    row.get::<_, Vec<&str>>("scopes").into_iter().filter_map(Scope::from_name).collect()
}

fn read(row: &Row) -> Key {
    Key {
        id: KeyId(row.get("id")),
        key: None,
        name: row.get("name"),
        scopes: scopes(row),
        index: row.get::<_, Option<_>>("index_id").map(IndexId),
        rate_limit_per_minute: row.get("rate_limit_per_minute"),
        allowed_origins: row.get("allowed_origins"),
        expires_at: row.get("expires_at"),
        created_at: row.get("created_at"),
    }
}
