//! An import that meets an outage.

use std::time::Duration;

use super::{
    Desk, catalogue,
    gateway::{Gateway, Trouble},
};

#[tokio::test]
async fn an_interrupted_import_says_how_far_it_came_and_can_be_run_again() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", catalogue(2_100));
    // The index and one batch get through.
    let script = |n| if n < 2 { Trouble::None } else { Trouble::Throttle(3_600) };
    let gateway = Gateway::start(&desk.world.api, script).await;
    let line = format!("import a.csv -i shop --timeout 3600 --url {}", gateway.url);
    let ran = tokio::time::timeout(Duration::from_secs(120), desk.run(&line)).await;
    ran.expect("it stops waiting once sending has failed")
        .failed()
        .says("100 not known to be accepted")
        .says("running it again is safe");

    desk.world.drain().await;
    desk.world.proxy.take_calls();
    desk.world.start_worker();
    let ran = desk.run("import a.csv -i shop").await.ok();
    ran.says("2,100 searchable (100 created, 2,000 unchanged)");
    assert_eq!(desk.world.proxy.take_imports().concat().len(), 100);
}

#[tokio::test]
async fn lost_answers_change_nothing() {
    let desk = Desk::new().await;
    desk.save("a.csv", catalogue(3));
    let script = |n| if n % 2 == 0 { Trouble::LoseAnswer } else { Trouble::None };
    let gateway = Gateway::start(&desk.world.api, script).await;
    let ran = desk.run(&format!("import a.csv -i shop --url {}", gateway.url)).await.ok();
    ran.says("trying again").says("3 searchable (3 created)");
}

#[tokio::test]
async fn the_whole_file_is_accepted_even_if_the_wait_times_out() {
    let desk = Desk::without_worker().await;
    desk.save("a.csv", catalogue(2_100));
    let ran = desk.run("import a.csv -i shop --timeout 0").await.failed();
    ran.says("2,100 records: 2,100 pending").says("what is pending is safe");
    assert_eq!(desk.world.pending_writes("true").await, 2_100);
}

#[tokio::test]
async fn a_wrong_key_is_found_before_the_file_is_read() {
    let desk = Desk::without_worker().await;
    desk.run("import absent.csv -i shop --api-key wrong").await.failed().says("unauthorized");
    desk.run("import absent.csv -i shop").await.failed().says("cannot import absent.csv");
}
