//! The fault test's deployment: real processes, any of which it may kill.

use std::{
    process::{Command, Stdio},
    sync::Mutex,
    time::{Duration, Instant},
};

use penstock_stack::{ChildGuard, Dir, Postgres, Typesense, free_port};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{
    EMBEDDED, INDEXES, REBUILT, SITE, SWAPPED, acknowledged::AcknowledgedWrites, swiftype,
    typesense,
};
use crate::{
    embeddings::provider::{KEY, Provider},
    harness::{Caller, Proxy, Reply, connect, penstock},
};

pub const IMPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a request or the queue may be stuck: enough to rebuild a lost index late in a long run.
pub const PROGRESS_TIMEOUT: Duration = Duration::from_secs(600);
/// The first process is the API. It has no way to wake the others, so every wake-up is dropped.
pub const PROCESSES: usize = 4;
const OPERATOR_KEY: &str = "the-operator-key-of-the-fault-test";

pub struct Deployment {
    pub postgres: Postgres,
    pub nodes: Vec<Typesense>,
    /// The cluster `second`, which has one node. Only the organization that moves ever uses it.
    pub second: Typesense,
    /// One for each of `nodes`, and then that of `second`.
    pub proxies: Vec<Proxy>,
    /// When a node was last found down, or came back. For a while after that it replays its log.
    pub node_disturbed_at: Mutex<Option<Instant>>,
    pub processes: Mutex<Vec<ChildGuard>>,
    pub provider: Provider,
    pub acknowledged: AcknowledgedWrites,
    pub api: Caller,
    pub operator: Caller,
}

impl Deployment {
    pub async fn start(nodes: usize) -> Self {
        let postgres = Postgres::start(&Dir::temporary().unwrap()).unwrap();
        let nodes = Typesense::start_cluster(&Dir::temporary().unwrap(), nodes).unwrap();
        let (mut proxies, acknowledged) = (Vec::new(), AcknowledgedWrites::default());
        for node in &nodes {
            acknowledged.watch(proxies.push_mut(Proxy::start(node.url()).await));
        }
        let second = Typesense::start(&Dir::temporary().unwrap()).unwrap();
        proxies.push(Proxy::start(second.url()).await);
        let api = Caller::new(&format!("http://127.0.0.1:{}", free_port().unwrap()), "");
        let (processes, provider) = (Mutex::default(), Provider::start().await);
        let mut this = Self {
            postgres,
            nodes,
            second,
            proxies,
            node_disturbed_at: Mutex::default(),
            processes,
            provider,
            acknowledged,
            operator: api.with_key(OPERATOR_KEY),
            api,
        };

        assert!(this.command(&["migrate"]).output().unwrap().status.success());
        let made = this.command(&["org", "create", "chaos", "--json"]).output().unwrap().stdout;
        let made: Value = serde_json::from_slice(&made).unwrap();
        this.api = this.api.with_key(made["adminKey"].as_str().unwrap());
        let url = &this.proxies.last().unwrap().url;
        let add = ["cluster", "add", "second", "--url", url, "--key-env", "SECOND_KEY"];
        assert!(this.command(&add).output().unwrap().status.success());
        this.processes = Mutex::new((0..PROCESSES).map(|number| this.spawn(number)).collect());
        for slug in INDEXES.into_iter().filter(|slug| ![SITE, SWAPPED].contains(slug)) {
            let mut fields = vec![
                json!({"name": "step", "type": "int64"}),
                json!({"name": "text", "type": "string", "optional": true}),
            ];
            let embed = json!({"from": ["text"], "model": "small"});
            let meaning =
                json!({"name": "meaning", "type": "float[]", "numDim": 8, "embed": embed});
            fields.extend((slug == EMBEDDED).then_some(meaning));
            let spec = json!({"name": "spec", "type": "object", "optional": true});
            fields.extend((slug == REBUILT).then_some(spec));
            let index = json!({"slug": slug, "fields": fields});
            this.send_with_retries(Method::POST, "/v1/indexes", &index, slug).await.expect(201);
        }
        swiftype::create_type(&this).await;
        typesense::swap_in(&this, 0, String::new()).await;
        this
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let urls =
            Vec::from_iter(self.proxies[..self.nodes.len()].iter().map(|it| it.url.as_str()));
        let mut command = penstock(arguments);
        command.env("DATABASE_URL", self.postgres.url("postgres"));
        command.env("TYPESENSE_URL", urls.join(","));
        command.env("TYPESENSE_API_KEY", self.nodes[0].api_key());
        command.env("SECOND_KEY", self.second.api_key()).env("PENSTOCK_OPERATOR_KEY", OPERATOR_KEY);
        command.env("EMBEDDINGS_URL", &self.provider.url).env("EMBEDDINGS_API_KEY", KEY);
        command
    }

    pub fn spawn(&self, number: usize) -> ChildGuard {
        let mut command = self.command(&["serve", "--batch-size", "400"]);
        command.args(["--role", if number == 0 { "api" } else { "worker" }]);
        command.args(["--listen", self.api.url.trim_start_matches("http://")]);
        command.args(["--import-timeout", &IMPORT_TIMEOUT.as_secs().to_string()]);
        command.args(["--audit-interval", "9999999", "--worker-concurrency", "2"]);
        // The cap slows the clients, since workers that lag far behind would race with no write.
        command.args(["--backlog-cap", "30000"]);
        if std::env::var_os("FAULT_LOGS").is_none() {
            command.stdout(Stdio::null()).stderr(Stdio::null());
        }
        ChildGuard::spawn(command).unwrap()
    }

    /// Sends a request again, under its idempotency key, until it gets an answer that is final.
    pub async fn send_with_retries(
        &self,
        method: Method,
        path: &str,
        body: &(impl ToString + Sync),
        key: &str,
    ) -> Reply {
        let request = self.api.request(method, path).header("idempotency-key", key);
        until_final(request.body(body.to_string())).await
    }

    pub async fn read(&self, path: &str) -> Value {
        self.send_with_retries(Method::GET, path, &Value::Null, "read").await.expect(200)
    }

    /// How many writes each lane has, and how many repairs there are, for whoever watches a long run.
    pub async fn outbox(&self) -> String {
        let lanes = "SELECT coalesce(string_agg(count || ' ' || lane, ', '), 'nothing')
                     FROM (SELECT lane::text, count(*) FROM outbox, unnest(positions) GROUP BY lane
                           UNION ALL SELECT reason, count(*) FROM repairs GROUP BY reason) lanes";
        connect(&self.postgres.url("postgres")).await.query_one(lanes, &[]).await.unwrap().get(0)
    }

    /// Calls a Typesense node directly, bypassing its proxy.
    pub async fn call_node(&self, node: usize, method: Method, path: &str) -> Option<Reply> {
        let node = &self.nodes[node];
        let request = self.api.with_key("").request(method, &(node.url() + path));
        Reply::try_to(request.header("x-typesense-api-key", node.api_key())).await.ok()
    }
}

/// Sends a request again until it gets an answer that is final.
pub async fn until_final(request: RequestBuilder) -> Reply {
    let started = Instant::now();
    loop {
        match Reply::try_to(request.try_clone().unwrap()).await {
            Ok(reply) if !matches!(reply.status, 429 | 503) => return reply,
            last => assert!(started.elapsed() < PROGRESS_TIMEOUT, "{request:?}: {last:?}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
