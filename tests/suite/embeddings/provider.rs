//! A scripted embeddings endpoint. A text's vector depends on that text alone.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const KEY: &str = "sk-the-operators-key";

#[derive(Clone, Debug)]
pub struct Asked {
    pub model: String,
    pub texts: Vec<String>,
}

impl Asked {
    pub fn has(&self, word: &str) -> bool {
        self.texts.iter().any(|text| text.contains(word))
    }
}

#[derive(Clone)]
pub enum Answer {
    /// Last first, which the protocol allows.
    Vectors,
    Body(u16, Value),
    RetryAfter(String),
    Hang,
}

type Script = Box<dyn FnMut(&Asked) -> Answer + Send>;
type Shared = Arc<Mutex<(Script, Vec<Asked>)>>;

pub struct Provider {
    pub url: String,
    shared: Shared,
}

/// Exact in 32 bits, so that it reads back as it was sent. The model `wide` has 1,536 dimensions.
pub fn vector(model: &str, text: &str) -> Value {
    let mut hasher = DefaultHasher::new();
    (model, text).hash(&mut hasher);
    let mut random = StdRng::seed_from_u64(hasher.finish());
    let dimensions = if model == "wide" { 1536 } else { 8 };
    (0..dimensions).map(|_| f64::from(random.random_range(-64..64)) / 64.0).collect()
}

impl Provider {
    pub async fn start() -> Self {
        let shared: Shared = Arc::new(Mutex::new((Box::new(|_| Answer::Vectors), Vec::new())));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let router = Router::new().route("/v1/embeddings", post(answer)).with_state(shared.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, shared }
    }

    pub fn script(&self, script: impl FnMut(&Asked) -> Answer + Send + 'static) {
        self.shared.lock().unwrap().0 = Box::new(script);
    }

    pub fn always(&self, answer: Answer) {
        self.script(move |_| answer.clone());
    }

    pub fn go_down(&self) {
        self.always(Answer::Body(503, json!({})));
    }

    pub fn heal(&self) {
        self.always(Answer::Vectors);
    }

    pub fn take_calls(&self) -> Vec<Asked> {
        std::mem::take(&mut self.shared.lock().unwrap().1)
    }

    /// Sorted.
    pub fn take_texts(&self) -> Vec<String> {
        let mut texts: Vec<_> = self.take_calls().into_iter().flat_map(|call| call.texts).collect();
        texts.sort();
        texts
    }
}

async fn answer(shared: State<Shared>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    if headers.get("authorization").is_none_or(|given| *given != format!("Bearer {KEY}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let model = body["model"].as_str().unwrap().to_owned();
    let asked = Asked { model, texts: serde_json::from_value(body["input"].clone()).unwrap() };
    let answer = {
        let (script, calls) = &mut *shared.lock().unwrap();
        calls.push(asked.clone());
        script(&asked)
    };
    match answer {
        Answer::Vectors => {
            let texts = asked.texts.iter().enumerate().rev();
            let data =
                texts.map(|(n, t)| json!({"index": n, "embedding": vector(&asked.model, t)}));
            Json(json!({"data": data.collect::<Value>()})).into_response()
        }
        Answer::Body(status, body) => {
            (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
        }
        Answer::RetryAfter(when) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", when)]).into_response()
        }
        Answer::Hang => std::future::pending().await,
    }
}
