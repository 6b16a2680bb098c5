//! Today's worker finishes what the release had begun.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Upgraded, found_by_id, found_ids, items, text};
use crate::embeddings::provider::vector;

#[tokio::test]
async fn all_unfinished_work_ends_searchable_and_a_last_audit_finds_nothing() {
    let upgraded = Upgraded::start().await;
    let Upgraded { world, admin, fixture, .. } = &upgraded;
    let mut unfinished = Vec::new();
    for name in fixture.manifest["jobs"].as_object().unwrap().keys() {
        if upgraded.job(name).await["status"] == "pending" {
            unfinished.push(name);
        }
    }
    assert_eq!(unfinished.len(), 11, "{unfinished:?}");

    // A write that failed stays out of step with Typesense until it is replayed.
    for index in ["parts", "articles"] {
        admin.post(&format!("/v1/indexes/{index}/failures:replay"), "").await.expect(202);
    }
    send_last_page_and_commit(&upgraded).await;
    upgraded.finish_work().await;
    for name in unfinished {
        assert_eq!(upgraded.job(name).await["status"], "complete", "{name}");
    }

    check_pending_writes(&upgraded).await;
    check_reindex(&upgraded).await;
    check_sync(&upgraded).await;
    check_swiftype_engine(&upgraded).await;
    check_search_equals_what_is_stored(&upgraded).await;

    // Long enough for retired collections to be dropped.
    world.advance(600).await;
    upgraded.finish_work().await;
    assert_eq!(world.count("collections WHERE layout < 2").await, 0, "an old layout is left");
    check_audits_are_clean(&upgraded).await;
    check_typesense_holds_only_live_collections(&upgraded).await;
}

async fn check_pending_writes(Upgraded { admin, .. }: &Upgraded) {
    let stock = admin.found("stock", json!({})).await;
    let first = [
        json!({"id": "s00", "title": "Newer"}),
        json!({"id": "s01", "title": "First", "price": 100}),
        json!({"id": "s03", "title": "Retried"}),
        json!({"id": "s04", "title": "Bulk", "price": 4}),
    ];
    assert_eq!((&stock[..4], stock.len()), (&first[..], 29));
    assert_eq!(admin.searchable("drafts").await, json!([{"id": "d00", "title": "Draft"}]));

    let products = admin.get("/v1/indexes/products").await.expect(200);
    let found = &products["foundFields"][0];
    assert_eq!([&found["name"], &found["type"]], ["maker.city", "string"]);
    assert_eq!(products["tokenSeparators"], Value::Null, "words are split as they were");
    // `colour` was declared while there was no worker, and `maker` is an object.
    for filter in ["colour:=red || maker.city:=Leeds", "id:[kettle, toaster]"] {
        let found = found_ids(admin, "products", json!({"filter_by": filter})).await;
        assert_eq!(found, ["kettle", "toaster"], "{filter}");
    }
    assert_eq!(found_ids(admin, "products", json!({"q": "copper"})).await, ["kettle"]);
}

async fn check_reindex(Upgraded { admin, .. }: &Upgraded) {
    let films = admin.get("/v1/indexes/films").await.expect(200);
    assert_eq!(films["fields"][1]["type"], "float");
    let cheap = admin.found("films", json!({"filter_by": "price:<2.5"})).await;
    let cheap: Vec<_> =
        cheap.iter().map(|film| (text(&film["id"]), text(&film["title"]))).collect();
    assert_eq!(cheap, [("f00", "Changed during the copy"), ("f01", "First")]);
}

/// The release has seen c00 to c04 and c09, which leaves only c08 to delete.
async fn send_last_page_and_commit(upgraded: &Upgraded) {
    let (connector, sync) = (upgraded.caller("ingest"), upgraded.fixture.text("/sync"));
    let page = ["c05", "c06", "c07"].map(|id| json!({"id": id, "title": "Synced"}));
    let path = format!("/v1/indexes/catalogue/documents:batch?sync={sync}");
    connector.post(&path, json!({"documents": page})).await.expect(202);
    connector.post(&format!("/v1/syncs/{sync}/commit"), "").await.expect(202);
}

async fn check_sync(Upgraded { admin, fixture, .. }: &Upgraded) {
    let sync = admin.get(&format!("/v1/syncs/{}", fixture.text("/sync"))).await.expect(200);
    let commit = admin.job(&sync).await;
    assert_eq!((text(&commit["status"]), &commit["results"]["deleted"]), ("complete", &json!(1)));
    let left = ["c00", "c01", "c02", "c03", "c04", "c05", "c06", "c07", "c09"];
    assert_eq!(found_ids(admin, "catalogue", json!({})).await, left);
}

async fn check_swiftype_engine(Upgraded { admin, fixture, .. }: &Upgraded) {
    let receipt = format!("/api/v1/document_receipts/{}", fixture.text("/swiftypeReceipt"));
    assert_eq!(admin.get(&receipt).await.expect(200)["status"], "complete");
    let search = json!({
        "engine_key": fixture.text("/credentials/engine"),
        "q": "tables",
        "filters": {"books": {"genre": "C#"}},
        "sort_field": {"books": "published"},
    });
    let answer = admin.with_key("").post("/api/v1/public/engines/search", search).await.expect(200);
    let books = items(&answer["records"]["books"]).iter().map(|book| text(&book["external_id"]));
    assert_eq!(books.collect::<Vec<_>>(), ["ash", "oak"]);
}

async fn check_search_equals_what_is_stored(upgraded: &Upgraded) {
    let (admin, indexes) = (&upgraded.admin, upgraded.indexes().await);
    assert_eq!(indexes.len(), 11);
    for index in &indexes {
        let slug = text(&index["slug"]);
        let page = admin.get(&format!("/v1/indexes/{slug}/documents")).await.expect(200);
        let mut stored = items(&page["documents"]).to_vec();
        assert_eq!([&index["documents"], &index["backlog"]], [stored.len(), 0], "{slug}");
        stored.retain(|document| !(slug == "forced" && document["id"] == "misfit"));
        for document in &mut stored {
            document.as_object_mut().unwrap().remove("_version");
        }
        assert_eq!(admin.found(slug, json!({})).await, stored, "{slug}");
    }
}

async fn check_audits_are_clean(upgraded: &Upgraded) {
    let (admin, mut audits) = (&upgraded.admin, Vec::new());
    for index in upgraded.indexes().await {
        let path = format!("/v1/indexes/{}/audit", text(&index["slug"]));
        audits.push((admin.post(&path, "").await.expect(202), path));
    }
    upgraded.finish_work().await;
    for (audit, path) in audits {
        let audit = admin.job(&audit).await;
        let found = ["missing", "outdated", "stray", "rebuilt"].map(|key| &audit["progress"][key]);
        assert_eq!(
            json!([audit["status"], found]),
            json!(["complete", [0, 0, 0, false]]),
            "{path}"
        );
    }
}

/// The deleted index and the retired collections are gone, and each alias has followed its index.
async fn check_typesense_holds_only_live_collections(upgraded: &Upgraded) {
    let get = async |path| upgraded.world.typesense(Method::GET, path, "").await.expect(200);
    let sorted = |list: &[Value], key: &str| {
        let mut names: Vec<_> = list.iter().map(|item| text(&item[key]).to_owned()).collect();
        names.sort();
        names
    };
    let (aliases, collections) = (get("/aliases").await, get("/collections").await);
    let aliases = items(&aliases["aliases"]);
    let mut indexes = upgraded.indexes().await;
    indexes.push(upgraded.caller("bolt").get("/v1/indexes/products").await.expect(200));
    assert_eq!(sorted(aliases, "name"), sorted(&indexes, "alias"));
    assert_eq!(sorted(items(&collections), "name"), sorted(aliases, "collection_name"));
}

#[tokio::test]
async fn an_import_that_the_killed_worker_had_sent_lands_late_and_is_undone() {
    let upgraded = Upgraded::start().await;
    let Upgraded { world, admin, fixture, .. } = &upgraded;
    // The dead worker's lease has up to a minute left.
    world.advance(60).await;
    while upgraded.job("stock-newer").await["status"] == "pending" {
        assert!(world.worker.turn().await.unwrap(), "the lease is never taken over");
    }

    let (path, body) = (fixture.text("/importInFlight/path"), fixture.text("/importInFlight/body"));
    assert_eq!(world.typesense(Method::POST, path, body).await.expect(200)["success"], true);
    // No chores run, so no audit can cover for repairs that were never queued.
    world.pass(30, 5).await;
    assert_eq!(found_by_id(admin, "stock", "s00").await["title"], "Newer");
}

#[tokio::test]
async fn waiting_texts_are_embedded_and_no_vector_is_paid_for_twice() {
    let upgraded = Upgraded::start().await;
    let Upgraded { admin, fixture, provider, .. } = &upgraded;
    admin.post("/v1/indexes/articles/failures:replay", "").await.expect(202);
    upgraded.finish_work().await;
    assert_eq!(provider.take_texts(), ["Hail helmets", "Sun hats", "Wind jackets"]);

    admin.patch("articles", json!([{"id": "rain", "price": 5}])).await;
    admin.upsert("articles", json!([{"id": "twin", "title": "Snow boots"}])).await;
    admin.post("/v1/indexes/articles/reindex", "").await.expect(202);
    upgraded.finish_work().await;
    assert_eq!(provider.take_texts(), [""; 0]);

    let kept = &fixture.manifest["keptVectors"];
    let articles = admin.found("articles", json!({"include_fields": "id,title,meaning"})).await;
    assert_eq!(articles.len(), 6);
    for article in articles {
        let title = text(&article["title"]);
        let paid_for = kept.get(title).cloned().unwrap_or_else(|| vector("small", title));
        assert_eq!(article["meaning"], paid_for, "{title}");
    }

    let by_meaning = json!({"q": "Sun hats", "query_by": "meaning"});
    let by_vector = json!({"vector_query": format!("meaning:({}, k:1)", kept["Rain gear"])});
    for (search, nearest) in [(by_meaning, "sun"), (by_vector, "rain")] {
        assert_eq!(admin.search("articles", search).await["hits"][0]["document"]["id"], nearest);
    }
}
