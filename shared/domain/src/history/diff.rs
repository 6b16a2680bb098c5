//! The values that differ between two states of a document.

use indexmap::IndexMap;
use penstock_wire::{FieldChange, clip};

use crate::json;

/// These bounds keep a change, with its whole document, within one response.
const VALUE_CHARACTERS: usize = 1_000;
const MOST_BYTES: usize = 128 * 1024;
/// What a listed field takes beside its name and its values.
const FIELD_BYTES: usize = 48;

#[derive(Debug, Default)]
pub(super) struct Diff {
    pub fields: Vec<FieldChange>,
    /// Some value has been shortened or left out.
    pub is_partial: bool,
    bytes: usize,
}

impl Diff {
    /// Compares two stored bodies. Objects are compared key by key, and any other value as a whole.
    pub fn between(before: &str, after: &str) -> serde_json::Result<Self> {
        let mut diff = Self::default();
        diff.compare_objects("", before, after).map(|()| diff)
    }

    fn compare_objects(
        &mut self,
        prefix: &str,
        before: &str,
        after: &str,
    ) -> serde_json::Result<()> {
        let mut pairs = IndexMap::<_, (Option<&str>, Option<&str>)>::new();
        for (key, value) in json::entries(before)? {
            pairs.entry(key).or_default().0 = Some(value);
        }
        for (key, value) in json::entries(after)? {
            pairs.entry(key).or_default().1 = Some(value);
        }
        for (key, (before, after)) in pairs.into_iter().filter(|(_, (one, other))| one != other) {
            if self.bytes > MOST_BYTES {
                self.is_partial = true;
                break;
            }
            let field = self.shortened(&format!("{prefix}{key}"));
            match before.zip(after) {
                Some((before, after)) if before.starts_with('{') && after.starts_with('{') => {
                    self.compare_objects(&format!("{field}."), before, after)?;
                }
                _ => {
                    let [before, after] = [before, after].map(|it| Some(self.shortened(it?)));
                    self.fields.push(FieldChange { field, before, after });
                }
            }
        }
        Ok(())
    }

    fn shortened(&mut self, text: &str) -> String {
        let shown = clip(text, VALUE_CHARACTERS);
        self.is_partial |= shown != text;
        self.bytes += shown.len() + FIELD_BYTES;
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(before: &str, after: &str) -> Diff {
        Diff::between(before, after).expect("both are objects")
    }

    #[test]
    fn it_lists_changed_added_and_removed_values_at_any_depth() {
        let found = diff(
            r#"{"id":"a","n":1,"o":{"x":[1],"y":2},"gone":null}"#,
            r#"{"id":"a","o":{"y":2,"x":[1,2]},"n":1,"new":"b"}"#,
        );
        let fields =
            found.fields.iter().map(|it| (&*it.field, it.before.as_deref(), it.after.as_deref()));
        let expected = [
            ("o.x", Some("[1]"), Some("[1,2]")),
            ("gone", Some("null"), None),
            ("new", None, Some(r#""b""#)),
        ];
        assert_eq!((Vec::from_iter(fields), found.is_partial), (expected.to_vec(), false));
    }

    #[test]
    fn long_values_and_many_keys_make_it_partial() {
        assert!(diff("{}", &format!(r#"{{"a":"{}"}}"#, "x".repeat(5_000))).is_partial);
        let many = Vec::from_iter((0..50_000).map(|n| format!(r#""{n}":1"#))).join(",");
        let found = diff("{}", &format!("{{{many}}}"));
        assert!(found.is_partial && found.fields.len() < 2_000);
    }
}
