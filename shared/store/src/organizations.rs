//! Tenants.

use chrono::{DateTime, Utc};
use penstock_domain::key;
use penstock_wire::OrganizationId;
use serde::Serialize;

use crate::{Binding, Result, Store, keys, statement::sql};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewOrganization {
    pub id: OrganizationId,
    /// Shown this once.
    pub admin_key: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Organization {
    pub id: OrganizationId,
    pub name: String,
    pub plan: Option<String>,
    pub wallet: i64,
    pub created_at: DateTime<Utc>,
}

impl Store {
    pub async fn create_organization(&self, name: &str) -> Result<NewOrganization> {
        self.create_organization_on(name, None).await
    }

    pub async fn create_organization_on(
        &self,
        name: &str,
        plan: Option<&str>,
    ) -> Result<NewOrganization> {
        self.check_plan(plan).await?;
        let (id, admin) = (OrganizationId::generate(), keys::admin());
        let admin_key = key::generate(&admin.scopes);
        self.atomically(vec![
            sql("INSERT INTO organizations (id, short_id, name, plan) VALUES ($1, $2, $3, $4)")
                .bind(id.0)
                .bind(key::short_id())
                .bind(name)
                .bind(plan),
            keys::insert(id, &admin, Binding::Unrestricted, &key::hash(&admin_key)),
        ])
        .await?;
        Ok(NewOrganization { id, admin_key })
    }

    pub async fn organizations(&self) -> Result<Vec<Organization>> {
        let all = "SELECT * FROM organizations WHERE deleted_at IS NULL ORDER BY id";
        let rows = self.query(sql(all)).await?;
        let read = |row: tokio_postgres::Row| Organization {
            id: OrganizationId(row.get("id")),
            name: row.get("name"),
            plan: row.get("plan"),
            wallet: row.get("wallet"),
            created_at: row.get("created_at"),
        };
        Ok(rows.into_iter().map(read).collect())
    }
}
