//! Checks every declared statement against a real, migrated database.

use std::sync::LazyLock;

use clap::{Args, Command, FromArgMatches};
use penstock_runtime::{secret::Secret, settings::DatabaseSettings};
use penstock_stack::{Dir, Postgres};
use tokio_postgres::{Client, NoTls, types::Type};

use super::{
    decode::{Decode, Rows},
    migrate::migrate,
    statement::{Sql, Statement},
};

/// A statement, as `statements!` registers it.
pub(crate) struct Declared {
    name: &'static str,
    sql: &'static LazyLock<Sql>,
    expected: fn(&'static str) -> Vec<Expected>,
}

inventory::collect!(Declared);

impl Declared {
    pub const fn new<R: Rows>(
        name: &'static str,
        sql: &'static LazyLock<Sql>,
        _type: Option<&Statement<R>>,
    ) -> Self {
        Self { name, sql, expected: R::Row::expected }
    }
}

/// A column that a statement's result is read from. An empty name means the first.
#[derive(Clone)]
pub(crate) struct Expected {
    pub column: &'static str,
    pub accepts: fn(&Type) -> bool,
}

/// The columns of the struct's field that `_field` selects. The closure only gives the type.
pub(crate) fn expected_by_field<S, T: Decode>(
    _field: fn(&S) -> &T,
    column: &'static str,
) -> Vec<Expected> {
    T::expected(column)
}

/// What is wrong with a statement, if anything is.
async fn check(client: &Client, statement: &Declared) -> Result<(), String> {
    let prepared = client.prepare_typed(&statement.sql.text, &statement.sql.types).await;
    let prepared = prepared.map_err(|error| penstock_runtime::error_chain(&error))?;
    for Expected { column, accepts } in (statement.expected)("") {
        let found = prepared.columns().iter().filter(|it| column.is_empty() || it.name() == column);
        match found.collect::<Vec<_>>()[..] {
            [only] if accepts(only.type_()) => {}
            [only] => return Err(format!("{column:?} has the type {}", only.type_())),
            ref others => return Err(format!("{} columns match {column:?}", others.len())),
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_statement_fits_the_migrated_schema() {
    let postgres = Postgres::start(&Dir::temporary().expect("a directory")).expect("PostgreSQL");
    let url = postgres.url("postgres");
    let flags = DatabaseSettings::augment_args(Command::new("test")).mut_args(|it| it.env(None));
    let settings = DatabaseSettings::from_arg_matches(&flags.get_matches_from(["test"]));
    let secret = Secret::new(secrecy::SecretString::from(url.as_str()));
    migrate(secret, &settings.expect("default settings")).await.expect("the migrations");
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await.expect("a connection");
    tokio::spawn(connection);

    let (mut checked, mut faults) = (0, Vec::new());
    for statement in inventory::iter::<Declared> {
        checked += 1;
        if let Err(fault) = check(&client, statement).await {
            faults.push(format!("{}: {fault}", statement.name));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(checked > 100, "only {checked} statements are registered");
}
