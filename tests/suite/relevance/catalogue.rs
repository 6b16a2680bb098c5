//! A seeded catalogue that is loaded both into Typesense directly and through Penstock, and the
//! comparison of what each answers.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};

use super::{create, put_rule, store};
use crate::harness::World;

pub const WORDS: [&str; 16] = [
    "lamp",
    "sofa",
    "kettle",
    "running",
    "anti-theft",
    "black/orange",
    "wireless",
    "garden",
    "c++",
    "c#",
    "Café",
    "steel",
    "compact",
    "headphones",
    "leather",
    "t-shirt",
];
pub const BRANDS: [&str; 5] = ["Acme", "Smith & Sons", "Nordlicht", "Ørsted Home", "Zeta (UK)"];
pub const DEPARTMENTS: [&str; 3] = ["Home", "Garden", "Audio"];
const PRODUCTS: usize = 240;

pub fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(random).unwrap()
}

pub fn id(number: usize) -> String {
    format!("p/{number:03}")
}

fn schema() -> Value {
    let level = |n| json!({"name": format!("categories.lvl{n}"), "type": "string[]", "facet": true, "optional": true});
    json!({
        "enable_nested_fields": true, "default_sorting_field": "popularity",
        "token_separators": ["-", "/"], "symbols_to_index": ["+", "#"],
        "fields": [
            {"name": "name", "type": "string", "sort": true},
            {"name": "description", "type": "string", "stem": true},
            {"name": "sku", "type": "string", "infix": true},
            {"name": "brand", "type": "string", "facet": true},
            {"name": "brand_rank", "type": "int32", "facet": true},
            {"name": "tags", "type": "string[]", "facet": true, "optional": true},
            level(0), level(1), level(2),
            {"name": "price", "type": "float", "facet": true},
            {"name": "rating", "type": "int32", "facet": true, "optional": true},
            {"name": "free_shipping", "type": "bool", "facet": true},
            {"name": "popularity", "type": "int32"},
            {"name": "_geoloc", "type": "geopoint"},
            {"name": "spec", "type": "object", "facet": true},
            {"name": ".*_note", "type": "auto"},
        ],
    })
}

fn product(random: &mut StdRng, number: usize) -> Value {
    let mut words = |count| Vec::from_iter((0..count).map(|_| pick(random, &WORDS))).join(" ");
    let (name, description, note) = (words(3), words(8), words(1));
    let department = pick(random, &DEPARTMENTS);
    // Typesense takes a type from the first document, so that has a decimal.
    let weight = if number.is_multiple_of(3) { json!(number as f64 + 0.5) } else { json!(number) };
    let mut product = json!({
        "id": id(number), "name": name, "description": description, "sales_note": note,
        "sku": format!("K{}X{}", random.random_range(100..999), random.random_range(10..99)),
        "brand": pick(random, &BRANDS), "price": f64::from(random.random_range(100..20_000)) / 100.0,
        "categories": {"lvl0": [department], "lvl1": [format!("{department} > {}", pick(random, &["New", "Sale"]))]},
        "free_shipping": random.random_bool(0.4), "popularity": number * 97 % PRODUCTS,
        "_geoloc": [48.8 + random.random_range(0.0..0.1), 2.3 + random.random_range(0.0..0.1)],
        "spec": {"weight": weight, "colour": pick(random, &["red", "green", "dark blue"])},
    });
    product["brand_rank"] = BRANDS.iter().position(|it| product["brand"] == *it).into();
    if random.random_bool(0.8) {
        product["rating"] = random.random_range(1..=5).into();
        product["tags"] = json!([pick(random, &["eco", "new"]), pick(random, &["gift", "sale"])]);
    }
    product
}

/// The rules that both sides have, each under its kind.
fn rules() -> [(&'static str, Value); 5] {
    let pins = json!([{"id": id(7), "position": 1}, {"id": id(9), "position": 3}]);
    [
        ("synonym", json!({"synonyms": ["sofa", "couch", "love seat"]})),
        ("synonym", json!({"root": "light", "synonyms": ["lamp"]})),
        (
            "curation",
            json!({"rule": {"query": "kettle", "match": "contains"}, "includes": pins, "excludes": [{"id": id(5)}]}),
        ),
        (
            "curation",
            json!({"rule": {"query": "cheap", "match": "contains"}, "filter_by": "price:<50"}),
        ),
        (
            "curation",
            json!({"rule": {"query": "{brand} deals", "match": "contains"}, "filter_by": "brand:={brand}"}),
        ),
    ]
}

/// The same catalogue in the index `shop` and in a collection of Typesense's own.
pub struct BothSides {
    pub world: World,
    pub release: u32,
    direct: String,
}

impl BothSides {
    pub async fn load() -> Self {
        let (world, mut random) = (World::new().await, StdRng::seed_from_u64(1));
        let (release, direct) =
            (world.typesense_release().await, format!("direct_{}", world.organization));
        let products = Vec::from_iter((0..PRODUCTS).map(|number| product(&mut random, number)));
        create(&world, schema()).await;
        store(&world, json!(products)).await;

        let mut schema = schema();
        schema["name"] = direct.as_str().into();
        for kind in ["synonym", "curation"].iter().filter(|_| release >= 30) {
            world
                .typesense(Method::PUT, &format!("/{kind}_sets/{direct}"), json!({"items": []}))
                .await
                .expect(200);
            schema[format!("{kind}_sets")] = json!([direct]);
        }
        world.typesense(Method::POST, "/collections", schema).await.expect(201);
        let lines = Vec::from_iter(products.iter().map(Value::to_string)).join("\n");
        let imported = world
            .typesense(Method::POST, &format!("/collections/{direct}/documents/import"), lines)
            .await;
        assert_eq!(
            imported.text.matches(r#""success":true"#).count(),
            PRODUCTS,
            "{}",
            imported.text
        );
        for (n, (kind, body)) in rules().into_iter().enumerate() {
            let path = match (release >= 30, kind) {
                (true, _) => format!("/{kind}_sets/{direct}/items/{n}"),
                (false, "synonym") => format!("/collections/{direct}/synonyms/{n}"),
                (false, _) => format!("/collections/{direct}/overrides/{n}"),
            };
            world.typesense(Method::PUT, &path, &body).await.expect(200);
            assert_eq!(put_rule(&world, &format!("{kind}s/{n}"), body).await["status"], "complete");
        }
        Self { world, release, direct }
    }

    /// Asserts that a search gives the same on both sides, and returns how many documents it finds.
    pub async fn compare(&self, search: &Value) -> u64 {
        let body = |collection: &str| {
            let mut search = search.clone();
            search["collection"] = collection.into();
            json!({"searches": [search]})
        };
        let direct = self.world.typesense(Method::POST, "/multi_search", body(&self.direct)).await;
        let through = self.world.api.post("/multi_search", body("shop")).await;
        let [direct, through] =
            [direct, through].map(|reply| comparable(reply.expect(200)["results"][0].take()));
        assert!(direct["found"].is_u64(), "Typesense refuses {search}: {direct}");
        for (key, expected) in direct.as_object().unwrap() {
            assert_eq!(
                &through[key], expected,
                "{key} of {search}, through Penstock (left): {}",
                through["error"]
            );
        }
        direct["found"].as_u64().unwrap()
    }
}

/// An answer without what is bound to differ. A wildcard's facets come in no fixed order.
fn comparable(mut answer: Value) -> Value {
    answer["search_time_ms"].take();
    answer["request_params"]["collection_name"].take();
    if let Some(facets) = answer["facet_counts"].as_array_mut() {
        facets.sort_by_key(|facet| facet["field_name"].to_string());
    }
    answer
}
