//! `penstock dev`: everything on this machine, with nothing to set up.

mod intro;

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use clap::{Args, builder::FalseyValueParser};
use penstock_clusters::Clients;
use penstock_domain::key;
use penstock_runtime::{
    log,
    secret::Secret,
    settings::{DatabaseSettings, TypesenseSettings},
};
use penstock_stack::{self as stack, Dir};
use penstock_store::{
    Store,
    tenancy::{IndexLookup, KeyLookup},
};
use penstock_typesense::Typesense;
use secrecy::{ExposeSecret, SecretString};

use self::intro::Start;
use crate::serve::{Role, Server};

#[derive(Args)]
#[command(mut_arg("log_level", |level| level.default_value("warn")))]
pub(crate) struct Dev {
    /// Where its data is kept between runs
    #[arg(long, env = "PENSTOCK_DEV_DIR", default_value = ".penstock")]
    dir: PathBuf,
    /// Also serve a small embeddings model, in place of EMBEDDINGS_URL. The first use downloads it
    #[arg(long, env = "PENSTOCK_DEV_EMBEDDINGS", value_parser = FalseyValueParser::new())]
    embeddings: bool,
    #[command(flatten)]
    database: DatabaseSettings,
    #[command(flatten)]
    server: Server,
}

impl Dev {
    pub async fn run(mut self) -> Result<()> {
        log::init(self.server.log.log_level);
        let dir = Dir::persistent(&self.dir)?;
        let listener = self.server.bind().await?;
        let url = format!("http://{}", connectable_address(listener.local_addr()?));
        eprintln!("Starting PostgreSQL and Typesense in {}", self.dir.display());
        let postgres = stack::Postgres::start(&dir)?;
        let typesense_server = stack::Typesense::start(&dir)?;
        let embedder = self.embeddings.then(|| stack::Embedder::start(&dir)).transpose()?;
        let provider = &mut self.server.provider;
        if let Some(embedder) = &embedder {
            provider.embeddings_url = Some(embedder.url());
            provider.embeddings_api_key = Some(embedder.api_key().into());
        }

        let secret = |text: &str| Secret::new(SecretString::from(text));
        let database_url = postgres.url("postgres");
        Store::migrate(secret(&database_url), &self.database).await?;
        let store = Store::new(secret(&database_url), &self.database).await?;
        let nodes = TypesenseSettings {
            typesense_url: vec![typesense_server.url()],
            typesense_ca_bundle: None,
        };
        let clients = Clients::new(Typesense::new(secret(typesense_server.api_key()), &nodes)?);

        let env = dir.path().join("env");
        let earlier_key = read_earlier_key(&store, &env).await?;
        let key = match &earlier_key {
            Some(key) => key.clone(),
            None => store.tenancy.create_organization("dev", None, None).await?.admin_key,
        };
        let variables = [
            ("DATABASE_URL", &*database_url),
            ("TYPESENSE_URL", &typesense_server.url()),
            ("TYPESENSE_API_KEY", typesense_server.api_key()),
            ("EMBEDDINGS_URL", provider.embeddings_url.as_deref().unwrap_or_default()),
            (
                "EMBEDDINGS_API_KEY",
                provider.embeddings_api_key.as_ref().map_or("", |key| key.expose_secret()),
            ),
            ("PENSTOCK_URL", &url),
            ("PENSTOCK_API_KEY", &key),
        ];
        let lines = variables.map(|(name, value)| format!("{name}={value}\n"));
        stack::write_private(&env, &lines.concat())?;

        let start = if earlier_key.is_none() { Start::First } else { Start::Later };
        let introduce_and_watch = async {
            if let Err(error) = intro::show(&url, &key, &env, start, embedder.as_ref()).await {
                eprintln!("The sample could not be shown: {error:#}");
            }
            tokio::join!(
                report_exit("PostgreSQL", || postgres.is_running()),
                report_exit("Typesense", || typesense_server.is_running()),
                report_exit("The model", || embedder.as_ref().is_none_or(|e| e.is_running())),
                std::future::pending::<()>(),
            );
        };
        tokio::select! {
            served = self.server.run(store, clients, Some(listener), Role::All) => served,
            () = introduce_and_watch => Ok(()),
        }
    }
}

fn connectable_address(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

/// Gives the key of an earlier run, if it still works. The database has only its hash, so the env
/// file is its one copy.
async fn read_earlier_key(store: &Store, env: &Path) -> Result<Option<String>> {
    let text = fs::read_to_string(env).unwrap_or_default();
    let Some(key) = text.lines().find_map(|line| line.strip_prefix("PENSTOCK_API_KEY=")) else {
        return Ok(None);
    };
    let access =
        store.tenancy.authenticate(KeyLookup::ByHash(key::hash(key)), IndexLookup::None).await?;
    Ok(access.map(|_| key.to_owned()))
}

/// Tells the user when a server stops. It is not restarted, so that an outage can be tried out.
async fn report_exit(name: &str, is_running: impl Fn() -> bool) {
    while is_running() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    eprintln!("{name} has stopped. Start `penstock dev` again to bring it back with its data.");
}
