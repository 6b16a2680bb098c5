//! The step of a change to a synonym or a curation, which ends once the live collection has it.

use penstock_domain::{
    collection::Health,
    run::{RuleStage, RuleState, RunState},
};
use penstock_store::runs::{Effect, StepResult};
use penstock_typesense::Error as TypesenseError;

use super::wait;
use crate::{
    collections::{self, Prepared},
    rules,
    turn_context::{Turn, TurnError, TurnResult},
};

pub(super) async fn step(turn: Turn<'_>, state: &mut RuleState) -> TurnResult<StepResult> {
    let apply = async {
        // Waking gives the new collection every rule.
        if turn.live().health == Health::Asleep {
            return Ok(Some(true));
        }
        match collections::prepare_live(turn).await? {
            Prepared::Ready => rules::apply_changes(turn, turn.live()).await.map(Some),
            Prepared::NeedsRebuild(_) => Ok(None),
        }
    };
    match apply.await {
        Ok(Some(true)) => {}
        Ok(Some(false)) => return Ok(StepResult::default()),
        Ok(None) => return Ok(StepResult::pause(wait::POLL_INTERVAL)),
        Err(TurnError::Typesense(TypesenseError::NotFound)) => {
            return collections::confirm_loss(turn).await.map(|()| StepResult::default());
        }
        Err(error) => return Err(error),
    }
    // Each of these was stored with its change before this turn began, so that has been given too.
    let waiting =
        turn.lease.status.runs.iter().filter(|run| matches!(run.state, RunState::Rule(_)));
    *state = RuleState::at(RuleStage::Done);
    Ok(Effect::EndRuleRuns(waiting.map(|run| run.job).collect()).into())
}
