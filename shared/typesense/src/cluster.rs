//! Calls about a cluster as a whole: its version, its memory, and the mark by which it is recognized.
//!
//! A mark is a preset, which every release can store and no search of Penstock's names.

use std::time::Instant;

use penstock_domain::cluster::Mark;
use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{Result, Typesense, http::Call};

const MARK_PREFIX: &str = "penstock_cluster_";

/// What one node says of itself. Every node of a cluster holds all of its data.
pub struct SelfReport {
    pub version: String,
    pub used_bytes: Option<i64>,
    pub machine_bytes: Option<i64>,
}

impl Typesense {
    /// All the marks in the cluster, whichever deployment has written them. They are listed, since 0.24
    /// answers 404 to any read of a single preset.
    pub async fn marks(&self, deadline: Instant) -> Result<Vec<Mark>> {
        let listed: Value = self.get(&["presets"], deadline).await?;
        let mark = |preset: &Value| {
            let written_at = preset["value"]["written_at"].as_str()?.parse().ok()?;
            Some(Mark { name: mark_name(preset["name"].as_str()?)?, written_at })
        };
        Ok(listed["presets"].as_array().into_iter().flatten().filter_map(mark).collect())
    }

    pub async fn write_mark(&self, mark: Mark, deadline: Instant) -> Result<()> {
        let body = json!({"value": {"written_at": mark.written_at}}).to_string();
        let path = ["presets", &preset_name(mark.name)];
        self.send(Call::new(Method::PUT, &path).body(body), deadline).await.map(drop)
    }

    pub async fn self_report(&self, deadline: Instant) -> Result<SelfReport> {
        let debug: Value = self.get(&["debug"], deadline).await?;
        // A hosted cluster may keep its metrics from a key that can do all else.
        let metrics: Value = self.get(&["metrics.json"], deadline).await.unwrap_or_default();
        let bytes = |name: &str| metrics[name].as_str()?.parse().ok();
        Ok(SelfReport {
            version: penstock_wire::clip(debug["version"].as_str().unwrap_or_default(), 50),
            used_bytes: bytes("typesense_memory_active_bytes"),
            machine_bytes: bytes("system_memory_total_bytes"),
        })
    }
}

/// Whether a preset with this name is a mark, and so no one's search.
pub fn is_mark(preset: &str) -> bool {
    mark_name(preset).is_some()
}

fn preset_name(mark: Uuid) -> String {
    format!("{MARK_PREFIX}{}", mark.simple())
}

fn mark_name(preset: &str) -> Option<Uuid> {
    preset.strip_prefix(MARK_PREFIX)?.parse().ok()
}
