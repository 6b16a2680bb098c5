//! Typesense's answer for one document type, in Swiftype's form.

use serde_json::{Map, Value, json};

use super::{
    plan::Plan,
    request::{Asked, Mode},
};
use crate::{
    Api,
    problem::Result,
    swiftype::{documents, fields::Type, options::list, timestamp},
};

pub(super) async fn hits(api: &Api, plan: &Plan<'_>, found: &Value) -> Result<Vec<Value>> {
    let (index, hits) = (&plan.kind.index, list(&found["hits"]));
    let ids: Vec<_> = hits.iter().map(|hit| hit["document"]["id"].as_str().unwrap_or("")).collect();
    // Kept out of the document, where it would make every write a change.
    let times = api.store.updated_at(index.id, &ids).await?;
    let show = |(hit, id): (&Value, &str)| {
        let mut shown = json!({
            "external_id": id,
            "id": documents::internal_id(index.id, id),
            "updated_at": times.get(id).copied().map(timestamp),
            "_score": hit["text_match"].as_f64().unwrap_or(1.0),
            "_type": index.id,
            "_index": plan.kind.engine,
            "_version": null,
            "_explanation": null,
            "sort": null,
            "highlight": list(&hit["highlights"]).iter().filter_map(highlight).collect::<Map<_, _>>(),
        });
        for (name, value) in documents::values(&index.live.schema, &hit["document"]) {
            shown[name] = value;
        }
        shown
    };
    Ok(hits.iter().zip(ids).map(show).collect())
}

/// The first snippet of a field, which is escaped HTML already.
fn highlight(found: &Value) -> Option<(String, Value)> {
    let snippet = found["snippet"].as_str().or(found["snippets"][0].as_str())?;
    Some((found["field"].as_str()?.to_owned(), snippet.into()))
}

pub(super) fn info(asked: &Asked, plan: &Plan, found: &Value) -> Value {
    let total = found["found"].as_u64().unwrap_or(0);
    let mut info = json!({
        "query": asked.query,
        "current_page": asked.page.number,
        "num_pages": total.div_ceil(asked.page.size as u64),
        "per_page": asked.page.size,
        "total_result_count": total,
    });
    if asked.mode == Mode::Search {
        let facets = plan.facets.iter().map(|(name, kind)| (*name, facet(found, name, *kind)));
        info["facets"] = facets.collect();
    }
    info
}

fn facet(found: &Value, name: &str, kind: Type) -> Value {
    let facet = list(&found["facet_counts"]).iter().find(|facet| facet["field_name"] == name);
    let entry = |count: &Value| {
        let text = count["value"].as_str()?;
        let label = match kind {
            Type::Date => kind.show(&text.parse::<i64>().ok()?.into()).as_str()?.to_owned(),
            _ => text.to_owned(),
        };
        Some((label, count["count"].clone()))
    };
    facet.into_iter().flat_map(|facet| list(&facet["counts"])).filter_map(entry).collect()
}
