//! `history`, `undo`, `restore`, `erase` and `webhook`, as a user runs them.

use serde_json::json;

use super::{Desk, catalogue};
use crate::{
    harness::Setup,
    webhooks::{ALLOW_LOOPBACK, endpoint::Endpoint},
};

/// The command that a command's last line gives, without `penstock`.
fn undo_command(out: &str) -> &str {
    out.lines().last().unwrap().strip_prefix("To undo this: penstock ").unwrap()
}

#[tokio::test]
async fn an_import_ends_with_the_command_that_undoes_all_of_it() {
    let desk = Desk::new().await;
    desk.save("good.csv", catalogue(2_500));
    desk.run("import good.csv -i shop").await.ok();
    let good = desk.stored("shop").await;
    assert!(!desk.run("import good.csv -i shop").await.ok().out.contains("undo"));

    desk.save("bad.csv", catalogue(4_100).replace("Product", "Wrong"));
    desk.save("short.csv", "id,title\n0,Wrong\nnew,Wrong\n");
    for (import, says) in
        [("bad.csv", "2,500 changed back"), ("short.csv --replace --force", "2,499 brought back")]
    {
        let imported = desk.run(&format!("import {import} -i shop")).await.ok();
        let undo = undo_command(&imported.out);
        desk.run(&format!("{undo} --dry-run"))
            .await
            .ok()
            .says(says)
            .says("This dry run changed nothing");
        desk.run(undo).await.ok().says(says).says("To undo this: penstock undo job_");
        assert_eq!(desk.stored("shop").await, good);
    }
    let deleted = desk.run("delete -i shop --filter-by id:=7").await.ok();
    desk.run(undo_command(&deleted.out)).await.ok().says("1 brought back").says("\"7\"");
    assert_eq!(desk.run("undo 7").await.says("job_, imp_ or sync_").code, Some(2));
}

#[tokio::test]
async fn history_and_why_show_a_diff_and_a_time_to_restore_to() {
    let desk = Desk::new().await;
    for title in ["Oar", "Paddle \u{1b}[2J"] {
        desk.save("a.json", json!([{"id": "a", "title": title}]).to_string());
        desk.run("import a.json -i shop").await.ok();
    }
    for command in ["history a -i shop", "why a -i shop"] {
        let shown = desk
            .run(command)
            .await
            .ok()
            .says("updated by \"admin\" in job_")
            .says("- title: \"Oar\"")
            .says("+ title: \"Paddle");
        assert!(!shown.out.contains('\u{1b}'));
    }
    let shown = desk.run("history a -i shop").await.out;
    let created = shown.lines().find_map(|line| line.split_once("  created")).unwrap().0;
    desk.run(&format!("restore -i shop --to {created}")).await.ok().says("1 changed back");
    assert_eq!(desk.stored("shop").await, json!([{"id": "a", "title": "Oar"}]));
    assert_eq!(desk.run("history a -i shop --limit 2 --json").await.ok().json()["more"], true);
    assert_eq!(
        desk.run("restore -i shop --to 2027-01-01T09:00").await.says("with its zone").code,
        Some(2)
    );

    desk.run("index keep-history shop 0").await.ok().says("It keeps no history");
    desk.run(&format!("restore -i shop --to {created}"))
        .await
        .failed()
        .says("history no longer covers");
    assert!(!desk.run("import a.json -i shop").await.ok().out.contains("undo"));
}

#[tokio::test]
async fn erase_asks_first_and_points_to_failures_with_no_id() {
    let desk = Desk::new().await;
    desk.world.api.create_products("shop").await;
    let job =
        desk.world.api.upsert("shop", json!([{"id": "a", "title": "Oar"}, {"title": "Oar"}])).await;
    desk.run("erase a -i shop").await.failed().says("pass --yes");
    desk.run("erase a b -i shop --yes")
        .await
        .ok()
        .says("erased 1 document, the ids in 1 receipt.")
        .says("1 failure with no id");
    let failure = job["receipts"][1]["id"].as_str().unwrap();
    desk.run("failures -i shop").await.ok().says(failure);
    desk.run(&format!("failures -i shop --dismiss {failure}"))
        .await
        .ok()
        .says("Dismissed 1 failure");
    desk.run("failures -i shop").await.ok().says("No failures");
}

#[tokio::test]
async fn a_webhook_is_added_tested_and_deleted() {
    let desk = Desk::with(Setup { webhook_flags: ALLOW_LOOPBACK, ..Setup::default() }).await;
    let mut endpoint = Endpoint::start().await;
    endpoint.secret =
        desk.run(&format!("webhook create {}", endpoint.url())).await.ok().out.trim().to_owned();
    let id = desk.run("webhook list --json").await.ok().json()["webhooks"][0]["id"].take();
    let id = id.as_str().unwrap();
    desk.run(&format!("webhook test {id}")).await.ok().says("The endpoint answered 204");
    endpoint.answer(Some(410));
    desk.run(&format!("webhook test {id}")).await.failed().says("the endpoint answered 410");
    assert_eq!(endpoint.take().len(), 2);
    desk.run(&format!("webhook deliveries {id}")).await.ok().says("webhook.test  failed");
    desk.run(&format!("webhook delete {id}")).await.ok();
    desk.run(&format!("webhook test {id}")).await.failed().says("no such webhook");
}
