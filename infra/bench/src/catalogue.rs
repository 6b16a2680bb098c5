//! The benchmark's documents, prepared before each measure as request bodies of JSON Lines.

use std::{collections::HashSet, fs, ops::Range, path::Path};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde_json::{Map, Value, json};

type Document = Map<String, Value>;
type TypeTest = fn(&Value) -> bool;

pub struct Catalogue {
    /// The schema, in a form that both Typesense and Penstock accept.
    pub fields: Value,
    /// The documents of `--file`, which are repeated under new ids. Empty for generated products.
    repeated: Vec<Document>,
}

impl Catalogue {
    pub fn generated() -> Self {
        let field = |name, kind, facet| json!({"name": name, "type": kind, "facet": facet});
        let fields = json!([
            field("title", "string", false),
            field("description", "string", false),
            field("brand", "string", true),
            field("categories", "string[]", true),
            field("price", "float", false),
            field("stock", "int32", false),
            field("popularity", "int64", false),
            field("free_shipping", "bool", true),
        ]);
        Self { fields, repeated: Vec::new() }
    }

    /// Reads documents from a file, and declares each key whose values all have one type. A text
    /// field is a facet if its values are often repeated.
    pub fn read(path: &Path) -> Result<Self> {
        let repeated: Vec<Document> = serde_json::from_slice(&fs::read(path)?)
            .with_context(|| format!("{} is not a JSON array of objects", path.display()))?;
        ensure!(!repeated.is_empty(), "{} has no documents", path.display());
        let kinds: [(&str, TypeTest); 5] = [
            ("string", Value::is_string),
            ("bool", Value::is_boolean),
            ("int64", Value::is_i64),
            ("float", Value::is_number),
            ("string[]", |list| list.as_array().is_some_and(|a| a.iter().all(Value::is_string))),
        ];
        let declare = |name: &String| {
            let values = repeated.iter().filter_map(|document| document.get(name));
            let (kind, _) = kinds.iter().find(|(_, fits)| values.clone().all(fits))?;
            let distinct: HashSet<_> = values.flat_map(texts).collect();
            let facet = (1..repeated.len() / 4).contains(&distinct.len());
            Some(json!({"name": name, "type": kind, "optional": true, "facet": facet}))
        };
        let fields = repeated[0].keys().filter(|name| *name != "id").filter_map(declare).collect();
        Ok(Self { fields, repeated })
    }

    pub fn document(&self, number: usize) -> Value {
        let mut document = match self.repeated.len() {
            0 => product(number),
            count => self.repeated[number % count].clone().into(),
        };
        document["id"] = id(number).into();
        document
    }

    pub fn requests(&self, numbers: Range<usize>, size: usize) -> Vec<Bytes> {
        self.edited_requests(numbers, size, |_| false)
    }

    pub fn edited_requests(
        &self,
        numbers: Range<usize>,
        size: usize,
        is_edited: fn(usize) -> bool,
    ) -> Vec<Bytes> {
        let line = |number: usize| {
            let mut document = self.document(number);
            if is_edited(number) {
                document["price"] = 1.into();
            }
            document.to_string() + "\n"
        };
        let request = |first: usize| (first..numbers.end.min(first + size)).map(line).collect();
        numbers.clone().step_by(size).map(request).map(|text: String| text.into()).collect()
    }
}

/// A document's id. The multiplication scatters the ids, as real ones are.
pub fn id(number: usize) -> String {
    format!("p{:08x}", (number as u32).wrapping_mul(0x9e37_79b1))
}

/// The text of a string, or of each string in a list.
pub fn texts(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

/// Generates a product of about 600 bytes.
fn product(number: usize) -> Value {
    let random = &mut SmallRng::seed_from_u64(number as u64);
    json!({
        "id": "",
        "title": words(random, 6, 5_000),
        "description": words(random, 40, 20_000),
        "brand": words(random, 1, 500),
        "categories": [words(random, 1, 30), words(random, 2, 60)],
        "price": f64::from(random.random_range(100..100_000)) / 100.0,
        "stock": random.random_range(0..500),
        "popularity": random.random_range(0..1_000_000),
        "free_shipping": random.random_bool(0.5),
        "image": format!("https://shop.example/media/catalogue/product/{:016x}.jpg", random.random::<u64>()),
    })
}

/// Made-up words, a few of them common and most rare, as in real text.
fn words(random: &mut SmallRng, count: usize, vocabulary: u32) -> String {
    let word = |_| {
        let rank = f64::from(vocabulary).powf(random.random()) as u64;
        let mut letters = SmallRng::seed_from_u64(rank);
        (0..letters.random_range(3..11)).map(|_| letters.random_range('a'..='z')).collect()
    };
    (0..count).map(word).collect::<Vec<String>>().join(" ")
}
