//! The real model, as a user meets it.

use std::{fs, path::Path};

use serde_json::Value;

use crate::harness::{Served, eventually, penstock};

const PRODUCTS: &str = "\
id,name,description
1,Cast iron skillet,A heavy pan for searing steak
2,Folding umbrella,Compact canopy against rain showers
3,Wool mittens,Knitted gloves for freezing days
4,Wireless headphones,Over-ear audio with noise cancelling
5,Garden spade,Steel blade for digging soil
";

/// Runs the command as one would after loading the env file.
fn run(home: &Path, arguments: &[&str]) -> String {
    let env = fs::read_to_string(home.join(".penstock/env")).unwrap();
    let mut command = penstock(arguments);
    command.current_dir(home).envs(env.lines().filter_map(|line| line.split_once('=')));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!String::from_utf8_lossy(&output.stderr).contains("in no record"));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_query_that_shares_no_word_with_a_product_finds_it_first() {
    // On a new machine this is the download, which may outlast the wait for a server.
    drop(penstock_stack::Embedder::start(&penstock_stack::Dir::temporary().unwrap()).unwrap());

    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let mut command = penstock(&["dev", "--embeddings"]);
    command.current_dir(home).stdout(fs::File::create(home.join("out")).unwrap());
    let _served = Served::start(command).await;
    let printed = || fs::read_to_string(home.join("out")).unwrap();
    eventually("the welcome is printed", async || printed().contains("Ctrl-C")).await;
    assert!(printed().contains("Cast iron skillet"), "{}", printed());

    fs::write(home.join("products.csv"), PRODUCTS).unwrap();
    run(home, &["import", "products.csv", "--index", "shop", "--embed", "name,description"]);
    for (query, id) in [("listen to music", "4"), ("keep my hands warm", "3"), ("cookware", "1")] {
        let product = PRODUCTS.lines().find(|line| line.starts_with(id)).unwrap().to_lowercase();
        assert!(query.split(' ').all(|word| !product.contains(word)), "{query}");
        let found =
            run(home, &["search", query, "-i", "shop", "--query-by", "embedding", "--json"]);
        let found: Value = serde_json::from_str(&found).unwrap();
        assert_eq!(found["hits"][0]["document"]["id"], id, "{query}");
    }
}
