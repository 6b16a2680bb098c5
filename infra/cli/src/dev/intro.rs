//! What `penstock dev` shows once it serves: a real search hit, and lines to paste.

use std::{path::Path, time::Duration};

use anyhow::Result;
use penstock_client::{Client, Field};
use penstock_stack::Embedder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::remote::fields::embedded_field;

const INDEX: &str = "sample";
/// The sample with embeddings. It is separate, since writes to `INDEX` must work without a model.
const EMBEDDED_INDEX: &str = "sample-embedded";

#[derive(Deserialize)]
struct Catalogue {
    fields: Vec<Field>,
    documents: Vec<Value>,
}

/// Whether `dev` has run in this directory before.
pub(super) enum Start {
    First,
    Later,
}

pub(super) async fn show(
    url: &str,
    key: &str,
    env: &Path,
    start: Start,
    embedder: Option<&Embedder>,
) -> Result<()> {
    let client = Client::new(url, key)?;
    let mut text = format!("\nPenstock is serving at {url}\n\n");
    if let Start::First = start {
        let Catalogue { fields, documents } = serde_json::from_str(include_str!("sample.json"))?;
        client.create_index(INDEX, &fields).await?;
        let done = client.upsert_and_wait(INDEX, &documents, Duration::from_secs(60)).await?;
        let found: Value = client.search(INDEX, &json!({"q": "ketle"})).await?;
        text += &format!(
            "{} sample products went in through the API. A search for \"ketle\" finds\n  {}\n\n",
            done.counts().complete,
            found["hits"][0]["document"],
        );
    }
    if embedder.is_some() {
        text += &show_semantic_search(&client).await?;
    }
    let env = env.display();
    println!(
        r#"{text}Your admin key is {key}
Sign in with it at {url}/console

Try it in another terminal:

  set -a; . "{env}"; set +a

  curl $PENSTOCK_URL/v1/indexes/{INDEX}/documents:batch -H "Authorization: Bearer $PENSTOCK_API_KEY" \
    -d '{{"documents": [{{"id": "oar-1", "name": "Ash canoe paddle", "category": "Water", "price": 74.5}}]}}'

  curl $PENSTOCK_URL/v1/indexes/{INDEX}/search -H "Authorization: Bearer $PENSTOCK_API_KEY" \
    -d '{{"q": "paddle"}}'

Ctrl-C stops it. Its data stays."#
    );
    Ok(())
}

async fn show_semantic_search(client: &Client) -> Result<String> {
    let indexes = client.indexes().await?;
    if indexes.iter().any(|index| index.slug.as_str() == EMBEDDED_INDEX) {
        return Ok(format!("{} is served for fields with embed.\n\n", Embedder::MODEL));
    }
    let Catalogue { mut fields, documents } = serde_json::from_str(include_str!("sample.json"))?;
    let from = ["name", "description"].map(String::from).into();
    fields.push(embedded_field(from, Embedder::MODEL, Embedder::DIMENSIONS));
    client.create_index(EMBEDDED_INDEX, &fields).await?;
    let done = client.upsert_and_wait(EMBEDDED_INDEX, &documents, Duration::from_secs(60)).await?;
    let search = json!({"q": "frying steak", "query_by": "embedding"});
    let found: Value = client.search(EMBEDDED_INDEX, &search).await?;
    Ok(format!(
        "{} were embedded into {EMBEDDED_INDEX}. The search by meaning {search} finds\n  {}\n\n",
        done.counts().complete,
        found["hits"][0]["document"],
    ))
}
