//! Which schemas this code will run on.

use penstock_store::Store;

use crate::harness::{Served, World, empty_database, penstock, secret, settings};

const LATER: &str = "INSERT INTO schema_migrations SELECT max(version) + 1, 'later', '', $1
                     FROM schema_migrations";

async fn refusal(world: &World, arguments: &[&str]) -> String {
    let output = world.cli(arguments).await;
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn old_code_runs_past_a_compatible_migration_and_refuses_a_breaking_one() {
    let world = World::new().await;
    world.sql.execute(LATER, &[&false]).await.unwrap();
    let served = Served::start(world.command(&["serve"])).await;
    assert!(world.cli(&["migrate"]).await.status.success());
    drop(served);

    world.sql.execute(LATER, &[&true]).await.unwrap();
    for command in [&["serve", "--listen", "127.0.0.1:0"][..], &["migrate"], &["org", "list"]] {
        let said = refusal(&world, command).await;
        assert!(said.contains("upgrade Penstock"), "{command:?}: {said}");
    }
}

#[tokio::test]
async fn an_edited_migration_is_refused() {
    let world = World::new().await;
    let edit = "UPDATE schema_migrations SET checksum = '' WHERE version = 1";
    world.sql.batch_execute(edit).await.unwrap();
    let said = refusal(&world, &["migrate"]).await;
    assert!(said.contains("0001_tenants differs"), "{said}");
}

#[tokio::test]
async fn an_empty_database_is_refused_until_one_of_two_racing_migrations_fills_it() {
    let url = empty_database("").await;
    let early = penstock(&["org", "list", "--database-url", &url]).output().unwrap();
    assert!(String::from_utf8_lossy(&early.stderr).contains("penstock migrate"), "{early:?}");

    let migrate = async || Store::migrate(secret(&url), &settings(&[])).await.unwrap();
    let (first, second) = tokio::join!(migrate(), migrate());
    assert_ne!(first.is_empty(), second.is_empty());
    Store::new(secret(&url), &settings(&[])).await.unwrap().ping().await.unwrap();
}

#[tokio::test]
async fn a_database_that_cannot_hold_every_character_is_refused() {
    let url = empty_database("ENCODING 'LATIN1' TEMPLATE template0").await;
    let error = Store::migrate(secret(&url), &settings(&[])).await.unwrap_err();
    assert!(error.to_string().contains("must be UTF8"), "{error}");
}
