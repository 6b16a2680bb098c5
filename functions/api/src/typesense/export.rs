//! Exports, which stream the stored documents as JSON Lines, and the choice of their fields.

use std::sync::Arc;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use penstock_domain::{json, schema::path, selector::Selector};

use super::{by_filter::FilterQuery, import::PLAIN_TEXT};
use crate::prelude::*;

pub(super) async fn export(
    cx: Context,
    index: PathIndex,
    filter: Query<FilterQuery>,
    choice: Query<FieldChoice>,
) -> Result<Response> {
    let selector = Arc::new(filter.selector(&index.live.schema)?.unwrap_or(Selector::EVERYTHING));
    let (projection, ingest) = (choice.projection()?, &cx.store.ingest);
    cx.ticket.admit_scan().await?;
    // Once the answer has begun, an error can only cut it off.
    if selector.may_be_undecidable() {
        cx.count_matches(index.id, &selector).await?;
    }
    let mut scan = ingest.scan(index.id, selector);
    let first = stream::iter(scan.next_batch().await?.map(Ok));
    let rest = stream::try_unfold(scan, async |mut scan| {
        let next = scan.next_batch().await;
        let next = next.inspect_err(|error| tracing::error!(%error, "an export was cut off"));
        next.map(|batch| batch.map(|batch| (batch, scan)))
    });
    let mut separator = "";
    let text = first.chain(rest).map(move |batch| {
        batch.map(|documents| {
            let mut lines = String::new();
            for document in documents {
                lines.extend([separator, &projection.apply(document.body)]);
                separator = "\n";
            }
            lines
        })
    });
    Ok(([(header::CONTENT_TYPE, PLAIN_TEXT)], Body::from_stream(text)).into_response())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FieldChoice {
    #[serde(default)]
    include_fields: String,
    #[serde(default)]
    exclude_fields: String,
}

/// Which parts of a document are returned. A name is a dotted path, or a prefix that ends in `*`.
pub(super) struct Projection {
    included: Vec<String>,
    excluded: Vec<String>,
}

impl FieldChoice {
    pub fn projection(&self) -> Result<Projection> {
        let names = |list: &str| {
            let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
            Vec::from_iter(names.map(str::to_owned))
        };
        let (included, excluded) = (names(&self.include_fields), names(&self.exclude_fields));
        match included
            .iter()
            .chain(&excluded)
            .any(|name| name.starts_with('$') && name.contains('('))
        {
            true => {
                Err(Problem::invalid("Penstock has no joins, since one reads another collection"))
            }
            false => Ok(Projection { included, excluded }),
        }
    }
}

impl Projection {
    pub fn apply(&self, document: String) -> String {
        if self.included.is_empty() && self.excluded.is_empty() {
            return document;
        }
        self.inside(&document, "").unwrap_or_else(|| "{}".to_owned())
    }

    /// What is kept of the value at a path, if anything is.
    fn value(&self, value: &str, at: &str) -> Option<String> {
        let covers = |name: &String| match name.strip_suffix('*') {
            Some(prefix) => at.starts_with(prefix),
            None => path::is_within(at, name),
        };
        let leads_inside = |name: &String| name != at && path::is_within(name, at);
        let is_included = self.included.is_empty() || self.included.iter().any(covers);
        let names = if is_included { &self.excluded } else { &self.included };
        if self.excluded.iter().any(covers) {
            None
        } else if !value.starts_with(['{', '[']) || !names.iter().any(leads_inside) {
            is_included.then(|| value.to_owned())
        } else if let Ok(items) = json::items(value) {
            let kept = Vec::from_iter(items.into_iter().filter_map(|item| self.value(item, at)));
            (is_included || !kept.is_empty()).then(|| format!("[{}]", kept.join(",")))
        } else {
            self.inside(value, &format!("{at}.")).or(is_included.then(|| "{}".to_owned()))
        }
    }

    /// What is kept of an object, unless that is nothing.
    fn inside(&self, object: &str, prefix: &str) -> Option<String> {
        let mut kept = String::from("{");
        for (key, value) in json::entries(object).ok()? {
            if let Some(value) = self.value(value, &format!("{prefix}{key}")) {
                json::push_key(&mut kept, &key);
                kept.push_str(&value);
            }
        }
        (kept.len() > 1).then(|| kept + "}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_reach_into_objects_and_lists_of_them() {
        let document = r#"{"id":"1","ab":1.50,"o":{"x":1,"y":2},"l":[{"x":1,"y":2},{"y":3}]}"#;
        for (included, excluded, kept) in [
            ("id, a*", "", r#"{"id":"1","ab":1.50}"#),
            ("o.x,l.x", "", r#"{"o":{"x":1},"l":[{"x":1}]}"#),
            ("o", "o.x", r#"{"o":{"y":2}}"#),
            ("", "id,ab,o.*,l.y", r#"{"o":{},"l":[{"x":1},{}]}"#),
            ("a", "", "{}"),
        ] {
            let choice =
                FieldChoice { include_fields: included.into(), exclude_fields: excluded.into() };
            assert_eq!(choice.projection().expect("no join").apply(document.to_owned()), kept);
        }
    }
}
