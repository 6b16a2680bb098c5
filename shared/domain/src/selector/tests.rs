use serde_json::json;

use super::*;

const DOCUMENT: &str = r#"{"id":"a,1","title":"Crème brûlée — anti-theft Acme™","n":5,"ns":[1,9],
    "price":16777217,"ok":true,"spec":[{"kg":2},{"kg":[3]}]}"#;

fn schema() -> Schema {
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "stemmed", "type": "string", "stem": true},
        {"name": "n", "type": "int32"},
        {"name": "absent", "type": "int32"},
        {"name": "ns", "type": "int64[]", "inferred": true},
        {"name": "price", "type": "float"},
        {"name": "ok", "type": "bool"},
        {"name": "at", "type": "geopoint"},
        {"name": "spec", "type": "object[]"},
        {"name": "spec.kg", "type": "int32[]"},
    ]);
    Schema::trusted(serde_json::from_value(fields).expect("fields"))
}

fn selector(filter: &str) -> Result<Selector, InvalidSelector> {
    Selector::new(filter, &schema(), UnknownFields::Refuse)
}

fn selects(filter: &str) -> Option<bool> {
    selector(filter).expect(filter).selects(&DocumentId::trusted("a,1".into()), DOCUMENT).ok()
}

#[test]
fn a_filter_selects_what_a_search_would_find() {
    for filter in [
        "id:=[`a,1`]",
        "id:*",
        "title:BRÛLÉE antitheft",
        "title:=`creme brulee — anti-theft acme™`",
        "n:[1..5] && n:!=4 && absent:!=4",
        "ns:>8.5 && ns:!=2",
        "price:16777216",
        "ok:false || spec.kg:3",
    ] {
        assert_eq!(selects(filter), Some(true), "{filter}");
    }
    for filter in ["id:[a,1]", "id: []", "title:theft", "n:>5", "ns:!=[1,2]", "ns:1.5", "absent:<9"]
    {
        assert_eq!(selects(filter), Some(false), "{filter}");
    }
}

#[test]
fn a_document_is_undecidable_only_if_the_open_word_matters() {
    assert_eq!(selects("title:acme"), None);
    assert_eq!(selects("title:!creme"), None);
    let (red, id) = (selector("title:red").expect("a filter"), DocumentId::trusted("b".into()));
    assert!(red.selects(&id, r#"{"title":"red😀"}"#).is_err());
    assert!(red.selects(&id, r#"{"title":"red 😀"}"#).is_ok_and(|selected| selected));
    assert_eq!(selects("title:acmeology"), Some(false));
    assert_eq!(selects("title:acme || n:5"), Some(true));
    assert_eq!(selects("title:acme && n:6"), Some(false));
}

#[test]
fn what_only_typesense_can_evaluate_is_refused() {
    for filter in [
        "at:(1,2,3 km)",
        "title:cr*",
        "title:=cr*",
        r#"title:"anti theft""#,
        "title:кофе",
        "stemmed:runs",
        "title:>5",
        "n:1.5",
        "id:!=[]",
        "id:[a,*]",
        "unknown:1",
        "",
    ] {
        assert!(selector(filter).is_err(), "{filter}");
    }
}

#[test]
fn a_list_of_ids_spares_a_pass_over_the_index() {
    let candidates = |filter| selector(filter).expect(filter).candidate_ids().map(|ids| ids.len());
    assert_eq!(candidates("n:5 && id:[a,b]"), Some(2));
    assert_eq!(candidates("id:a || id:[b,c]"), Some(3));
    assert_eq!(candidates("id:a || n:5"), None);
    assert_eq!(candidates("id:!=a"), None);
}
