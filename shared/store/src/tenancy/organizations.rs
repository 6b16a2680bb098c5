//! Organizations, which are the tenants.

use chrono::{DateTime, Utc};
use penstock_domain::key;
use penstock_wire::{ClusterId, OrganizationId, Slug};
use serde::Serialize;

use super::{Tenancy, binding::Binding, keys};
use crate::{
    catalog::deletion,
    clusters::placement,
    db::{result_row, statements},
    error::{Error, Result},
};

/// An organization that has just been created.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewOrganization {
    pub id: OrganizationId,
    /// Only its hash is stored, so it cannot be shown again.
    pub admin_key: String,
    pub cluster: Slug,
}

result_row! {
    #[derive(Debug, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct Organization {
        pub id: OrganizationId,
        pub name: String,
        pub plan: Option<String>,
        pub wallet: i64,
        pub cluster: Slug,
        pub paused: bool,
        pub created_at: DateTime<Utc>,
    }
}

statements! {
    fn insert(id: OrganizationId, short_id: &str, name: &str, plan: Option<&str>, cluster: ClusterId) = "
        INSERT INTO organizations (id, short_id, name, plan, cluster_id)
        VALUES ({id}, {short_id}, {name}, {plan}, {cluster})";

    fn list() -> Vec<Organization> = "
        SELECT o.*, o.is_paused AS paused, c.name AS cluster
        FROM organizations o JOIN clusters c ON c.id = o.cluster_id WHERE o.deleted_at IS NULL ORDER BY o.id";

    fn mark_deleted(id: OrganizationId) -> Option<()> =
        "UPDATE organizations SET deleted_at = coalesce(deleted_at, clock()) WHERE id = {id} RETURNING id";

    fn revoke_all_keys(id: OrganizationId) = "DELETE FROM api_keys WHERE organization_id = {id}";
}

impl Tenancy {
    /// Creates an organization with an admin key. With no plan, no quota applies to it. With no
    /// cluster, it goes to the open one that has the most room.
    pub async fn create_organization(
        &self,
        name: &str,
        plan: Option<&str>,
        cluster: Option<&Slug>,
    ) -> Result<NewOrganization> {
        self.require_plan(plan).await?;
        let (id, admin) = (OrganizationId::generate(), keys::admin());
        let admin_key = key::generate(&admin.scopes);
        let key = keys::insert(id, &admin, Binding::Unrestricted, &admin_key);
        let (transaction, cluster) = placement::begin(&self.db, cluster).await?;
        transaction.commit((insert(id, &key::short_id(), name, plan, cluster.id), key)).await?;
        Ok(NewOrganization { id, admin_key, cluster: cluster.name })
    }

    pub async fn organizations(&self) -> Result<Vec<Organization>> {
        self.db.query(list()).await
    }

    /// Revokes an organization's keys at once, and deletes its indexes. Maintenance removes the
    /// rest, and also finishes this if it is interrupted.
    pub async fn delete_organization(&self, id: OrganizationId) -> Result<()> {
        let (found, ()) = self.db.transact((mark_deleted(id), revoke_all_keys(id))).await?;
        found.ok_or(Error::NotFound("organization"))?;
        while deletion::delete_indexes_of_deleted_organizations(&self.db).await? {}
        Ok(())
    }
}
