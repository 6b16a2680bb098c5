//! The parameters that pin documents and choose curations.

use super::{InvalidSearch, Search, syntax::text};

/// The parameters that release 30 has renamed. Typesense ignores the name that it does not know.
const RENAMED: [[&str; 2]; 2] =
    [["enable_overrides", "enable_curations"], ["override_tags", "curation_tags"]];

impl Search {
    /// Keeps a pinned document from passing a token's filter, and `pinned_hits` from passing any:
    /// a server that adds a filter to its visitors' searches relies on that.
    pub(super) fn guard_pins(&mut self) -> Result<(), InvalidSearch> {
        let parameters = &mut self.parameters;
        if self.restricted {
            parameters.insert("filter_curated_hits".into(), "true".into());
        }
        if parameters.contains_key("pinned_hits")
            && parameters.contains_key("filter_by")
            && text(parameters, "filter_curated_hits") != "true"
        {
            let reason = "a pinned hit would reach past the filter; add filter_curated_hits=true";
            return Err(InvalidSearch::new("pinned_hits", reason));
        }
        Ok(())
    }

    /// Sends each renamed parameter under both of its names, whichever the caller has used.
    pub(super) fn send_both_names(&mut self) -> Result<(), InvalidSearch> {
        let parameters = &mut self.parameters;
        for [old, new] in RENAMED {
            let value = match (parameters.get(old), parameters.get(new)) {
                (Some(one), Some(other)) if one != other => {
                    return Err(InvalidSearch::new(new, format!("give either {new} or {old}")));
                }
                (Some(value), _) | (_, Some(value)) => value.clone(),
                (None, None) => continue,
            };
            parameters.extend([(old.to_owned(), value.clone()), (new.to_owned(), value)]);
        }
        Ok(())
    }
}
