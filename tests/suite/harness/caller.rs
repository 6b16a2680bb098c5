//! Plain HTTP to the API, as a customer's own code would send it.

use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Caller {
    pub url: String,
    pub key: String,
    http: Client,
    /// It sends its key in Typesense's header, and not as a bearer token.
    is_typesense_client: bool,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null unless the body is JSON.
    pub json: Value,
}

impl Caller {
    pub fn new(url: &str, key: &str) -> Self {
        penstock_runtime::tls::install_provider();
        let builder = Client::builder().no_proxy().tls_certs_only([]);
        // On a busy machine a body may wait for its turn, unread, for longer than the default of 30 s.
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        let http = builder.build().unwrap();
        Self { url: url.to_owned(), key: key.to_owned(), http, is_typesense_client: false }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    pub fn as_typesense_client(&self) -> Self {
        Self { is_typesense_client: true, ..self.clone() }
    }

    /// Starts a request. `path` may be one of the API's absolute links. An empty key sends no
    /// header.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = if path.starts_with('/') { format!("{}{path}", self.url) } else { path.into() };
        let request = self.http.request(method, url);
        match self.key.as_str() {
            "" => request,
            key if self.is_typesense_client => request.header("x-typesense-api-key", key),
            key => request.bearer_auth(key),
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    /// Posts a JSON value, or text as it is.
    pub async fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send(Method::POST, path, body).await
    }

    pub async fn send(&self, method: Method, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(method, path).body(body.to_string())).await
    }

    pub async fn create_index(&self, slug: &str, fields: Value) -> Value {
        self.post("/v1/indexes", json!({"slug": slug, "fields": fields})).await.expect(201)
    }

    /// Creates an index with a required `title`, and an optional `price` and `colour`.
    pub async fn create_products(&self, slug: &str) -> Value {
        let fields = json!([
            {"name": "title", "type": "string"},
            {"name": "price", "type": "int64", "optional": true},
            {"name": "colour", "type": "string", "optional": true, "facet": true},
        ]);
        self.create_index(slug, fields).await
    }

    pub async fn upsert(&self, index: &str, documents: impl ToString) -> Value {
        self.write(index, "batch", "documents", documents).await
    }

    pub async fn patch(&self, index: &str, documents: impl ToString) -> Value {
        self.write(index, "batchUpdate", "documents", documents).await
    }

    pub async fn remove(&self, index: &str, ids: impl ToString) -> Value {
        self.write(index, "batchDelete", "ids", ids).await
    }

    async fn write(&self, index: &str, verb: &str, key: &str, items: impl ToString) -> Value {
        let body = format!(r#"{{"{key}": {}}}"#, items.to_string());
        self.post(&format!("/v1/indexes/{index}/documents:{verb}"), body).await.expect(202)
    }

    /// Fetches the current state of the job that a 202 response names.
    pub async fn job(&self, accepted: &Value) -> Value {
        self.get(&format!("/v1/jobs/{}", accepted["jobId"].as_str().unwrap())).await.expect(200)
    }

    /// Fetches the current receipts of the job that a 202 response names.
    pub async fn receipts(&self, accepted: &Value) -> Vec<Value> {
        let path = format!("/v1/jobs/{}/receipts?limit=5000", accepted["jobId"].as_str().unwrap());
        self.get(&path).await.expect(200)["receipts"].as_array().unwrap().clone()
    }

    pub async fn search(&self, index: &str, parameters: Value) -> Value {
        self.post(&format!("/v1/indexes/{index}/search"), parameters).await.expect(200)
    }

    /// The documents that a search finds, up to 250, in the order of their ids.
    pub async fn found(&self, index: &str, mut parameters: Value) -> Vec<Value> {
        parameters["per_page"] = 250.into();
        let answer = self.search(index, parameters).await;
        let hits = answer["hits"].as_array().unwrap().iter();
        let mut documents: Vec<_> = hits.map(|hit| hit["document"].clone()).collect();
        documents.sort_by(|a, b| a["id"].as_str().cmp(&b["id"].as_str()));
        documents
    }

    /// All that is searchable in a small index, as one array.
    pub async fn searchable(&self, index: &str) -> Value {
        self.found(index, json!({})).await.into()
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.unwrap()
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await?;
        Ok(Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text })
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// Checks that this is a problem document, and returns its detail.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> &str {
        assert_eq!(
            (self.status, self.json["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.text
        );
        assert_eq!(self.header("content-type"), Some("application/problem+json"));
        self.json["detail"].as_str().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}
