//! A proxy between Penstock and a real Typesense, which records every call and injects faults.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

/// One HTTP request from Penstock to Typesense.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: Method,
    /// The path, with its query string.
    pub path: String,
    pub body: Bytes,
    key: Option<HeaderValue>,
}

impl Call {
    /// Whether this imports documents. The worker's probe, an empty import, does not count.
    pub fn is_import(&self) -> bool {
        self.path.contains("/documents/import") && self.body.starts_with(b"{")
    }

    pub fn is_delete(&self) -> bool {
        self.method == Method::DELETE && self.path.contains("/documents")
    }

    /// The ids of an import's documents.
    pub fn ids(&self) -> Vec<String> {
        let documents = serde_json::Deserializer::from_slice(&self.body).into_iter::<Value>();
        documents.map(|document| document.unwrap()["id"].as_str().unwrap().to_owned()).collect()
    }
}

/// What the proxy does with a call.
#[derive(Clone)]
pub enum Fault {
    None,
    /// Answers with this status, and does not forward the call.
    Status(u16),
    /// Answers 200 with this body, and does not forward the call.
    Answer(Value),
    /// Answers 200 with this text, which need not be JSON, and does not forward the call.
    AnswerText(String),
    /// Forwards the call once the gate opens, even if its sender has disconnected.
    Hold(Gate),
    /// Breaks the connection at once, and forwards the call once the gate opens.
    Abandon(Gate),
    /// Forwards the call after a pause, even if its sender has disconnected.
    Delay(Duration),
    /// Forwards the call, and then breaks the connection instead of answering.
    Cut,
    /// Forwards the call twice.
    Duplicate,
    /// Forwards only the first lines of an import.
    Truncate(usize),
    /// Removes the document with this id from an import, and reports this error code for it.
    FailLine(String, u16),
}

/// Holds a call in the proxy until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<Stage>);

#[derive(Default, PartialEq, PartialOrd)]
enum Stage {
    #[default]
    Unused,
    Reached,
    Open,
    Passed,
}

impl Gate {
    /// Waits until a call is being held.
    pub async fn reached(&self) {
        self.wait(Stage::Reached).await;
    }

    /// Lets the call through, and waits until Typesense has answered it.
    pub async fn open(&self) {
        self.reached().await;
        self.0.send_replace(Stage::Open);
        self.wait(Stage::Passed).await;
    }

    async fn wait(&self, stage: Stage) {
        let mut stages = self.0.subscribe();
        let reached = stages.wait_for(|now| *now >= stage);
        tokio::time::timeout(Duration::from_secs(120), reached).await.unwrap().unwrap();
    }
}

type Script = Box<dyn FnMut(&Call) -> Fault + Send>;
type Observer = Box<dyn FnMut(&Call, &[u8]) + Send>;

#[derive(Clone)]
pub struct Proxy {
    pub url: String,
    upstream: String,
    http: reqwest::Client,
    script: Arc<Mutex<Script>>,
    observer: Arc<Mutex<Observer>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Proxy {
    pub async fn start(upstream: String) -> Self {
        penstock_runtime::tls::install_provider();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            upstream,
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            script: Arc::new(Mutex::new(Box::new(|_| Fault::None))),
            observer: Arc::new(Mutex::new(Box::new(|_, _| {}))),
            calls: Arc::default(),
        };
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let router = Router::new().fallback(receive).with_state(proxy.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        proxy
    }

    /// Sets the function that chooses the fault for every call from now on.
    pub fn script(&self, script: impl FnMut(&Call) -> Fault + Send + 'static) {
        *self.script.lock().unwrap() = Box::new(script);
    }

    /// Injects a fault into the next call that matches, and into no other.
    pub fn once(&self, matches: impl Fn(&Call) -> bool + Send + 'static, fault: Fault) {
        let mut fault = Some(fault);
        self.script(move |call| fault.take_if(|_| matches(call)).unwrap_or(Fault::None));
    }

    /// Sets a function that is given each call that Typesense answers with a 200, and the response.
    pub fn observe(&self, observer: impl FnMut(&Call, &[u8]) + Send + 'static) {
        *self.observer.lock().unwrap() = Box::new(observer);
    }

    /// Stops injecting faults.
    pub fn heal(&self) {
        self.script(|_| Fault::None);
    }

    /// Returns the recorded calls, and clears the record.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// Like `take_calls`, but returns only the ids in each import.
    pub fn take_imports(&self) -> Vec<Vec<String>> {
        self.take_calls().iter().filter(|call| call.is_import()).map(Call::ids).collect()
    }

    async fn apply(self, mut call: Call, fault: Fault) -> Response {
        let mut failed_line = None;
        match &fault {
            Fault::Status(status) => {
                let message = json!({"message": "from the proxy"}).to_string();
                return (StatusCode::from_u16(*status).unwrap(), message).into_response();
            }
            Fault::Answer(body) => return body.to_string().into_response(),
            Fault::AnswerText(text) => return text.clone().into_response(),
            Fault::Hold(gate) | Fault::Abandon(gate) => {
                gate.0.send_replace(Stage::Reached);
                gate.wait(Stage::Open).await;
            }
            Fault::Delay(pause) => tokio::time::sleep(*pause).await,
            Fault::Duplicate => drop(self.forward(&call).await),
            Fault::Truncate(kept) => call.body = edit(&call.body, |lines| lines.truncate(*kept)),
            Fault::FailLine(id, code) => {
                if let Some(place) = call.ids().iter().position(|sent| sent == id) {
                    call.body = edit(&call.body, |lines| drop(lines.remove(place)));
                    let line = json!({"success": false, "code": code, "error": "from the proxy"});
                    failed_line = Some((place, line.to_string()));
                }
            }
            Fault::None | Fault::Cut => {}
        }
        let answer = self.forward(&call).await;
        if let Fault::Hold(gate) | Fault::Abandon(gate) = &fault {
            gate.0.send_replace(Stage::Passed);
        }
        match (answer, failed_line) {
            (Err(error), _) if error.is_connect() => {
                StatusCode::SERVICE_UNAVAILABLE.into_response()
            }
            (Err(_), _) => broken_connection(),
            _ if matches!(fault, Fault::Cut) => broken_connection(),
            (Ok((StatusCode::OK, body)), Some((place, line))) => {
                edit(&body, |lines| lines.insert(place.min(lines.len()), line)).into_response()
            }
            (Ok(answer), _) => answer.into_response(),
        }
    }

    async fn forward(&self, call: &Call) -> reqwest::Result<(StatusCode, Bytes)> {
        let request = self.http.request(call.method.clone(), self.upstream.clone() + &call.path);
        let key = call.key.clone().unwrap_or(HeaderValue::from_static(""));
        let request = request.header("x-typesense-api-key", key).body(call.body.clone());
        let response = request.timeout(Duration::from_secs(60)).send().await?;
        let (status, answer) = (response.status(), response.bytes().await?);
        if status == StatusCode::OK {
            (self.observer.lock().unwrap())(call, &answer);
        }
        Ok((status, answer))
    }
}

async fn receive(State(proxy): State<Proxy>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return broken_connection() };
    let key = parts.headers.get("x-typesense-api-key").cloned();
    let call = Call { method: parts.method, path: parts.uri.to_string(), body, key };
    proxy.calls.lock().unwrap().push(call.clone());
    let fault = (proxy.script.lock().unwrap())(&call);
    let abandoned = matches!(fault, Fault::Abandon(_));
    // In a task of its own, the call continues when the sender disconnects, as in Typesense.
    let answer = tokio::spawn(proxy.apply(call, fault));
    if abandoned {
        broken_connection()
    } else {
        answer.await.unwrap_or_else(|_| broken_connection())
    }
}

fn broken_connection() -> Response {
    let nothing = futures_util::stream::iter([Err::<Bytes, _>(io::Error::other("cut"))]);
    Response::new(Body::from_stream(nothing))
}

fn edit(body: &[u8], change: impl FnOnce(&mut Vec<String>)) -> Bytes {
    let mut lines = String::from_utf8_lossy(body).lines().map(str::to_owned).collect();
    change(&mut lines);
    lines.join("\n").into()
}
