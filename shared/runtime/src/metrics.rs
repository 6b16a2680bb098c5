//! Metrics for operators, in CloudWatch's embedded metric format and Prometheus's text format.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }
}

/// Counts of the writes that this process has handled.
#[derive(Debug, Default)]
pub struct Metrics {
    pub accepted: Counter,
    pub projected: Counter,
    pub failed: Counter,
}

/// The pending work in the whole database, whichever process accepted it.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    #[serde(rename = "backlog")]
    pub writes: i64,
    /// The age of the oldest write, leaving out those that wait for an embedding.
    #[serde(rename = "lagSeconds")]
    pub oldest_seconds: f64,
    /// The age of the oldest write that waits for an embedding.
    pub embedding_wait_seconds: f64,
    /// Indexes whose audit waits for approval, because it would remove too many documents.
    pub held_audits: i64,
    /// Clusters at whose address the API or the worker finds another Typesense.
    pub mismatched_clusters: i64,
    /// The age of the oldest transaction in PostgreSQL. While it is open, every write gets slower.
    pub oldest_transaction_seconds: f64,
}

impl Metrics {
    /// Resets the counters, and returns a log line of their counts if there is anything to report.
    pub fn take_cloudwatch_line(
        &self,
        deployment: &str,
        backlog: Option<Backlog>,
    ) -> Option<String> {
        let Self { accepted, projected, failed } = self;
        let counters = [("Accepted", accepted), ("Projected", projected), ("Failed", failed)];
        let mut figures: Vec<(&str, &str, Value)> = Vec::new();
        for (name, counter) in counters {
            if let count @ 1.. = counter.0.swap(0, Relaxed) {
                figures.push((name, "Count", count.into()));
            }
        }
        if let Some(backlog) = backlog {
            figures.push(("Backlog", "Count", backlog.writes.into()));
            figures.push(("OldestOutboxAge", "Seconds", backlog.oldest_seconds.into()));
            figures.push(("OldestEmbeddingWait", "Seconds", backlog.embedding_wait_seconds.into()));
            figures.push(("HeldAudits", "Count", backlog.held_audits.into()));
            figures.push(("MismatchedClusters", "Count", backlog.mismatched_clusters.into()));
            figures.push((
                "OldestTransaction",
                "Seconds",
                backlog.oldest_transaction_seconds.into(),
            ));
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

    /// The body of `GET /metrics`.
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
            (
                "mismatched_clusters",
                "gauge",
                "Clusters at whose address another Typesense answers",
                backlog.mismatched_clusters as f64,
            ),
            (
                "oldest_transaction_seconds",
                "gauge",
                "Age of the oldest transaction in PostgreSQL",
                backlog.oldest_transaction_seconds,
            ),
        ]
        .map(|(name, kind, help, value)| {
            let name = format!("penstock_{name}");
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}\n")
        })
        .concat()
    }
}
