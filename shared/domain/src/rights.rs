//! What a key that was made on Typesense's routes may do: Typesense's actions, on some collections.

use penstock_wire::Scope;
use regex_lite::RegexBuilder;
use serde::{Deserialize, Serialize};

pub const SEARCH_ACTION: &str = "documents:search";
const ANY: &str = "*";

/// Each request reads a key's lists and may compile its patterns, so they have to be small.
const MAX_ENTRIES: usize = 100;
const MAX_ENTRY_BYTES: usize = 1_024;
const MAX_PATTERN_MEMORY: usize = 64 * 1024;

/// It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    /// Each is `*`, or such as `documents:*` or `documents:search`.
    pub actions: Vec<String>,
    /// Each is `*`, a name, or a regular expression for a whole name.
    pub collections: Vec<String>,
}

impl Rights {
    pub fn on_all_collections(actions: &[&str]) -> Self {
        let actions = actions.iter().map(|action| (*action).to_owned()).collect();
        Self { actions, collections: vec![ANY.to_owned()] }
    }

    pub fn check(&self) -> Result<(), String> {
        for (name, list) in [("actions", &self.actions), ("collections", &self.collections)] {
            let is_too_long = |entry: &String| entry.len() > MAX_ENTRY_BYTES;
            if !(1..=MAX_ENTRIES).contains(&list.len()) || list.iter().any(is_too_long) {
                return Err(format!(
                    "`{name}` is a list of 1 to {MAX_ENTRIES} texts of up to {MAX_ENTRY_BYTES} bytes"
                ));
            }
        }
        Ok(())
    }

    pub fn allows_action(&self, action: &str) -> bool {
        let resource = action.split_once(':').map(|(resource, _)| resource);
        self.actions.iter().any(|allowed| match allowed.strip_suffix(":*") {
            Some(whole) => Some(whole) == resource,
            None => allowed == ANY || allowed == action,
        })
    }

    pub fn allows_collection(&self, name: &str) -> bool {
        // By itself first, since `a)|(b` would be valid inside the group.
        let compile = |text: &str| RegexBuilder::new(text).size_limit(MAX_PATTERN_MEMORY).build();
        let matches = |pattern: &String| {
            let whole = compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")));
            whole.is_ok_and(|whole| whole.is_match(name))
        };
        self.collections.iter().any(|allowed| allowed == ANY || allowed == name)
            || self.collections.iter().any(matches)
    }

    pub fn covers_all_collections(&self) -> bool {
        self.collections.iter().any(|allowed| allowed == ANY)
    }

    pub fn is_search_only(&self) -> bool {
        self.actions == [SEARCH_ACTION]
    }

    /// The scopes that these rights include in full. They open the key to the other dialects.
    pub fn scopes(&self) -> Vec<Scope> {
        if !self.covers_all_collections() {
            Vec::new()
        } else if self.actions.iter().any(|action| action == ANY) {
            vec![Scope::Admin]
        } else {
            Vec::from_iter(self.allows_action(SEARCH_ACTION).then_some(Scope::Search))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rights(actions: &[&str], collections: &[&str]) -> Rights {
        let collections = collections.iter().map(|name| (*name).to_owned()).collect();
        Rights { collections, ..Rights::on_all_collections(actions) }
    }

    #[test]
    fn an_action_is_allowed_by_its_name_its_resource_or_a_star() {
        let some = rights(&["documents:*", "collections:get"], &["*"]);
        assert!(some.allows_action("documents:import") && some.allows_action("collections:get"));
        assert!(!some.allows_action("collections:delete") && !some.allows_action("keys:create"));
        assert!(rights(&["*"], &["*"]).allows_action("keys:create"));
    }

    #[test]
    fn a_pattern_has_to_match_a_whole_name() {
        let some = rights(&["*"], &["shop_.*", "a|b", "c++", "x)|(y"]);
        for (name, is_allowed) in [
            ("shop_1", true),
            ("my_shop_1", false),
            ("b", true),
            ("ab", false),
            ("c++", true),
            ("xylophone", false),
        ] {
            assert_eq!(some.allows_collection(name), is_allowed, "{name}");
        }
    }

    #[test]
    fn scopes_never_give_more_than_the_rights() {
        assert_eq!(rights(&["*"], &["*"]).scopes(), [Scope::Admin]);
        assert_eq!(rights(&["documents:*"], &["*"]).scopes(), [Scope::Search]);
        assert_eq!(rights(&["documents:create"], &["*"]).scopes(), []);
        assert_eq!(rights(&["*"], &["shop"]).scopes(), []);
    }
}
