//! The PostgreSQL and Typesense that tests share. They end with the test binary.

use std::sync::LazyLock;

use clap::{Args, Command};
use penstock_runtime::secret::Secret;
use penstock_stack::{Dir, Postgres, Typesense};
use penstock_store::Store;
use secrecy::SecretString;
use tokio::sync::Mutex;
use tokio_postgres::{Client, NoTls};

static POSTGRES: LazyLock<Postgres> =
    LazyLock::new(|| Postgres::start(&Dir::temporary().unwrap()).unwrap());
static TYPESENSE: LazyLock<Typesense> =
    LazyLock::new(|| Typesense::start(&Dir::temporary().unwrap()).unwrap());
static SECOND_TYPESENSE: LazyLock<Typesense> =
    LazyLock::new(|| Typesense::start(&Dir::temporary().unwrap()).unwrap());

/// Another Typesense that tests share, for those that need two clusters.
pub fn second_typesense() -> &'static Typesense {
    &SECOND_TYPESENSE
}

pub fn shared_typesense() -> &'static Typesense {
    &TYPESENSE
}

/// The URL of a new, migrated database.
pub async fn fresh_database() -> String {
    static MADE: Mutex<u32> = Mutex::const_new(0);
    let mut made = MADE.lock().await;
    let admin = connect(&POSTGRES.url("postgres")).await;
    if *made == 0 {
        admin.batch_execute("CREATE DATABASE migrated").await.unwrap();
        Store::migrate(secret(&POSTGRES.url("migrated")), &settings(&[])).await.unwrap();
        // The migration's connection closes only when this test's runtime next gets to it.
        let close = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                     WHERE datname = 'migrated'";
        admin.batch_execute(close).await.unwrap();
    }
    *made += 1;
    admin.batch_execute(&format!("CREATE DATABASE test_{made} TEMPLATE migrated")).await.unwrap();
    POSTGRES.url(&format!("test_{made}"))
}

/// The URL of a new database with no tables. `options` are those of `CREATE DATABASE`.
pub async fn empty_database(options: &str) -> String {
    let neighbour = fresh_database().await;
    let create =
        format!("CREATE DATABASE {}_empty {options}", neighbour.rsplit('/').next().unwrap());
    connect(&neighbour).await.batch_execute(&create).await.unwrap();
    neighbour + "_empty"
}

/// Sets the clock that Penstock reads to the value of an SQL expression. It keeps running from
/// there.
pub async fn set_clock(sql: &Client, time: &str) {
    let offset = format!("SELECT extract(epoch FROM ({time}) - statement_timestamp())::text");
    let offset: String = sql.query_one(&offset, &[]).await.unwrap().get(0);
    let clock = format!(
        "CREATE OR REPLACE FUNCTION clock() RETURNS timestamptz LANGUAGE sql STABLE
         AS $$ SELECT statement_timestamp() + interval '{offset} seconds' $$"
    );
    sql.batch_execute(&clock).await.unwrap();
}

pub async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

pub fn secret(text: &str) -> Secret {
    Secret::new(SecretString::from(text))
}

/// Settings from flags alone, whatever variables the developer has exported.
pub fn settings<T: Args>(flags: &[&str]) -> T {
    let command = T::augment_args(Command::new("test").no_binary_name(true));
    let command = command.mut_args(|flag| flag.env(None));
    T::from_arg_matches(&command.try_get_matches_from(flags).unwrap()).unwrap()
}
