//! Options, rules, settings and hidden fields from the command, and so through the Rust client.

use std::fs;

use serde_json::{Value, json};

use super::*;

/// Runs the command, which has to succeed, and returns all that it prints.
async fn run(world: &World, arguments: &[&str]) -> String {
    let output = world.cli(arguments).await;
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{arguments:?}: {text}");
    text
}

async fn run_line(world: &World, line: &str) -> String {
    run(world, &Vec::from_iter(line.split(' '))).await
}

#[tokio::test]
async fn an_import_picks_locales_and_takes_options() {
    let (world, folder) = (World::new().await, tempfile::tempdir().unwrap());
    world.start_worker();
    let file = folder.path().join("shop.csv");
    let rows = "id,name,city,mpn,pop,categories.lvl0\n1,无线蓝牙耳机降噪,МОСКВА,K83913.39F29,5,Audio\n\
                2,Anti-theft lock,Paris,BK-1,9,Home\n3,C++ primer,Paris,BK-2,1,Home\n4,C# in depth,Oslo,BK-3,2,Home\n";
    fs::write(&file, rows).unwrap();
    let options = "-i shop --field mpn:string:infix --field categories.lvl0:string --symbols-to-index +# --default-sorting-field pop";
    let printed = run_line(&world, &format!("import {} {options}", file.display())).await;
    assert!(
        printed.contains("name gets the locale zh") && printed.contains("city gets the locale ru"),
        "{printed}"
    );
    for (q, expected) in
        [("耳机", "1"), ("москва", "1"), ("theft", "2"), ("anti-theft", "2"), ("*", "2 1 4 3")]
    {
        assert_eq!(hits(&world.api, json!({"q": q, "num_typos": 0})).await, expected, "{q}");
    }
    assert_eq!(
        hits(&world.api, json!({"q": "39f29", "query_by": "mpn", "infix": "fallback"})).await,
        "1"
    );
    assert_eq!(matching(&world, "categories.lvl0:=Audio").await, "1");

    run_line(&world, &format!("import {} {options}", file.display())).await;
    let other = world
        .cli(&["import", file.to_str().unwrap(), "-i", "shop", "--token-separators", "_"])
        .await;
    assert!(String::from_utf8_lossy(&other.stderr).contains("other options"));
    run(
        &world,
        &["reindex", "-i", "shop", "--default-sorting-field", "", "--token-separators", "-_"],
    )
    .await;
    assert!(
        run_line(&world, "index show shop").await.contains("Options: separators=-_, symbols=+#\n")
    );
}

#[tokio::test]
async fn a_schema_file_from_typesense_or_from_the_command_is_taken_whole() {
    let (world, folder) = (World::new().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("schema.json");
    let mut schema = json!({
        "name": "plain", "created_at": 1, "num_documents": 0, "enable_nested_fields": false,
        "default_sorting_field": "pop", "symbols_to_index": ["+"], "token_separators": [],
        "fields": [{"name": "pop", "type": "int32", "index": true, "locale": "", "stem_dictionary": "", "store": true}],
    });
    for slug in ["first", "second"] {
        fs::write(&file, schema.to_string()).unwrap();
        let created =
            run_line(&world, &format!("index create {slug} --json --schema {}", file.display()))
                .await;
        schema = serde_json::from_str(&created).unwrap();
        let options = ["defaultSortingField", "symbolsToIndex", "tokenSeparators"]
            .map(|key| schema[key].clone());
        assert_eq!(options, [json!("pop"), json!(["+"]), json!([])]);
    }
    fs::write(&file, r#"{"fields": [], "token_seperators": ["-"]}"#).unwrap();
    let misspelt =
        world.cli(&["index", "create", "third", "--schema", file.to_str().unwrap()]).await;
    assert!(String::from_utf8_lossy(&misspelt.stderr).contains("token_seperators"));
}

#[tokio::test]
async fn rules_settings_and_hidden_fields_are_managed() {
    let fields = json!([{"name": "name", "type": "string"}]);
    let world = shop(
        fields,
        json!([{"id": "a", "name": "Sofa", "cost": 1}, {"id": "b:1", "name": "Lamp"}]),
    )
    .await;
    world.start_worker();
    for line in [
        "synonym put seats -i shop sofa couch",
        "curation put first -i shop --query couch --pin b:1:1",
        "stopwords put common the",
        "preset put storefront stopwords=common drop_tokens_threshold=0",
    ] {
        run_line(&world, line).await;
    }
    let search = json!({"q": "the couch", "preset": "storefront"});
    assert_eq!(hits(&world.api, search.clone()).await, "b:1 a");
    for (line, expected) in [
        ("synonym list -i shop", "sofa = couch"),
        ("curation list -i shop", "for couch; pins b:1:1"),
        ("stopwords list", "common"),
        ("preset show storefront", "drop_tokens_threshold"),
    ] {
        assert!(run_line(&world, line).await.contains(expected), "{line}");
    }

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("curation.json");
    fs::write(&file, run_line(&world, "curation show first -i shop").await).unwrap();
    run_line(&world, "curation delete first -i shop").await;
    assert_eq!(hits(&world.api, search.clone()).await, "a");
    run_line(&world, &format!("curation put again -i shop --file {}", file.display())).await;
    run_line(&world, "synonym delete seats -i shop").await;
    assert_eq!(hits(&world.api, search).await, "b:1");

    for (line, key) in [("key create Shop --scope search", "key"), ("key token -i shop", "token")] {
        let output = world
            .cli(&Vec::from_iter(line.split(' ').chain(["--hide", "cost,name", "--json"])))
            .await;
        let created: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            world.api.with_key(created[key].as_str().unwrap()).searchable("shop").await[0],
            json!({"id": "a"})
        );
    }
}
