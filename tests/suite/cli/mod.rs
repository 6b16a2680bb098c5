//! The commands that talk to the API, and the client library under them.

mod adopt;
mod adopt_guards;
mod by_filter;
mod client;
mod commands;
mod dev;
mod gateway;
mod history;
mod import;
mod import_faults;
mod import_formats;
mod import_repeats;
mod import_replace;
mod import_updates;
mod import_values;
mod newer_server;
mod why;

use std::{fs, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Setup, World};

/// A world with a running worker, and a directory for the commands to work in.
struct Desk {
    world: World,
    dir: TempDir,
}

#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Desk {
    async fn new() -> Self {
        Self::with(Setup::default()).await
    }

    async fn with(setup: Setup<'_>) -> Self {
        let world = World::with(setup).await;
        world.start_worker();
        Self { world, dir: tempfile::tempdir().unwrap() }
    }

    async fn without_worker() -> Self {
        Self { world: World::new().await, dir: tempfile::tempdir().unwrap() }
    }

    fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.dir.path().join(name), content).unwrap();
    }

    /// `line` is split at its spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = self.world.command(&line.split_whitespace().collect::<Vec<_>>());
        command.current_dir(self.dir.path());
        command
    }

    async fn run(&self, line: &str) -> Ran {
        Ran::from(self.command(line)).await
    }

    /// What is stored, in the order of the ids.
    async fn stored(&self, index: &str) -> Value {
        let lines = self.run(&format!("export -i {index}")).await.ok().out;
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }
}

impl Ran {
    async fn from(mut command: Command) -> Self {
        let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Self { code: output.status.code(), out, err }
    }

    #[track_caller]
    fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }

    #[track_caller]
    fn failed(self) -> Self {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self
    }

    /// On either stream.
    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }
}

/// Each field's type, from an import's summary or an index.
fn types(summary: &Value) -> Value {
    let fields = summary["fields"].as_array().unwrap().iter();
    fields.map(|field| (field["name"].as_str().unwrap(), field["type"].clone())).collect()
}

/// A table of products whose ids count from 0.
fn catalogue(products: usize) -> String {
    let rows = (0..products).map(|n| format!("{n},Product {n}\n"));
    "id,title\n".to_owned() + &rows.collect::<String>()
}
