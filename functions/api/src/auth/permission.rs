//! Which routes and which indexes a caller may use.

use penstock_domain::{name::IndexName, rights::Rights};
use penstock_store::{
    catalog::IndexRecord,
    tenancy::{Binding, Caller},
};
use penstock_wire::{Refusal, Scope};

use crate::http::problem::{Problem, Result};

/// What a route requires of its caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    /// The route takes no API key.
    Public,
    Search,
    Ingest,
    Admin,
    /// The route concerns the whole organization, so it needs an admin key that has no binding.
    UnboundAdmin,
    /// The route takes the operator's key, and no organization's.
    Operator,
}

impl Permission {
    /// The scope that the caller's key must have, or `None` if the route takes no API key.
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Public | Self::Operator => None,
            Self::Search => Some(Scope::Search),
            Self::Ingest => Some(Scope::Ingest),
            Self::Admin | Self::UnboundAdmin => Some(Scope::Admin),
        }
    }

    /// Fails with a 403 unless the caller has this permission.
    pub fn check(self, caller: &Caller) -> Result<()> {
        if let Some(scope) = self.scope().filter(|scope| !scope.is_granted_by(&caller.scopes)) {
            return Err(Problem::forbidden(format!("this route needs the {} scope", scope.name())));
        }
        if self == Self::UnboundAdmin && caller.binding != Binding::Unrestricted {
            return Err(Problem::forbidden("this route needs a key that is not bound to an index"));
        }
        Ok(())
    }
}

/// Checks a caller of a route that Typesense has too, and knows by this `action`. A key that was made
/// there has a list of such actions, which then counts in place of its scopes.
pub(crate) fn check_action(caller: &Caller, action: &str, permission: Permission) -> Result<()> {
    match &caller.rights {
        None => permission.check(caller),
        Some(rights) if rights.allows_action(action) => Ok(()),
        Some(_) => Err(lacks_right(format!("the key lacks the action {action}"))),
    }
}

/// Fails unless the caller's rights, if it has any, cover the collection or alias with this name.
pub(crate) fn check_name(caller: &Caller, name: &str) -> Result<()> {
    match caller.may_name(name) {
        true => Ok(()),
        false => Err(lacks_right(format!("the key may not use the collection {name:?}"))),
    }
}

/// Fails unless the caller's rights, if it has any, cover every collection. Through keys or sets of
/// rules, one that is confined to some could reach the others.
pub(crate) fn check_reach(caller: &Caller) -> Result<()> {
    match caller.rights.as_ref().is_none_or(Rights::covers_all_collections) {
        true => Ok(()),
        false => Err(Problem::forbidden("this takes a key for all collections")),
    }
}

/// Typesense answers 401, and not 403, to a key that lacks a right.
pub(crate) fn lacks_right(detail: impl ToString) -> Problem {
    Problem::new(Refusal::Unauthorized, detail)
}

/// Returns the index that `name` has led to, if there is one and the caller may use it.
pub(crate) fn check_index(
    caller: &Caller,
    name: &IndexName,
    index: Option<IndexRecord>,
) -> Result<IndexRecord> {
    check_name(caller, name.as_str())?;
    let index = index.ok_or_else(|| Problem::not_found("index"))?;
    // Rights go by names. An alias is one, but an id or a derived slug is no way around them.
    let is_its_own = index.slug == *name.slug() || Some(index.id) == name.id();
    if is_its_own && index.name != name.as_str() && !caller.may_name(&index.name) {
        return Err(Problem::not_found("index"));
    }
    if caller.binding.allows_index(index.id) { Ok(index) } else { Err(bound_to_another_index()) }
}

pub(crate) fn bound_to_another_index() -> Problem {
    Problem::forbidden("the key is bound to another index")
}

#[cfg(test)]
mod tests {
    use penstock_wire::{EngineId, IndexId, KeyId, OrganizationId};

    use super::{Permission::*, *};

    #[test]
    fn each_kind_of_key_has_exactly_its_permissions() {
        let granted = |scope, binding| {
            let (key, organization) = (KeyId::generate(), OrganizationId::generate());
            let (scopes, checked_at) = (vec![scope], Default::default());
            let caller = Caller {
                key,
                organization,
                scopes,
                binding,
                rights: None,
                hidden_fields: Vec::new(),
                checked_at,
            };
            let all = [Search, Ingest, Admin, UnboundAdmin].into_iter();
            all.filter(|permission| permission.check(&caller).is_ok()).collect::<Vec<_>>()
        };
        let unrestricted = Binding::Unrestricted;
        assert_eq!(granted(Scope::Search, unrestricted), [Search]);
        assert_eq!(granted(Scope::Ingest, unrestricted), [Ingest]);
        assert_eq!(granted(Scope::Admin, unrestricted), [Search, Ingest, Admin, UnboundAdmin]);
        for bound in [Binding::Index(IndexId::generate()), Binding::Engine(EngineId::generate())] {
            assert_eq!(granted(Scope::Admin, bound), [Search, Ingest, Admin]);
        }
    }
}
