//! Makes highlights safe to put into a page as HTML.
//!
//! Typesense puts its tags into a document's text and escapes nothing. So it is given stand-ins for
//! the tags, the text is escaped, and then the stand-ins become the caller's tags.

use penstock_wire::CollectionId;
use serde_json::{Map, Value};

/// What a search's highlights are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Highlights {
    /// HTML: the text is escaped, and the tags are not.
    Escaped,
    /// As Typesense gives them. Its clients escape them themselves.
    Raw,
}

const ESCAPES: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];

/// The stand-in and the caller's tag, for the start and the end of a match.
#[derive(Debug)]
pub(crate) struct Tags([(String, String); 2]);

impl Tags {
    /// Puts stand-ins into `parameters`. They hold the collection's name, which callers never see,
    /// so that no document can hold one.
    pub fn replace_in(parameters: &mut Map<String, Value>, collection: CollectionId) -> Self {
        let tags = [("highlight_start_tag", "<mark>"), ("highlight_end_tag", "</mark>")];
        Self(tags.map(|(parameter, usual)| {
            let stand_in = format!("[{parameter} {collection}]");
            let given = parameters.insert(parameter.to_owned(), stand_in.as_str().into());
            (stand_in, given.as_ref().and_then(Value::as_str).unwrap_or(usual).to_owned())
        }))
    }

    /// Escapes all the text in a highlight. Its matched tokens and its field's name are no HTML.
    pub fn escape(&self, highlight: &mut Value) {
        match highlight {
            Value::String(text) => {
                let tags = self.0.iter().map(|(stand_in, tag)| (stand_in.as_str(), tag.as_str()));
                for (from, to) in ESCAPES.into_iter().chain(tags) {
                    *text = text.replace(from, to);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.escape(item)),
            Value::Object(parts) => {
                // Elsewhere the keys are a document's own, which may have any name.
                let is_match = parts.get("snippet").is_some_and(Value::is_string)
                    || parts.get("snippets").is_some_and(|snippets| snippets[0].is_string());
                for (key, part) in parts {
                    if !(is_match && matches!(key.as_str(), "matched_tokens" | "field")) {
                        self.escape(part);
                    }
                }
            }
            _ => {}
        }
    }
}
