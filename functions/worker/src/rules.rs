//! Makes a collection's synonyms and curations match what PostgreSQL says.

use std::time::Instant;

use penstock_domain::{
    collection::{Collection, Health},
    layout::Layout,
    rule::RuleKind,
};
use penstock_store::catalog::{AppliedRule, RuleRecord};
use penstock_typesense::Error as TypesenseError;

use crate::turn_context::{Turn, TurnResult};

/// Each rule is a call of its own, and the index's writes wait meanwhile.
const RULES_A_STEP: usize = 100;

/// Gives a collection the next of the changes that it lacks. Returns true if it now has them all.
pub(crate) async fn apply_changes(turn: Turn<'_>, collection: &Collection) -> TurnResult<bool> {
    let Turn { worker, lease, deadline } = turn;
    let catalog = &worker.store.catalog;
    let changes =
        catalog.rule_changes(lease.index.id, collection.rules_revision, Some(RULES_A_STEP)).await?;
    if changes.is_empty() {
        return Ok(true);
    }
    turn.typesense(collection).prepare_for_rules(collection.id, deadline).await?;
    let (read, mut applied) = (changes.len(), Vec::new());
    for record in changes {
        applied.push(AppliedRule { refusal: apply(turn, collection, &record).await?, record });
        if is_short_of_time(turn) {
            break;
        }
    }
    catalog.mark_rules_applied(lease, collection.id, &applied).await?;
    Ok(applied.len() == read && read < RULES_A_STEP)
}

/// Returns the reason if the collection cannot take the rule. It then keeps no older form of it.
async fn apply(
    turn: Turn<'_>,
    collection: &Collection,
    record: &RuleRecord,
) -> TurnResult<Option<String>> {
    let (typesense, RuleRecord { kind, id, .. }) = (turn.typesense(collection), record);
    let refusal = match &record.body {
        None => None,
        Some(rule) => {
            match typesense.put_rule(turn.target(collection), rule, turn.deadline).await {
                Err(TypesenseError::BadRequest(reason)) => {
                    Some(format!("{} is not in effect: {reason}", kind.describe(id)))
                }
                outcome => return Ok(outcome.map(|()| None)?),
            }
        }
    };
    typesense.delete_rule(collection.id, (*kind, id), turn.deadline).await?;
    Ok(refusal)
}

/// Compares the live collection's rules with the stored ones, and returns how many differ. Strays are
/// deleted at once, and the others are left for `apply_changes`.
pub(crate) async fn repair(turn: Turn<'_>) -> TurnResult<usize> {
    let (Turn { worker, lease, deadline }, live) = (turn, turn.live());
    turn.probe(live).await?;
    let stored = worker.store.catalog.rule_changes(lease.index.id, 0, None).await?;
    let (mut differing, mut strays) = (Vec::new(), 0);
    for kind in RuleKind::ALL {
        let of_kind = stored.iter().filter(|record| record.kind == kind);
        let (records, rules): (Vec<_>, Vec<_>) =
            of_kind.filter_map(|it| Some((it, it.body.as_ref()?))).unzip();
        let comparison =
            turn.typesense(live).compare_rules(turn.target(live), kind, &rules, deadline).await?;
        // A change that the collection has yet to be given is no fault.
        let found = comparison.differing.iter().map(|place| records[*place]);
        differing.extend(found.filter(|record| record.revision <= live.rules_revision));
        for id in comparison
            .strays
            .iter()
            .take_while(|_| !predates_stored_rules(live) && !is_short_of_time(turn))
        {
            turn.typesense(live).delete_rule_by_stored_id(live.id, (kind, id), deadline).await?;
            strays += 1;
        }
    }
    if !differing.is_empty() {
        worker.store.catalog.resend_rules(lease, &differing).await?;
    }
    Ok(differing.len() + strays)
}

/// Stores the rules that were set directly on the live collection, if it is from before Penstock kept
/// any. A reindex or a sleep would otherwise erase them.
pub(crate) async fn adopt_from_live(turn: Turn<'_>) -> TurnResult {
    let is_in_typesense = !matches!(turn.live().health, Health::Lost | Health::Asleep);
    if !predates_stored_rules(turn.live()) || !is_in_typesense {
        return Ok(());
    }
    turn.reach(turn.live()).await?;
    match turn.typesense(turn.live()).read_rules(turn.live().id, turn.deadline).await {
        Err(TypesenseError::NotFound) => Ok(()),
        rules => Ok(turn.store().catalog.adopt_rules(turn.lease, &rules?).await?),
    }
}

/// Whether a collection was made when setting rules directly in Typesense was the only way.
fn predates_stored_rules(collection: &Collection) -> bool {
    collection.layout == Layout::ExactDigests
}

/// Whether less than half of an import's timeout is left before the turn's deadline.
fn is_short_of_time(turn: Turn<'_>) -> bool {
    Instant::now() + turn.worker.settings.import_timeout / 2 > turn.deadline
}
