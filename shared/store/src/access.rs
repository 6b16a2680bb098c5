//! Finds who is calling, and the index they name, in one round trip.

use penstock_domain::{
    ids::{IndexId, IndexRef, KeyId, OrganizationId},
    key::Scope,
};

use crate::{
    OpenIndex, Result, Store,
    indexes::{OPEN_INDEX, OPEN_INDEXES},
    statement::sql,
};

#[derive(Debug, Clone)]
pub struct Caller {
    pub key: KeyId,
    pub organization: OrganizationId,
    pub scopes: Vec<Scope>,
    /// The one index that its key may use, if it is bound to one.
    pub index: Option<IndexId>,
}

pub struct Access {
    pub caller: Caller,
    /// Absent if the organization has no such index.
    pub index: Option<OpenIndex>,
}

impl Store {
    pub async fn authenticate(
        &self,
        key_hash: &[u8],
        index: Option<&IndexRef>,
    ) -> Result<Option<Access>> {
        let (id, slug) = match index {
            Some(IndexRef::Id(id)) => (Some(id.0), None),
            Some(IndexRef::Slug(slug)) => (None, Some(slug.as_str())),
            None => (None, None),
        };
        let statement = sql(format!(
            "SELECT k.id AS key_id, k.organization_id AS caller_id, k.scopes,
                    k.index_id AS bound_to, named.*
             FROM api_keys k
             LEFT JOIN LATERAL (
                 SELECT {OPEN_INDEX} FROM {OPEN_INDEXES}
                 WHERE i.organization_id = k.organization_id AND i.deleted_at IS NULL
                   AND (i.id = $2 OR i.slug = $3)
             ) named ON true
             WHERE k.hash = $1"
        ));
        let Some(row) = self.query_row(statement.bind(key_hash).bind(id).bind(slug)).await? else {
            return Ok(None);
        };
        let scopes: Vec<&str> = row.get("scopes");
        let caller = Caller {
            key: KeyId(row.get("key_id")),
            organization: OrganizationId(row.get("caller_id")),
            scopes: scopes.into_iter().filter_map(Scope::from_name).collect(),
            index: row.get::<_, Option<_>>("bound_to").map(IndexId),
        };
        let found = row.get::<_, Option<uuid::Uuid>>("index_id").is_some();
        Ok(Some(Access { caller, index: found.then(|| OpenIndex::read(&row)).transpose()? }))
    }
}
