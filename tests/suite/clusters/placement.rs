//! Adding clusters, and where organizations and their collections go.

use super::*;
use crate::harness::shared_typesense;

#[tokio::test]
async fn an_organization_is_served_by_its_own_cluster_alone() {
    let fleet = Fleet::new().await;
    let (_, eastern) = fleet.tenant_on("east").await;
    fleet.proxy.take_calls();
    fleet.stock(&eastern, "shop", 30).await;
    assert_eq!(eastern.searchable("shop").await, products(0..30));
    assert_eq!(fleet.proxy.take_calls().len(), 0);
    assert_eq!(fleet.held(&fleet.collection("live").await).await, [None, Some(30)]);

    fleet.maintain().await;
    let east = fleet.cluster("east").await;
    assert_eq!([&east["organizations"], &east["indexes"], &east["documents"]], [1, 1, 30]);
    assert_eq!(east["healthy"], true);
    assert_eq!(east["version"], fleet.east_direct.get("/debug").await.json["version"]);
    assert!(east["capacityBytes"].as_u64() > east["usedBytes"].as_u64(), "{east}");
}

#[tokio::test]
async fn a_new_organization_goes_to_the_open_cluster_with_the_most_room() {
    let fleet = Fleet::new().await;
    fleet.maintain().await;
    let change = async |name: &str, change: Value| {
        fleet.operator.send(Method::PATCH, &format!("/clusters/{name}"), change).await.expect(200);
    };
    let create = async || fleet.operator.post("/organizations", json!({"name": "new"})).await;
    change("default", json!({"capacityBytes": 10_u64 << 30})).await;
    change("east", json!({"capacityBytes": 20_u64 << 30})).await;
    assert_eq!(create().await.expect(200)["cluster"], "default", "east is closed");
    change("east", json!({"open": true})).await;
    assert_eq!(create().await.expect(200)["cluster"], "east");
    change("default", json!({"capacityBytes": 30_u64 << 30})).await;
    assert_eq!(create().await.expect(200)["cluster"], "default");

    go_down(&fleet.proxy);
    fleet.maintain().await;
    assert_eq!(create().await.expect(200)["cluster"], "east", "default is down");
    change("east", json!({"open": false})).await;
    assert_eq!(create().await.expect(200)["cluster"], "default", "there is no other");
    change("default", json!({"open": false})).await;
    assert!(create().await.refused(409, "conflict").contains("no cluster is open"));
    let nowhere = json!({"name": "new", "cluster": "west"});
    fleet.operator.post("/organizations", nowhere).await.refused(404, "not_found");
}

#[tokio::test]
async fn no_key_of_a_cluster_is_stored_or_shown() {
    let fleet = Fleet::with_shop(3).await;
    fleet.start_move("east").await;
    fleet.finish_moves().await;
    fleet.maintain().await;
    let dump =
        "SELECT string_agg(query_to_xml(format('TABLE %I', tablename), true, false, '')::text, '')
                FROM pg_tables WHERE schemaname = 'public'";
    let dump: String = fleet.sql.query_one(dump, &[]).await.unwrap().get(0);
    for text in [dump, fleet.operator.get("/clusters").await.text] {
        assert!(text.contains("EAST_KEY"));
        for key in [second_typesense().api_key(), shared_typesense().api_key(), OPERATOR_KEY] {
            assert!(!text.contains(key));
        }
    }
}

#[tokio::test]
async fn a_cluster_that_cannot_be_used_is_not_added() {
    let fleet = Fleet::with_shop(1).await;
    let (east, default) = (second_typesense(), shared_typesense());
    let broken = Proxy::start(east.url()).await;
    go_down(&broken);
    fleet.cluster_keys.set("WRONG_KEY", "wrong");
    fleet.cluster_keys.set("DEFAULT_KEY", default.api_key());
    for (url, variable, status, reason) in [
        (east.url(), "UNSET_KEY", 409, "UNSET_KEY is not set"),
        (east.url(), "WRONG_KEY", 409, "key"),
        (broken.url.clone(), "EAST_KEY", 409, "503"),
        (east.url(), "EAST_KEY", 409, "the same Typesense as the cluster east"),
        (default.url(), "DEFAULT_KEY", 409, "the same Typesense as the cluster default"),
        (east.url().replace("http://", "http://user:password@"), "EAST_KEY", 400, "URL"),
        (east.url().replace("http://", ""), "EAST_KEY", 400, "URL"),
        (east.url(), "a key, and not its variable", 400, "variable"),
    ] {
        let cluster = json!({"name": "west", "urls": [url], "keyEnv": variable});
        let refusal = fleet.operator.post("/clusters", cluster).await.expect(status);
        assert_says(&refusal["detail"], reason);
        assert!(
            !refusal.to_string().contains("password@")
                && !refusal.to_string().contains("a key, and")
        );
    }
    let again = json!({"name": "east", "urls": [broken.url], "keyEnv": "EAST_KEY"});
    assert!(
        fleet.operator.post("/clusters", again).await.refused(409, "conflict").contains("already")
    );
    assert_eq!(fleet.count("clusters").await, 2);
}

#[tokio::test]
async fn a_new_address_is_taken_at_once_if_it_leads_to_the_same_typesense() {
    let fleet = Fleet::new().await;
    let (_, eastern) = fleet.tenant_on("east").await;
    fleet.stock(&eastern, "shop", 3).await;
    let change =
        async |change: Value| fleet.operator.send(Method::PATCH, "/clusters/east", change).await;

    fleet.cluster_keys.set("DEFAULT_KEY", shared_typesense().api_key());
    let elsewhere =
        change(json!({"urls": [shared_typesense().url()], "keyEnv": "DEFAULT_KEY"})).await;
    assert!(elsewhere.refused(409, "conflict").contains("is not the cluster east"));

    change(json!({"urls": [second_typesense().url()]})).await.expect(200);
    go_down(&fleet.east);
    fleet.advance(60).await;
    eastern.upsert("shop", products(3..4)).await;
    fleet.drain().await;
    assert_eq!(found(&eastern, "shop").await, 4);
    assert_eq!(fleet.count("collections").await, 1, "nothing was rebuilt");
}

#[tokio::test]
async fn deleting_an_organization_empties_its_cluster() {
    let fleet = Fleet::new().await;
    let (id, eastern) = fleet.tenant_on("east").await;
    fleet.stock(&eastern, "shop", 3).await;
    let collection = fleet.collection("live").await;
    fleet.operator.delete(&format!("/organizations/{id}")).await.expect(200);
    fleet.tidy().await;
    assert_eq!(fleet.held(&collection).await, [None, None]);
    fleet.operator.delete("/clusters/east").await.expect(200);
}
