//! Shows that a bad write fails alone, and how to find it, mend it and replay it.
//!
//! Set `PENSTOCK_URL` and an admin key in `PENSTOCK_API_KEY`, then
//! `cargo run -p penstock-client --example failed_writes`.

use std::{env, error::Error, time::Duration};

use penstock_client::{Client, Field, FieldType, Kind, Lookup};
use serde_json::json;

const INDEX: &str = "example-stock";
const TIMEOUT: Duration = Duration::from_secs(30);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::new(&env::var("PENSTOCK_URL")?, &env::var("PENSTOCK_API_KEY")?)?
        .on_retry(|error, pause| eprintln!("{error}; trying again in {pause:.1?}"));
    let stock = Field::new("stock", FieldType { kind: Kind::Int32, list: false });
    client.create_index(INDEX, &[stock]).await?;

    let documents = [json!({"id": "a", "stock": 3}), json!({"id": "b", "stock": "plenty"})];
    for failure in client.upsert_and_wait(INDEX, &documents, TIMEOUT).await?.failures() {
        println!("{} failed: {}", documents[failure.position], failure.errors[0].message);
    }

    // Sending the document again, mended, closes its failure.
    let mended = client.upsert(INDEX, [json!({"id": "b", "stock": 40})]).await?;
    let mended = client.wait(mended, TIMEOUT).await?;
    println!("{} mended", mended.counts().complete);
    if let Lookup::Found(state) = client.document(INDEX, "b").await? {
        println!("b is now {}", state.document);
    }

    // A replay suits a write that was sound and failed for another reason. None is left here.
    println!("{} replayed", client.replay_all(INDEX).await?.counts().total);

    Ok(client.delete_index(INDEX).await?)
}
