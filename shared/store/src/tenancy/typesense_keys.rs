//! API keys as Typesense's routes know them: by a number, with actions and collections, and as the
//! parents of scoped search keys.

use chrono::{DateTime, Utc};
use penstock_domain::{key, rights::Rights};
use penstock_wire::{KeyId, OrganizationId, Scope};

use super::Tenancy;
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
};

/// How many parents may start with the same characters. Each is tried for every scoped key that names
/// those, and a tenant that chooses its keys must not slow down another's searches.
const MOST_PARENTS_ALIKE: usize = 50;

pub struct NewNumberedKey<'a> {
    pub secret: &'a str,
    pub description: &'a str,
    pub rights: &'a Rights,
    pub expires_at: Option<DateTime<Utc>>,
    /// Delete it once it has expired.
    pub autodelete: bool,
}

result_row! {
    pub struct NumberedKey {
        pub number: i64,
        pub name: String,
        /// `None` for a key from before prefixes were stored.
        pub prefix: Option<String>,
        pub scopes: Vec<Scope>,
        /// `None` for a key that was made on `/v1`.
        pub rights: Option<Rights>,
        /// The name of the index, or the id of the engine, that it is bound to.
        pub bound_to: Option<String>,
        pub expires_at: Option<DateTime<Utc>>,
        pub autodelete: bool,
    }
}

result_row! {
    /// A key that may have signed a scoped search key.
    #[derive(Clone)]
    pub struct ParentKey { pub id: KeyId, pub hash: [u8; 32] }
}

/// The columns of a [`NumberedKey`], for a row of `api_keys`.
const COLUMNS: &str = "*, coalesce(
    (SELECT coalesce(i.name, i.slug) FROM indexes i WHERE i.id = index_id), index_id::text) AS bound_to";

statements! {
    /// Returns no row if the hash is taken, or too many parents start alike.
    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn insert(
        id: KeyId, organization: OrganizationId, name: &str, hash: &[u8], prefix: &str, is_parent: bool,
        scopes: Vec<Scope>, rights: &Rights, expires_at: Option<DateTime<Utc>>, autodelete: bool,
    ) -> Option<NumberedKey> = "
        INSERT INTO api_keys
            (id, organization_id, name, hash, prefix, is_parent, scopes, rights, expires_at, autodelete)
        SELECT {id}, id, {name}, {hash}, {prefix}, {is_parent}, {scopes}, {rights}, {expires_at}, {autodelete}
        FROM organizations WHERE id = {organization} AND deleted_at IS NULL AND NOT (
            {is_parent} AND (SELECT count(*) >= {MOST_PARENTS_ALIKE} FROM api_keys
                             WHERE prefix = {prefix} AND is_parent))
        FOR SHARE ON CONFLICT (hash) DO NOTHING RETURNING {COLUMNS}";

    fn delete_expired(organization: OrganizationId) =
        "DELETE FROM api_keys WHERE organization_id = {organization} AND autodelete AND expires_at <= clock()";

    fn list(organization: OrganizationId, only: Option<i64>) -> Vec<NumberedKey> = "
        SELECT {COLUMNS} FROM api_keys
        WHERE organization_id = {organization} AND number = coalesce({only}, number) ORDER BY number";

    fn delete(organization: OrganizationId, number: i64) -> Option<KeyId> =
        "DELETE FROM api_keys WHERE organization_id = {organization} AND number = {number} RETURNING id";

    fn find_parents(prefix: &str) -> Vec<ParentKey> =
        "SELECT id, hash FROM api_keys WHERE prefix = {prefix} AND is_parent";
}

impl Tenancy {
    /// `None` if its secret is in use, or starts like too many others.
    pub async fn create_numbered_key(
        &self,
        owner: OrganizationId,
        new: NewNumberedKey<'_>,
    ) -> Result<Option<NumberedKey>> {
        let NewNumberedKey { secret, description, rights, expires_at, autodelete } = new;
        let insert = insert(
            KeyId::generate(),
            owner,
            description,
            &key::hash(secret),
            key::prefix(secret),
            rights.is_search_only() && key::is_verifiable_from_hash(secret),
            rights.scopes(),
            rights,
            expires_at,
            autodelete,
        );
        self.db.query(delete_expired(owner)).await?;
        self.db.query(insert).await
    }

    /// All of an organization's keys, oldest first, or `only` the one with this number.
    pub async fn numbered_keys(
        &self,
        owner: OrganizationId,
        only: Option<i64>,
    ) -> Result<Vec<NumberedKey>> {
        let ((), keys) = self.db.transact((delete_expired(owner), list(owner, only))).await?;
        Ok(keys)
    }

    /// Returns the id of the key that had the number.
    pub async fn revoke_numbered_key(&self, owner: OrganizationId, number: i64) -> Result<KeyId> {
        self.db.query(delete(owner, number)).await?.ok_or(Error::NotFound("key"))
    }

    /// The keys, of any organization, that start with these characters and can sign scoped keys.
    pub async fn parent_keys(&self, prefix: &str) -> Result<Vec<ParentKey>> {
        self.db.query(find_parents(prefix)).await
    }
}
