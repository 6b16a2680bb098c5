//! A tenant's endpoint, which checks each call with the Standard Webhooks project's own verifier.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use crate::harness::Caller;

pub struct Endpoint {
    pub port: u16,
    /// The id of its webhook, and its secret, once it has one.
    pub id: String,
    pub secret: String,
    shared: Arc<Shared>,
}

struct Shared {
    calls: Mutex<Vec<(HeaderMap, Bytes)>>,
    /// The status to answer with. While there is none, calls hang.
    status: watch::Sender<Option<u16>>,
}

impl Endpoint {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared =
            Arc::new(Shared { calls: Mutex::default(), status: watch::Sender::new(Some(204)) });
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(receive).with_state(shared.clone()))
                .into_future(),
        );
        Self { port, id: String::new(), secret: String::new(), shared }
    }

    pub async fn subscribe(api: &Caller, events: &[&str]) -> Self {
        let endpoint = Self::start().await;
        let webhook = api
            .post("/v1/webhooks", json!({"url": endpoint.url(), "events": events}))
            .await
            .expect(201);
        let [id, secret] = ["id", "secret"].map(|name| webhook[name].as_str().unwrap().to_owned());
        Self { id, secret, ..endpoint }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/hook", self.port)
    }

    pub fn answer(&self, status: Option<u16>) {
        self.shared.status.send_replace(status);
    }

    pub fn calls(&self) -> usize {
        self.shared.calls.lock().unwrap().len()
    }

    /// Takes the events that have come, each with its `webhook-id` as `id`.
    pub fn take(&self) -> Vec<Value> {
        let verifier = standardwebhooks::Webhook::new(&self.secret).unwrap();
        let read = |(headers, body): (HeaderMap, Bytes)| {
            verifier.verify(&body, &headers).unwrap();
            assert!(verifier.verify(b"{}", &headers).is_err());
            let mut event: Value = serde_json::from_slice(&body).unwrap();
            event["id"] = headers["webhook-id"].to_str().unwrap().into();
            event
        };
        std::mem::take(&mut *self.shared.calls.lock().unwrap()).into_iter().map(read).collect()
    }
}

async fn receive(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, [(&'static str, &'static str); 1]) {
    shared.calls.lock().unwrap().push((headers, body));
    let status = shared.status.subscribe().wait_for(Option::is_some).await.unwrap().unwrap();
    (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")])
}
