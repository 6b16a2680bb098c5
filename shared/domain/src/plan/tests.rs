use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{testing::seeded, write::Submitted};

type Store = HashMap<DocumentId, Stored>;

fn submit(operation: Operation, json: Value) -> Submitted<'static> {
    Submitted::new(operation, None, json.to_string())
}

/// Plans one request and stores its documents. The worker then catches up, unless it `lags`.
fn accept(store: &mut Store, request: &[Submitted], lags: bool) -> WritePlan {
    let schema = Schema::default();
    let writes = request.iter().map(|write| Write::read(write, &schema)).collect();
    let plan = plan(&schema, writes, store.clone()).expect("the patches are small");
    for planned in &plan.documents {
        assert_eq!(planned.is_new, !store.contains_key(&planned.id));
        let state = store.entry(planned.id.clone()).or_default();
        (state.hash, state.body) = planned.document.clone().map(|it| (it.hash, it.body)).unzip();
        state.version = planned.version;
        state.unprojected |= lags && planned.changed_by.is_some();
    }
    plan
}

fn results(plan: &WritePlan) -> Vec<Option<WriteResult>> {
    plan.writes.iter().map(|write| write.outcome.result()).collect()
}

/// Each id's body and version.
fn contents(store: &Store) -> HashMap<&DocumentId, (Option<&str>, Option<i64>)> {
    let known = store.iter().filter(|(_, it)| it.body.is_some() || it.version.is_some());
    known.map(|(id, state)| (id, (state.body.as_deref(), state.version))).collect()
}

#[test]
fn each_write_sees_those_before_it_in_the_request() {
    use WriteResult::{Created, Deleted, Stale, Unchanged, Updated};
    let request = [
        submit(Operation::Patch, json!({"id": "a", "n": 1})),
        submit(Operation::Upsert, json!({"id": "a", "n": 1, "_version": 5})),
        submit(Operation::Create, json!({"id": "a"})),
        submit(Operation::Patch, json!({"id": "a", "n": 1})),
        submit(Operation::Patch, json!({"id": "a", "n": 2})),
        submit(Operation::Delete, json!({"id": "a", "_version": 4})),
        submit(Operation::Delete, json!("a")),
    ];
    let plan = accept(&mut Store::new(), &request, false);
    let expected =
        [None, Some(Created), None, Some(Unchanged), Some(Updated), Some(Stale), Some(Deleted)];
    assert_eq!(results(&plan), expected);
    assert_eq!((plan.growth, plan.paid_writes(), plan.documents[0].changed_by), (0, 2, Some(6)));
}

#[test]
fn an_unchanged_write_is_complete_only_if_typesense_holds_the_document() {
    let request = [submit(Operation::Upsert, json!({"id": "a"}))];
    for (lags, queued) in [(false, 0), (true, 1)] {
        let mut store = Store::new();
        accept(&mut store, &request, lags);
        assert_eq!(accept(&mut store, &request, lags).queued().count(), queued);
    }
}

#[test]
fn a_failed_write_is_superseded_by_a_later_one_unless_its_version_is_higher() {
    let superseded = |failed_version: i64| {
        let request = [
            submit(Operation::Patch, json!({"id": "a", "_version": failed_version})),
            submit(Operation::Upsert, json!({"id": "a", "_version": 5})),
        ];
        let plan = accept(&mut Store::new(), &request, false);
        matches!(plan.writes[0].outcome, Outcome::Failed { superseded: true, .. })
    };
    assert_eq!([4, 5, 6].map(superseded), [true, true, false]);
}

#[test]
fn a_resend_is_queued_and_stores_nothing() {
    let id = DocumentId::trusted("a".to_owned());
    let plan = plan(&Schema::default(), vec![Write::resend(&id)], Store::new()).expect("no patch");
    assert_eq!((plan.queued().count(), plan.documents.len(), plan.supersedes.len()), (1, 0, 0));
}

/// Writes of every kind to three ids, with and without versions, some of them invalid.
fn any_write() -> impl Strategy<Value = Submitted<'static>> {
    use Operation::{Create, Delete, Patch, PatchOrCreate, Upsert};
    let operation = prop::sample::select(vec![Upsert, Create, Patch, PatchOrCreate, Delete]);
    let value = prop::option::of(0..3);
    (operation, "[abc]?", "[xy]", value, prop::option::of(0..6)).prop_map(
        |(operation, id, key, value, version)| {
            submit(operation, json!({"id": id, key: value, "_version": version}))
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn splitting_a_request_changes_no_result_and_no_document(
        writes in prop::collection::vec(any_write(), 0..30),
        size in 1..6_usize,
    ) {
        let (mut whole, mut split) = (Store::new(), Store::new());
        let plan = accept(&mut whole, &writes, true);
        let parts: Vec<_> = writes.chunks(size).map(|part| accept(&mut split, part, true)).collect();
        prop_assert_eq!(results(&plan), parts.iter().flat_map(results).collect::<Vec<_>>());
        prop_assert_eq!(contents(&whole), contents(&split));
        let stored = whole.values().filter(|state| state.hash.is_some()).count() as i64;
        prop_assert_eq!((plan.growth, parts.iter().map(|part| part.growth).sum()), (stored, stored));
    }

    #[test]
    fn the_write_that_changes_a_document_is_always_queued(
        earlier in prop::collection::vec(any_write(), 0..10),
        writes in prop::collection::vec(any_write(), 0..20),
    ) {
        let mut store = Store::new();
        accept(&mut store, &earlier, false);
        let before = store.clone();
        let plan = accept(&mut store, &writes, false);
        for (id, state) in store.iter().filter(|(id, it)| it.hash != before.get(id).and_then(|it| it.hash)) {
            let planned = plan.documents.iter().find(|planned| planned.id == *id);
            let position = planned.and_then(|planned| planned.changed_by);
            prop_assert!(plan.queued().any(|queued| (Some(queued.0), queued.1) == (position, id)), "{state:?}");
        }
    }

    #[test]
    fn the_highest_version_wins_in_any_order(
        order in Just(Vec::from_iter(0..8_i64)).prop_shuffle(),
        deletes in any::<[bool; 8]>(),
    ) {
        let mut store = Store::new();
        for version in order {
            let operation = if deletes[version as usize] { Operation::Delete } else { Operation::Upsert };
            accept(&mut store, &[submit(operation, json!({"id": "a", "n": version, "_version": version}))], false);
        }
        let expected = ((!deletes[7]).then_some(r#"{"id":"a","n":7}"#), Some(7));
        prop_assert_eq!(contents(&store).into_values().collect::<Vec<_>>(), [expected]);
    }
}
