//! Sends the same random calls to Typesense and to Penstock, and compares every answer.
//!
//! Penstock's worker runs only at the end, so its answers all come from PostgreSQL.

use rand::{SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    lines,
    random_calls::{Call, Sequence},
    search, unique_name,
};
use crate::harness::{Reply, World};

const CALLS: usize = 80;

#[tokio::test]
async fn random_calls_get_typesenses_answers_and_leave_its_contents() {
    let sequences = std::env::var("DIFFERENTIAL_SEQUENCES").map_or(12, |it| it.parse().unwrap());
    let world = World::new().await;
    let (ours, theirs) = (world.api.as_typesense_client(), world.direct());
    let (release, mut statuses) = (world.typesense_release().await, Vec::new());
    for seed in 0..sequences {
        let name = unique_name("Shop.v2 é_");
        let mut sequence = Sequence::new(StdRng::seed_from_u64(seed), release, name);
        let mut calls = Vec::from(sequence.start());
        calls.extend((0..CALLS).map(|_| sequence.next_call()));
        let export = format!("{}/documents/export", sequence.collection());
        calls.push(Call { method: Method::GET, path: export.clone(), body: String::new() });
        for call in calls {
            let Call { method, path, body } = &call;
            let expected = theirs.send(method.clone(), path, body).await;
            let actual = ours.send(method.clone(), path, body).await;
            statuses.push(actual.status);
            let [actual, expected] = [actual, expected].map(|it| comparable(&call, &it, release));
            assert!(
                actual == expected,
                "seed {seed}: {call:?}\nPenstock:  {actual}\nTypesense: {expected}"
            );
        }

        world.drain().await;
        let answer = search(&ours, &sequence.name, "per_page=250").await.expect(200);
        let hits = answer["hits"].as_array().unwrap().iter().map(|hit| hit["document"].clone());
        assert_eq!(
            sorted(hits.collect(), "id"),
            exported(&theirs.get(&export).await),
            "seed {seed}"
        );
        theirs.delete(&sequence.alias()).await;
        theirs.delete(&sequence.collection()).await.expect(200);
    }
    for status in [200, 201, 400, 404, 409] {
        assert!(statuses.contains(&status), "no call got {status}");
    }
}

fn sorted(mut items: Vec<Value>, key: &str) -> Vec<Value> {
    items.sort_by_key(|item| item.get(key).unwrap_or(item).to_string());
    items
}

/// Release 0.24 exports its own list of flattened keys too.
fn exported(reply: &Reply) -> Vec<Value> {
    let mut documents = lines(reply);
    documents.iter_mut().filter_map(Value::as_object_mut).for_each(|it| drop(it.remove(".flat")));
    sorted(documents, "id")
}

/// An answer without what is meant to differ, and without what release 0.24 has in an older form.
fn comparable(call: &Call, reply: &Reply, release: u32) -> Value {
    let is_old = release < 27;
    let is_about_a_document = call.path.contains("/documents");
    let body = match reply.status {
        404 | 409 if is_about_a_document => reply.json.clone(),
        // Of several things that are wrong with a request, each may name another, in its own words.
        400.. => json!({"has a message": reply.json["message"].is_string()}),
        _ if call.path.contains("/import") => {
            assert!(reply.header("content-type").unwrap().starts_with("text/plain"));
            lines(reply).into_iter().map(|line| comparable_result(line, is_old)).collect()
        }
        _ if call.path.contains("/export") => exported(reply).into(),
        _ if is_about_a_document => sort_lists(reply.json.clone(), &["ids", "documents"], "id"),
        _ => comparable_settings(reply.json.clone(), is_old),
    };
    let is_old_patch = is_old && call.method == Method::PATCH && reply.status == 201;
    json!([if is_old_patch { 200 } else { reply.status }, body])
}

fn comparable_result(mut line: Value, is_old: bool) -> Value {
    // Typesense echoes the nulls of a document that replaces another, though it stores none.
    if let Some(Value::Object(document)) = line.get_mut("document") {
        document.retain(|_, value| !value.is_null());
    }
    if line["code"] == 400 {
        line["error"] = line["error"].is_string().into();
        // For a line that is no JSON, Typesense gives the id of the line before.
        line["id"] = Value::Null;
    }
    if is_old && line["success"] == false {
        line.as_object_mut().unwrap().retain(|key, _| key != "document" && key != "id");
    }
    line
}

/// A collection, an alteration, an alias, a rule, or a list of rules.
fn comparable_settings(answer: Value, is_old: bool) -> Value {
    let mut answer =
        sort_lists(sort_lists(answer, &["synonyms", "overrides"], "id"), &["fields"], "name");
    let object = answer.as_object_mut().unwrap();
    object.retain(|key, _| !["created_at", "synonym_sets", "curation_sets"].contains(&&**key));
    let Some(Value::Array(fields)) = object.get_mut("fields") else { return answer };
    // Under `auto`, Typesense makes fields of an increment's own keys.
    fields.retain(|field| !field["name"].as_str().unwrap().starts_with("$operations"));
    for field in fields.iter_mut().filter_map(Value::as_object_mut) {
        let is_newer = |key: &str| ["stem", "stem_dictionary", "store"].contains(&key);
        // Typesense also echoes its own bookkeeping in the answer to an alteration.
        let shown =
            ["name", "type", "drop", "facet", "index", "infix", "locale", "optional", "sort"];
        field.retain(|key, _| shown.contains(&&**key) || is_newer(key) && !is_old);
    }
    answer
}

fn sort_lists(mut answer: Value, lists: &[&str], key: &str) -> Value {
    for list in lists {
        if let Some(Value::Array(items)) = answer.get_mut(list) {
            *items = sorted(std::mem::take(items), key);
        }
    }
    answer
}
