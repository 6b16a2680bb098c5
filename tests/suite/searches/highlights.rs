//! Highlights are HTML on `/v1`, and as Typesense gives them on its own routes.

use serde_json::{Value, json};

use super::shop;

const TEXT: &str = "Lamp <img src=x onerror=\"f('&')\"> <mark>";
const ESCAPED: &str = " &lt;img src=x onerror=&quot;f(&#39;&amp;&#39;)&quot;&gt; &lt;mark&gt;";

#[tokio::test]
async fn every_highlight_on_v1_is_escaped_and_documents_are_not() {
    let document = json!({
        "id": "a", "title": TEXT, "tags": [TEXT, "<b>"],
        "maker": {"snippet": TEXT, "field": "<i>", "matched_tokens": TEXT},
    });
    let world = shop(&["title:string", "tags:string[]", "maker:object"], json!([document])).await;
    let search = json!({
        "q": "lamp", "query_by": "title,tags,maker", "highlight_full_fields": "title,tags",
        "facet_by": "title", "facet_query": "title:lamp", "per_page": 1,
    });
    let answer = world.api.search("shop", search).await;
    let (hit, marked) = (&answer["hits"][0], Value::from(format!("<mark>Lamp</mark>{ESCAPED}")));
    assert_eq!(hit["document"], document);
    for place in ["/title/snippet", "/title/value", "/tags/0/snippet", "/maker/snippet/snippet"] {
        assert_eq!(hit["highlight"].pointer(place), Some(&marked), "{place} of {hit}");
    }
    let html = json!([hit["highlight"], hit["highlights"]]).to_string();
    assert!(!html.replace("<mark>Lamp</mark>", "").contains('<'), "{html}");
    let count = &answer["facet_counts"][0]["counts"][0];
    assert_eq!((&count["highlighted"], &count["value"]), (&marked, &json!(TEXT)));

    let tags = "highlight_start_tag=%3Cb%3E&highlight_end_tag=%3C/b%3E&q=lamp&query_by=title";
    let searches = json!({"searches": [{"collection": "shop", "group_by": "title"}]});
    let snippet = "/results/0/grouped_hits/0/hits/0/highlights/0/snippet";
    for (route, rest) in [("/v1/multi_search", ESCAPED), ("/multi_search", &TEXT[4..])] {
        let answer = world.api.post(&format!("{route}?{tags}"), &searches).await.expect(200);
        assert_eq!(answer.pointer(snippet).unwrap(), &format!("<b>Lamp</b>{rest}"), "{route}");
    }
    let raw = world.api.get(&format!("/collections/shop/documents/search?{tags}")).await.json;
    assert_eq!(raw["hits"][0]["highlights"][0]["snippet"], TEXT.replace("Lamp", "<b>Lamp</b>"));
}
