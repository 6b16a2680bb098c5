//! Opens and pools connections, following a URL that may change while the program runs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use deadpool_postgres::{
    Connect, Hook, HookError, Manager, ManagerConfig, Metrics, Object, Pool, PoolError, QueueMode,
    Runtime,
};
use futures_util::future::BoxFuture;
use penstock_runtime::{error_chain, secret::Secret, settings::DatabaseSettings, tls};
use secrecy::{ExposeSecret, SecretString};
use tokio::{sync::Mutex, task::JoinHandle};
use tokio_postgres::{CancelToken, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{schema_version, url::DatabaseUrl};
use crate::error::{Error, Result};

/// A connection that has been idle for longer is checked before use, because Lambda drops a frozen
/// instance's connections without telling it. Checking every time would cost each request a round trip.
const UNCHECKED_IDLE_TIME: Duration = Duration::from_secs(5);
const IDLE_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_CHECK_TIMEOUT: Duration = Duration::from_secs(5);
/// Bounds how long a busy process can miss a breaking migration or a change of DNS.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(300);
const CHECK_TIMED_OUT: &str = "it did not answer the schema check";

/// A client, and the task that drives its socket.
type Connection = (Client, JoinHandle<()>);

/// A pool whose connections have all been checked for a schema that this code can use.
#[derive(Clone)]
pub(super) struct Connections {
    pool: Pool,
    connector: Arc<Connector>,
}

impl Connections {
    /// Reads the secret, but opens no connection until one is needed.
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        let connector = Connector::new(url, settings).await?;
        let checker = connector.clone();
        let manager =
            Manager::from_connect(Config::new(), connector.clone(), ManagerConfig::default());
        let pool = Pool::builder(manager)
            .max_size(settings.database_pool_size.into())
            // The connection used last has the warmest caches, in PostgreSQL and in the CPU.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(Duration::from_secs(10)))
            .create_timeout(Some(Duration::from_secs(8)))
            .post_create(Hook::async_fn(|client, _| {
                Box::pin(check_schema(client, FIRST_CHECK_TIMEOUT))
            }))
            .pre_recycle(Hook::async_fn(move |client, metrics| {
                let checker = checker.clone();
                Box::pin(async move { checker.check_reusable(client, metrics).await })
            }))
            .build()
            .map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Self { pool, connector: Arc::new(connector) })
    }

    pub fn capacity(&self) -> usize {
        self.pool.status().max_size
    }

    /// Asks a backend to stop the statement that it is running. There is no telling whether it has.
    pub async fn cancel(&self, backend: CancelToken) {
        let tls = self.connector.server().await.tls.clone();
        drop(backend.cancel_query(tls).await);
    }

    pub async fn get(&self) -> Result<Object> {
        let connection = self.pool.get().await;
        // A new URL may cure these failures too, and the connector does not see them.
        if let Err(
            PoolError::Timeout(deadpool_postgres::TimeoutType::Create)
            | PoolError::PostCreateHook(_),
        ) = connection
        {
            self.connector.url.expire().await;
        }
        Ok(connection?)
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::PostCreateHook(HookError::Message(reason)) if reason != CHECK_TIMED_OUT => {
                Self::Incompatible(reason.into_owned())
            }
            PoolError::PostCreateHook(HookError::Message(reason)) => {
                Self::Unavailable(reason.into_owned())
            }
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                cannot_connect(error)
            }
            other => Self::Unavailable(other.to_string()),
        }
    }
}

fn cannot_connect(error: tokio_postgres::Error) -> Error {
    let refusal = error.as_db_error().map(|refusal| refusal.message().to_owned());
    let mut reason = refusal.unwrap_or_else(|| error_chain(&error));
    // The driver has no type for this error.
    if reason.ends_with("server does not support TLS") {
        reason += "; to connect unencrypted on a network that you trust, \
                   add sslmode=disable to the database's URL";
    }
    Error::Unavailable(reason)
}

async fn check_schema(client: &Client, timeout: Duration) -> Result<(), HookError> {
    match tokio::time::timeout(timeout, schema_version::incompatibility(client)).await {
        Ok(Ok(None)) => Ok(()),
        Ok(Ok(Some(reason))) => Err(HookError::message(reason)),
        Ok(Err(error)) => Err(HookError::Backend(error)),
        Err(_) => Err(HookError::message(CHECK_TIMED_OUT)),
    }
}

/// Opens connections to whichever database the secret names at the time.
#[derive(Clone)]
pub(super) struct Connector {
    url: Secret,
    bundle: Option<PathBuf>,
    latest: Arc<Mutex<Latest>>,
}

struct Latest {
    /// The secret's value when it was last looked at, usable or not.
    url: SecretString,
    /// From the last value that was usable.
    server: Arc<Server>,
}

/// Where one value of the secret says to connect, and how.
struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    since: Instant,
}

impl Connector {
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        let bundle = settings.database_ca_bundle.clone();
        let value = url.get().await.map_err(|error| Error::Unavailable(error.to_string()))?;
        let server = Arc::new(Server::new(&value, bundle.as_deref())?);
        Ok(Self { url, bundle, latest: Arc::new(Mutex::new(Latest { url: value, server })) })
    }

    /// Opens a connection outside the pool.
    pub async fn open(&self) -> Result<Connection> {
        self.connect_or_follow().await.map_err(cannot_connect)
    }

    /// Connects. After any failure the secret is read again, and tried at once if it has changed.
    async fn connect_or_follow(&self) -> Result<Connection, tokio_postgres::Error> {
        let server = self.server().await;
        let failure = match server.connect().await {
            Ok(connection) => return Ok(connection),
            Err(failure) => failure,
        };
        self.url.expire().await;
        let newer = self.server().await;
        if Arc::ptr_eq(&server, &newer) { Err(failure) } else { newer.connect().await }
    }

    async fn server(&self) -> Arc<Server> {
        let mut latest = self.latest.lock().await;
        if let Ok(url) = self.url.get().await
            && url.expose_secret() != latest.url.expose_secret()
        {
            match Server::new(&url, self.bundle.as_deref()) {
                Ok(server) => latest.server = Arc::new(server),
                Err(error) => tracing::warn!(%error, "keeping the database's earlier URL"),
            }
            latest.url = url;
        }
        latest.server.clone()
    }

    /// Fails for a pooled connection that has to be replaced.
    async fn check_reusable(&self, client: &Client, metrics: &Metrics) -> Result<(), HookError> {
        if metrics.age() > CONNECTION_LIFETIME {
            Err(HookError::message("the connection is old"))
        } else if metrics.created < self.server().await.since {
            Err(HookError::message("the database's URL has changed"))
        } else if metrics.last_used() > UNCHECKED_IDLE_TIME {
            check_schema(client, IDLE_CHECK_TIMEOUT).await
        } else {
            Ok(())
        }
    }
}

impl Connect for Connector {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<Connection, tokio_postgres::Error>> {
        Box::pin(self.connect_or_follow())
    }
}

impl Server {
    fn new(url: &SecretString, bundle: Option<&Path>) -> Result<Self> {
        let DatabaseUrl { config, root_certificates } =
            DatabaseUrl::parse(url.expose_secret(), bundle.is_some())?;
        let tls = tls::client_config(bundle.into_iter().chain(root_certificates.as_deref()))
            .map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), since: Instant::now() })
    }

    async fn connect(&self) -> Result<Connection, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        // Whoever uses the client next learns of a broken connection.
        Ok((client, tokio::spawn(async { drop(connection.await) })))
    }
}
