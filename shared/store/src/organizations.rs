//! Tenants.

use chrono::{DateTime, Utc};
use penstock_domain::{
    ids::{KeyId, OrganizationId},
    key::{self, Scope},
};
use serde::Serialize;

use crate::{Result, Store, statement::sql};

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
    pub created_at: DateTime<Utc>,
}

impl Store {
    pub async fn create_organization(&self, name: &str) -> Result<NewOrganization> {
        let id = OrganizationId::generate();
        let admin_key = key::generate(&[Scope::Admin]);
        let hash = key::hash(&admin_key);
        self.atomically(vec![
            sql("INSERT INTO organizations (id, short_id, name) VALUES ($1, $2, $3)")
                .bind(id.0)
                .bind(key::short_id())
                .bind(name),
            sql("INSERT INTO api_keys (id, organization_id, name, hash, scopes)
                 VALUES ($1, $2, 'admin', $3, '{admin}')")
            .bind(KeyId::generate().0)
            .bind(id.0)
            .bind(&hash[..]),
        ])
        .await?;
        Ok(NewOrganization { id, admin_key })
    }

    pub async fn organizations(&self) -> Result<Vec<Organization>> {
        let all =
            "SELECT id, name, created_at FROM organizations WHERE deleted_at IS NULL ORDER BY id";
        let rows = self.query(sql(all)).await?;
        let read = |row: tokio_postgres::Row| Organization {
            id: OrganizationId(row.get("id")),
            name: row.get("name"),
            created_at: row.get("created_at"),
        };
        Ok(rows.into_iter().map(read).collect())
    }
}
