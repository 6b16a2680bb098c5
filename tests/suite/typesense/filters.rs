//! Checks the evaluator of filters against the real engine: what an export by filter selects from the
//! stored documents has to be what a search finds, through Penstock and on Typesense directly.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{escape, lines, load, search, sorted_ids, unique_name};
use crate::harness::World;

const WORDS: [&str; 12] =
    ["red", "RED", "shoe", "anti-theft", "theft", "c++", "4.5", "45", "a/b", "x_y", "creme", "tm"];
/// Words that only stored text has.
const FOREIGN_WORDS: [&str; 12] = [
    "crème",
    "CRÈME",
    "rèd",
    "red™",
    "—",
    "shoe’s",
    "“red”",
    "кофе",
    "東京",
    "red😀",
    "red\nshoe",
    "re\td",
];
const NUMBERS: [&str; 7] = ["-3", "0", "1", "2", "7", "16777216", "16777217"];
const DECIMALS: [&str; 5] = ["-0.5", "0.1", "1", "2.5", "16777217"];

struct Generator {
    random: StdRng,
    /// Typesense has `:!`, and `!=` on numbers and ids.
    negates: bool,
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.random).unwrap()
    }

    fn several<T>(&mut self, most: usize, mut one: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.random_range(1..=most)).map(|_| one(self)).collect()
    }

    fn text(&mut self, foreign: f64) -> String {
        let word = |it: &mut Self| match it.random.random_bool(foreign) {
            true => it.pick(&FOREIGN_WORDS),
            false => it.pick(&WORDS),
        };
        self.several(2, word).join(" ")
    }

    fn number(&mut self, choices: &[&str]) -> Value {
        serde_json::from_str(self.pick(choices)).unwrap()
    }

    fn document(&mut self, id: usize) -> Value {
        let part = |it: &mut Self| json!({"name": it.text(0.0), "kg": it.number(&NUMBERS)});
        let mut document = json!({
            "title": self.text(0.1),
            "tags": self.several(3, |it| it.text(0.0)),
            "count": self.number(&NUMBERS),
            "sizes": self.several(3, |it| it.number(&NUMBERS)),
            "price": self.number(&DECIMALS),
            "sold": self.random.random::<bool>(),
            "flags": self.several(2, |it| it.random.random::<bool>()),
            "parts": self.several(2, part),
        });
        document.as_object_mut().unwrap().retain(|_, _| id == 0 || self.random.random_bool(0.8));
        document["id"] = id.to_string().into();
        document
    }

    fn condition(&mut self, choices: &[&str]) -> String {
        match self.pick(&["", "", "<", "<=", ">", ">=", ".."]) {
            ".." => {
                let mut places = [(); 2].map(|()| self.random.random_range(0..choices.len()));
                places.sort();
                format!("{}..{}", choices[places[0]], choices[places[1]])
            }
            sign => format!("{sign}{}", self.pick(choices)),
        }
    }

    fn clause(&mut self) -> String {
        let fields = [
            "title",
            "title",
            "tags",
            "parts.name",
            "count",
            "sizes",
            "parts.kg",
            "price",
            "sold",
            "flags",
            "id",
        ];
        let field = self.pick(&fields);
        let (operators, values): (&[&str], _) = match field {
            "title" | "tags" | "parts.name" => {
                let operators = &["", "=", "!=", "!"][..if self.negates { 4 } else { 3 }];
                (operators, self.several(2, |it| format!("`{}`", it.text(0.0))))
            }
            "sold" | "flags" => {
                (&["", "=", "!="], self.several(2, |it| it.pick(&["true", "false"]).into()))
            }
            _ => {
                let one = |it: &mut Self| match field {
                    "id" => it.pick(&["0", "1", "2", "none"]).into(),
                    "price" => it.condition(&DECIMALS),
                    _ => it.condition(&NUMBERS),
                };
                (&["", "!="][..if self.negates { 2 } else { 1 }], self.several(2, one))
            }
        };
        format!("{field}:{}[{}]", self.pick(operators), values.join(","))
    }

    fn filter(&mut self, depth: usize) -> String {
        if depth == 0 || self.random.random_bool(0.5) {
            return self.clause();
        }
        let (left, operator) = (self.filter(depth - 1), self.pick(&["&&", "||"]));
        format!("({left} {operator} {})", self.filter(depth - 1))
    }
}

#[tokio::test]
async fn a_filter_selects_what_the_engine_finds_or_is_refused() {
    let filters = std::env::var("DIFFERENTIAL_FILTERS").map_or(150, |it| it.parse().unwrap());
    let world = World::new().await;
    let (ours, theirs) = (world.api.as_typesense_client(), world.direct());
    let negates = world.typesense_release().await >= 27;
    let mut generator = Generator { random: StdRng::seed_from_u64(1), negates };
    let (mut compared, mut partial) = (0, 0);
    for (separators, symbols) in [(json!([]), json!([])), (json!(["-", "/"]), json!(["+", "_"]))] {
        let name = unique_name("filters");
        let schema = json!({
            "name": name, "fields": [{"name": ".*", "type": "auto"}, {"name": "price", "type": "float", "optional": true}],
            "enable_nested_fields": true, "token_separators": separators, "symbols_to_index": symbols,
        });
        let documents: Value = (0..120).map(|id| generator.document(id)).collect();
        for side in [&ours, &theirs] {
            side.post("/collections", &schema).await.expect(201);
            load(side, &name, documents.clone()).await;
        }
        world.drain().await;

        for _ in 0..filters {
            let filter = generator.filter(2);
            let query = format!("filter_by={}", escape(&filter));
            let export = ours.get(&format!("/collections/{name}/documents/export?{query}")).await;
            if export.status == 400 && export.text.contains("only Typesense can tell") {
                continue;
            }
            let selected = sorted_ids(&lines(&export));
            // Typesense's own `:=` ignores symbols, and 0.24 misreads a negated list of booleans.
            let is_rewritten = filter.contains("=[`") || !negates && filter.contains("!=");
            for side in [&ours, &theirs].into_iter().take(if is_rewritten { 1 } else { 2 }) {
                let answer =
                    search(side, &name, &format!("per_page=250&{query}")).await.expect(200);
                let hits = answer["hits"].as_array().unwrap().iter();
                let found = sorted_ids(hits.map(|hit| &hit["document"]));
                let differs = |id: &&String| selected.contains(id) != found.contains(id);
                if let Some(id) = selected.iter().chain(&found).find(differs) {
                    let document = &documents[id.parse::<usize>().unwrap()];
                    panic!("{filter} on {}: found {}: {document}", side.url, found.contains(id));
                }
            }
            compared += 1;
            partial += usize::from((1..120).contains(&selected.len()));
        }
        theirs.delete(&format!("/collections/{name}")).await.expect(200);
    }
    println!("{compared} of {} filters compared, {partial} with a partial selection", 2 * filters);
    assert!(compared > filters * 3 / 2 && partial > filters, "{compared} {partial}");
}
