//! Reads a recorded release, and puts its data back into PostgreSQL and Typesense.

use std::{
    fs,
    path::{Path, PathBuf},
};

use penstock_stack::Typesense;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Caller, Reply, connect, empty_database, set_clock};

/// One directory of `tests/fixtures/upgrade`, whose README describes its files.
pub struct Fixture {
    directory: PathBuf,
    pub manifest: Value,
}

/// A migration as it is in the repository today.
pub fn migration(name: &str) -> String {
    let path = format!("{}/../migrations/{name}.sql", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(path).unwrap()
}

impl Fixture {
    pub fn of(release: &str) -> Self {
        let directory =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/upgrade").join(release);
        let manifest = fs::read_to_string(directory.join("manifest.json")).unwrap();
        Self { directory, manifest: serde_json::from_str(&manifest).unwrap() }
    }

    /// The text at a JSON pointer in the manifest.
    #[track_caller]
    pub fn text(&self, pointer: &str) -> &str {
        let text = self.manifest.pointer(pointer).and_then(Value::as_str);
        text.unwrap_or_else(|| panic!("the manifest has no {pointer}"))
    }

    /// The values in one of its JSON Lines files.
    pub fn lines(&self, file: &str) -> Vec<Value> {
        self.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The names of the release's migrations, in order, each with its SHA-256 in hex.
    pub fn migrations(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.manifest["migrations"].as_object().unwrap().iter()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.directory.join(file)).unwrap()
    }

    /// Makes a database as the release left it, and returns its URL.
    ///
    /// Its clock is set back to the end of the recording. Leases, signed tokens, the open sync and
    /// the month's usage are then as old as they were that day, whatever today's date is.
    pub async fn restore_postgres(&self) -> String {
        let url = empty_database("").await;
        let sql = connect(&url).await;
        for (name, _) in self.migrations() {
            sql.batch_execute(&migration(name)).await.unwrap();
        }
        for file in ["schema_migrations.sql", "data.sql"] {
            sql.batch_execute(&self.read(file)).await.unwrap();
        }
        set_clock(&sql, &format!("timestamptz '{}'", self.text("/recordedAt"))).await;
        url
    }

    /// Fills an empty Typesense with the release's collections, records and aliases.
    pub async fn restore_typesense(&self, typesense: &Typesense) {
        let server = Caller::new(&typesense.url(), "");
        let send = async |method: Method, path: &str, body: String| {
            let request = server.request(method, path).body(body);
            Reply::to(request.header("x-typesense-api-key", typesense.api_key())).await
        };
        for schema in self.lines("typesense/collections.jsonl") {
            send(Method::POST, "/collections", schema.to_string()).await.expect(201);
            let name = schema["name"].as_str().unwrap();
            let path = format!("/collections/{name}");
            let records = self.read(&format!("typesense/{name}.jsonl"));
            let imported = send(Method::POST, &format!("{path}/documents/import"), records).await;
            let restored = send(Method::GET, &path, String::new()).await.expect(200);
            assert_eq!(restored["num_documents"], schema["num_documents"], "{}", imported.text);
        }
        for alias in self.lines("typesense/aliases.jsonl") {
            let path = format!("/aliases/{}", alias["name"].as_str().unwrap());
            let target = json!({"collection_name": alias["collection_name"]});
            send(Method::PUT, &path, target.to_string()).await.expect(200);
        }
    }
}
