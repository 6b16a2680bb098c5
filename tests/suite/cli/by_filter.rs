//! `penstock delete`, `update` and `index version-field`.

use serde_json::json;

use super::Desk;
use crate::harness::products;

async fn desk_with_shop() -> Desk {
    let desk = Desk::new().await;
    desk.world.api.create_products("shop").await;
    desk.world.api.upsert("shop", products(0..10)).await;
    desk
}

#[tokio::test]
async fn a_delete_by_filter_has_a_dry_run_and_a_hold() {
    let desk = desk_with_shop().await;
    let delete = async |flags| desk.run(&format!("delete -i shop --filter-by {flags}")).await;
    delete("price:>4 --dry-run").await.ok().says("5 documents matched");
    delete("price:>4").await.failed().says("matches 5 of the index's 10 documents");
    delete("size:>4").await.failed().says("size");
    assert_eq!(desk.stored("shop").await, products(0..10));

    delete("price:>8").await.ok().says("1 deleted");
    assert_eq!(delete("price:>4 --force --json").await.ok().json()["results"]["deleted"], 4);
    assert_eq!(desk.world.api.searchable("shop").await, products(0..5));
}

#[tokio::test]
async fn an_update_by_filter_patches_its_matches_and_names_those_that_fail() {
    let desk = desk_with_shop().await;
    let update = async |flags| {
        desk.run(&format!("update -i shop --filter-by price:<2 --patch {flags}")).await
    };
    update(r#"{"colour":"red"} --dry-run"#).await.ok().says("2 documents matched");
    update(r#"{"title":7}"#).await.failed().says("2 failed").says("p001: title");
    assert_eq!(desk.stored("shop").await, products(0..10));

    update(r#"{"colour":"red"}"#).await.ok().says("2 updated");
    assert_eq!(desk.world.api.found("shop", json!({"filter_by": "colour:red"})).await.len(), 2);
}

#[tokio::test]
async fn a_version_field_makes_an_older_write_stale_until_it_is_unset() {
    let desk = desk_with_shop().await;
    let older = json!([{"id": "p005", "title": "Older", "price": 4}]);
    desk.run("index version-field shop price").await.ok().says("by price");
    assert_eq!(desk.world.api.upsert("shop", &older).await["results"]["stale"], 1);
    desk.run("index version-field shop --none").await.ok().says("no version field");
    assert_eq!(desk.world.api.upsert("shop", &older).await["results"]["updated"], 1);
}
