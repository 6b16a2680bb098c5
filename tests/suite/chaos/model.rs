//! The model: what the documents and jobs must be, worked out from the rules alone.

use std::collections::BTreeMap;

use serde_json::Value;

type Key = (&'static str, String);

#[derive(Default)]
pub struct Model {
    /// Each document's version and body, by index and id. An id that one client writes has version
    /// 0.
    pub documents: BTreeMap<Key, (u64, Option<Value>)>,
    /// Each job's link, and how many of its writes have to fail.
    pub jobs: Vec<(String, usize)>,
    /// The ids that may be in no table.
    pub erased: Vec<String>,
}

impl Model {
    pub fn get(&self, index: &'static str, id: &str) -> Option<&Value> {
        self.documents.get(&(index, id.to_owned()))?.1.as_ref()
    }

    /// The highest version wins, and the last write among equals. Returns the receipt's result.
    pub fn set(&mut self, key: Key, version: u64, document: Option<Value>) -> &'static str {
        let held = self.documents.entry(key).or_default();
        if version < held.0 {
            return "stale";
        }
        let result = match (&held.1, &document) {
            (before, after) if before == after => "unchanged",
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "updated",
        };
        *held = (version, document);
        result
    }

    pub fn expect_job(&mut self, accepted: &Value, failures: usize) {
        self.jobs.push((accepted["links"]["self"].as_str().unwrap().to_owned(), failures));
    }
}
