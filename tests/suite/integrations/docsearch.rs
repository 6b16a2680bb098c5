//! The DocSearch scraper, over the Python client, and the search box that reads what it has loaded.

use serde_json::{Value, json};

use super::client::{Client, PYTHON, hits};

const FIRST: &str = "docs_1700000001";
const SECOND: &str = "docs_1700000002";

fn schema(name: &str) -> Value {
    let facet = |name: &str, kind: &str| json!({"name": name, "type": kind, "facet": true, "locale": "en", "optional": true});
    let mut fields = vec![
        json!({"name": "url", "type": "string", "facet": true}),
        json!({"name": "content", "type": "string", "locale": "en", "optional": true}),
        json!({"name": "item_priority", "type": "int64"}),
        facet("version", "string[]"),
        facet(".*_tag", "string"),
    ];
    fields.extend((0..7).map(|level| facet(&format!("hierarchy.lvl{level}"), "string")));
    json!({
        "name": name, "fields": fields,
        "default_sorting_field": "item_priority", "token_separators": ["_", "-"],
    })
}

/// A record has no id, and has its headings both in an object and under keys with dots.
fn record(position: usize, content: &str) -> Value {
    let heading = format!("Step {position}");
    json!({
        "url": format!("/guide#{position}"), "content": content, "version": ["2.0", "latest"],
        "hierarchy": {"lvl0": "Guide", "lvl1": heading, "lvl2": null},
        "hierarchy.lvl0": "Guide", "hierarchy.lvl1": heading,
        "hierarchy_camel": [{"lvl0": "Guide", "lvl1": heading, "lvl2": null}],
        "weight": {"page_rank": 3, "level": 90, "position": position},
        "item_priority": 3_000_090_000 - position, "docusaurus_tag": "docs-current", "tags": [],
    })
}

/// One run of the scraper, which replaces all that the alias `docs` leads to.
async fn scrape(client: &Client, name: &str, records: usize, content: &str) {
    let (version, new) = (client.major_version().await, format!("/collections/{name}"));
    client.delete(&new).await.expect(404);
    client.post("/collections", &schema(name)).await.expect(201);
    for batch in Vec::from_iter((0..records).map(|n| record(n, content))).chunks(50) {
        client.import_all(&format!("{new}/documents/import"), batch).await;
    }
    let old = match client.get("/aliases/docs").await {
        reply if reply.status == 404 => None,
        reply => {
            reply.expect(200)["collection_name"].as_str().map(|it| format!("/collections/{it}"))
        }
    };
    match &old {
        Some(old) if version < 30 => copy_rules(client, old, &new).await,
        Some(old) => copy_sets(client, old, &new).await,
        None => {}
    }
    client.put("/aliases/docs", &json!({"collection_name": name})).await.expect(200);
    if let Some(old) = old {
        client.delete(&old).await.expect(200);
    }
}

/// Each rule is sent back as it was listed, but for its id.
async fn copy_rules(client: &Client, old: &str, new: &str) {
    for kind in ["synonyms", "overrides"] {
        let mut list = client.get(&format!("{old}/{kind}/")).await.expect(200);
        for rule in list[kind].as_array_mut().unwrap() {
            let id = rule.as_object_mut().unwrap().remove("id").unwrap();
            client.put(&format!("{new}/{kind}/{}", id.as_str().unwrap()), rule).await.expect(200);
        }
    }
}

async fn copy_sets(client: &Client, old: &str, new: &str) {
    for kind in ["synonym_sets", "curation_sets"] {
        let sets = client.get(old).await.expect(200)[kind].take();
        client.patch(new, &json!({kind: sets})).await.expect(200);
    }
}

fn synonym() -> Value {
    json!({"id": "setup", "synonyms": ["setup", "install"], "locale": "en"})
}

fn curation() -> Value {
    let rule = json!({"query": "help", "match": "exact"});
    json!({"id": "help", "rule": rule, "replace_query": "install"})
}

/// Scrapes again, and checks that the synonym and the curation work before and after the swap.
async fn rules_outlast_a_second_scrape(client: &Client) {
    let queries = ["setup", "help"].map(|word| format!("q={word}&query_by=content"));
    assert_eq!(client.search("docs", &queries[0]).await["found"], 3);
    scrape(client, SECOND, 120, "Run quick-install").await;
    for query in &queries {
        assert_eq!(client.search_as_visitor("docs", query).await["found"], 3, "{query}");
    }
    for query in &queries {
        assert_eq!(client.search("docs", query).await["found"], 120, "{query}");
    }

    let search = json!({
        "collection": "docs", "q": "install", "query_by": "hierarchy.lvl0,hierarchy.lvl1,content",
        "include_fields": "hierarchy.lvl0,hierarchy.lvl1,content,anchor,url,type,id",
        "highlight_full_fields": "hierarchy.lvl0,hierarchy.lvl1,content",
        "group_by": "url", "group_limit": 3, "sort_by": "item_priority:desc", "snippet_threshold": 8,
        "highlight_affix_num_tokens": 4, "filter_by": "docusaurus_tag:=[default,docs-current]",
    });
    let answer = client.post("/multi_search", &json!({"searches": [search]})).await.expect(200);
    assert_eq!(hits(&answer["results"][0]["grouped_hits"][1], "hierarchy.lvl1"), ["Step 1"]);
}

#[tokio::test]
async fn docsearch_swaps_collections_and_copies_their_own_rules() {
    let client = Client::new(PYTHON).await;
    scrape(&client, FIRST, 3, "How to install").await;
    client.put("/collections/docs/synonyms/setup", &synonym()).await.expect(200);
    client.put("/collections/docs/overrides/help", &curation()).await.expect(200);
    assert_eq!(client.major_version().await, 29);
    rules_outlast_a_second_scrape(&client).await;
}

#[tokio::test]
async fn docsearch_swaps_collections_and_copies_their_sets() {
    let client = Client::new(PYTHON).await;
    scrape(&client, FIRST, 3, "How to install").await;
    for (kind, item) in [("synonym_sets", synonym()), ("curation_sets", curation())] {
        client.put(&format!("/{kind}/site"), &json!({"items": [item]})).await.expect(200);
        client.patch("/collections/docs", &json!({kind: ["site"]})).await.expect(200);
    }
    assert_eq!(client.major_version().await, 30);
    rules_outlast_a_second_scrape(&client).await;
}

#[tokio::test]
async fn docsearch_loses_no_rule_of_a_collection_that_has_both_forms() {
    let client = Client::new(PYTHON).await;
    scrape(&client, FIRST, 3, "How to install").await;
    client.put("/synonym_sets/site", &json!({"items": [synonym()]})).await.expect(200);
    client.patch("/collections/docs", &json!({"synonym_sets": ["site"]})).await.expect(200);
    client.put("/collections/docs/overrides/help", &curation()).await.expect(200);
    assert_eq!(client.major_version().await, 29);
    rules_outlast_a_second_scrape(&client).await;
}
