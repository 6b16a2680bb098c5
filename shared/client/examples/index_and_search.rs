//! Creates an index, fills it, waits until it is searchable and searches it.
//!
//! Set `PENSTOCK_URL` and an admin key in `PENSTOCK_API_KEY`, then
//! `cargo run -p penstock-client --example index_and_search`.

use std::{env, error::Error, time::Duration};

use penstock_client::{Client, Field, FieldType, Kind};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct Product {
    id: &'static str,
    name: &'static str,
    price: f64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::new(&env::var("PENSTOCK_URL")?, &env::var("PENSTOCK_API_KEY")?)?;

    let fields = [
        Field::new("name", FieldType { kind: Kind::String, list: false }),
        Field::new("price", FieldType { kind: Kind::Float, list: false }),
    ];
    match client.create_index("example-kitchen", &fields).await {
        Err(error) if error.code() != Some("index_exists") => return Err(error.into()),
        _ => {}
    }

    let products = [
        Product { id: "k-1", name: "Copper kettle", price: 64.5 },
        Product { id: "k-2", name: "Cast iron skillet", price: 39.0 },
    ];
    let timeout = Duration::from_secs(30);
    let done = client.upsert_and_wait("example-kitchen", &products, timeout).await?;
    println!("{} of {} are searchable", done.counts().complete, done.counts().total);

    let answer: Value = client.search("example-kitchen", &json!({"q": "ketle"})).await?;
    println!("ketle finds {}", answer["hits"][0]["document"]);
    Ok(())
}
