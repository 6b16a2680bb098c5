//! A search wakes its index, and gets all of it or a 503.

use futures_util::future::join_all;

use super::*;

const SEARCH: &str = "/v1/indexes/shop/search";

#[tokio::test]
async fn searches_wait_for_a_small_index_and_wake_it_once() {
    let fleet = Fleet::with_shop(100).await;
    fleet.add_rules().await;
    fleet.run("sleep").await;
    fleet.start_worker();
    assert_eq!(join_all((0..8).map(|_| fleet.lights())).await, [100; 8]);
    assert_eq!(fleet.count("collections WHERE state <> 'retired'").await, 1);
    assert_eq!(
        fleet.proxy.take_calls().iter().filter(|call| call.path == "/collections").count(),
        2
    );
}

#[tokio::test]
async fn every_kind_of_search_wakes() {
    let fleet = Fleet::with_shop(3).await;
    fleet.stock(&fleet.api, "second", 5).await;
    crate::load::open_library(&fleet).await;
    let token =
        fleet.api.post("/v1/tokens", json!({"index": "shop", "filter_by": "price:>0"})).await;
    let visitor = fleet.api.with_key(token.expect(201)["token"].as_str().unwrap());
    fleet.start_worker();
    let sleep_all = async || {
        for index in ["shop", "second", "library_books"] {
            let job = fleet.api.post(&format!("/v1/indexes/{index}/sleep"), "").await.expect(202);
            let is_done = async || fleet.index(index).await["asleep"] == true;
            crate::harness::eventually(&format!("{job} is done"), is_done).await;
        }
    };

    sleep_all().await;
    assert_eq!(found(&visitor, "shop").await, 2);
    let typesense = fleet.api.as_typesense_client();
    assert_eq!(
        typesense.get("/collections/second/documents/search?q=*").await.expect(200)["found"],
        5
    );
    let books = fleet.api.post("/api/v1/engines/library/search", json!({"q": "lamp"})).await;
    assert_eq!(books.expect(200)["record_count"], 1);

    sleep_all().await;
    let searches = ["shop", "second"].map(|name| json!({"collection": name, "q": "*"}));
    let answer = typesense.post("/multi_search", json!({"searches": searches})).await.expect(200);
    assert_eq!([&answer["results"][0]["found"], &answer["results"][1]["found"]], [3, 5]);
}

#[tokio::test]
async fn a_search_that_cannot_wait_is_told_when_to_come_back_and_never_gets_a_part() {
    let setup = Setup {
        api_flags: &["--wake-wait", "0.01"],
        worker_flags: &["--batch-size", "20"],
        ..Setup::default()
    };
    let fleet = Fleet::with(setup).await;
    fleet.stock(&fleet.api, "shop", 100).await;
    fleet.run("sleep").await;
    let mut refusals = 0;
    fleet
        .step_until("it is awake", async || {
            let reply = fleet.api.post(SEARCH, "").await;
            if reply.status == 200 {
                assert_eq!(reply.json["found"], 100);
                return true;
            }
            assert!(reply.refused(503, "unavailable").contains("waking"));
            assert!(reply.header("retry-after").unwrap().parse::<u32>().unwrap() >= 1);
            refusals += 1;
            false
        })
        .await;
    assert!(refusals > 5, "{refusals}");
}

#[tokio::test]
async fn a_search_does_not_wait_for_an_index_that_is_too_large() {
    let fleet = Fleet::with(Setup { api_flags: &["--wake-wait", "20"], ..Setup::default() }).await;
    fleet.stock(&fleet.api, "shop", 3).await;
    fleet.run("sleep").await;
    fleet.sql.batch_execute("UPDATE index_counts SET documents = 1000000").await.unwrap();
    // The worker would wake these three documents well within the wait.
    fleet.start_worker();
    let reply = fleet.api.post(SEARCH, "").await;
    assert_eq!((reply.status, reply.header("retry-after")), (503, Some("60")));
}

#[tokio::test]
async fn reads_and_refused_searches_leave_it_asleep() {
    let fleet = Fleet::with_shop(3).await;
    fleet.run("sleep").await;
    fleet.api.get("/v1/indexes/shop/documents/p001").await.expect(200);
    let typesense = fleet.api.as_typesense_client();
    assert_eq!(typesense.get("/collections/shop").await.expect(200)["num_documents"], 3);
    assert_eq!(typesense.get("/collections/shop/documents/export").await.text.lines().count(), 3);
    fleet.another_tenant().await.post(SEARCH, "").await.refused(404, "not_found");
    fleet.tidy().await;
    assert_eq!(fleet.index("shop").await["asleep"], true);
}
