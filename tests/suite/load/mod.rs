//! No tenant, slow client or outage of the database takes another tenant's search down.
//!
//! These tests count connections, queries, turns and bytes. The benchmark has the times.

mod chores;
mod connections;
mod memory;
mod outage;
mod searches;
mod slow_typesense;

use serde_json::{Value, json};

use crate::harness::{Caller, Reply, World, products};

const BATCH: &str = "/v1/indexes/shop/documents:batch";
const IMPORT: &str = "/collections/shop/documents/import?action=upsert";
const BOOKS: &str = "/api/v1/engines/library/document_types/books";

/// Gives a tenant an index `shop` with three searchable products.
async fn open_shop(world: &World, api: &Caller) {
    api.create_products("shop").await;
    api.upsert("shop", products(0..3)).await;
    world.drain().await;
}

/// Another tenant, with a shop.
async fn neighbour(world: &World) -> Caller {
    let neighbour = world.another_tenant().await;
    open_shop(world, &neighbour).await;
    neighbour
}

/// Gives the world's tenant the Swiftype engine `library`, with one book. Returns the engine.
pub async fn open_library(world: &World) -> Value {
    let api = &world.api;
    let engine = api.post("/api/v1/engines", json!({"engine": {"name": "library"}})).await;
    let books = json!({"document_type": {"name": "books"}});
    api.post("/api/v1/engines/library/document_types", books).await.expect(200);
    let fields = json!([{"name": "title", "type": "string", "value": "Lamp"}]);
    let book = json!({"document": {"external_id": "b", "fields": fields}});
    api.post(&format!("{BOOKS}/documents"), book).await.expect(200);
    world.drain().await;
    engine.expect(200)
}

async fn search_shop(api: &Caller) -> Reply {
    api.post("/v1/indexes/shop/search", json!({"q": "*"})).await
}

/// The same search on Penstock's own route, on Typesense's and on Swiftype's.
async fn search_each_dialect(api: &Caller) -> [Reply; 3] {
    let (typesense, books) = (api.as_typesense_client(), format!("{BOOKS}/search"));
    tokio::join!(
        search_shop(api),
        typesense.get("/collections/shop/documents/search?q=*"),
        api.post(&books, json!({"q": "lamp"})),
    )
    .into()
}

fn statuses<const N: usize>(replies: &[Reply; N]) -> [u16; N] {
    replies.each_ref().map(|reply| reply.status)
}
