//! Aliases: other names for an organization's indexes.
//!
//! Clients load a new index, move the alias, and delete the old index at once, while much of the load
//! may still be pending here. So writes follow an alias from the moment that it moves, but searches
//! stay with the previous index, deleted or not, until the new one has caught up.

use penstock_domain::name::IndexName;
use penstock_wire::{IndexId, KeyId, OrganizationId, Slug, limits};

use super::{Catalog, indexes::lock_organization};
use crate::{
    db::{One, result_row, statements},
    error::{Error, Result},
    queue::lease::Lease,
    tenancy::access::Caller,
};

/// Until when a deleted index is kept if an alias has it as its previous one. That outlasts any
/// search which has just been led to it.
pub(super) const KEPT_FOR_ALIASES: &str = "
    CASE WHEN EXISTS (SELECT FROM aliases WHERE previous_index = indexes.id)
         THEN clock() + interval '60 seconds' ELSE kept_until END";

result_row! {
    pub struct Alias { pub name: String, pub target_name: String }
}

result_row! {
    struct Obstacles { is_an_index: bool, other_aliases: usize }
}

statements! {
    fn find_obstacles(organization: OrganizationId, name: &IndexName, slug: &Slug) -> One<Obstacles> = "
        SELECT EXISTS (SELECT FROM find_index({organization}, NULL, {slug})) AS is_an_index,
               (SELECT count(*) FROM aliases
                WHERE organization_id = {organization} AND name <> {name}) AS other_aliases";

    fn upsert(
        organization: OrganizationId, name: &IndexName, target: &IndexName, target_slug: &Slug, key: KeyId,
    ) = "
        INSERT INTO aliases AS a (organization_id, name, target_name, target_slug, moved_by)
        VALUES ({organization}, {name}, {target}, {target_slug}, {key})
        ON CONFLICT (organization_id, name) DO UPDATE
        SET (target_name, target_slug, moved_by, moved_at, previous_index) =
            ({target}, {target_slug}, {key}, clock(), serving_index(a))";

    fn find(organization: OrganizationId, name: &IndexName) -> Option<Alias> =
        "SELECT * FROM aliases WHERE organization_id = {organization} AND name = {name}";

    fn list(organization: OrganizationId) -> Vec<Alias> =
        "SELECT * FROM aliases WHERE organization_id = {organization} ORDER BY name";

    fn delete(organization: OrganizationId, name: &IndexName) -> Option<Alias> =
        "DELETE FROM aliases WHERE organization_id = {organization} AND name = {name} RETURNING *";

    /// The second part does not see what the first does, so the time runs from an alias's release.
    fn keep_if_needed(index: IndexId) -> Option<bool> = "
        WITH released AS (
            UPDATE aliases a SET previous_index = NULL
            WHERE previous_index = {index} AND serving_index(a) IS DISTINCT FROM {index}
        )
        UPDATE indexes SET kept_until = {KEPT_FOR_ALIASES} WHERE id = {index}
        RETURNING coalesce(kept_until > clock(), false)";
}

impl Catalog {
    /// Creates or moves an alias.
    pub async fn put_alias(
        &self,
        caller: &Caller,
        name: &IndexName,
        target: &IndexName,
    ) -> Result<()> {
        let owner = caller.organization;
        let first = (lock_organization(owner), find_obstacles(owner, name, name.slug()));
        let (transaction, ((), obstacles)) = self.db.begin(first).await?;
        let refusal = if obstacles.is_an_index {
            Error::IndexExists
        } else if obstacles.other_aliases >= limits::ALIASES {
            Error::Invalid(format!("an organization has at most {} aliases", limits::ALIASES))
        } else {
            return transaction
                .commit(upsert(owner, name, target, target.slug(), caller.key))
                .await;
        };
        transaction.rollback(Err(refusal)).await
    }

    pub async fn alias(&self, owner: OrganizationId, name: &IndexName) -> Result<Option<Alias>> {
        self.db.query(find(owner, name)).await
    }

    pub async fn aliases(&self, owner: OrganizationId) -> Result<Vec<Alias>> {
        self.db.query(list(owner)).await
    }

    pub async fn delete_alias(&self, owner: OrganizationId, name: &IndexName) -> Result<Alias> {
        self.db.query(delete(owner, name)).await?.ok_or(Error::NotFound("alias"))
    }

    /// Whether a deleted index has to stay in Typesense for now, because an alias leads searches to it.
    pub async fn is_kept_for_aliases(&self, lease: &Lease) -> Result<bool> {
        let (_, is_kept) =
            self.db.transact((lease.lock_or_abort(), keep_if_needed(lease.index.id))).await?;
        Ok(is_kept == Some(true))
    }
}
