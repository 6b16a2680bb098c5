//! The same documents and seeded searches, sent to Typesense directly and through Penstock, give the
//! same hits, order, highlights and facet counts.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{
    catalogue::{BRANDS, BothSides, DEPARTMENTS, WORDS, id, pick},
    lose_collection,
};

const SEARCHES: usize = 400;

/// Each choice is listed with the first release that the test takes it to work on.
fn choose<'a>(random: &mut StdRng, release: u32, choices: &[(u32, &'a str)]) -> &'a str {
    let known = Vec::from_iter(choices.iter().filter(|(first, _)| *first <= release));
    pick(random, &known).1
}

fn query(random: &mut StdRng) -> String {
    let (word, other) = (pick(random, &WORDS), pick(random, &WORDS));
    let others = [
        "couch",
        "light",
        "love seat",
        "cheap lamp",
        "acme deals",
        "theft",
        "runs",
        "cafe",
        "ketle",
        "wirel",
    ];
    match random.random_range(0..8) {
        0 | 1 => "*".to_owned(),
        2 | 3 => word.to_owned(),
        4 => format!("{word} {other}"),
        5 => pick(random, &[r#""steel lamp""#, "lamp -steel"]).to_owned(),
        _ => pick(random, &others).to_owned(),
    }
}

fn clause(random: &mut StdRng, release: u32) -> String {
    let clause = choose(
        random,
        release,
        &[
            (0, "brand:=`BRAND`"),
            (0, "brand:!=Acme"),
            (0, "brand:=[`BRAND`, Nordlicht]"),
            (0, "name:WORD"),
            (0, "price:>NUMBER"),
            (0, "price:[10..NUMBER, >190]"),
            (0, "rating:[1, 5]"),
            (0, "rating:>=3"),
            (0, "free_shipping:true"),
            (0, "tags:=[eco, gift]"),
            (0, "categories.lvl0:=DEPARTMENT"),
            (0, "categories.lvl1:=`DEPARTMENT > Sale`"),
            (0, "spec.weight:<NUMBER.25"),
            (0, "spec.colour:=dark blue"),
            (0, "sales_note:WORD"),
            (0, "_geoloc:(48.85, 2.35, 3 km)"),
            (0, "id:[p/001, p/007, p/200]"),
            (27, "rating:!=3"),
            (27, "name:!WORD"),
            (27, "brand:Nord*"),
            (27, "id:!=[p/007]"),
            (27, "_geoloc:([48.85, 2.35], radius: 4 km)"),
        ],
    );
    (clause.replace("BRAND", pick(random, &BRANDS)).replace("WORD", pick(random, &WORDS)))
        .replace("DEPARTMENT", pick(random, &DEPARTMENTS))
        .replace("NUMBER", &random.random_range(20..180).to_string())
}

fn filter(random: &mut StdRng, release: u32) -> String {
    let shape = pick(random, &["A", "A", "A && B", "A || B", "(A || B) && C"]);
    let fill = |c| if "ABC".contains(c) { clause(random, release) } else { String::from(c) };
    shape.chars().map(fill).collect()
}

/// A parameter's name, the share of searches that have it, and its choices.
type Parameter = (&'static str, f64, &'static [(u32, &'static str)]);

/// `_rand` is left out: Typesense's threads share its generator, so a seed does not fix the order.
#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    ("query_by", 1.0, &[
        (0, "name"), (0, "name,description"), (0, "description,brand,name"), (0, "name,spec.colour"),
        (0, "sales_note,spec"), (27, "desc*"), (27, "name,sales_*"),
    ]),
    ("sort_by", 0.5, &[
        (0, "price:asc"), (0, "rating(missing_values: last):asc,popularity:desc"), (0, "name:asc,price:desc"),
        (0, "_geoloc(48.85, 2.35):asc"), (0, "_eval(brand:=Acme):desc,price:asc"), (0, "spec.weight:desc"),
        (0, "_text_match(buckets: 4):desc,popularity:asc"), (0, "_seq_id:asc"),
        (27, "_eval([(brand:=Acme):3, (tags:=eco && price:<90):2]):desc,popularity:desc"),
        (28, "popularity(origin: 100, func: gauss, scale: 20):desc,price:asc"),
    ]),
    ("facet_by", 0.6, &[
        (0, "brand"), (0, "tags,rating,free_shipping"), (0, "categories.lvl0,categories.lvl1,categories.lvl2"),
        (0, "spec.colour,spec.weight"), (0, "price"), (27, "categories.*"), (27, "brand(sort_by:_alpha:desc)"),
        (27, "price(low:[0, 50], mid:[50, 120.5], high:[120.5, ]),brand"), (27, "brand(sort_by:brand_rank:desc)"),
    ]),
    ("group_by", 0.1, &[(0, "brand"), (0, "spec.colour,free_shipping")]),
    ("per_page", 0.5, &[(0, "3"), (0, "40")]),
    ("page", 0.2, &[(0, "2")]),
    ("num_typos", 0.2, &[(0, "0"), (0, "1")]),
    ("prefix", 0.2, &[(0, "false")]),
    ("drop_tokens_threshold", 0.1, &[(0, "0"), (0, "50")]),
    ("max_facet_values", 0.5, &[(0, "3"), (0, "300")]),
    ("include_fields", 0.2, &[(0, "id,name"), (0, "id,spec.colour,categories"), (27, "id,s*")]),
    ("exclude_fields", 0.1, &[(0, "description,spec.weight"), (27, "d*")]),
    ("highlight_full_fields", 0.2, &[(0, "name,description"), (0, "name,absent")]),
    ("enable_overrides", 0.1, &[(0, "false"), (0, "true")]),
    ("enable_synonyms", 0.1, &[(0, "true"), (27, "false")]),
    ("hidden_hits", 0.1, &[(0, "p/007,p/100")]),
];

fn search(random: &mut StdRng, release: u32) -> Value {
    let mut search = json!({"q": query(random)});
    for (name, share, choices) in PARAMETERS {
        if random.random_bool(*share) {
            search[name] = choose(random, release, choices).into();
        }
    }
    match random.random_range(0..20) {
        0 => search["pinned_hits"] = format!("{}:2", id(random.random_range(0..200))).into(),
        1 => {
            let part = format!("X{}", random.random_range(1..9));
            (search["q"], search["query_by"], search["infix"]) =
                (part.into(), "sku".into(), "always".into());
        }
        2..=13 => search["filter_by"] = filter(random, release).into(),
        _ => {}
    }
    search
}

#[tokio::test]
async fn seeded_searches_give_the_same_answers_before_and_after_a_rebuild() {
    let (both, mut random) = (BothSides::load().await, StdRng::seed_from_u64(17));
    let mut with_hits = 0;
    for number in 0..SEARCHES {
        if number == SEARCHES / 2 {
            lose_collection(&both.world).await;
        }
        with_hits += usize::from(both.compare(&search(&mut random, both.release)).await > 0);
    }
    assert!(with_hits > SEARCHES * 3 / 4, "only {with_hits} searches find anything");
}
