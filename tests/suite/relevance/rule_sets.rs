//! From release 30, rules are items of sets. A stand-in answers here as that release's manual says,
//! so this runs on any server. On a real 30, the tests in `rules` go the same way.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use penstock_domain::{
    layout::Layout,
    rule::{Rule, RuleKind},
    schema::Schema,
};
use penstock_typesense::{Target, Typesense};
use penstock_wire::{CollectionId, OrganizationId};
use serde_json::{Map, Value, json};

use crate::harness::{Call, Fault, Proxy, secret, settings, shared_typesense};

/// One collection's keys that name its sets, and each set's items under its path.
#[derive(Default)]
struct Release30 {
    collection: Map<String, Value>,
    sets: Map<String, Value>,
}

impl Release30 {
    fn answer(&mut self, call: &Call) -> Option<Value> {
        let mut body: Value = serde_json::from_slice(&call.body).unwrap_or_default();
        let path = call.path.split('?').next()?;
        let (set, item) = path.split_once("/items/").unwrap_or((path, ""));
        match (call.method.as_str(), path.split('/').nth(1)?, item) {
            ("GET", "debug", _) => return Some(json!({"version": "30.0"})),
            ("GET", "collections", _) => return Some(self.collection.clone().into()),
            ("PATCH", "collections", _) => self.collection.extend(body.as_object()?.clone()),
            ("DELETE", "collections", _) => self.collection.clear(),
            ("GET", _, "") => return Some(json!({"items": self.sets.get(set)?})),
            ("PUT", _, "") => drop(self.sets.insert(set.to_owned(), body["items"].take())),
            ("DELETE", _, "") => drop(self.sets.remove(set)?),
            (method, _, id) => {
                let items = self.sets.get_mut(set)?.as_array_mut()?;
                items.retain(|item| item["id"] != id);
                if method == "PUT" {
                    body["id"] = id.into();
                    items.push(body);
                }
            }
        }
        Some(json!({}))
    }
}

#[tokio::test]
async fn a_collection_has_sets_of_its_own_which_go_with_it() {
    let (proxy, server) =
        (Proxy::start(shared_typesense().url()).await, Arc::<Mutex<Release30>>::default());
    let scripted = server.clone();
    proxy.script(move |call| {
        scripted.lock().unwrap().answer(call).map_or(Fault::Status(404), Fault::Answer)
    });
    let typesense =
        Typesense::new(secret("unused"), &settings(&["--typesense-url", &proxy.url])).unwrap();
    let (collection, schema) = (CollectionId::generate(), Schema::default());
    let tenant = OrganizationId::generate();
    let target = Target { collection, tenant, schema: &schema, layout: Layout::LATEST };
    let deadline = Instant::now() + Duration::from_secs(60);
    let pin =
        json!({"id": "first", "rule": {"query": "a", "match": "exact"}, "excludes": [{"id": "b"}]});
    let rules = [
        json!({"synonym": {"id": "seats", "synonyms": ["sofa", "couch"]}}),
        json!({"curation": pin}),
    ]
    .map(|rule| serde_json::from_value::<Rule>(rule).unwrap());
    let differing = async |rule: &Rule| {
        typesense.compare_rules(target, rule.kind(), &[rule], deadline).await.unwrap().differing
    };

    for rule in &rules {
        assert_eq!(differing(rule).await, [0]);
        typesense.prepare_for_rules(collection, deadline).await.unwrap();
        typesense.put_rule(target, rule, deadline).await.unwrap();
    }
    for rule in &rules {
        assert!(differing(rule).await.is_empty(), "preparing again must not empty a set");
    }
    let attached = json!({
        "synonym_sets": [format!("{collection}_synonyms_index")],
        "curation_sets": [format!("{collection}_curations_index")],
    });
    assert_eq!(Value::from(server.lock().unwrap().collection.clone()), attached);

    typesense.delete_rule(collection, (RuleKind::Synonym, "seats"), deadline).await.unwrap();
    assert_eq!(differing(&rules[0]).await, [0]);
    typesense.drop_collection(collection, deadline).await.unwrap();
    assert!(server.lock().unwrap().sets.is_empty());
}
