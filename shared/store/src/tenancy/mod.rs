//! Tenants: organizations, their keys, their plans and what they have used.

pub(crate) mod access;
pub(crate) mod activity;
pub(crate) mod allowance;
pub(crate) mod authenticate;
pub(crate) mod binding;
pub(crate) mod keys;
pub(crate) mod organizations;
pub(crate) mod plans;
pub(crate) mod ranking;
pub(crate) mod search_settings;
pub(crate) mod typesense_keys;
pub(crate) mod usage;
pub(crate) mod wallet;

pub use access::{Access, Caller, IndexLookup, KeyLookup, Rate};
pub use binding::Binding;
pub use organizations::{NewOrganization, Organization};
pub use plans::Plan;
pub use ranking::{OrganizationLoad, RankBy};
pub use search_settings::SearchSetting;
pub use typesense_keys::{NewNumberedKey, NumberedKey, ParentKey};
pub use usage::Charged;

/// The store's operations on tenants.
#[derive(Clone)]
pub struct Tenancy {
    pub(crate) db: crate::db::Database,
    pub(crate) lookups: std::sync::Arc<access::SharedLookups>,
}
