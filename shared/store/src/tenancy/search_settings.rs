//! An organization's sets of stop words and its presets, which its searches can name.
//!
//! Typesense keeps these for a whole server. Here they belong to one tenant and never reach Typesense,
//! so a change takes effect at once.

use penstock_wire::{OrganizationId, Preset, StopWords, limits};
use serde::{Serialize, de::DeserializeOwned};

use super::Tenancy;
use crate::{
    catalog::indexes::lock_organization,
    db::statements,
    error::{Error, Result},
};

/// A set of stop words or a preset.
pub trait SearchSetting: Serialize + DeserializeOwned {
    /// The value of `search_settings.kind`, which is also the parameter that names one.
    const KIND: &str;
    /// What a message calls one.
    const NOUN: &str;

    fn id(&self) -> &str;
}

impl SearchSetting for StopWords {
    const KIND: &str = "stopwords";
    const NOUN: &str = "set of stop words";

    fn id(&self) -> &str {
        &self.id
    }
}

impl SearchSetting for Preset {
    const KIND: &str = "preset";
    const NOUN: &str = "preset";

    fn id(&self) -> &str {
        &self.id
    }
}

statements! {
    /// Returns no row if the organization has `most` others.
    fn upsert(organization: OrganizationId, kind: &str, id: &str, body: &str, most: usize) -> Option<()> = "
        INSERT INTO search_settings SELECT {organization}, {kind}, {id}, {body}
        WHERE {most} > (SELECT count(*) FROM search_settings
                        WHERE organization_id = {organization} AND kind = {kind} AND id <> {id})
        ON CONFLICT (organization_id, kind, id) DO UPDATE SET body = excluded.body RETURNING id";

    fn list(organization: OrganizationId, kind: &str, from: &str, limit: usize) -> Vec<String> = "
        SELECT body FROM search_settings WHERE organization_id = {organization} AND kind = {kind} AND id >= {from}
        ORDER BY id LIMIT {limit}";

    fn find(organization: OrganizationId, kind: &str, id: &str) -> Option<String> =
        "SELECT body FROM search_settings WHERE organization_id = {organization} AND kind = {kind} AND id = {id}";

    fn delete(organization: OrganizationId, kind: &str, id: &str) -> Option<()> = "
        DELETE FROM search_settings WHERE organization_id = {organization} AND kind = {kind} AND id = {id}
        RETURNING id";
}

impl Tenancy {
    pub async fn put_setting<T: SearchSetting>(
        &self,
        owner: OrganizationId,
        setting: &T,
    ) -> Result<()> {
        let (body, most) = (serde_json::to_string(setting)?, limits::SEARCH_SETTINGS);
        let put = (lock_organization(owner), upsert(owner, T::KIND, setting.id(), &body, most));
        let ((), stored) = self.db.transact(put).await?;
        stored.ok_or_else(|| {
            Error::Invalid(format!("there is no room for another {}: the limit is {most}", T::NOUN))
        })
    }

    pub async fn setting<T: SearchSetting>(&self, owner: OrganizationId, id: &str) -> Result<T> {
        let body =
            self.db.query(find(owner, T::KIND, id)).await?.ok_or(Error::NotFound(T::NOUN))?;
        Ok(serde_json::from_str(&body)?)
    }

    /// A page of an organization's settings of one kind, in the order of their ids.
    pub async fn settings<T: SearchSetting>(
        &self,
        owner: OrganizationId,
        from: &str,
        limit: usize,
    ) -> Result<Vec<T>> {
        let bodies = self.db.query(list(owner, T::KIND, from, limit)).await?;
        bodies.iter().map(|body| Ok(serde_json::from_str(body)?)).collect()
    }

    pub async fn delete_setting<T: SearchSetting>(
        &self,
        owner: OrganizationId,
        id: &str,
    ) -> Result<()> {
        self.db.query(delete(owner, T::KIND, id)).await?.ok_or(Error::NotFound(T::NOUN))
    }
}
