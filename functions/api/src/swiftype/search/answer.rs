//! Typesense's answer for one document type, in Swiftype's form.

use penstock_store::catalog::DocumentType;

use super::{
    request::{Mode, SearchOptions},
    translate::TypeSearch,
};
use crate::{
    prelude::*,
    swiftype::{
        conventions::{as_list, timestamp},
        documents,
        fields::SwiftypeType,
    },
};

pub(super) async fn hits(
    cx: &Context,
    doc_type: &DocumentType,
    found: &Value,
) -> Result<Vec<Value>> {
    let (index, hits) = (&doc_type.index, as_list(&found["hits"]));
    let ids: Vec<_> = hits.iter().map(|hit| hit["document"]["id"].as_str().unwrap_or("")).collect();
    // The time is not in the document itself, where it would make every write a change.
    let times = cx.lookups.updated_at(index, &ids).await?;
    let render = |(hit, id): (&Value, &str)| {
        let mut rendered = json!({
            "external_id": id,
            "id": documents::internal_id(index.id, id),
            "updated_at": times.get(id).copied().map(timestamp),
            "_score": hit["text_match"].as_f64().unwrap_or(1.0),
            "_type": index.id,
            "_index": doc_type.engine,
            "_version": null,
            "_explanation": null,
            "sort": null,
            "highlight": Value::from_iter(as_list(&hit["highlights"]).iter().filter_map(highlight)),
        });
        for (name, value) in documents::render_fields(&index.live.schema, &hit["document"]) {
            rendered[name] = value;
        }
        rendered
    };
    Ok(hits.iter().zip(ids).map(render).collect())
}

/// Returns a field's name and its first snippet, which is escaped HTML already.
fn highlight(found: &Value) -> Option<(String, Value)> {
    let snippet = found["snippet"].as_str().or(found["snippets"][0].as_str())?;
    Some((found["field"].as_str()?.to_owned(), snippet.into()))
}

/// Returns a document type's entry under `info`: its paging and its facets.
pub(super) fn info(options: &SearchOptions, search: &TypeSearch, found: &Value) -> Value {
    let total = found["found"].as_u64().unwrap_or(0);
    let mut info = json!({
        "query": options.query,
        "current_page": options.page.number,
        "num_pages": total.div_ceil(options.page.size as u64),
        "per_page": options.page.size,
        "total_result_count": total,
    });
    if options.mode == Mode::Search {
        let facets =
            search.facets.iter().map(|(name, field_type)| (*name, facet(found, name, *field_type)));
        info["facets"] = facets.collect();
    }
    info
}

fn facet(found: &Value, name: &str, field_type: SwiftypeType) -> Value {
    let facet = as_list(&found["facet_counts"]).iter().find(|facet| facet["field_name"] == name);
    let entry = |count: &Value| {
        let text = count["value"].as_str()?;
        let label = match field_type {
            SwiftypeType::Date => {
                field_type.render(&text.parse::<i64>().ok()?.into()).as_str()?.to_owned()
            }
            _ => text.to_owned(),
        };
        Some((label, count["count"].clone()))
    };
    facet.into_iter().flat_map(|facet| as_list(&facet["counts"])).filter_map(entry).collect()
}
