//! Several Typesense clusters: placement, moves, sleep, pauses, and what the operator sees of them.

mod commands;
mod drains;
mod identity;
mod isolation;
mod move_faults;
mod moves;
mod operator;
mod pause;
mod placement;
mod sleep;
mod vectors;
mod waking;

use std::ops::Deref;

use penstock_stack::Typesense;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Caller, Fault, Proxy, Setup, World, products, second_typesense};

const OPERATOR_KEY: &str = "the-operator's-key-in-these-tests";

/// A world with a second cluster, `east`, which is closed to new organizations.
struct Fleet {
    world: World,
    /// Its paths begin below `/v1/operator`.
    operator: Caller,
    /// The proxy in front of `east`. The world's own is in front of `default`.
    east: Proxy,
    east_direct: Caller,
}

impl Deref for Fleet {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Fleet {
    /// With small batches, so that a move takes many turns.
    async fn new() -> Self {
        Self::with(Setup { worker_flags: &["--batch-size", "20"], ..Setup::default() }).await
    }

    /// With an index `shop` of searchable products on `default`.
    async fn with_shop(documents: usize) -> Self {
        let fleet = Self::new().await;
        fleet.stock(&fleet.api, "shop", documents).await;
        fleet
    }

    async fn with(setup: Setup<'_>) -> Self {
        Self::with_east(setup, second_typesense()).await
    }

    async fn with_east(setup: Setup<'_>, typesense: &Typesense) -> Self {
        let api_flags = &[setup.api_flags, &["--operator-key", OPERATOR_KEY]].concat();
        let world = World::with(Setup { api_flags, ..setup }).await;
        let operator = Caller::new(&format!("{}/v1/operator", world.api.url), OPERATOR_KEY);
        let east = Proxy::start(typesense.url()).await;
        world.cluster_keys.set("EAST_KEY", typesense.api_key());
        let cluster =
            json!({"name": "east", "urls": [east.url], "keyEnv": "EAST_KEY", "open": false});
        operator.post("/clusters", cluster).await.expect(200);
        // A move waits a few seconds for API processes to try a new address.
        world.advance(6).await;
        let east_direct = Caller::new(&typesense.url(), typesense.api_key()).as_typesense_client();
        Self { world, operator, east, east_direct }
    }

    /// Creates an index of searchable products.
    async fn stock(&self, api: &Caller, index: &str, documents: usize) {
        api.create_products(index).await;
        api.upsert(index, products(0..documents)).await;
        self.drain().await;
    }

    /// A new organization's id and admin.
    async fn tenant_on(&self, cluster: &str) -> (String, Caller) {
        let new = json!({"name": format!("on {cluster}"), "cluster": cluster});
        let made = self.operator.post("/organizations", new).await.expect(200);
        (
            made["id"].as_str().unwrap().to_owned(),
            self.api.with_key(made["adminKey"].as_str().unwrap()),
        )
    }

    /// The operator's path for something about the world's organization.
    fn own(&self, what: &str) -> String {
        format!("/organizations/{}/{what}", self.organization)
    }

    async fn start_move(&self, to: &str) {
        self.operator.post(&self.own("move"), json!({"to": to})).await.expect(200);
    }

    /// Those under way come first, and then the one that has ended last.
    async fn moves(&self) -> Vec<Value> {
        self.operator.get("/moves").await.expect(200)["moves"].as_array().unwrap().clone()
    }

    /// Takes one turn, or lets a little time pass if none is due.
    async fn step(&self) {
        if !self.worker.turn().await.unwrap() && !self.worker.embed_turn().await.unwrap() {
            self.advance(2).await;
        }
    }

    /// Steps the worker until a condition holds.
    async fn step_until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        for _ in 0..1_000 {
            if holds().await {
                return;
            }
            self.step().await;
        }
        panic!("it never comes about that {what}: {:#?}", self.moves().await);
    }

    /// Steps the worker until every move has ended, with a check before each step. Returns the last move.
    async fn finish_moves_checking(&self, mut check: impl AsyncFnMut()) -> Value {
        self.step_until("the moves end", async || {
            check().await;
            self.count("moves WHERE ended_at IS NULL").await == 0
        })
        .await;
        self.moves().await.remove(0)
    }

    async fn finish_moves(&self) -> Value {
        self.finish_moves_checking(async || {}).await
    }

    async fn until_some_are_copied(&self) {
        self.step_until("some are copied", async || self.moves().await[0]["documentsCopied"] != 0)
            .await;
    }

    /// Lets retired collections fall due, and has them dropped.
    async fn tidy(&self) {
        self.drain().await;
        self.advance(600).await;
        self.maintain().await;
        self.drain().await;
    }

    async fn cluster(&self, name: &str) -> Value {
        let listed = self.operator.get("/clusters").await.expect(200);
        listed["clusters"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    }

    /// The names of the clusters that have a live collection.
    async fn clusters_in_use(&self) -> Vec<String> {
        let names =
            "SELECT DISTINCT name FROM collections JOIN clusters ON clusters.id = cluster_id
                     WHERE state = 'live' AND health <> 'asleep' ORDER BY name";
        self.sql.query(names, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
    }

    /// How many documents `default` and `east` have under this name, if they have it.
    async fn held(&self, collection: &str) -> [Option<u64>; 2] {
        let path = format!("/collections/{collection}");
        let count =
            async |typesense: &Caller| typesense.get(&path).await.json["num_documents"].as_u64();
        [count(&self.direct()).await, count(&self.east_direct).await]
    }

    async fn index(&self, slug: &str) -> Value {
        self.api.get(&format!("/v1/indexes/{slug}")).await.expect(200)
    }

    /// The name by which Typesense's own readers find the index `shop`.
    async fn alias(&self) -> String {
        self.index("shop").await["alias"].as_str().unwrap().to_owned()
    }

    /// Has `shop` sleep or wake, and runs that job to its end.
    async fn run(&self, what: &str) {
        let job = self.api.post(&format!("/v1/indexes/shop/{what}"), "").await.expect(202);
        let job = crate::upkeep::finish(self, &job).await;
        assert_eq!([&job["kind"], &job["status"]], [what, "complete"], "{job}");
    }

    /// Gives `shop` a synonym and a pin, with which `light` finds every lamp, and `p002` first.
    async fn add_rules(&self) {
        let pin = json!({"rule": {"query": "light", "match": "exact"}, "includes": [{"id": "p002", "position": 1}]});
        for (path, rule) in
            [("synonyms/lamps", json!({"synonyms": ["lamp", "light"]})), ("curations/pin", pin)]
        {
            self.api.send(Method::PUT, &format!("/v1/indexes/shop/{path}"), rule).await.expect(202);
        }
        self.drain().await;
    }

    /// How many documents a search for `light` finds, which has to put `p002` first.
    async fn lights(&self) -> u64 {
        let answer = self.api.search("shop", json!({"q": "light", "query_by": "title"})).await;
        assert_eq!(answer["hits"][0]["document"]["id"], "p002", "{answer}");
        answer["found"].as_u64().unwrap()
    }
}

async fn found(api: &Caller, index: &str) -> u64 {
    api.search(index, json!({})).await["found"].as_u64().unwrap()
}

fn go_down(proxy: &Proxy) {
    proxy.script(|_| Fault::Status(503));
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.to_string().contains(words), "no {words:?} in {text}");
}
