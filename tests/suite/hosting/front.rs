//! Imitates what stands in front of the API function, by making Lambda's events of requests.
//!
//! It follows published captures of real events. AWS itself is never called.

use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, HeaderName, StatusCode},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::harness::{Reply, World};

/// Lambda's limit on an event, and on a reply.
const PAYLOAD_BYTES: usize = 6_291_556;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Front {
    /// Decodes the path and cuts it at a `?`.
    DecodingOnce,
    /// Then decodes it again, as AWS's own HTTP APIs do.
    DecodingTwice,
    FunctionUrl,
    CargoLambda,
}

impl Front {
    /// Sends one request with the world's admin key. A null body is none.
    pub async fn send(self, world: &World, method: &str, target: &str, body: Value) -> Reply {
        let mut event = self.event(method, target);
        event["headers"]["authorization"] = format!("Bearer {}", world.api.key).into();
        event["body"] = (!body.is_null()).then(|| body.to_string()).into();
        invoke(&world.router, event).await
    }

    /// The event of a request with no key and no body.
    pub fn event(self, method: &str, target: &str) -> Value {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let cut = decode(path).split('?').next().unwrap().to_owned();
        let (path, domain) = match self {
            Self::DecodingOnce => (cut, "api.example.com"),
            Self::DecodingTwice => (decode(&cut), "api.example.com"),
            Self::FunctionUrl => (path.to_owned(), "a1.lambda-url.us-east-1.on.aws"),
            Self::CargoLambda => (path.to_owned(), "localhost"),
        };
        let mut event = json!({
            "version": "2.0", "rawPath": path, "rawQueryString": query, "headers": {"host": domain},
            "requestContext": {"domainName": domain, "stage": "$default", "http": {"method": method}},
        });
        if self != Self::CargoLambda {
            event["requestContext"]["apiId"] = "a1".into();
        }
        if matches!(self, Self::DecodingTwice | Self::FunctionUrl) {
            event["headers"]["x-amzn-trace-id"] = "Root=1-0-0".into();
        }
        event
    }

    /// Serves HTTP, for real clients, and gives its URL.
    pub async fn serve(self, world: &World) -> String {
        let router = world.router.clone();
        let relay = Router::new().fallback(move |request: Request| async move {
            let (parts, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let mut event = self.event(parts.method.as_str(), &parts.uri.to_string());
            for (name, value) in &parts.headers {
                event["headers"][name.as_str()] = value.to_str().unwrap().into();
            }
            let is_text = event["headers"]["content-type"] == "application/json";
            event["isBase64Encoded"] = (!is_text).into();
            event["body"] = match is_text {
                true => String::from_utf8_lossy(&body).into(),
                false => BASE64_STANDARD.encode(body).into(),
            };
            let reply = invoke(&router, event).await;
            (StatusCode::from_u16(reply.status).unwrap(), reply.headers, reply.text)
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, relay).into_future());
        url
    }
}

/// Panics if Lambda would not carry the event or its reply.
pub async fn invoke(router: &Router, event: Value) -> Reply {
    let event = event.to_string();
    assert!(event.len() <= PAYLOAD_BYTES, "the event has {} bytes", event.len());
    let event = serde_json::from_str(&event).unwrap();
    let reply = json!(penstock_api::handle_event(router.clone(), event, Default::default()).await);
    assert!(reply.to_string().len() <= PAYLOAD_BYTES, "the reply is too large");

    let header = |(name, value): (&String, &Value)| {
        (name.parse::<HeaderName>().unwrap(), value.as_str().unwrap().parse().unwrap())
    };
    let headers: HeaderMap = reply["headers"].as_object().unwrap().iter().map(header).collect();
    let text = reply["body"].as_str().unwrap_or_default().to_owned();
    let status = reply["statusCode"].as_u64().unwrap() as u16;
    Reply { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
}
