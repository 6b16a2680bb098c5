//! The smaller commands.

use std::process::Stdio;

use serde_json::json;

use super::{Desk, Ran, catalogue};
use crate::harness::penstock;

#[tokio::test]
async fn an_index_is_created_searched_and_deleted() {
    let desk = Desk::new().await;
    desk.run("status").await.ok().says("No indexes yet");
    let fields = "--field name:string:required --field brand:string:facet --field price:float";
    desk.run(&format!("index create shop {fields}")).await.ok().says("required");
    desk.save("a.csv", "id,name,brand,price\n1,Kettle,Acme,9\n2,Red \u{1b}[31m kettle,Birch,20\n");
    desk.run("import a.csv -i shop").await.ok();

    let ran = desk.run("search -i shop ketle --filter price:>10 --facet-by brand").await.ok();
    ran.says("Red \\u{1b}[31m kettle").says("brand: Birch (1)").says("1 found");
    let answer = desk.run("search -i shop --sort price:asc --limit 1 --json").await.ok().json();
    assert_eq!((&answer["found"], &answer["hits"][0]["document"]["id"]), (&json!(2), &json!("1")));

    desk.run("index delete shop").await.failed().says("its 2 documents: pass --yes");
    desk.run("index delete shop --yes").await.ok();
    assert_eq!(desk.run("index list --json").await.ok().json(), json!({"indexes": []}));
}

#[tokio::test]
async fn status_can_stand_as_a_health_check() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", catalogue(3));
    desk.run("import a.csv -i shop --no-wait").await.ok();
    assert_eq!(desk.run("status --check --json").await.ok().json()["indexes"][0]["backlog"], 3);
    desk.world.advance(400).await;
    desk.run("status --check").await.failed().says("shop is more than 300 s behind");
    desk.run("status").await.ok();
    desk.world.drain().await;
    desk.run("status --check").await.ok();
    assert_eq!(desk.run("usage --json").await.ok().json()["writes"]["used"], 3);
}

#[tokio::test]
async fn a_replay_that_fails_again_says_so() {
    let desk = Desk::new().await;
    desk.world.api.create_products("shop").await;
    desk.world.api.upsert("shop", json!([{"id": "a"}, {"id": "b"}])).await;
    let page = desk.run("failures -i shop --limit 1 --json").await.ok().json();
    assert_eq!((&page["failures"][0]["documentId"], &page["more"]), (&json!("a"), &json!(true)));
    desk.run("failures -i shop b --replay").await.failed().says("1 failed again");
    desk.run("failures -i shop --replay").await.failed().says("2 failed again");
}

#[tokio::test]
async fn keys_and_tokens_work_until_revoked() {
    let desk = Desk::new().await;
    desk.save("a.csv", "id,shop\n1,acme\n2,birch\n");
    desk.run("import a.csv -i shop").await.ok();
    let key = desk.run("key create site --scope search -i shop --json").await.ok().json();
    let with_key = format!("--api-key {}", key["key"].as_str().unwrap());
    let token = desk.run(&format!("key token -i shop --filter-by shop:=acme {with_key}")).await;
    let search = format!("search -i shop --api-key {}", token.ok().out);

    desk.run(&search).await.ok().says("1 found");
    desk.run(&format!("export -i shop {with_key}")).await.failed().says("forbidden");
    desk.run("key list").await.ok().says("site");
    desk.run(&format!("key revoke {}", key["id"].as_str().unwrap())).await.ok();
    desk.run(&search).await.failed().says("unauthorized");
}

#[tokio::test]
async fn output_that_nobody_reads_ends_quietly() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", catalogue(3));
    desk.run("import a.csv -i shop --no-wait").await.ok();
    for line in ["export -i shop", "completions bash"] {
        let mut command = desk.command(line);
        command.stdout(Stdio::from(std::io::pipe().unwrap().1));
        let ran = Ran::from(command).await;
        assert_eq!((ran.code, &*ran.err), (Some(141), ""), "{line}");
    }
}

#[tokio::test]
async fn a_missing_key_or_server_is_named() {
    Ran::from(penstock(&["status"])).await.failed().says("set PENSTOCK_API_KEY");
    let url = format!("http://127.0.0.1:{}", penstock_stack::free_port().unwrap());
    let command = penstock(&["status", "--url", &url, "--api-key", "k", "--retry-seconds", "0"]);
    Ran::from(command).await.failed().says(&format!("no answer from {url}"));
}

#[tokio::test]
async fn shells_get_completions() {
    for shell in ["bash", "zsh", "fish"] {
        Ran::from(penstock(&["completions", shell])).await.ok().says("id-field");
    }
}
