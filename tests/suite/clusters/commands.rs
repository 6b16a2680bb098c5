//! The commands for clusters, moves, pauses and sleep, as an operator types them.

use super::*;

/// Runs a line, split at its spaces, and returns its exit code and all that it prints.
async fn run(world: &World, line: &str) -> (i32, Value) {
    let output = world.cli(&Vec::from_iter(line.split_whitespace())).await;
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed.into())
}

async fn succeed(world: &World, line: &str, words: &str) {
    let (code, printed) = run(world, line).await;
    assert_eq!(code, 0, "{line}: {printed}");
    assert_says(&printed, words);
}

#[tokio::test]
async fn add_move_drain_and_remove_need_no_restart() {
    let world = World::with_shop().await;
    world.api.upsert("shop", products(0..30)).await;
    world.start_worker();
    let (id, url) = (world.organization, second_typesense().url());
    let add = format!("cluster add next --url {url} --key-env NEXT_KEY");
    let (code, printed) = run(&world, &add).await;
    assert_eq!(code, 1);
    assert_says(&printed, "the variable NEXT_KEY is not set");

    world.cluster_keys.set("NEXT_KEY", second_typesense().api_key());
    succeed(&world, &add, "healthy, open").await;
    succeed(&world, &format!("org move {id} --to next"), "from default to next: moved").await;
    succeed(&world, "org list", "cluster: next").await;
    succeed(&world, "org create Acme --cluster default", "Created").await;
    succeed(&world, "cluster drain default --to next", "Acme  from default to next: moved").await;
    succeed(&world, "cluster list", "draining to next").await;
    succeed(&world, "cluster remove default", "Removed default").await;
    go_down(&world.proxy);
    assert_eq!(found(&world.api, "shop").await, 30);
}

#[tokio::test]
async fn a_move_that_fails_fails_its_command() {
    let fleet = Fleet::with_shop(3).await;
    fleet.east.script(|call| {
        if call.is_import() { Fault::FailLine("p001".to_owned(), 400) } else { Fault::None }
    });
    let start = format!("org move {} --to east", fleet.organization);
    succeed(&fleet, &format!("{start} --no-wait"), "0 of 3 documents copied").await;
    succeed(&fleet, &format!("org move {} --cancel", fleet.organization), "cancelled").await;
    fleet.start_worker();
    let (code, printed) = run(&fleet, &start).await;
    assert_eq!(code, 1);
    assert_says(&printed, "failed; shop: the other cluster has rejected 1");
}

#[tokio::test]
async fn pauses_and_sleep_show_in_the_status() {
    let fleet = Fleet::with_shop(3).await;
    fleet.start_worker();
    let id = fleet.organization;
    succeed(&fleet, &format!("org pause {id}"), "accepted, and wait").await;
    fleet.api.upsert("shop", products(3..5)).await;
    succeed(&fleet, "backlog", &format!("{id}  first (paused)")).await;
    succeed(&fleet, "status", "paused").await;
    succeed(&fleet, &format!("org resume {id}"), "go on").await;

    succeed(&fleet, "index sleep shop", "").await;
    succeed(&fleet, "status --check", "asleep").await;
    succeed(&fleet, "index wake shop", "").await;
    assert_eq!(fleet.held(&fleet.alias().await).await, [Some(5), None]);

    succeed(&fleet, "plan set idle --sleep-after 1", "1 s without a search").await;
    succeed(&fleet, &format!("org set-plan {id} idle"), "idle").await;
    crate::harness::eventually("it sleeps", async || fleet.index("shop").await["asleep"] == true)
        .await;
    assert_eq!(found(&fleet.api, "shop").await, 5);
}
