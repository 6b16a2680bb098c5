//! A write and a change of schema that overlap never leave a stored document that does not fit.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{BATCH, shop};
use crate::harness::{Reply, World, connect};

/// Sends a write's body only after `meanwhile`, which starts once the server has opened the index.
pub(super) async fn write_around(world: &World, documents: Value, meanwhile: impl Future) -> Value {
    let body = json!({"documents": documents}).to_string();
    let mut socket = TcpStream::connect(&world.api.url["http://".len()..]).await.unwrap();
    let head = format!(
        "POST {BATCH} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Expect: 100-continue\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        world.api.key,
        body.len()
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut interim = *b"HTTP/1.1 100 Continue\r\n\r\n";
    socket.read_exact(&mut interim).await.unwrap();
    meanwhile.await;
    socket.write_all(body.as_bytes()).await.unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).await.unwrap();
    serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
}

fn brand_field() -> Value {
    json!({"name": "brand", "type": "string", "optional": true})
}

async fn declare_brand(world: &World) -> Reply {
    world.api.send(Method::PATCH, "/v1/indexes/shop", json!({"fields": [brand_field()]})).await
}

#[tokio::test]
async fn a_write_is_held_to_the_schema_that_holds_when_it_is_stored() {
    for by_reindex in [false, true] {
        let world = shop(&[]).await;
        let good = json!({"id": "a", "title": "Good", "brand": "acme"});
        world.api.upsert("shop", json!([good])).await;
        world.drain().await;
        let change = async {
            if by_reindex {
                // As many fields as before, so that only the collection tells the change.
                let price = json!({"name": "price", "type": "int64", "optional": true});
                let fields = json!([{"name": "title", "type": "string"}, price, brand_field()]);
                world
                    .api
                    .post("/v1/indexes/shop/reindex", json!({"fields": fields}))
                    .await
                    .expect(202);
            } else {
                declare_brand(&world).await.expect(200);
            }
            world.drain().await;
        };
        let late = json!([{"id": "a", "title": "Bad", "brand": 5}, {"id": "b", "title": "Fine"}]);
        let job = write_around(&world, late, change).await;

        assert_eq!(job["receipts"][0]["errors"][0]["code"], "invalid_type", "{job}");
        assert_eq!(job["receipts"][1]["result"], "created");
        assert_eq!(world.api.get("/v1/indexes/shop/documents/a").await.json["document"], good);
    }
}

/// Stops each change to a table, until the lock (7, 7) is given up. Returns the holder of that.
async fn pause_changes(world: &World, table: &str) -> tokio_postgres::Client {
    let pause = format!(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_advisory_xact_lock(7, 7);
             RETURN NEW;
         END $$;
         CREATE TRIGGER pause BEFORE INSERT OR UPDATE ON {table}
         FOR EACH ROW EXECUTE FUNCTION pause();
         SELECT pg_advisory_lock(7, 7)"
    );
    let holder = connect(&world.database_url).await;
    holder.batch_execute(&pause).await.unwrap();
    holder
}

/// Starts `second` once `first` is stopped at a table, and lets both go on once both wait.
async fn overlap<A: Future, B: Future>(
    world: &World,
    table: &str,
    (first, second): (A, B),
) -> (A::Output, B::Output) {
    let holder = pause_changes(world, table).await;
    let second = async {
        world.until_waiting_for_locks(1).await;
        second.await
    };
    let resume = async {
        world.until_waiting_for_locks(2).await;
        holder.batch_execute("SELECT pg_advisory_unlock(7, 7)").await.unwrap();
    };
    let (first, second, ()) = tokio::join!(first, second, resume);
    (first, second)
}

async fn write_a_number_as_brand(world: &World) -> Value {
    world.api.upsert("shop", json!([{"id": "a", "title": "First", "brand": 5}])).await
}

#[tokio::test]
async fn a_new_field_is_checked_against_a_write_that_was_under_way() {
    let world = shop(&[]).await;
    let both = (write_a_number_as_brand(&world), declare_brand(&world));
    let (job, declared) = overlap(&world, "documents", both).await;

    assert!(declared.refused(409, "needs_reindex").contains("\"a\""));
    world.drain().await;
    assert_eq!(world.api.job(&job).await["status"], "complete");
}

#[tokio::test]
async fn a_write_that_arrives_during_a_new_fields_check_is_held_to_that_field() {
    let world = shop(&[]).await;
    let both = (declare_brand(&world), write_a_number_as_brand(&world));
    let (declared, job) = overlap(&world, "collections", both).await;

    declared.expect(200);
    assert_eq!(job["receipts"][0]["errors"][0]["code"], "invalid_type", "{job}");
}
