//! Records the writes that Typesense has acknowledged, so that a `complete` receipt can be checked.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use reqwest::Url;
use serde_json::{Deserializer, Value};

use crate::harness::{Call, Proxy};

#[derive(Debug, Clone, Copy, Default)]
pub struct Acknowledged {
    pub highest_step: u64,
    pub last_delete: Option<Instant>,
}

#[derive(Clone, Default)]
pub struct AcknowledgedWrites(Arc<Mutex<HashMap<String, Acknowledged>>>);

impl AcknowledgedWrites {
    pub fn watch(&self, proxy: &Proxy) {
        let writes = self.clone();
        proxy.observe(move |call, answer| writes.record(call, answer));
    }

    pub fn of(&self, id: &str) -> Acknowledged {
        self.0.lock().unwrap().get(id).copied().unwrap_or_default()
    }

    fn record(&self, call: &Call, answer: &[u8]) {
        let mut by_id = self.0.lock().unwrap();
        let lines = |bytes| Deserializer::from_slice(bytes).into_iter::<Value>().flatten();
        if call.is_import() {
            for (sent, _) in lines(&call.body).zip(lines(answer)).filter(|l| l.1["success"] == true)
            {
                let known = by_id.entry(sent["id"].as_str().unwrap().to_owned()).or_default();
                known.highest_step = known.highest_step.max(sent["step"].as_u64().unwrap_or(0));
            }
        } else if call.is_delete() {
            let url = Url::parse(&format!("http://proxy{}", call.path)).unwrap();
            let (_, filter) = url.query_pairs().next().unwrap();
            for id in filter.trim_start_matches("id:[").trim_end_matches(']').split(',') {
                by_id.entry(id.to_owned()).or_default().last_delete = Some(Instant::now());
            }
        }
    }
}
