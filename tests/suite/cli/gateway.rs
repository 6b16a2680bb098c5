//! Stands between a client and the real API, and spoils the POST and DELETE requests that it is told to.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    Router,
    extract::{Request, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use tokio::net::TcpListener;

use crate::harness::Caller;

#[derive(Clone, Copy)]
pub enum Trouble {
    None,
    /// Passes it on, then answers 502.
    LoseAnswer,
    /// Answers 429 with this `Retry-After`.
    Throttle(u64),
}

/// A POST or a DELETE that reached the gateway.
pub struct SeenWrite {
    pub at: Instant,
    pub idempotency_key: Option<String>,
}

type Script = dyn Fn(usize) -> Trouble + Send + Sync;

#[derive(Clone)]
pub struct Gateway {
    pub url: String,
    api: Caller,
    script: Arc<Script>,
    writes: Arc<Mutex<Vec<SeenWrite>>>,
}

impl Gateway {
    /// `script` is given the number of each POST or DELETE, from 0.
    pub async fn start(
        api: &Caller,
        script: impl Fn(usize) -> Trouble + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (api, script) = (api.with_key(""), Arc::new(script));
        let gateway = Self { url, api, script, writes: Arc::default() };
        let router = Router::new().fallback(receive).with_state(gateway.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        gateway
    }

    pub fn writes(self) -> Vec<SeenWrite> {
        std::mem::take(&mut self.writes.lock().unwrap())
    }
}

async fn receive(State(gateway): State<Gateway>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let mut trouble = Trouble::None;
    if matches!(parts.method, Method::POST | Method::DELETE) {
        let mut writes = gateway.writes.lock().unwrap();
        trouble = (gateway.script)(writes.len());
        let key = parts.headers.get("idempotency-key").map(|key| key.to_str().unwrap().to_owned());
        writes.push(SeenWrite { at: Instant::now(), idempotency_key: key });
    }
    if let Trouble::Throttle(seconds) = trouble {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds)]).into_response();
    }
    let request = gateway.api.request(parts.method, &parts.uri.to_string());
    let answer = request.headers(parts.headers).body(body).send().await.unwrap();
    match trouble {
        Trouble::LoseAnswer => StatusCode::BAD_GATEWAY.into_response(),
        _ => (answer.status(), answer.bytes().await.unwrap()).into_response(),
    }
}
