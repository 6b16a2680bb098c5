//! Opens connections: TLS, a password that may rotate, and connections that may have gone stale.

use std::{net::IpAddr, sync::Arc, time::Duration};

use deadpool_postgres::{
    Connect, Hook, HookError, Manager, ManagerConfig, Pool, PoolError, QueueMode, Runtime,
};
use futures_util::future::BoxFuture;
use penstock_runtime::{describe, secret::Secret, settings::DatabaseSettings, tls};
use secrecy::ExposeSecret;
use tokio::task::JoinHandle;
use tokio_postgres::{
    Client, Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result, Store, migrate};

/// Lambda drops a frozen instance's connections without telling it, so one unused for this long is
/// tried before it is trusted. Trying every time would cost each request a round trip.
const TRUSTED_IDLE: Duration = Duration::from_secs(5);
const TRIAL: Duration = Duration::from_secs(1);
/// Bounds how long a busy process can miss a breaking migration or a move of the database.
const LIFETIME: Duration = Duration::from_secs(300);
const UNANSWERED: &str = "it did not answer the schema check";

impl Store {
    /// Reads the secret, but opens no connection until one is needed.
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        let connector = Connector::new(url, settings).await?;
        let manager = Manager::from_connect(Config::new(), connector, ManagerConfig::default());
        let pool = Pool::builder(manager)
            .max_size(settings.database_pool_size.into())
            // The connection used last has the warmest caches, in PostgreSQL and in the CPU.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(Duration::from_secs(10)))
            .create_timeout(Some(Duration::from_secs(8)))
            .post_create(Hook::async_fn(|client, _| Box::pin(vet(client, 5 * TRIAL))))
            .pre_recycle(Hook::async_fn(|client, metrics| {
                Box::pin(async move {
                    if metrics.age() > LIFETIME {
                        Err(HookError::message("the connection is old"))
                    } else if metrics.last_used() > TRUSTED_IDLE {
                        vet(client, TRIAL).await
                    } else {
                        Ok(())
                    }
                })
            }))
            .build()
            .map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Self { pool })
    }

    /// Succeeds when the database answers and has a schema that this code can use.
    pub async fn ping(&self) -> Result<()> {
        self.query(crate::statement::sql("SELECT 1")).await.map(drop)
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::PostCreateHook(HookError::Message(reason)) if reason != UNANSWERED => {
                Self::Incompatible(reason.into_owned())
            }
            PoolError::PostCreateHook(HookError::Message(reason)) => {
                Self::Unavailable(reason.into_owned())
            }
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                let refusal = error.as_db_error().map(|refusal| refusal.message().to_owned());
                Self::Unavailable(refusal.unwrap_or_else(|| describe(&error)))
            }
            other => Self::Unavailable(other.to_string()),
        }
    }
}

async fn vet(client: &Client, patience: Duration) -> Result<(), HookError> {
    match tokio::time::timeout(patience, migrate::incompatibility(client)).await {
        Ok(Ok(None)) => Ok(()),
        Ok(Ok(Some(reason))) => Err(HookError::message(reason)),
        Ok(Err(error)) => Err(HookError::Backend(error)),
        Err(_) => Err(HookError::message(UNANSWERED)),
    }
}

pub(crate) struct Connector {
    url: Secret,
    tls: MakeRustlsConnect,
    has_bundle: bool,
    /// The last URL that could be read.
    config: Arc<tokio::sync::Mutex<Config>>,
}

impl Connector {
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        let bundle = settings.database_ca_bundle.as_deref();
        let tls = tls::client_config(bundle).map_err(|error| Error::Settings(error.to_string()))?;
        let config = Arc::new(read_url(&url, bundle.is_some()).await?.into());
        Ok(Self { url, tls: MakeRustlsConnect::new(tls), has_bundle: bundle.is_some(), config })
    }

    pub async fn open(&self) -> Result<(Client, JoinHandle<()>), tokio_postgres::Error> {
        let config = self.config.lock().await.clone();
        let (client, connection) = match config.connect(self.tls.clone()).await {
            // PgBouncer reports a wrong password as a protocol violation, so any refusal counts.
            Err(refusal) if refusal.as_db_error().is_some() => {
                self.url.forget().await;
                let fresh = read_url(&self.url, self.has_bundle).await.map_err(|error| {
                    tracing::warn!(%error, "cannot read the database secret again");
                    refusal
                })?;
                *self.config.lock().await = fresh.clone();
                fresh.connect(self.tls.clone()).await?
            }
            other => other?,
        };
        // Whoever uses the client next learns of a broken connection.
        Ok((client, tokio::spawn(async { drop(connection.await) })))
    }
}

impl Connect for Connector {
    fn connect(
        &self,
        _: &Config,
    ) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), tokio_postgres::Error>> {
        Box::pin(self.open())
    }
}

async fn read_url(url: &Secret, has_bundle: bool) -> Result<Config> {
    let url = url.get().await.map_err(|error| Error::Unavailable(error.to_string()))?;
    // Certificates are always verified in full, which the driver calls `require`.
    let url = url
        .expose_secret()
        .replace("sslmode=verify-full", "sslmode=require")
        .replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = url.parse().map_err(|error: tokio_postgres::Error| {
        Error::Settings(format!("the database URL cannot be read: {}", describe(&error)))
    })?;
    if !url.contains("sslmode=") {
        if has_bundle {
            config.ssl_mode(SslMode::Require);
        } else if config.get_hosts().iter().all(is_local) {
            // Packaged servers offer a self-signed certificate, which could never be verified.
            config.ssl_mode(SslMode::Disable);
        }
    }
    if config.get_application_name().is_none() {
        config.application_name("penstock");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    Ok(config)
}

fn is_local(host: &Host) -> bool {
    let Host::Tcp(name) = host else { return true };
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
