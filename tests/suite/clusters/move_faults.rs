//! Moves that meet a crash, a cluster that is down, or a target that will not do.

use super::*;
use crate::harness::{Call, Gate};

#[tokio::test]
async fn a_move_survives_the_deaths_of_its_workers() {
    let fleet = Fleet::with_shop(45).await;
    fleet.add_rules().await;
    fleet.start_move("east").await;
    let (mut seen, mut deaths) = (std::collections::HashSet::new(), 0);
    for round in 0..1_000 {
        if fleet.count("moves WHERE ended_at IS NULL").await == 0 {
            break;
        }
        // The worker dies when it first sends a call, which Typesense then carries out. Now and then it is
        // spared, since a step that kills its worker ten times in a row is given up.
        let is_spared = round % 8 == 7;
        let (gate, known) = (Gate::default(), seen.clone());
        let name = |call: &Call| (call.method.clone(), call.path.clone(), call.body.clone());
        fleet.east.once(
            move |call| !is_spared && !known.contains(&name(call)),
            Fault::Hold(gate.clone()),
        );
        let has_died = tokio::select! {
            () = fleet.step() => false,
            () = gate.reached() => true,
        };
        if has_died {
            gate.open().await;
            fleet.advance(200).await;
            deaths += 1;
        }
        fleet.east.heal();
        assert_eq!(fleet.lights().await, 45);
        seen.extend(fleet.east.take_calls().iter().map(name));
    }
    assert!(deaths > 8, "{deaths}");
    assert_eq!(fleet.moves().await[0]["state"], "complete");
    assert_eq!(fleet.held(&fleet.alias().await).await[1], Some(45));
}

#[tokio::test]
async fn a_target_that_is_down_holds_up_the_move_and_no_write() {
    let fleet = Fleet::with_shop(100).await;
    fleet.start_move("east").await;
    fleet.until_some_are_copied().await;
    go_down(&fleet.east);
    for n in 100..105 {
        fleet.pass(60, 20).await;
        let job = fleet.api.upsert("shop", products(n..n + 1)).await;
        fleet.drain().await;
        assert_eq!(fleet.api.job(&job).await["status"], "complete");
    }
    assert_says(&fleet.moves().await[0]["waitingFor"], "503");

    fleet.east.heal();
    assert_eq!(fleet.finish_moves().await["state"], "complete");
    assert_eq!(fleet.api.searchable("shop").await, products(0..105));
}

#[tokio::test]
async fn a_target_that_loses_the_copy_gets_it_again_before_the_switch() {
    let fleet = Fleet::with_shop(30).await;
    fleet.stock(&fleet.api, "large", 200).await;
    fleet.start_move("east").await;
    let standing_by = "SELECT 'col_' || replace(c.id::text, '-', '') FROM runs r JOIN collections c USING (index_id)
                       WHERE c.state = 'building' AND r.state::json ->> 'stage' = 'standby'";
    let find = async || fleet.sql.query_opt(standing_by, &[]).await.unwrap();
    fleet.step_until("one stands by", async || find().await.is_some()).await;
    let copy: String = find().await.unwrap().get(0);
    fleet.east_direct.delete(&format!("/collections/{copy}")).await.expect(200);

    let all_there = async || assert_eq!(found(&fleet.api, "shop").await, 30);
    assert_eq!(fleet.finish_moves_checking(all_there).await["state"], "complete");
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
}

#[tokio::test]
async fn a_target_that_rejects_a_document_fails_the_move_and_changes_nothing() {
    let fleet = Fleet::with_shop(30).await;
    fleet.stock(&fleet.api, "fine", 3).await;
    fleet.east.script(|call| match call.is_import() {
        true => Fault::FailLine("p025".to_owned(), 400),
        false => Fault::None,
    });
    fleet.start_move("east").await;
    let ended = fleet.finish_moves().await;
    assert_eq!(ended["state"], "failed");
    assert_says(&ended["error"], "shop: the other cluster has rejected 1 of the documents");

    fleet.tidy().await;
    assert_eq!(fleet.clusters_in_use().await, ["default"]);
    assert_eq!(fleet.count("collections").await, 2);
    assert_eq!(found(&fleet.api, "shop").await, 30);
    assert_eq!(fleet.index("shop").await["failures"], 0);
}

#[tokio::test]
async fn a_held_audit_keeps_an_index_from_moving_and_from_sleeping() {
    let fleet = Fleet::with_shop(3).await;
    fleet.sql.batch_execute("UPDATE collections SET audit_held = true").await.unwrap();
    fleet.start_move("east").await;
    assert_says(&fleet.finish_moves().await["error"], "its audit is held");

    let sleep = fleet.api.post("/v1/indexes/shop/sleep", "").await.expect(202);
    assert_eq!(crate::upkeep::finish(&fleet, &sleep).await["error"]["code"], "audit_held");
    fleet.tidy().await;
    assert_eq!(fleet.held(&fleet.alias().await).await, [Some(3), None]);
}

#[tokio::test]
async fn a_move_starts_as_soon_as_its_target_is_back() {
    let fleet = Fleet::with_shop(3).await;
    let (_, neighbour) = fleet.tenant_on("east").await;
    go_down(&fleet.east);
    fleet.stock(&neighbour, "shop", 1).await;
    fleet
        .step_until("it is reported", async || fleet.cluster("east").await["healthy"] == false)
        .await;
    fleet.start_move("east").await;
    assert_eq!(fleet.count("runs WHERE move_id IS NOT NULL").await, 0);

    // No maintenance runs here.
    fleet.east.heal();
    assert_eq!(fleet.finish_moves().await["state"], "complete");
}

#[tokio::test]
async fn no_move_switches_to_a_cluster_that_an_api_process_cannot_use() {
    let fleet = Fleet::with_shop(3).await;
    let mut without_key = fleet.command(&["serve", "--role", "api"]);
    without_key.env_remove("EAST_KEY");
    let served = crate::harness::Served::start(without_key).await;
    let has_reported = async || fleet.cluster("east").await["healthy"] == false;
    crate::harness::eventually("the API reports it", has_reported).await;

    // That a second process can use the cluster says nothing of the first.
    fleet.east.take_calls();
    let _with_key = crate::harness::Served::start(fleet.command(&["serve", "--role", "api"])).await;
    let has_looked = async || fleet.east.take_calls().iter().any(|call| call.path == "/presets");
    crate::harness::eventually("the other API looks", has_looked).await;
    fleet.start_move("east").await;
    fleet.pass(10, 2).await;
    let waiting = fleet.moves().await.remove(0);
    assert_eq!([&waiting["state"], &waiting["documentsCopied"]], [&json!("copying"), &json!(0)]);
    assert_says(&waiting["waitingFor"], "the API cannot use it: the variable EAST_KEY is not set");
    assert_eq!(found(&Caller::new(&served.url, &fleet.api.key), "shop").await, 3);

    drop(served);
    fleet.advance(200).await;
    fleet.maintain().await;
    assert_eq!(fleet.finish_moves().await["state"], "complete");
}

#[tokio::test]
async fn a_multi_search_spans_the_two_clusters_of_a_move_that_is_switching() {
    let fleet = Fleet::with_shop(3).await;
    fleet.stock(&fleet.api, "second", 5).await;
    fleet.start_move("east").await;
    fleet.step_until("one has switched", async || fleet.clusters_in_use().await.len() == 2).await;

    let searches =
        ["shop", "second", "missing", "shop"].map(|name| json!({"collection": name, "q": "*"}));
    let outcomes = async || {
        let answer =
            fleet.api.post("/v1/multi_search", json!({"searches": searches})).await.expect(200);
        let outcome = |it: &Value| it["found"].as_u64().or(it["code"].as_u64()).unwrap();
        Vec::from_iter(answer["results"].as_array().unwrap().iter().map(outcome))
    };
    assert_eq!(outcomes().await, [3, 5, 404, 3]);
    go_down(&fleet.east);
    let partial = outcomes().await;
    assert!(partial == [503, 5, 404, 503] || partial == [3, 503, 404, 3], "{partial:?}");
    fleet.east.heal();

    // Typesense merges a union, from 28 on. It waits until its indexes are together again.
    let union = json!({"union": true, "searches": searches[..2]});
    let (reply, _) = tokio::join!(fleet.api.post("/v1/multi_search", union), async {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        fleet.finish_moves().await
    });
    match fleet.typesense_release().await {
        28.. => assert_eq!(reply.expect(200)["found"], 8),
        _ => assert_says(&reply.expect(400), "union"),
    }
}

#[tokio::test]
async fn a_target_that_dies_during_the_switch_can_be_left_and_removed() {
    let fleet = Fleet::with_shop(3).await;
    fleet.stock(&fleet.api, "second", 5).await;
    fleet.start_move("east").await;
    fleet.step_until("one has switched", async || fleet.clusters_in_use().await.len() == 2).await;
    fleet.operator.delete(&fleet.own("move")).await.refused(409, "conflict");
    go_down(&fleet.east);
    fleet.maintain().await;

    fleet.operator.delete(&fleet.own("move")).await.expect(200);
    fleet.maintain().await;
    assert_eq!(fleet.finish_moves().await["state"], "complete");
    assert_eq!([found(&fleet.api, "shop").await, found(&fleet.api, "second").await], [3, 5]);
    fleet.pass(60, 20).await;
    fleet.operator.delete("/clusters/east").await.expect(200);
}

#[tokio::test]
async fn an_index_that_needs_a_rebuild_does_not_switch_by_itself() {
    for health in ["flawed", "lost"] {
        let fleet = Fleet::with_shop(30).await;
        fleet.stock(&fleet.api, "z_large", 400).await;
        fleet.start_move("east").await;
        fleet.until_some_are_copied().await;
        let damage = format!(
            "UPDATE collections SET health = '{health}'
             WHERE state = 'live' AND index_id = (SELECT id FROM indexes WHERE slug = 'shop')"
        );
        fleet.sql.batch_execute(&damage).await.unwrap();
        let stays_together = async || {
            if fleet.moves().await[0]["state"] == "copying" {
                assert_eq!(fleet.clusters_in_use().await, ["default"], "{health}");
            }
        };
        assert_eq!(fleet.finish_moves_checking(stays_together).await["state"], "complete");
        assert_eq!(fleet.clusters_in_use().await, ["east"]);
        assert_eq!(found(&fleet.api, "shop").await, 30);
    }
}

#[tokio::test]
async fn an_index_that_went_ahead_of_a_cancelled_move_comes_back() {
    let fleet = Fleet::with_shop(3).await;
    fleet.run("sleep").await;
    fleet.stock(&fleet.api, "large", 600).await;
    fleet.start_move("east").await;
    go_down(&fleet.proxy);
    fleet.maintain().await;
    fleet.api.post("/v1/indexes/shop/wake", "").await.expect(202);
    fleet.step_until("it is awake", async || fleet.index("shop").await["asleep"] == false).await;
    fleet.operator.delete(&fleet.own("move")).await.expect(200);
    fleet.tidy().await;
    assert_eq!(fleet.clusters_in_use().await, ["default", "east"]);
    assert_eq!(fleet.moves().await.len(), 1, "nothing goes back to a cluster that is down");

    fleet.proxy.heal();
    fleet.tidy().await;
    fleet.maintain().await;
    fleet.finish_moves_checking(async || assert_eq!(found(&fleet.api, "shop").await, 3)).await;
    assert_eq!(fleet.clusters_in_use().await, ["default"]);
}
