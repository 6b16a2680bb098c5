use std::{
    process::{Command, Output},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::serve::ListenerExt;
use penstock_api::Api;
use penstock_embeddings::Embeddings;
use penstock_runtime::metrics::Metrics;
use penstock_stack::{Dir, Postgres};
use penstock_store::Store;
use penstock_typesense::Typesense;
use penstock_webhooks::{Sender, WebhookSettings};
use penstock_wire::OrganizationId;
use penstock_worker::Worker;
use reqwest::Method;
use tokio::{net::TcpListener, sync::Notify};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Caller, ClusterKeys, Proxy, Reply, connect, eventually, fresh_database, penstock, secret,
    set_clock, settings, shared_typesense,
};

pub struct World {
    /// The admin of `organization`.
    pub api: Caller,
    pub organization: OrganizationId,
    pub proxy: Proxy,
    pub store: Store,
    /// What `api` calls, for a test that sends it Lambda's events instead.
    pub router: axum::Router,
    /// It does nothing until the test steps it or starts it.
    pub worker: Worker,
    pub database_url: String,
    pub sql: tokio_postgres::Client,
    /// The variables that its API, its worker and its commands find clusters' keys in.
    pub cluster_keys: ClusterKeys,
    typesense_key: String,
    typesense_url: String,
    wake: Arc<Notify>,
    /// Stops a background worker when the world is dropped.
    stop: DropGuard,
}

/// Ways for a world to differ from the usual one.
#[derive(Default)]
pub struct Setup<'a> {
    pub api_flags: &'a [&'a str],
    pub worker_flags: &'a [&'a str],
    pub webhook_flags: &'a [&'a str],
    pub embeddings_flags: &'a [&'a str],
    /// For a test that stops or wipes it.
    pub typesense: Option<&'a penstock_stack::Typesense>,
    /// A migrated database, for a test that does not start from an empty one.
    pub database_url: Option<String>,
}

impl World {
    pub async fn new() -> Self {
        Self::with(Setup::default()).await
    }

    /// With an empty index of products, named `shop`.
    pub async fn with_shop() -> Self {
        let world = Self::new().await;
        world.api.create_products("shop").await;
        world
    }

    pub async fn with_worker_flags(worker_flags: &[&str]) -> Self {
        Self::with(Setup { worker_flags, ..Setup::default() }).await
    }

    /// On a PostgreSQL of its own, for a test that stops it, or that counts rows read: while another
    /// test has a transaction open, PostgreSQL keeps the index entries of changed rows, and counts them.
    pub async fn on_own_postgres(setup: Setup<'_>) -> (Self, Postgres) {
        let postgres = Postgres::start(&Dir::temporary().unwrap()).unwrap();
        let url = postgres.url("postgres");
        Store::migrate(secret(&url), &settings(&[])).await.unwrap();
        (Self::with(Setup { database_url: Some(url), ..setup }).await, postgres)
    }

    pub async fn with(setup: Setup<'_>) -> Self {
        let engine = setup.typesense.unwrap_or_else(|| shared_typesense());
        let database_url = match setup.database_url {
            Some(url) => url,
            None => fresh_database().await,
        };
        let proxy = Proxy::start(engine.url()).await;
        let store = Store::new(secret(&database_url), &settings(&[])).await.unwrap();
        let nodes = settings(&["--typesense-url", &proxy.url]);
        let cluster_keys = ClusterKeys::default();
        let clients =
            cluster_keys.clients(Typesense::new(secret(engine.api_key()), &nodes).unwrap());
        let (wake, metrics) = (Arc::new(Notify::new()), Arc::new(Metrics::default()));

        // A busy test machine must not turn a slow import into a timeout.
        let mut flags = setup.worker_flags.to_vec();
        if !flags.contains(&"--import-timeout") {
            flags.extend(["--import-timeout", "60"]);
        }
        let embeddings = Embeddings::new(&settings(setup.embeddings_flags), None).unwrap();
        let webhooks: WebhookSettings = settings(setup.webhook_flags);
        let worker = Worker::new(
            store.clone(),
            clients.clone(),
            embeddings.clone(),
            Sender::new(&webhooks).unwrap(),
            metrics.clone(),
            settings(&flags),
        );
        // Nor may it cut a search off, or make one give up on the database.
        let mut flags = setup.api_flags.to_vec();
        for flag in [
            "--search-cutoff",
            "--max-search-cutoff",
            "--lookup-timeout",
            "--request-timeout",
            "--wake-wait",
        ] {
            if !flags.contains(&flag) {
                flags.extend([flag, "60"]);
            }
        }
        let api =
            Api::new(store.clone(), clients, embeddings, wake.clone(), metrics, settings(&flags));
        let router = penstock_api::router(Arc::new(api.with_webhook_guard(webhooks.webhook_allow)));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        tokio::spawn(penstock_api::serve(
            listener,
            router.clone(),
            2_048,
            CancellationToken::new(),
        ));

        let organization = store.tenancy.create_organization("first", None, None).await.unwrap();
        Self {
            api: Caller::new(&url, &organization.admin_key),
            organization: organization.id,
            sql: connect(&database_url).await,
            proxy,
            store,
            router,
            worker,
            database_url,
            cluster_keys,
            typesense_key: engine.api_key().to_owned(),
            typesense_url: engine.url(),
            wake,
            stop: CancellationToken::new().drop_guard(),
        }
    }

    /// The admin of a new organization.
    pub async fn another_tenant(&self) -> Caller {
        self.api.with_key(
            &self.store.tenancy.create_organization("other", None, None).await.unwrap().admin_key,
        )
    }

    /// Takes turns, one at a time, until nothing is due.
    pub async fn drain(&self) {
        for _ in 0..10_000 {
            if !self.worker.turn().await.unwrap() && !self.worker.embed_turn().await.unwrap() {
                return;
            }
        }
        panic!("the worker never runs out of work");
    }

    /// Runs the scheduled maintenance to its end.
    pub async fn maintain(&self) {
        self.worker.maintain(Instant::now() + Duration::from_secs(120)).await.unwrap();
    }

    /// Runs the worker in the background, as `penstock serve` does.
    pub fn start_worker(&self) {
        let (worker, wake, stop) =
            (self.worker.clone(), self.wake.clone(), self.stop.token().clone());
        tokio::spawn(async move { worker.run(wake, stop).await });
    }

    /// Moves the database's clock forward.
    pub async fn advance(&self, seconds: u64) {
        set_clock(&self.sql, &format!("clock() + interval '{seconds} seconds'")).await;
    }

    /// Lets time go by in steps, with the worker doing whatever falls due.
    pub async fn pass(&self, seconds: u64, step: u64) {
        for _ in 0..seconds / step {
            self.advance(step).await;
            self.drain().await;
        }
    }

    /// How many rows Penstock has read so far. A backend reports its reads when it ends.
    pub async fn rows_read(&self) -> i64 {
        let flush = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                     WHERE datname = current_database() AND application_name = 'penstock';
                     SELECT pg_stat_force_next_flush()";
        self.sql.batch_execute(flush).await.unwrap();
        while self.store.ping().await.is_err() {}
        let read = "SELECT ((SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
                          + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))::bigint";
        self.sql.query_one(read, &[]).await.unwrap().get(0)
    }

    /// Adds idle indexes with the slug `crowd`, each in an organization of its own. The view `crowd`
    /// lists them. Their collections are not in Typesense.
    pub async fn add_crowd(&self, indexes: i32) {
        let crowd = format!(
            "INSERT INTO organizations (id, short_id, name)
             SELECT gen_random_uuid(), n, 'crowd' FROM generate_series(1, {indexes}) n;
             INSERT INTO indexes (id, organization_id, slug)
             SELECT id, id, 'crowd' FROM organizations WHERE name = 'crowd';
             CREATE TEMPORARY VIEW crowd AS SELECT id FROM indexes WHERE slug = 'crowd';
             INSERT INTO collections (id, index_id, version, state, schema, health)
             SELECT id, id, 1, 'live', '{{}}', 'ready' FROM crowd;
             INSERT INTO leases (index_id) SELECT id FROM crowd;
             INSERT INTO index_counts SELECT id, id FROM crowd;
             INSERT INTO schedule SELECT id, id FROM crowd"
        );
        self.sql.batch_execute(&crowd).await.unwrap();
    }

    /// `rows` is what follows FROM.
    pub async fn count(&self, rows: &str) -> i64 {
        self.sql.query_one(&format!("SELECT count(*) FROM {rows}"), &[]).await.unwrap().get(0)
    }

    /// Returns once this many connections are waiting for an advisory lock.
    pub async fn until_waiting_for_locks(&self, count: i64) {
        let waiting = "pg_locks WHERE locktype = 'advisory' AND NOT granted
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        eventually("they wait for locks", async || self.count(waiting).await == count).await;
    }

    /// How many writes are pending in the outbox rows that meet an SQL condition.
    pub async fn pending_writes(&self, condition: &str) -> i64 {
        self.count(&format!("outbox, unnest(positions) WHERE {condition}")).await
    }

    /// Calls Typesense itself, past the proxy.
    pub async fn typesense(&self, method: Method, path: &str, body: impl ToString) -> Reply {
        self.direct().send(method, path, body).await
    }

    /// A client of Typesense itself, past the proxy.
    pub fn direct(&self) -> Caller {
        Caller::new(&self.typesense_url, &self.typesense_key).as_typesense_client()
    }

    /// The release of the Typesense under test: 24 for 0.24.1, 29 for 29.0. A build with no number
    /// counts as the newest.
    pub async fn typesense_release(&self) -> u32 {
        let debug = self.typesense(Method::GET, "/debug", "").await.expect(200);
        let version = debug["version"].as_str().unwrap().trim_start_matches('v');
        version.trim_start_matches("0.").split('.').next().unwrap().parse().unwrap_or(u32::MAX)
    }

    /// Makes every collection one from before Penstock found the types inside objects.
    pub async fn leave_types_to_typesense(&self) {
        let flag =
            r#"UPDATE collections SET schema = schema::jsonb || '{"typed_by_typesense": true}'"#;
        self.sql.batch_execute(flag).await.unwrap();
    }

    /// The name in Typesense of the collection in this state, where there is only one.
    pub async fn collection(&self, state: &str) -> String {
        let name = "SELECT 'col_' || replace(id::text, '-', '') FROM collections WHERE state = $1";
        self.sql.query_one(name, &[&state]).await.unwrap().get(0)
    }

    /// The `penstock` command, with this world's settings in its environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = penstock(arguments);
        command.envs([
            ("DATABASE_URL", &self.database_url),
            ("TYPESENSE_URL", &self.proxy.url),
            ("TYPESENSE_API_KEY", &self.typesense_key),
            ("PENSTOCK_URL", &self.api.url),
            ("PENSTOCK_API_KEY", &self.api.key),
        ]);
        command.envs(self.cluster_keys.all());
        command
    }

    /// Runs that command to its end, on another thread so that this world goes on serving it.
    pub async fn cli(&self, arguments: &[&str]) -> Output {
        let mut command = self.command(arguments);
        tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
    }
}
