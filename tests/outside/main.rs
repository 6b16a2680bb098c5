//! The test suites of two integrations, fetched from PyPI and run unchanged through Penstock.
//!
//! They are a target of their own because Cargo runs one target at a time. They search straight after
//! writing, with timeouts as short as two seconds, which a machine that is busy with the main suite
//! cannot be sure to meet.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[allow(dead_code, unused_imports, reason = "the main suite uses the rest")]
#[path = "../suite/harness/mod.rs"]
mod harness;
mod pytest;

use harness::World;
use pytest::Suite;

const DLT: Suite = Suite {
    // dlt-typesense cannot make a client with typesense 2.1.
    packages: &["dlt-typesense==0.2.0", "dlt==1.31.0", "typesense==2.0.0", "pytest==9.2.0"],
    archive_sha256: "222b86fdea3aff66cb32d82f9b454c931ae56ff6449f6ecba36435faa208b386",
    directory: "tests/integration",
    options: &["-m", "integration"],
};

const LANGCHAIN: Suite = Suite {
    packages: &[
        "langchain-typesense==0.1.1",
        "langchain-core==1.9.8",
        "langchain-tests==1.1.9",
        "typesense==2.1.1",
        "pytest==9.2.0",
        "pytest-asyncio==1.5.0",
    ],
    archive_sha256: "16b9e69ebbe815c5e89c7bebbc6f622f30bcba03907fb84774a31bae71f4a821",
    directory: "tests/integration_tests",
    options: &["-p", "pytest_typesense_node"],
};

/// Of its 84 tests, two need SQLAlchemy and PyArrow, which are not installed.
#[tokio::test]
async fn dlts_suite_passes_wherever_it_does_on_typesense() {
    compare_with_typesense(&World::new().await, DLT, 82).await;
}

/// Of its 35 tests, some search in ways that old releases of Typesense cannot.
#[tokio::test]
async fn langchains_suite_passes_wherever_it_does_on_typesense() {
    let world = World::new().await;
    let fewest_passes = if world.typesense_release().await >= 29 { 35 } else { 33 };
    compare_with_typesense(&world, LANGCHAIN, fewest_passes).await;
}

/// Runs a suite through Penstock. To save time, only the tests that fail there are then run on
/// Typesense itself, where they have to fail too.
async fn compare_with_typesense(world: &World, suite: Suite, fewest_passes: usize) {
    world.start_worker();
    let (penstock, typesense) = (world.api.clone(), world.direct());
    let compare = move || {
        let source = suite.unpack();
        let run = suite.run(&source, &penstock, &[suite.directory]);
        let (passed, failed) = (run.passed(), run.failed());
        println!("{}: {} passed, and these did not: {failed:#?}", suite.packages[0], passed.len());
        if !failed.is_empty() {
            let direct = suite.run(&source, &typesense, &failed);
            assert_eq!(direct.failed(), failed, "some fail only through Penstock:\n{}", run.log);
        }
        assert!(passed.len() >= fewest_passes, "under {fewest_passes} passed:\n{}", run.log);
    };
    tokio::task::spawn_blocking(compare).await.unwrap();
}
