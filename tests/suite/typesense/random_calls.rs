//! Seeded sequences of calls to Typesense's write API. They stay clear of the
//! [differences that are meant](super::differences), and of what the release under test lacks.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::escape;

const IDS: [&str; 8] = ["1", "2", "3", "4", "5", "a b", "x/y", "ü"];
const DIRTY_VALUES: [&str; 7] =
    ["", "", "", "reject", "drop", "coerce_or_reject", "COERCE_OR_DROP"];

#[derive(Debug)]
pub struct Call {
    pub method: Method,
    pub path: String,
    pub body: String,
}

pub struct Sequence {
    random: StdRng,
    /// Typesense's release, as [`World::typesense_release`](crate::harness::World) gives it.
    release: u32,
    pub name: String,
    has_pattern: bool,
}

fn call(method: Method, path: String, body: impl ToString) -> Call {
    Call { method, path, body: body.to_string() }
}

impl Sequence {
    pub fn new(mut random: StdRng, release: u32, name: String) -> Self {
        Self { has_pattern: random.random(), random, release, name }
    }

    /// Creates the collection, and gives each key its type with a first document.
    pub fn start(&self) -> [Call; 2] {
        let mut fields = vec![
            json!({"name": "title", "type": "string"}),
            json!({"name": "count", "type": "int32", "optional": true, "facet": true}),
        ];
        fields.extend(match self.has_pattern {
            true => vec![json!({"name": ".*", "type": "auto"})],
            false => vec![
                json!({"name": "id", "type": "string"}),
                json!({"name": "price", "type": "float", "optional": true}),
                json!({"name": "sold", "type": "bool", "optional": true}),
                json!({"name": "tags", "type": "string[]", "optional": true, "infix": true}),
                json!({"name": "spec", "type": "object", "optional": true}),
            ],
        });
        let schema = json!({"name": self.name, "fields": fields, "enable_nested_fields": true});
        let mut first = json!({"id": "1", "title": "a", "price": 0.5, "sold": true, "tags": ["a"], "note": "n"});
        if self.release >= 27 {
            first["spec"] = json!({"kg": 1, "maker": "m"});
        }
        [
            call(Method::POST, "/collections".into(), schema),
            call(Method::POST, self.documents(), first),
        ]
    }

    pub fn collection(&self) -> String {
        format!("/collections/{}", escape(&self.name))
    }

    pub fn alias(&self) -> String {
        format!("/aliases/{}", escape(&format!("{} alias", self.name)))
    }

    fn documents(&self) -> String {
        format!("{}/documents", self.collection())
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    pub fn next_call(&mut self) -> Call {
        let (documents, id) = (self.documents(), self.pick(&IDS));
        let (one, dirty) = (format!("{documents}/{}", escape(id)), self.pick(&DIRTY_VALUES));
        let is_modern = self.release >= 27;
        // Release 0.24 lets an emplace create a document that lacks a required field.
        let actions = &["create", "upsert", "update", "emplace"][..if is_modern { 4 } else { 3 }];
        let action = self.pick(actions);
        let query = format!("action={action}&dirty_values={dirty}");
        match self.random.random_range(0..24) {
            0..=5 => call(Method::POST, format!("{documents}?{query}"), self.document(id, action)),
            6..=9 => {
                let flags =
                    self.pick(&["", "&return_id=true", "&return_doc=true", "&batch_size=2"]);
                call(Method::POST, format!("{documents}/import?{query}{flags}"), self.lines(action))
            }
            10 | 11 => call(
                Method::PATCH,
                format!("{one}?dirty_values={dirty}"),
                self.document(id, "update"),
            ),
            12 if is_modern => {
                // Typesense would ignore one for a field that it has not detected, which `count` never is.
                let patch =
                    json!({"$operations": {"increment": {"count": self.pick(&[-2, 1, 7])}}});
                call(Method::PATCH, one, patch)
            }
            13 => {
                let choice = self.pick(&["", "include_fields=id,title", "exclude_fields=tags"]);
                call(Method::GET, format!("{one}?{}", if is_modern { choice } else { "" }), "")
            }
            14 => {
                let ignores = is_modern && self.random.random();
                call(Method::DELETE, format!("{one}?ignore_not_found={ignores}"), "")
            }
            15 => {
                let returns = self.pick(&["", "&return_id=true", "&return_doc=true"]);
                let returns = if self.release >= 29 { returns } else { "" };
                call(
                    Method::DELETE,
                    format!("{documents}?filter_by={}{returns}", self.filter()),
                    "",
                )
            }
            16 if is_modern => {
                let patch = json!({"sold": self.random.random::<bool>(), "note": id});
                call(Method::PATCH, format!("{documents}?filter_by={}", self.filter()), patch)
            }
            17 => call(Method::GET, format!("{documents}/export?filter_by={}", self.filter()), ""),
            18 if self.release >= 28 && self.random.random_bool(0.3) => {
                call(Method::DELETE, format!("{documents}?truncate=true"), "")
            }
            19 => self.alias_call(),
            20 | 21 if self.release < 30 => self.rule_call(),
            22 => {
                let field = match self.random.random() {
                    true => json!({"name": "extra", "drop": true}),
                    false => json!({"name": "extra", "type": "int64", "optional": true}),
                };
                call(Method::PATCH, self.collection(), json!({"fields": [field]}))
            }
            _ => call(Method::GET, self.collection(), ""),
        }
    }

    fn document(&mut self, id: &str, action: &str) -> Value {
        let is_patch = matches!(action, "update" | "emplace");
        let mut document = Map::from_iter([("id".to_owned(), json!(id))]);
        let mut keys = vec![
            ("title", json!(["red shoe", "Blue Shoe", "red"]), json!([5, true, [], 1.5])),
            ("count", json!([0, 1, 2, 30]), json!(["7", "x", true, 2.0, null, [1]])),
            ("price", json!([1, 2.5, 10.25]), json!(["1.5", "cheap", false, null])),
            ("sold", json!([true, false]), json!(["TRUE", "maybe", 1, 2, null])),
            ("tags", json!([[], ["a"], ["a", "b c"]]), json!(["a", ["a", 1], ["a", {}], null])),
            ("note", json!(["n", "m"]), json!(["o"])),
        ];
        if self.release >= 27 {
            let specs = json!([{"kg": 1}, {"maker": "m"}, {"kg": 2, "maker": "n"}]);
            keys.push((
                "spec",
                specs,
                if action == "update" { json!([null]) } else { json!([{"kg": 3}]) },
            ));
        }
        for (key, clean, dirty) in keys {
            let chance = if key == "title" && !is_patch { 0.95 } else { 0.5 };
            if self.random.random_bool(chance) {
                let values = if self.random.random_bool(0.15) { dirty } else { clean };
                document.insert(key.to_owned(), self.pick(values.as_array().unwrap()));
            }
        }
        document.into()
    }

    fn lines(&mut self, action: &str) -> String {
        let line = |_| match self.random.random_range(0..20) {
            0 => self.pick(&["", "{", "[1]", r#"{"id": 1, "title": "t"}"#, r#"{"id": ""}"#]).into(),
            _ => {
                let id = self.pick(&IDS);
                self.document(id, action).to_string()
            }
        };
        Vec::from_iter((0..5).map(line)).join("\n")
    }

    fn filter(&mut self) -> String {
        escape(self.pick(&[
            "id:[1,2]",
            "id:=`a b`",
            "id: []",
            "count:>1",
            "title:=red",
            "title:shoe && price:<=2.5",
            "sold:true || tags:=[`b c`]",
        ]))
    }

    fn alias_call(&mut self) -> Call {
        match self.random.random_range(0..4) {
            0 => call(Method::PUT, self.alias(), json!({"collection_name": self.name})),
            1 => call(Method::DELETE, self.alias(), ""),
            2 => call(Method::GET, self.alias(), ""),
            _ => call(Method::GET, self.alias().replace("/aliases/", "/collections/"), ""),
        }
    }

    fn rule_call(&mut self) -> Call {
        let pin = json!({"rule": {"query": "hat", "match": "exact"}, "includes": [{"id": "1", "position": 1}]});
        let (kind, body) = self.pick(&[
            ("synonyms", json!({"synonyms": ["boot", "sneaker"]})),
            ("synonyms", json!({"root": "cap", "synonyms": ["hat"]})),
            ("synonyms", json!({"root": "cap"})),
            ("overrides", pin),
            ("overrides", json!({"rule": {"query": "hat", "match": "exact"}})),
        ]);
        let list = format!("{}/{kind}", self.collection());
        let one = format!("{list}/{}", self.pick(&["a", "b"]));
        match self.random.random_range(0..5) {
            0 | 1 => call(Method::PUT, one, body),
            2 => call(Method::DELETE, one, ""),
            3 => call(Method::GET, one, ""),
            _ => call(Method::GET, list, ""),
        }
    }
}
