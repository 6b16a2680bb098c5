//! Today's code takes over from a release that was stopped in the middle of work.
//!
//! `tests/fixtures/upgrade/scenario.py` says what that release had done. These tests read none of
//! Penstock's tables, so they hold however a migration rearranges them.

mod access;
mod fixture;
mod stored;
mod work;

use fixture::Fixture;
use penstock_stack::{Dir, Typesense};
use penstock_store::Store;
use serde_json::{Value, json};

use crate::{
    embeddings::provider::{KEY, Provider},
    harness::{Caller, Setup, World, secret, settings},
};

const RELEASE: &str = "2a9b142";

/// Today's API and worker on the release's data, just after the migration.
struct Upgraded {
    world: World,
    /// The admin of the organization that owns all but one of the indexes.
    admin: Caller,
    fixture: Fixture,
    provider: Provider,
    /// Each test has its own, since the recorded names of collections are the same for all.
    _typesense: Typesense,
}

impl Upgraded {
    async fn start() -> Self {
        let fixture = Fixture::of(RELEASE);
        let typesense = Typesense::start(&Dir::temporary().unwrap()).unwrap();
        fixture.restore_typesense(&typesense).await;
        let database_url = fixture.restore_postgres().await;
        Store::migrate(secret(&database_url), &settings(&[])).await.unwrap();

        let provider = Provider::start().await;
        let world = World::with(Setup {
            // As in the recording, so that links are the same.
            api_flags: &["--public-url", "https://penstock.example"],
            embeddings_flags: &[
                "--embeddings-url",
                &provider.url,
                "--embeddings-api-key",
                KEY,
                "--embeddings-timeout",
                "60",
            ],
            typesense: Some(&typesense),
            database_url: Some(database_url),
            ..Setup::default()
        })
        .await;
        let admin = world.api.with_key(fixture.text("/credentials/admin"));
        Self { world, admin, fixture, provider, _typesense: typesense }
    }

    /// A caller with one of the recorded keys or tokens.
    fn caller(&self, name: &str) -> Caller {
        self.admin.with_key(self.fixture.text(&format!("/credentials/{name}")))
    }

    /// The present state of one of the recorded jobs.
    async fn job(&self, name: &str) -> Value {
        let recorded = |key| self.fixture.text(&format!("/jobs/{name}/{key}"));
        self.caller(recorded("by")).job(&json!({"jobId": recorded("id")})).await
    }

    async fn indexes(&self) -> Vec<Value> {
        items(&self.admin.get("/v1/indexes").await.expect(200)["indexes"]).to_vec()
    }

    /// Lets time pass, with the worker and its chores running, until no job is pending and the
    /// chores start no new one, such as a rebuild.
    async fn finish_work(&self) {
        let mut jobs = Vec::new();
        let is_pending = |job: &Value| job["status"] == "pending";
        for _ in 0..60 {
            self.world.maintain().await;
            self.world.drain().await;
            let before = std::mem::replace(&mut jobs, self.all_jobs().await);
            if jobs == before && !jobs.iter().any(is_pending) {
                return;
            }
            self.world.advance(30).await;
        }
        jobs.retain(is_pending);
        panic!("the work never ends: {jobs:#?}");
    }

    /// The jobs of both organizations' indexes.
    async fn all_jobs(&self) -> Vec<Value> {
        let mut jobs = Vec::new();
        for owner in [&self.admin, &self.caller("bolt")] {
            for index in items(&owner.get("/v1/indexes").await.expect(200)["indexes"]) {
                let page = owner.get(&format!("/v1/indexes/{}/jobs", text(&index["slug"]))).await;
                jobs.extend_from_slice(items(&page.expect(200)["jobs"]));
            }
        }
        jobs
    }
}

#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// The ids that a search finds, in alphabetical order.
async fn found_ids(caller: &Caller, index: &str, parameters: Value) -> Vec<String> {
    let documents = caller.found(index, parameters).await;
    documents.iter().map(|document| text(&document["id"]).to_owned()).collect()
}

/// One searchable document, or null.
async fn found_by_id(caller: &Caller, index: &str, id: &str) -> Value {
    caller.found(index, json!({"filter_by": format!("id:={id}")})).await.pop().unwrap_or_default()
}
