//! Meilisearch's task queue, which also acknowledges first and indexes afterwards.

use std::{
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use penstock_stack::{ChildGuard, Dir, free_port};
use reqwest::Client;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Side, client, json, wait_until_healthy};

pub struct Meilisearch {
    _process: ChildGuard,
    _dir: Dir,
    url: String,
    http: Client,
}

impl Meilisearch {
    /// Starts it with settings that match Typesense's, so that it indexes the same fields.
    pub async fn start(fields: &Value) -> Result<Self> {
        let program = std::env::var_os("MEILISEARCH_BIN").context("set MEILISEARCH_BIN")?;
        let (dir, address) = (Dir::temporary()?, format!("127.0.0.1:{}", free_port()?));
        let mut command = Command::new(program);
        command.args(["--no-analytics", "--log-level", "ERROR", "--http-addr", &address]);
        command.current_dir(dir.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let (url, http) = (format!("http://{address}"), client()?);
        let this = Self { _process: ChildGuard::spawn(command)?, _dir: dir, url, http };
        wait_until_healthy(&this.http, &this.url).await?;

        let is_text = |field: &Value| field["type"] == "string" || field["type"] == "string[]";
        let names = |wanted: &dyn Fn(&Value) -> bool| -> Value {
            let fields = fields.as_array().into_iter().flatten();
            fields.filter(|field| wanted(field)).map(|field| field["name"].clone()).collect()
        };
        let settings = json!({
            "searchableAttributes": names(&is_text),
            "filterableAttributes": names(&|field| field["facet"] == true || !is_text(field)),
            "sortableAttributes": names(&|field| !is_text(field)),
        });
        let request = this.http.patch(format!("{}/indexes/products/settings", this.url));
        this.finish(&json(request.json(&settings)).await?).await?;
        Ok(this)
    }

    pub async fn name(&self) -> Result<String> {
        let version = json(self.http.get(format!("{}/version", self.url))).await?;
        Ok(format!("Meilisearch {}", version["pkgVersion"].as_str().unwrap_or_default()))
    }
}

impl Side for Meilisearch {
    async fn send(&self, lines: Bytes) -> Result<Value> {
        let request =
            self.http.post(format!("{}/indexes/products/documents?primaryKey=id", self.url));
        json(request.header("content-type", "application/x-ndjson").body(lines)).await
    }

    async fn finish(&self, task: &Value) -> Result<()> {
        let url = format!("{}/tasks/{}", self.url, task["taskUid"]);
        loop {
            let task = json(self.http.get(&url)).await?;
            match task["status"].as_str() {
                Some("succeeded") => return Ok(()),
                Some("enqueued" | "processing") => sleep(Duration::from_millis(20)).await,
                _ => bail!("Meilisearch failed: {task}"),
            }
        }
    }

    async fn count(&self) -> Result<u64> {
        let stats = json(self.http.get(format!("{}/indexes/products/stats", self.url))).await?;
        Ok(stats["numberOfDocuments"].as_u64().unwrap_or(0))
    }
}
