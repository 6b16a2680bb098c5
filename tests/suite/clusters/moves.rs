//! An organization moves to another cluster, and no search notices.

use super::*;
use crate::upkeep::finish;

#[tokio::test]
async fn no_search_fails_or_comes_back_short_under_writes() {
    let fleet = Fleet::with_shop(100).await;
    fleet.add_rules().await;
    fleet.stock(&fleet.api, "second", 30).await;
    let alias = fleet.alias().await;
    fleet.start_move("east").await;

    let (mut written, mut jobs, mut progress) = (100, Vec::new(), Vec::new());
    let ended = fleet
        .finish_moves_checking(async || {
            // Each write whose job is complete is searchable, on whichever cluster.
            let mut complete = 100;
            for job in &jobs {
                complete += u64::from(fleet.api.job(job).await["status"] == "complete");
            }
            assert!(fleet.lights().await >= complete);
            assert_eq!(found(&fleet.api, "second").await, 30);
            progress.push(fleet.moves().await[0]["documentsCopied"].as_u64().unwrap());
            if progress.len() % 3 == 0 && written < 120 {
                jobs.push(fleet.api.upsert("shop", products(written..written + 1)).await);
                fleet.api.patch("shop", json!([{"id": "p000", "price": written}])).await;
                written += 1;
            }
        })
        .await;
    assert_eq!([&ended["state"], &ended["from"], &ended["to"]], ["complete", "default", "east"]);
    progress.dedup();
    assert!(progress.len() > 5 && progress.iter().max() >= Some(&130), "{progress:?}");

    fleet.tidy().await;
    go_down(&fleet.proxy);
    let mut expected = products(0..written);
    expected[0]["price"] = (written - 1).into();
    assert_eq!(fleet.api.searchable("shop").await, expected);
    assert_eq!(fleet.lights().await, written as u64);
    assert_eq!(fleet.held(&alias).await, [None, Some(written as u64)]);
    assert_eq!(fleet.count("collections").await, 2);
    fleet.stock(&fleet.api, "later", 1).await;
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
}

#[tokio::test]
async fn no_index_switches_until_all_are_copied() {
    let fleet = Fleet::with_shop(3).await;
    fleet.stock(&fleet.api, "large", 200).await;
    fleet.start_move("east").await;
    fleet.until_some_are_copied().await;
    fleet.stock(&fleet.api, "meanwhile", 5).await;
    fleet
        .finish_moves_checking(async || {
            if fleet.moves().await[0]["state"] == "copying" {
                assert_eq!(fleet.clusters_in_use().await, ["default"]);
            }
        })
        .await;
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
    assert_eq!(found(&fleet.api, "meanwhile").await, 5);
}

#[tokio::test]
async fn a_move_is_paced() {
    let fleet = Fleet::with(Setup::default()).await;
    for index in ["a", "b", "c", "d"] {
        fleet.stock(&fleet.api, index, 600).await;
    }
    fleet.start_move("east").await;
    let copying = "runs WHERE ended_at IS NULL AND state::json ->> 'stage' IN ('types', 'copy', 'compare', 'sweep')";
    let (mut most_at_once, mut has_rested) = (0, false);
    fleet
        .finish_moves_checking(async || {
            most_at_once = most_at_once.max(fleet.count(copying).await);
            let resting =
                format!("{copying} AND due_at > (SELECT max(last_turn_at) FROM schedule)");
            has_rested |= fleet.count(&resting).await > 0;
        })
        .await;
    assert_eq!((most_at_once, has_rested), (2, true));
    assert_eq!(fleet.east.take_imports().iter().map(Vec::len).max(), Some(250));
}

#[tokio::test]
async fn a_cancelled_move_leaves_everything_as_it_was() {
    let fleet = Fleet::with_shop(100).await;
    fleet.start_move("east").await;
    fleet.until_some_are_copied().await;
    let (live, copy) = (fleet.collection("live").await, fleet.collection("building").await);
    assert!(fleet.held(&copy).await[1].is_some());

    assert_eq!(
        fleet.operator.delete(&fleet.own("move")).await.expect(200)["moves"][0]["state"],
        "cancelled"
    );
    fleet.tidy().await;
    assert_eq!(
        [fleet.held(&live).await, fleet.held(&copy).await],
        [[Some(100), None], [None, None]]
    );
    assert_eq!(found(&fleet.api, "shop").await, 100);
    assert_eq!(fleet.cluster("east").await["organizations"], 0);
    fleet.operator.delete(&fleet.own("move")).await.refused(404, "not_found");

    fleet.start_move("east").await;
    assert_eq!(fleet.finish_moves().await["state"], "complete");
}

#[tokio::test]
async fn it_can_move_back_before_its_old_collection_has_gone() {
    let fleet = Fleet::with_shop(5).await;
    fleet.add_rules().await;
    for cluster in ["east", "default", "default"] {
        fleet.start_move(cluster).await;
        assert_eq!(fleet.finish_moves().await["state"], "complete");
        assert_eq!(fleet.clusters_in_use().await, [cluster]);
    }
    fleet.tidy().await;
    assert_eq!(fleet.held(&fleet.alias().await).await, [Some(5), None]);
    assert_eq!(fleet.lights().await, 5);
}

#[tokio::test]
async fn asking_again_is_the_same_move_and_asking_for_another_is_refused() {
    let fleet = Fleet::with_shop(50).await;
    fleet.start_move("east").await;
    fleet.start_move("east").await;
    assert_eq!(fleet.moves().await.len(), 1);
    fleet
        .operator
        .post(&fleet.own("move"), json!({"to": "default"}))
        .await
        .refused(409, "conflict");
    fleet.operator.post(&fleet.own("move"), json!({"to": "west"})).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_tenant_s_own_changes_of_schema_and_rules_come_along() {
    let fleet = Fleet::with_shop(100).await;
    fleet.start_move("east").await;
    fleet.until_some_are_copied().await;
    let fields = json!([{"name": "title", "type": "string"}, {"name": "price", "type": "float", "facet": true}]);
    let reindex =
        fleet.api.post("/v1/indexes/shop/reindex", json!({"fields": fields})).await.expect(202);
    assert_eq!(finish(&fleet, &reindex).await["status"], "complete");
    fleet.add_rules().await;
    fleet.maintain().await;

    assert_eq!(fleet.finish_moves().await["state"], "complete");
    assert_eq!(fleet.clusters_in_use().await, ["east"]);
    assert_eq!(fleet.lights().await, 100);
    let facets = fleet.api.search("shop", json!({"facet_by": "price"})).await;
    assert_eq!(facets["facet_counts"][0]["field_name"], "price");
}

#[tokio::test]
async fn an_index_or_an_organization_that_is_deleted_holds_up_no_move() {
    let fleet = Fleet::with_shop(100).await;
    fleet.start_move("east").await;
    fleet.until_some_are_copied().await;
    let copy = fleet.collection("building").await;
    fleet.api.delete("/v1/indexes/shop").await.expect(204);
    fleet.maintain().await;
    assert_eq!(fleet.finish_moves().await["state"], "complete");

    fleet.stock(&fleet.api, "shop", 100).await;
    fleet.start_move("default").await;
    fleet.until_some_are_copied().await;
    fleet.operator.delete(&format!("/organizations/{}", fleet.organization)).await.expect(200);
    fleet.tidy().await;
    assert_eq!(fleet.held(&copy).await, [None, None]);
    assert_eq!([fleet.count("moves").await, fleet.count("collections").await], [0, 0]);
}
