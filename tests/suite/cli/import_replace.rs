//! `penstock import --replace` deletes only after a whole, readable file.

use serde_json::{Value, json};

use super::{
    Desk, catalogue,
    gateway::{Gateway, Trouble},
};

const REPLACE: &str = "import a.csv -i shop --replace";

/// Ten products, with the ids 0 to 9.
async fn stocked() -> Desk {
    let desk = Desk::new().await;
    desk.world.api.create_products("shop").await;
    desk.save("a.csv", catalogue(10));
    desk.run(REPLACE).await.ok();
    desk
}

async fn found(desk: &Desk) -> Value {
    desk.world.api.search("shop", json!({})).await["found"].take()
}

#[tokio::test]
async fn what_the_file_lacks_is_deleted_and_an_invalid_record_keeps_its_document() {
    let desk = stocked().await;
    desk.save("a.csv", catalogue(8) + "8,\n");
    desk.run(REPLACE).await.failed().says("8 searchable, 1 failed (8 unchanged, 1 deleted)");
    assert_eq!(found(&desk).await, 9);
    assert_eq!(desk.stored("shop").await[8], json!({"id": "8", "title": "Product 8"}));
}

#[tokio::test]
async fn a_large_loss_needs_force() {
    let desk = stocked().await;
    desk.save("a.csv", catalogue(4));
    desk.run(REPLACE).await.failed().says("lacks 6 of the index's 10 documents").says("--force");
    assert_eq!(found(&desk).await, 10);
    let summary = desk.run(&format!("{REPLACE} --force --json")).await.ok().json();
    assert_eq!((&summary["results"]["deleted"], found(&desk).await), (&json!(6), json!(4)));
}

#[tokio::test]
async fn a_partly_unreadable_file_deletes_nothing_even_with_force() {
    let desk = stocked().await;
    let too_large = format!("9,{}\n", "x".repeat(5 << 20));
    for last_row in ["9\n", ",No id\n", &too_large] {
        desk.save("a.csv", catalogue(9) + last_row);
        let ran = desk.run(&format!("{REPLACE} --force")).await.failed();
        ran.says("nothing was deleted, since 1 record could not be read");
    }
    assert_eq!(desk.world.count("jobs WHERE kind = 'sync'").await, 1);
    assert_eq!(found(&desk).await, 10);
}

#[tokio::test]
async fn an_interrupted_import_deletes_nothing_and_can_be_run_again() {
    let desk = stocked().await;
    desk.save("a.csv", catalogue(9));
    // Only the batch is refused, so a commit would get through.
    let script = |n| if n == 1 { Trouble::Throttle(3_600) } else { Trouble::None };
    let gateway = Gateway::start(&desk.world.api, script).await;
    let ran = desk.run(&format!("{REPLACE} --force --url {}", gateway.url)).await.failed();
    ran.says("nothing was deleted");
    // It opens the sync, sends the batch and abandons the sync.
    assert_eq!((gateway.writes().len(), found(&desk).await), (3, json!(10)));
    desk.run(REPLACE).await.ok().says("1 deleted");
}

#[tokio::test]
async fn another_open_sync_is_only_taken_over_on_request() {
    let desk = stocked().await;
    desk.world.api.post("/v1/indexes/shop/syncs", "").await.expect(201);
    desk.save("a.csv", catalogue(9));
    desk.run(&format!("{REPLACE} --force")).await.failed().says("pass --take-over");
    desk.run(&format!("{REPLACE} --take-over")).await.ok().says("1 deleted");
}
