//! Sends requests with the habits of the library that an integration uses.

use reqwest::Method;
use serde_json::Value;

use crate::harness::{Caller, Reply, World};

/// The ways in which the libraries' requests differ, apart from their paths.
#[derive(Clone, Copy)]
pub struct Library {
    /// The content type of a JSON body.
    pub json_type: Option<&'static str>,
    /// The content type of an import.
    pub import_type: Option<&'static str>,
    /// A URL with no parameters still ends in `?`.
    pub always_has_query: bool,
}

pub const PYTHON: Library = Library { json_type: None, import_type: None, always_has_query: false };
pub const PHP: Library = Library { always_has_query: true, ..PYTHON };
/// The JavaScript and Ruby clients, and Sequin's own.
pub const WITH_CONTENT_TYPES: Library =
    Library { json_type: Some("application/json"), import_type: Some("text/plain"), ..PYTHON };

/// A client with a Penstock of its own. The worker runs only in [`Client::search`], so no write can
/// depend on Typesense having caught up, and no result on the speed of the machine.
pub struct Client {
    world: World,
    api: Caller,
    library: Library,
}

impl Client {
    pub async fn new(library: Library) -> Self {
        let world = World::new().await;
        Self { api: world.api.as_typesense_client(), world, library }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call(Method::GET, path, None, String::new()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.call(Method::DELETE, path, None, String::new()).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        self.call(Method::POST, path, self.library.json_type, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Reply {
        self.call(Method::PUT, path, self.library.json_type, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Reply {
        self.call(Method::PATCH, path, self.library.json_type, body.to_string()).await
    }

    /// Posts documents as JSON Lines, and returns the answer unread.
    pub async fn post_lines(&self, path: &str, documents: &[Value]) -> Reply {
        let lines = Vec::from_iter(documents.iter().map(Value::to_string));
        self.call(Method::POST, path, self.library.import_type, lines.join("\n")).await
    }

    /// Imports documents, and reads the answer as strictly as any library does: it must be a 200 in
    /// plain text, with one line for each document and no final newline.
    pub async fn import(&self, path: &str, documents: &[Value]) -> Vec<Value> {
        let reply = self.post_lines(path, documents).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        assert!(reply.header("content-type").unwrap().starts_with("text/plain"));
        let lines = reply.text.split('\n').map(|line| serde_json::from_str(line).unwrap());
        let lines: Vec<Value> = lines.collect();
        assert_eq!(lines.len(), documents.len());
        lines
    }

    /// Imports documents that must all succeed.
    pub async fn import_all(&self, path: &str, documents: &[Value]) {
        for line in self.import(path, documents).await {
            assert_eq!(line["success"], true, "{line}");
        }
    }

    /// The number before the first dot of the server's version, by which clients choose their routes.
    pub async fn major_version(&self) -> u32 {
        let debug = self.get("/debug").await.expect(200);
        debug["version"].as_str().unwrap().split('.').next().unwrap().parse().unwrap()
    }

    /// Lets the worker finish, and then searches. `query` is a URL's.
    pub async fn search(&self, collection: &str, query: &str) -> Value {
        self.world.drain().await;
        self.get(&format!("/collections/{collection}/documents/search?{query}")).await.expect(200)
    }

    /// Searches with another key, as a site's visitors do, before the worker has done anything more.
    pub async fn search_as_visitor(&self, collection: &str, query: &str) -> Value {
        let rights =
            r#"{"description": "", "actions": ["documents:search"], "collections": ["*"]}"#;
        let key = self.api.post("/keys", rights).await.expect(201);
        let visitor = self.api.with_key(key["value"].as_str().unwrap());
        visitor
            .get(&format!("/collections/{collection}/documents/search?{query}"))
            .await
            .expect(200)
    }

    async fn call(&self, method: Method, path: &str, label: Option<&str>, body: String) -> Reply {
        let end = if self.library.always_has_query && !path.contains('?') { "?" } else { "" };
        let request = self.api.request(method, &format!("{path}{end}")).body(body);
        match label {
            Some(label) => Reply::to(request.header("content-type", label)).await,
            None => Reply::to(request).await,
        }
    }
}

/// One text field of each hit of a search, in their order.
pub fn hits<'a>(answer: &'a Value, field: &str) -> Vec<&'a str> {
    let hits = answer["hits"].as_array().unwrap_or_else(|| panic!("no hits in {answer}"));
    hits.iter().map(|hit| hit["document"][field].as_str().unwrap()).collect()
}
