//! Imports and exports of any size.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use reqwest::Method;
use serde_json::json;

use super::{
    DOCUMENTS, SHOP, create_products, json_lines, lines, message, stored_ids, world_with_shop,
};
use crate::harness::{Reply, Served, Setup, World, products};

const IMPORT: &str = "/collections/shop/documents/import";

#[tokio::test]
async fn an_import_past_a_jobs_size_has_a_line_for_each_in_order() {
    let (world, client) = world_with_shop().await;
    let mut documents = products(0..12_000);
    documents[7_000]["price"] = "free".into();
    documents[11_000]["id"] = "p005".into();
    let body = format!("\u{feff}{}\r\n", json_lines(&documents).replace('\n', "\r\n"));
    let send = async || {
        let request =
            client.request(Method::POST, &format!("{IMPORT}?return_id=true&throwOnFail=true"));
        Reply::to(request.header("idempotency-key", "load").body(body.clone())).await
    };
    let (first, retry) = (send().await, send().await);
    assert_eq!(first.header("content-type"), Some("text/plain; charset=utf-8"));
    assert!(first.text == retry.text, "a retry under the same key got another answer");
    let results = lines(&first);
    assert!(
        results.iter().map(|it| &it["id"]).eq(documents
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["id"]))
    );
    let failed = results.iter().enumerate().filter(|(_, result)| result["success"] == false);
    let failed =
        Vec::from_iter(failed.map(|(line, result)| (line, result["code"].as_u64().unwrap())));
    assert_eq!(failed, [(7_000, 400), (11_000, 409)]);
    assert_eq!(stored_ids(&client).await.len(), 11_998);
    // Clients that ignore the lines can still find the invalid document. The repeated id is no fault.
    assert_eq!(world.api.get("/v1/indexes/shop").await.expect(200)["failures"], 1);
}

#[tokio::test]
async fn a_line_that_is_no_document_fails_alone() {
    let (_world, client) = world_with_shop().await;
    let good = |id| json!({"id": id, "title": "Lamp"}).to_string().into_bytes();
    let large = json!({"id": "large", "title": "x".repeat(2 << 20)}).to_string().into_bytes();
    let deep = format!(r#"{{"id":"deep","title":{}1{}}}"#, "[".repeat(99_999), "]".repeat(99_999));
    let bad = [
        b"{\"title\": \"\xff\"}".to_vec(),
        b"{\0".to_vec(),
        b" ".to_vec(),
        large,
        vec![b'{'; 9 << 20],
        deep.into(),
    ];
    let body = [&[good("a")], &bad[..], &[good("b")]].concat().join(&b'\n');
    let request = client.request(Method::POST, &format!("{IMPORT}?dirty_values=coerce_or_drop"));
    let results = lines(&Reply::to(request.body(body)).await);
    let codes = Vec::from_iter(results.iter().map(|result| result["code"].as_u64().unwrap_or(200)));
    assert_eq!(codes, [200, 400, 400, 400, 400, 400, 400, 200]);
    assert!([4, 5].iter().all(|line| results[*line]["error"].as_str().unwrap().contains("1 MiB")));
    assert_eq!(stored_ids(&client).await, ["a", "b"]);
    assert!(lines(&client.post(IMPORT, "").await).is_empty());
}

#[tokio::test]
async fn an_import_past_the_limit_stores_nothing_and_names_the_settings() {
    let world =
        World::with(Setup { api_flags: &["--max-import-mib", "1"], ..Setup::default() }).await;
    let client = world.api.as_typesense_client();
    create_products(&client, "shop").await;
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        let request = client.request(Method::POST, IMPORT).header("content-encoding", "gzip");
        request.body(encoder.finish().unwrap())
    };
    let large = json_lines(&products(0..30_000));
    for request in [gzip(&large), client.request(Method::POST, IMPORT).body(large.clone())] {
        let reply = Reply::to(request).await;
        assert!(
            ["batch_size", "PENSTOCK_MAX_IMPORT_MIB"]
                .iter()
                .all(|it| message(&reply, 413).contains(it))
        );
    }
    assert_eq!(client.get(SHOP).await.expect(200)["num_documents"], 0);
    assert_eq!(lines(&Reply::to(gzip(&json_lines(&products(0..3)))).await).len(), 3);
}

#[tokio::test]
async fn a_quota_that_runs_out_on_the_way_fails_the_request_and_says_how_far_it_came() {
    let (world, client) = world_with_shop().await;
    let plan = "INSERT INTO plans (name, monthly_writes) VALUES ('small', 6000);
                UPDATE organizations SET plan = 'small'";
    world.sql.batch_execute(plan).await.unwrap();
    let reply = client.post(IMPORT, json_lines(&products(0..7_000))).await;
    assert!(message(&reply, 402).contains("the first 5000 lines have been imported"));
    assert_eq!(client.get(SHOP).await.expect(200)["num_documents"], 5_000);
}

/// The most memory that a process has had, in MiB.
#[cfg(target_os = "linux")]
fn peak_memory(served: &Served) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", served.process.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_does_not_grow_with_an_import_or_an_export() {
    let (world, _) = world_with_shop().await;
    let mut command = world.command(&["serve", "--role", "api"]);
    command.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null());
    let served = Served::start(command).await;
    let client = crate::harness::Caller::new(&served.url, &world.api.key);
    let text = "x".repeat(1 << 16);
    let mut peaks = Vec::new();
    for mib in [16, 128] {
        let line = |id| format!("{{\"id\":\"{mib}-{id}\",\"title\":\"{text}\"}}\n");
        let body: String = (0..mib * 16).map(line).collect();
        let imported = client.post(&format!("{IMPORT}?return_doc=true"), body).await;
        let exported = client.get(&format!("{DOCUMENTS}/export")).await;
        assert!(imported.text.len() > mib << 20 && exported.text.len() > mib << 20);
        peaks.push(peak_memory(&served));
    }
    assert!(peaks[1] < peaks[0] + 56, "112 MiB more took the peak from {peaks:?} MiB");
}
