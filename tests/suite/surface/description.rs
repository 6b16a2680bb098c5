//! docs/openapi.json and docs/errors.md say what the code does.

use std::{collections::BTreeSet, fs};

use penstock_wire::Refusal;
use serde_json::{Value, json};

use crate::harness::World;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

fn committed() -> String {
    fs::read_to_string(format!("{DOCS}/openapi.json")).unwrap()
}

#[test]
fn the_openapi_file_is_current() {
    let generated = format!("{:#}\n", penstock_api::openapi());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        fs::write(format!("{DOCS}/openapi.json"), &generated).unwrap();
    }
    let update = "UPDATE_OPENAPI=1 cargo test --workspace --test suite openapi_file";
    assert!(committed() == generated, "docs/openapi.json is out of date. Run\n  {update}");
}

#[tokio::test]
async fn the_description_is_served_with_no_key() {
    let reply = World::new().await.api.with_key("").get("/openapi.json").await;
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert!(reply.text == committed());
}

#[tokio::test]
async fn every_search_parameter_that_is_described_is_allowed() {
    let api = World::new().await.api;
    api.create_products("products").await;
    let description = penstock_api::openapi();
    let described = description["components"]["schemas"]["Search"]["properties"].as_object();
    let names = described.unwrap().keys().map(String::as_str);
    for name in names.chain(["unheard_of"]) {
        let reply = api.post("/v1/indexes/products/search", json!({name: "1"})).await;
        assert_eq!(reply.text.contains("does not allow"), name == "unheard_of", "{}", reply.text);
    }
}

#[test]
fn the_table_of_errors_has_every_code_and_no_other() {
    let schemas = &penstock_api::openapi()["components"]["schemas"];
    let codes = |name: &str| schemas[name]["enum"].as_array().unwrap().clone();
    let refusal = |name: Value| {
        let refusal = serde_json::from_value::<Refusal>(name.clone()).unwrap();
        let (status, code) = (refusal.status(), refusal.code());
        assert_eq!(name, code);
        (code.to_owned(), status.to_string())
    };
    let failure = |name: Value| (name.as_str().unwrap().to_owned(), "failure".to_owned());
    let refusals = codes("Refusal").into_iter().map(refusal);
    let real: BTreeSet<_> = refusals.chain(codes("FailureCode").into_iter().map(failure)).collect();

    let table = fs::read_to_string(format!("{DOCS}/errors.md")).unwrap();
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let ["", code, place, cause, remedy, ""] = cells[..] else { panic!("{line}") };
        assert!(!cause.is_empty() && !remedy.is_empty(), "{line}");
        let place =
            if matches!(place, "receipt" | "job" | "receipt, job") { "failure" } else { place };
        (code.trim_matches('`').to_owned(), place.to_owned())
    };
    let listed: BTreeSet<_> = table.lines().filter(|l| l.starts_with("| `")).map(row).collect();
    let differing: Vec<_> = real.symmetric_difference(&listed).collect();
    assert!(differing.is_empty(), "docs/errors.md and the code differ on {differing:?}");
}
