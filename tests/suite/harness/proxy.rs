//! Stands between Penstock and a real Typesense, records every call, and spoils those it is told to.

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

#[derive(Debug, Clone)]
pub struct Call {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub body: Bytes,
    key: Option<HeaderValue>,
}

impl Call {
    /// An import of documents, which leaves out the worker's probe.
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

#[derive(Clone)]
pub enum Fault {
    None,
    /// Answers with this status, and passes nothing on.
    Status(u16),
    /// Passes it on once the gate opens, even if its sender has gone.
    Hold(Gate),
    /// Breaks the connection at once, and passes the call on once the gate opens.
    Abandon(Gate),
    /// Passes it on after a pause, even if its sender has gone.
    Delay(Duration),
    /// Passes it on, then breaks the connection.
    Cut,
    /// Passes it on twice.
    Duplicate,
    /// Passes on only the first lines of an import.
    Truncate(usize),
    /// Keeps one document of an import back, and answers for it with this code.
    FailLine(String, u16),
}

/// A place where a call waits for the test.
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
    pub async fn reached(&self) {
        self.wait(Stage::Reached).await;
    }

    /// Returns once Typesense has answered the call.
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
type Witness = Box<dyn FnMut(&Call, &[u8]) + Send>;

#[derive(Clone)]
pub struct Proxy {
    pub url: String,
    upstream: String,
    http: reqwest::Client,
    script: Arc<Mutex<Script>>,
    witness: Arc<Mutex<Witness>>,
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
            witness: Arc::new(Mutex::new(Box::new(|_, _| {}))),
            calls: Arc::default(),
        };
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let router = Router::new().fallback(receive).with_state(proxy.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        proxy
    }

    /// Decides the fate of every call from now on.
    pub fn script(&self, script: impl FnMut(&Call) -> Fault + Send + 'static) {
        *self.script.lock().unwrap() = Box::new(script);
    }

    /// Spoils the next call that matches, and no other.
    pub fn once(&self, matches: impl Fn(&Call) -> bool + Send + 'static, fault: Fault) {
        let mut fault = Some(fault);
        self.script(move |call| fault.take_if(|_| matches(call)).unwrap_or(Fault::None));
    }

    /// Hears of each call that Typesense really answers with a 200, and of that answer.
    pub fn witness(&self, witness: impl FnMut(&Call, &[u8]) + Send + 'static) {
        *self.witness.lock().unwrap() = Box::new(witness);
    }

    pub fn heal(&self) {
        self.script(|_| Fault::None);
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// The ids in each import since the calls were last asked for.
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
            (Err(_), _) => broken(),
            _ if matches!(fault, Fault::Cut) => broken(),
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
            (self.witness.lock().unwrap())(call, &answer);
        }
        Ok((status, answer))
    }
}

async fn receive(State(proxy): State<Proxy>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return broken() };
    let key = parts.headers.get("x-typesense-api-key").cloned();
    let call = Call { method: parts.method, path: parts.uri.to_string(), body, key };
    proxy.calls.lock().unwrap().push(call.clone());
    let fault = (proxy.script.lock().unwrap())(&call);
    let abandoned = matches!(fault, Fault::Abandon(_));
    // A task of its own goes on when the sender hangs up, as Typesense does.
    let answer = tokio::spawn(proxy.apply(call, fault));
    if abandoned { broken() } else { answer.await.unwrap_or_else(|_| broken()) }
}

fn broken() -> Response {
    let nothing = futures_util::stream::iter([Err::<Bytes, _>(io::Error::other("cut"))]);
    Response::new(Body::from_stream(nothing))
}

fn edit(body: &[u8], change: impl FnOnce(&mut Vec<String>)) -> Bytes {
    let mut lines = String::from_utf8_lossy(body).lines().map(str::to_owned).collect();
    change(&mut lines);
    lines.join("\n").into()
}
