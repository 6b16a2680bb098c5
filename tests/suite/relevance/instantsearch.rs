//! The searches that Typesense's InstantSearch adapter makes for each standard widget give the same
//! answers through Penstock. They are written from the adapter's source, which does not run here.

use serde_json::{Value, json};

use super::catalogue::BothSides;

/// Each widget, the first release that its search works on, and what it adds to the adapter's own parameters.
fn widgets() -> Vec<(&'static str, u32, Value)> {
    let levels = "categories.lvl0,categories.lvl1,categories.lvl2";
    vec![
        ("hits, stats", 0, json!({})),
        (
            "searchBox, highlight, snippet, autocomplete, voiceSearch",
            0,
            json!({"q": "wireless head"}),
        ),
        ("pagination, infiniteHits, hitsPerPage", 0, json!({"page": 3, "per_page": 8})),
        ("sortBy", 0, json!({"sort_by": "price:asc", "enable_overrides": false})),
        (
            "configure",
            0,
            json!({"filter_by": "rating:>2 && brand:=[`Acme`]", "group_by": "brand", "group_limit": 1}),
        ),
        (
            "refinementList, or",
            0,
            json!({"facet_by": "brand", "max_facet_values": 10, "filter_by": "brand:=[`Smith & Sons`,`Zeta (UK)`]"}),
        ),
        (
            "refinementList, and",
            0,
            json!({"facet_by": "tags", "filter_by": "tags:=[`eco`] && tags:=[`sale`]"}),
        ),
        (
            "refinementList, the counts of a refined facet",
            0,
            json!({"facet_by": "brand", "per_page": 0}),
        ),
        (
            "refinementList, searchable",
            0,
            json!({"facet_by": "brand", "facet_query": "brand:nor", "per_page": 0}),
        ),
        (
            "refinementList, an excluded value",
            0,
            json!({"facet_by": "brand", "filter_by": "brand:!=[`Acme`]"}),
        ),
        (
            "menu, menuSelect",
            0,
            json!({"facet_by": "spec.colour", "filter_by": "spec.colour:=[`dark blue`]"}),
        ),
        (
            "hierarchicalMenu, breadcrumb",
            0,
            json!({"facet_by": levels, "filter_by": "categories.lvl1:=[`Home > Sale`]"}),
        ),
        (
            "toggleRefinement",
            0,
            json!({"facet_by": "free_shipping", "filter_by": "free_shipping:=[true]"}),
        ),
        (
            "rangeSlider, rangeInput",
            0,
            json!({"facet_by": "price", "filter_by": "price:=[20..120.5]"}),
        ),
        ("numericMenu", 0, json!({"filter_by": "price:<=50 && rating:=4"})),
        ("ratingMenu", 0, json!({"facet_by": "rating", "filter_by": "rating:=[3..5]"})),
        (
            "geoSearch, a box",
            0,
            json!({"filter_by": "_geoloc:(48.88, 2.38, 48.88, 2.32, 48.82, 2.32, 48.82, 2.38)"}),
        ),
        (
            "geoSearch, a circle",
            0,
            json!({"filter_by": "_geoloc:(48.85, 2.35, 2.5 km)", "sort_by": "_geoloc(48.85, 2.35):asc"}),
        ),
        ("queryRuleContext", 0, json!({"q": "lamp", "override_tags": "sale"})),
        (
            "index, whose sibling has other fields",
            0,
            json!({"q": "sofa", "highlight_full_fields": "title,name"}),
        ),
        ("dynamicWidgets", 27, json!({"facet_by": "*", "max_facet_values": 20})),
        (
            "facetByOptions",
            27,
            json!({"facet_by": "brand(sort_by:_alpha:asc),rating(low:[0,3],high:[3,6])"}),
        ),
    ]
}

#[tokio::test]
async fn each_widgets_search_gives_the_same_answer() {
    let both = BothSides::load().await;
    for (widget, _, own) in widgets().into_iter().filter(|(_, first, _)| *first <= both.release) {
        let fields = "name,description,categories.lvl0";
        let mut search =
            json!({"query_by": fields, "highlight_full_fields": fields, "q": "*", "page": 1});
        search.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        assert!(both.compare(&search).await > 0, "{widget}");
    }
}
