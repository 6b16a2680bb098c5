//! The fields that a key or a token hides from its searches.

use penstock_wire::limits;

use crate::schema::{Schema, path};

/// The name of the field in which Swiftype's routes keep a field's first value, for sorting.
pub fn sort_key(name: &str) -> String {
    format!("_sort_{name}")
}

/// Names of fields, each of which also hides what is inside it. One that ends in `*` is a prefix.
#[derive(Debug, Clone, Default)]
pub struct HiddenFields(Vec<String>);

impl HiddenFields {
    /// Also hides the copy of each field's first value that Swiftype's routes store for sorting.
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self(names.into_iter().flat_map(|name| [sort_key(&name), name]).collect())
    }

    /// Refuses names that would hide less than they seem to, such as several in one string.
    pub fn check(names: &[String]) -> Result<(), String> {
        if names.len() > limits::HIDDEN_FIELDS {
            return Err(format!("hiddenFields holds at most {} names", limits::HIDDEN_FIELDS));
        }
        let is_valid = |name: &String| {
            let stem = name.strip_suffix('*').unwrap_or(name);
            (1..=limits::PATH_BYTES).contains(&stem.len())
                && stem.trim() == stem
                && !stem.contains(|c: char| matches!(c, ',' | '*') || c.is_control())
                && !name.ends_with('.')
                && name != "id"
        };
        match names.iter().find(|name| !is_valid(name)) {
            Some(name) => Err(format!(
                "hiddenFields: {name:?} is not one field other than id, or a prefix that ends in *"
            )),
            None => Ok(()),
        }
    }

    /// Also hides each vector that is made from a hidden field, since searching it would tell the text.
    pub fn with_vectors(self, schema: &Schema) -> Self {
        let revealing = schema.embedded().filter(|it| it.embed.from.iter().any(|f| self.hides(f)));
        let names: Vec<_> = revealing.map(|field| field.name.to_owned()).collect();
        self.with(names)
    }

    pub fn with(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.0.extend(names);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hides(&self, field: &str) -> bool {
        field != "id"
            && self.0.iter().any(|name| match name.strip_suffix('*') {
                Some(prefix) => field.starts_with(prefix),
                None => path::is_within(field, name),
            })
    }

    /// Whether something inside this object is hidden.
    pub fn hides_part_of(&self, object: &str) -> bool {
        self.0.iter().any(|name| name != object && path::is_within(name, object))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_hides_what_is_inside_it_and_a_prefix_all_that_starts_with_it() {
        let hidden = HiddenFields::new(["cost", "maker.tax", "i*"].map(String::from));
        for field in ["cost", "cost.net", "maker.tax", "maker.tax.id", "internal"] {
            assert!(hidden.hides(field), "{field}");
        }
        for field in ["costume", "maker", "maker.taxi", "id"] {
            assert!(!hidden.hides(field), "{field}");
        }
        assert!(hidden.hides_part_of("maker") && !hidden.hides_part_of("make"));
    }

    #[test]
    fn a_name_that_would_hide_nothing_is_refused() {
        for name in ["", "*", "a,b", " a", "a*b", "a.", "id"] {
            assert!(HiddenFields::check(&[name.to_owned()]).is_err(), "{name}");
        }
        assert_eq!(HiddenFields::check(&["Cost (net)".into(), "maker.*".into()]), Ok(()));
    }
}
