use penstock_domain::{filter, layout::Layout, schema::Schema};
use penstock_wire::{CollectionId, OrganizationId};
use serde_json::{Value, json};

use super::*;
use crate::{Highlights, SearchRequest, Target};

const TENANT: &str = "00000000000000000000000000000000";

fn search(highlights: Highlights, token: Option<&str>) -> Search {
    let fields = json!([{"name": "maker", "type": "object"}, {"name": "n", "type": "int32"}]);
    let schema = json!({"fields": fields, "typed_by_typesense": true});
    let schema: Schema = serde_json::from_value(schema).expect("a schema");
    let (collection, tenant) =
        (CollectionId(Default::default()), OrganizationId(Default::default()));
    let token = token.map(|text| filter::parse(text).expect("a filter"));
    let request = SearchRequest {
        is_scoped_key: false,
        target: Target { collection, tenant, schema: &schema, layout: Layout::LATEST },
        name: "shop",
        refreshing: &[],
        parameters: &Default::default(),
        other_filters: &[],
        hidden: &[],
        stop_words: &[],
        restriction: token.as_ref(),
        highlights,
    };
    Search::new(&request).expect("a search")
}

fn translate(search: &Search, response: &Value) -> Option<Value> {
    let text = response.to_string();
    let translated = search.translate_response(&json::entries(&text).expect("an object"));
    Some(serde_json::from_str(&translated.expect("JSON")?).expect("JSON"))
}

#[test]
fn the_callers_names_return_and_all_else_is_copied() {
    let stored = json!({
        "id": "a~2fb", "tenantId": TENANT, "_ps_exact": [1], "_ps_u_tenantId": "mine",
        "maker.fax": null, "other.key": {"id": "~2f", "tenantId": "inner"}, "k\"{": "{",
    });
    let own = json!({
        "id": "a/b", "tenantId": "mine", "other.key": {"id": "~2f", "tenantId": "inner"}, "k\"{": "{",
    });
    let response = |document: &Value, field: &str, collection: &str| {
        let hit = json!({
            "document": document, "highlight": {field: {"snippet": "<"}},
            "highlights": [{"field": field, "snippet": "<"}], "geo_distance_meters": {field: 1},
        });
        json!({
            "hits": [hit], "grouped_hits": [{"group_key": [], "hits": [hit, hit]}], "newer": [{}],
            "facet_counts": [{"field_name": field, "counts": [], "stats": {"total_values": 1}}],
            "request_params": {"collection_name": collection, "q": "*"}, "found": 1, "out_of": 9,
        })
    };
    assert_eq!(
        translate(&search(Highlights::Raw, None), &response(&stored, "_ps_u_tenantId", "col_1")),
        Some(response(&own, "tenantId", "shop"))
    );
}

#[test]
fn a_hit_of_another_tenant_withholds_the_response() {
    let hits = json!([{"document": {"tenantId": TENANT}}, {"document": {"tenantId": "another"}}]);
    for response in [json!({"hits": hits}), json!({"grouped_hits": [{"hits": hits}]})] {
        assert_eq!(translate(&search(Highlights::Raw, None), &response), None);
    }
}

#[test]
fn a_token_learns_nothing_of_the_whole_collection() {
    let response =
        json!({"out_of": 9, "found": 2, "facet_counts": [{"stats": {"total_values": 7}}]});
    assert_eq!(
        translate(&search(Highlights::Raw, Some("n:1")), &response),
        Some(json!({"out_of": 2, "found": 2, "facet_counts": [{"stats": {}}]}))
    );
}

#[test]
fn highlights_are_escaped_but_not_their_tags_or_matched_tokens() {
    let search = search(Highlights::Escaped, None);
    let start = search.parameters["highlight_start_tag"].as_str().expect("a placeholder");
    let response = |html: &str| {
        let found = json!({"snippets": [html], "matched_tokens": [["<"]]});
        json!({
            "hits": [{"highlight": {"maker": {"field": found, "n": 1}}, "highlights": [found]}],
            "facet_counts": [{"counts": [{"highlighted": html, "value": "<"}]}],
        })
    };
    assert_eq!(
        translate(&search, &response(&format!("{start}\"<\\"))),
        Some(response("<mark>&quot;&lt;\\"))
    );
}
