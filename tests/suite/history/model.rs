//! A model of undo, restore and erasure, worked out from their rules alone, and random requests to try on it.

use std::collections::BTreeMap;

use penstock_wire::ImportId;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::Caller;

/// Every state that each document has had, oldest first, with the number of the job that wrote it.
pub struct Ledger {
    states: BTreeMap<String, Vec<(usize, Option<Value>)>>,
    jobs: Vec<Recorded>,
    /// The ids in use. An erased one gives way to a new one.
    ids: Vec<String>,
    pub erased: Vec<String>,
    import: ImportId,
}

struct Recorded {
    id: String,
    created_at: Value,
    import: Option<ImportId>,
    is_revert: bool,
}

pub struct Request {
    path: String,
    body: Value,
    import: Option<ImportId>,
    pub action: Action,
}

pub enum Action {
    Write(Vec<(String, Option<Value>)>),
    /// The numbers of the jobs.
    Undo(Vec<usize>),
    /// To just after the job with this number.
    Restore(usize),
    Erase(String),
}

impl Request {
    pub fn build(&self, api: &Caller) -> RequestBuilder {
        let request = api.request(Method::POST, &self.path).body(self.body.to_string());
        self.import
            .iter()
            .fold(request, |request, id| request.header("penstock-import", id.to_string()))
    }
}

impl Ledger {
    pub fn new(ids: usize) -> Self {
        let ids = (0..ids).map(|n| format!("person-{n}-0-")).collect();
        Self {
            states: BTreeMap::new(),
            jobs: Vec::new(),
            ids,
            erased: Vec::new(),
            import: ImportId::generate(),
        }
    }

    /// The current documents, in the order of their ids.
    pub fn documents(&self) -> impl Iterator<Item = &Value> {
        self.states.values().filter_map(|states| states.last()?.1.as_ref())
    }

    pub fn choose(&mut self, index: &str, random: &mut StdRng) -> Request {
        let of_index = |rest: &str| format!("/v1/indexes/{index}/{rest}");
        let request = |path, body, action| Request { path, body, import: None, action };
        let recent = self.jobs.len().saturating_sub(random.random_range(1..8));
        match (random.random_range(0..20), self.jobs.get(recent)) {
            (0..4, Some(job)) => {
                request(format!("/v1/jobs/{}/undo", job.id), json!({}), Action::Undo(vec![recent]))
            }
            (4..7, Some(Recorded { import: Some(import), .. })) => {
                let parts =
                    (0..self.jobs.len()).filter(|job| self.jobs[*job].import == Some(*import));
                request(
                    format!("/v1/imports/{import}/undo"),
                    json!({}),
                    Action::Undo(parts.collect()),
                )
            }
            (7..9, Some(Recorded { created_at, is_revert: false, .. })) => {
                request(of_index("restore"), json!({"to": created_at}), Action::Restore(recent))
            }
            (9, _) => {
                let place = random.random_range(0..self.ids.len());
                let new = format!("person-{place}-{}-", self.erased.len() + 1);
                let id = std::mem::replace(&mut self.ids[place], new);
                request(of_index("documents:erase"), json!({"ids": [id]}), Action::Erase(id))
            }
            (roll, _) => {
                if random.random_bool(0.2) {
                    self.import = ImportId::generate();
                }
                let ids = Vec::from_iter(self.ids.sample(random, self.ids.len() / 3).cloned());
                // Few values, so that documents often get a content that they have had before.
                let mut document = |id: &String| {
                    (roll < 17).then(|| json!({"id": id, "step": random.random_range(0..3)}))
                };
                let writes = Vec::from_iter(ids.iter().map(|id| (id.clone(), document(id))));
                let (path, body) = match roll < 17 {
                    true => (
                        "documents:batch",
                        json!({"documents": Vec::from_iter(writes.iter().map(|it| &it.1))}),
                    ),
                    false => ("documents:batchDelete", json!({"ids": ids})),
                };
                let import = random.random_bool(0.5).then_some(self.import);
                Request { import, ..request(of_index(path), body, Action::Write(writes)) }
            }
        }
    }

    /// Records a request that has been accepted as this job.
    pub fn apply(&mut self, request: Request, job: &Value) {
        let is_revert = !matches!(request.action, Action::Write(_));
        let each = self.states.iter();
        let writes = match request.action {
            Action::Write(writes) => writes,
            Action::Undo(jobs) => each
                .filter_map(|(id, states)| Some((id.clone(), self.before(states, &jobs)?)))
                .collect(),
            Action::Restore(last) => {
                let then = |states: &Vec<(usize, Option<Value>)>| {
                    states.iter().rfind(|it| it.0 <= last)?.1.clone()
                };
                each.map(|(id, states)| (id.clone(), then(states))).collect()
            }
            Action::Erase(id) => {
                self.states.remove(&id);
                return self.erased.push(id);
            }
        };
        for (id, document) in writes {
            let states = self.states.entry(id).or_default();
            if states.last().and_then(|it| it.1.as_ref()) != document.as_ref() {
                states.push((self.jobs.len(), document));
            }
        }
        let (id, created_at) =
            (job["jobId"].as_str().unwrap().to_owned(), job["createdAt"].clone());
        self.jobs.push(Recorded { id, created_at, import: request.import, is_revert });
    }

    /// The state to which undoing some jobs returns a document, or `None` if that leaves it alone.
    fn before(&self, states: &[(usize, Option<Value>)], jobs: &[usize]) -> Option<Option<Value>> {
        let (last, (writer, current)) =
            (states.iter().rposition(|it| jobs.contains(&it.0))?, states.last()?);
        let is_as_left =
            last + 1 == states.len() || self.jobs[*writer].is_revert && *current == states[last].1;
        is_as_left.then(|| {
            states[..last].iter().rfind(|it| !jobs.contains(&it.0)).and_then(|it| it.1.clone())
        })
    }
}
