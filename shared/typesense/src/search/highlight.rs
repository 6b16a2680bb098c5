//! Makes highlights safe to put into a page as HTML.
//!
//! Typesense inserts its tags into a document's text and escapes nothing. So it is given
//! placeholders for the tags, the text is escaped, and the placeholders are replaced by the tags.

use penstock_domain::json;
use penstock_wire::CollectionId;
use serde_json::{Map, Value};

/// The form in which a search returns highlights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Highlights {
    /// HTML: the text is escaped, and the tags are not.
    Escaped,
    /// Unescaped, as Typesense returns them and as its own clients expect.
    Raw,
}

const ESCAPES: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];

/// The placeholder and the caller's tag, for the start of a match and for its end.
#[derive(Debug)]
pub(crate) struct Tags([(String, String); 2]);

impl Tags {
    /// Replaces the tags in `parameters` by placeholders. Those contain the collection's name,
    /// which callers never see, so no document can contain one.
    pub fn replace_in(parameters: &mut Map<String, Value>, collection: CollectionId) -> Self {
        let tags = [("highlight_start_tag", "<mark>"), ("highlight_end_tag", "</mark>")];
        Self(tags.map(|(parameter, usual)| {
            let placeholder = format!("[{parameter} {collection}]");
            let given = parameters.insert(parameter.to_owned(), placeholder.as_str().into());
            (placeholder, given.as_ref().and_then(Value::as_str).unwrap_or(usual).to_owned())
        }))
    }

    /// Appends a highlight's JSON with its text escaped, except `matched_tokens` and `field`, which
    /// are not HTML.
    pub fn push_escaped(&self, out: &mut String, highlight: &str) -> serde_json::Result<()> {
        match highlight.as_bytes().first() {
            Some(b'"') => json::push_string(out, &self.escape(serde_json::from_str(highlight)?)),
            Some(b'[') => {
                let items = json::items(highlight)?;
                json::push_array(out, items, |out, item| self.push_escaped(out, item))?;
            }
            Some(b'{') => {
                let parts = json::entries(highlight)?;
                // Outside a match, the keys are the document's own and may have those names too.
                let starts = |key, start| {
                    json::value_of(&parts, key).is_some_and(|it| it.starts_with(start))
                };
                let is_match = starts("snippet", "\"") || starts("snippets", "[\"");
                json::push_object(out, parts, |out, key, part| {
                    if !(is_match && matches!(key, "matched_tokens" | "field")) {
                        return self.push_escaped(out, part);
                    }
                    out.push_str(part);
                    Ok(())
                })?;
            }
            _ => out.push_str(highlight),
        }
        Ok(())
    }

    fn escape(&self, mut text: String) -> String {
        let tags = self.0.iter().map(|(placeholder, tag)| (placeholder.as_str(), tag.as_str()));
        for (from, to) in ESCAPES.into_iter().chain(tags) {
            if text.contains(from) {
                text = text.replace(from, to);
            }
        }
        text
    }
}
