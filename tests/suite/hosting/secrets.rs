//! A running process follows its database's secret to a new address.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use penstock_runtime::secret::{Secret, SecretError, Source};
use penstock_store::Store;
use secrecy::SecretString;
use tokio::net::TcpListener;

use crate::harness::{connect, fresh_database, settings};

/// A secret that the test edits.
#[derive(Clone)]
struct Editable(Arc<Mutex<String>>);

impl Editable {
    fn new(url: &str) -> Self {
        Self(Arc::new(Mutex::new(url.to_owned())))
    }

    fn set(&self, url: &str) {
        *self.0.lock().unwrap() = url.to_owned();
    }
}

#[async_trait]
impl Source for Editable {
    async fn fetch(&self) -> Result<SecretString, SecretError> {
        Ok(self.0.lock().unwrap().as_str().into())
    }
}

async fn organizations(url: &str) -> Vec<String> {
    let rows = connect(url).await.query("SELECT name FROM organizations ORDER BY name", &[]).await;
    rows.unwrap().iter().map(|row| row.get(0)).collect()
}

#[tokio::test]
async fn healthy_connections_are_left_once_the_secret_is_read_with_a_new_address() {
    let (old, new) = (fresh_database().await, fresh_database().await);
    let source = Editable::new(&old);
    let secret = Secret::new(source.clone());
    let store = Store::new(secret.clone(), &settings(&[])).await.unwrap();
    store.tenancy.create_organization("before", None, None).await.unwrap();

    for (url, name) in [(&*new, "after"), ("not a URL", "despite a bad edit")] {
        source.set(url);
        // As five minutes do.
        secret.expire().await;
        store.tenancy.create_organization(name, None, None).await.unwrap();
    }
    assert_eq!(organizations(&old).await, ["before"]);
    assert_eq!(organizations(&new).await, ["after", "despite a bad edit"]);
}

#[tokio::test]
async fn the_secret_is_read_again_when_the_old_address_hangs_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let source = Editable::new(&format!("postgres://me@{}/old", listener.local_addr().unwrap()));
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let store = Store::new(Secret::new(source.clone()), &settings(&[])).await.unwrap();
    store.ping().await.unwrap_err();

    source.set(&fresh_database().await);
    store.ping().await.unwrap();
}

#[tokio::test]
async fn the_secret_is_read_again_when_the_old_database_has_been_emptied() {
    let old = fresh_database().await;
    connect(&old).await.batch_execute("DROP TABLE schema_migrations").await.unwrap();
    let source = Editable::new(&old);
    let store = Store::new(Secret::new(source.clone()), &settings(&[])).await.unwrap();

    source.set(&fresh_database().await);
    store.ping().await.unwrap_err();
    store.ping().await.unwrap();
}
