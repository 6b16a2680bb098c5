//! No value, in any place that the OpenAPI description names, draws a 500 or stops the worker.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Reply, World};

/// What PostgreSQL, Typesense or a conversion on the way there is known to choke on.
fn odd_values() -> Vec<Value> {
    let texts = [
        "\0",
        "a\0b",
        "https://a\0.example",
        "name:a\0",
        "",
        "-9999-01-01T00:00:00Z",
        "+262142-12-31T23:59:60Z",
        "NaN",
    ];
    let numbers = [json!(-1), json!(i32::MAX), json!(u32::MAX), json!(i64::MIN), json!(1e300)];
    texts.into_iter().map(Value::from).chain(numbers).collect()
}

/// Copies of `value` with `odd` in the place of one part, or as one more key.
fn spoiled(value: &Value, odd: &Value) -> Vec<Value> {
    let places: Vec<String> = match value {
        Value::Object(entries) => entries.keys().map(|key| format!("/{key}")).collect(),
        Value::Array(items) => (0..items.len()).map(|place| format!("/{place}")).collect(),
        _ => return vec![odd.clone()],
    };
    let mut copies = Vec::new();
    for place in places {
        for part in spoiled(value.pointer(&place).unwrap(), odd) {
            let mut copy = value.clone();
            *copy.pointer_mut(&place).unwrap() = part;
            copies.push(copy);
        }
    }
    copies.extend(odd.as_str().filter(|_| value.is_object()).map(|key| with(value, key, odd)));
    copies
}

fn with(object: &Value, key: &str, value: &Value) -> Value {
    let mut copy = object.clone();
    copy[key] = value.clone();
    copy
}

/// The example spoiled, and then with each property that the example leaves out.
fn bodies(description: &Value, operation: &Value, odd: &Value) -> Vec<Value> {
    let content = &operation["requestBody"]["content"]["application/json"];
    let Some(reference) = content["schema"]["$ref"].as_str() else { return Vec::new() };
    let properties = description.pointer(&reference[1..]).unwrap()["properties"].as_object();
    let example = &content["example"];
    let others = properties.unwrap().iter().filter(|(name, _)| example.get(name).is_none());
    let others = others.map(|(name, schema)| match schema.get("items") {
        Some(_) => with(example, name, &json!([odd])),
        None => with(example, name, odd),
    });
    spoiled(example, odd).into_iter().chain(others).collect()
}

#[tokio::test]
async fn odd_values_are_stored_or_refused() {
    let world = World::new().await;
    let (api, description) = (&world.api, penstock_api::openapi());
    api.create_index(
        "sample",
        json!([{"name": "name", "type": "string"}, {"name": "price", "type": "float"}]),
    )
    .await;
    let job = api.upsert("sample", json!([{"id": "oar-1", "name": "Oar", "price": 1}])).await;
    world.drain().await;

    let mut requests = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let known =
                path.replace("{index}", "sample").replace("documents/{id}", "documents/oar-1");
            let known = known.replace("{id}", job["jobId"].as_str().unwrap());
            let example = &operation["requestBody"]["content"]["application/json"]["example"];
            let request = |path: &str, body: &Value| api.request(method.clone(), path).json(body);
            for name in ["{index}", "{id}"].into_iter().filter(|name| path.contains(name)) {
                let path = path.replace(name, "a%00b").replace("{index}", "sample");
                requests.push((example.clone(), request(&path, example)));
            }
            for odd in odd_values() {
                let text = odd.as_str().map_or(odd.to_string(), str::to_owned);
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
                    let query = [(parameter["name"].as_str().unwrap(), &text)];
                    requests.push((example.clone(), request(&known, example).query(&query)));
                }
                for body in bodies(&description, operation, &odd) {
                    requests.push((body.clone(), request(&known, &body)));
                }
            }
        }
    }

    let mut taken = 0;
    for (body, request) in requests {
        let url = request.try_clone().unwrap().build().unwrap().url().clone();
        let reply = Reply::to(request).await;
        assert!(reply.status < 500, "{url} {body}: {}", reply.text);
        taken += usize::from(reply.status < 300);
    }
    assert!(taken > 100, "only {taken} requests got past the checks");
    world.drain().await;
    let index = api.get("/v1/indexes/sample").await.expect(200);
    assert_eq!((&index["backlog"], &index["lastError"]), (&json!(0), &Value::Null));
}

#[tokio::test]
async fn numbers_that_typesense_would_never_answer_are_refused() {
    let world = World::new().await;
    let fields =
        json!([{"name": "box", "type": "object"}, {"name": "v", "type": "float[]", "numDim": 2}]);
    world.api.create_index("boxes", fields).await;
    world.api.upsert("boxes", json!([{"id": "1", "box": {"depth": 7}, "v": [1, 2]}])).await;
    world.drain().await;
    for (name, template) in [
        ("per_page", "#"),
        ("num_typos", "1, #"),
        ("filter_by", "box.depth:>#"),
        ("filter_by", "box.depth:[-#..9]"),
        ("vector_query", "v:([1, 2], k:#)"),
    ] {
        let search = |number: &str| json!({name: template.replace('#', number)});
        assert_eq!(world.api.search("boxes", search("1")).await["found"], 1, "{name}");
        let reply = world.api.post("/v1/indexes/boxes/search", search(&"9".repeat(23))).await;
        assert!(reply.refused(400, "invalid_request").starts_with(name), "{}", reply.text);
    }
}
