//! The figures that operators watch, in CloudWatch's embedded format and in Prometheus's.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }
}

/// What this process has done.
#[derive(Debug, Default)]
pub struct Metrics {
    pub accepted: Counter,
    pub projected: Counter,
    pub failed: Counter,
}

/// What waits in the whole database.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Backlog {
    pub writes: i64,
    /// The age of the oldest write, leaving out those that wait for an embedding.
    pub oldest_seconds: f64,
    /// The age of the oldest write that waits for an embedding.
    pub embedding_wait_seconds: f64,
    /// Indexes whose audit waits for someone to decide, since it would remove too much.
    pub held_audits: i64,
}

impl Metrics {
    /// One line for standard output with the counts since the last call, if there is anything to say.
    pub fn take_cloudwatch_line(
        &self,
        deployment: &str,
        backlog: Option<Backlog>,
    ) -> Option<String> {
        let counters = [
            ("Accepted", &self.accepted),
            ("Projected", &self.projected),
            ("Failed", &self.failed),
        ];
        let mut figures: Vec<(&str, &str, Value)> = counters
            .into_iter()
            .map(|(name, counter)| (name, counter.0.swap(0, Relaxed)))
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| (name, "Count", count.into()))
            .collect();
        if let Some(Backlog { writes, oldest_seconds, embedding_wait_seconds, held_audits }) =
            backlog
        {
            figures.push(("Backlog", "Count", writes.into()));
            figures.push(("OldestOutboxAge", "Seconds", oldest_seconds.into()));
            figures.push(("OldestEmbeddingWait", "Seconds", embedding_wait_seconds.into()));
            figures.push(("HeldAudits", "Count", held_audits.into()));
        }
        if figures.is_empty() {
            return None;
        }
        let names: Vec<_> =
            figures.iter().map(|(name, unit, _)| json!({"Name": name, "Unit": unit})).collect();
        let mut line = json!({
            "_aws": {
                "Timestamp": chrono::Utc::now().timestamp_millis(),
                "CloudWatchMetrics":
                    [{"Namespace": "Penstock", "Dimensions": [["Deployment"]], "Metrics": names}],
            },
            "Deployment": deployment,
        });
        for (name, _, value) in figures {
            line[name] = value;
        }
        Some(line.to_string())
    }

    pub fn prometheus(&self, backlog: Backlog) -> String {
        let read = |counter: &Counter| counter.0.load(Relaxed) as f64;
        [
            ("accepted_total", "counter", "Writes stored", read(&self.accepted)),
            ("projected_total", "counter", "Writes made searchable", read(&self.projected)),
            ("failed_total", "counter", "Writes given a failed receipt", read(&self.failed)),
            ("backlog", "gauge", "Writes not yet searchable", backlog.writes as f64),
            ("oldest_outbox_age_seconds", "gauge", "Age of the oldest", backlog.oldest_seconds),
            (
                "oldest_embedding_wait_seconds",
                "gauge",
                "Age of the oldest that waits for an embedding",
                backlog.embedding_wait_seconds,
            ),
            ("held_audits", "gauge", "Indexes whose audit is held", backlog.held_audits as f64),
        ]
        .map(|(name, kind, help, value)| {
            let name = format!("penstock_{name}");
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}\n")
        })
        .concat()
    }
}
