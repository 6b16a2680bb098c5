//! A request past a limit is refused whole, in bounded memory.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use reqwest::Method;

use super::{BATCH, shop};
use crate::harness::{Caller, Reply, Served, products};

#[tokio::test]
async fn oversized_and_unreadable_requests_store_nothing() {
    let world = shop(&[]).await;
    let served =
        Served::start(world.command(&["serve", "--role", "api", "--log-level", "warn"])).await;
    let api = Caller::new(&served.url, &world.api.key);

    let too_many = format!(r#"{{"documents": {}}}"#, products(0..5_001));
    api.post(BATCH, too_many).await.refused(413, "payload_too_large");
    api.post(BATCH, " ".repeat((4 << 20) + 1)).await.refused(413, "payload_too_large");

    // Members of a gzip file follow one another, so this inflates to 2 GiB.
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(&vec![b' '; 1 << 20]).unwrap();
    let bomb = api.request(Method::POST, BATCH).body(member.finish().unwrap().repeat(2_048));
    let bomb = Reply::to(bomb.header("content-encoding", "gzip")).await;
    assert!(bomb.refused(413, "payload_too_large").contains("inflated"));

    let broken = api.post(BATCH, "{\"documents\": [\n  {\"id\": oops}]}").await;
    broken.refused(400, "invalid_request");
    assert_eq!([&broken.json["line"], &broken.json["column"]], [2, 10]);
    api.post(BATCH, format!(r#"{{"documents": {}"#, "[".repeat(2 << 20))).await.expect(400);
    assert_eq!(world.count("jobs").await, 0);

    let deep = format!(r#"[{{"id": "a", "x": {}{}}}]"#, "[".repeat(400_000), "]".repeat(400_000));
    let job = api.upsert("shop", deep).await;
    assert_eq!(job["receipts"][0]["errors"][0]["code"], "document_too_deep");

    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{}/status", served.process.pid()));
        let peak = status.unwrap().split("VmHWM:").nth(1).unwrap().trim_start().to_owned();
        let kilobytes: u64 = peak.split(' ').next().unwrap().parse().unwrap();
        assert!(kilobytes < 128_000, "the server grew to {kilobytes} kB");
    }
}
