use chrono::TimeDelta;
use penstock_wire::{CollectionId, Findings, JobId};
use proptest::prelude::*;

use super::*;
use crate::{
    run::{Cursor, ReindexStage, ReindexState, RunState},
    testing::seeded,
};

/// A reindex in this stage, whose next step is due this many seconds from now.
fn run(stage: ReindexStage, due_in: i64) -> Run {
    let state = RunState::Reindex(ReindexState {
        cursor: Cursor::new(stage, 0),
        collection: CollectionId::generate(),
        force: false,
        dry_run: false,
        findings: Findings::default(),
        restarts: 0,
        purpose: Default::default(),
    });
    let due_at = DateTime::UNIX_EPOCH + TimeDelta::seconds(due_in);
    Run { job: JobId::generate(), state, due_at, attempts: 0, revision: 0 }
}

fn status(health: Health, runs: Vec<Run>) -> IndexStatus {
    let now = DateTime::UNIX_EPOCH;
    IndexStatus {
        now,
        deleted: false,
        paused: false,
        cluster_is_down: false,
        health,
        writes_due: true,
        run_had_last_turn: false,
        runs,
    }
}

#[test]
fn a_deleted_index_is_only_removed() {
    let deleted =
        IndexStatus { deleted: true, ..status(Health::Lost, vec![run(ReindexStage::Copy, 0)]) };
    assert!(matches!(deleted.next_action(), Action::RemoveIndex));
}

#[test]
fn a_reindex_that_has_switched_does_not_count_as_a_rebuild() {
    for health in [Health::Lost, Health::Flawed] {
        let switched = status(health, vec![run(ReindexStage::Report, 0)]);
        assert!(matches!(switched.next_action(), Action::StartRebuild));
    }
}

#[test]
fn a_lost_collection_waits_for_its_rebuild_and_a_flawed_one_takes_writes_meanwhile() {
    let pausing = |health| status(health, vec![run(ReindexStage::Copy, 5)]);
    assert!(matches!(pausing(Health::Lost).next_action(), Action::AwaitRebuild));
    assert!(matches!(pausing(Health::Flawed).next_action(), Action::Write));
}

#[test]
fn a_paused_index_does_nothing_but_can_still_be_removed() {
    let paused =
        IndexStatus { paused: true, ..status(Health::Lost, vec![run(ReindexStage::Copy, 0)]) };
    assert!(matches!(paused.next_action(), Action::AwaitResume));
    assert!(matches!(IndexStatus { deleted: true, ..paused }.next_action(), Action::RemoveIndex));
}

#[test]
fn while_its_cluster_is_down_a_build_has_every_turn() {
    let building = status(Health::Ready, vec![run(ReindexStage::Copy, 0)]);
    let building = IndexStatus { run_had_last_turn: true, ..building };
    assert!(matches!(building.next_action(), Action::Write));
    assert!(matches!(
        IndexStatus { cluster_is_down: true, ..building }.next_action(),
        Action::Step(_)
    ));
}

fn any_status() -> impl Strategy<Value = IndexStatus> {
    let health = prop::sample::select(vec![
        Health::New,
        Health::Ready,
        Health::Flawed,
        Health::Lost,
        Health::Asleep,
    ]);
    let others = prop::collection::vec(-5..5_i64, 0..4);
    (health, prop::option::of(-5..5_i64), others, any::<[bool; 2]>()).prop_map(
        |(health, building, others, [writes_due, run_had_last_turn])| {
            let others = others.into_iter().map(|due_in| run(ReindexStage::Wait, due_in));
            let runs = others.chain(building.map(|due_in| run(ReindexStage::Copy, due_in)));
            IndexStatus { writes_due, run_had_last_turn, ..status(health, runs.collect()) }
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_run_steps_early_and_nothing_is_sent_to_a_lost_collection(status in any_status()) {
        match status.next_action() {
            Action::Step(run) => {
                prop_assert!(run.due_at <= status.now);
                prop_assert!(status.health != Health::Lost || run.state.building().is_some());
            }
            Action::Write => prop_assert_ne!(status.health, Health::Lost),
            _ => prop_assert!(matches!(status.health, Health::Lost | Health::Flawed)),
        }
    }

    /// Writes and runs that never run out of work, as under a load that outpaces the worker.
    #[test]
    fn writes_get_every_second_turn_and_no_due_run_is_passed_over(status in any_status()) {
        let mut status = IndexStatus { health: Health::Ready, writes_due: true, ..status };
        let mut waiting: Vec<_> = status.runs.iter().filter(|it| it.due_at <= status.now).map(|it| it.job).collect();
        for _ in 0..2 * waiting.len() {
            let stepped = if let Action::Step(run) = status.next_action() { Some(run.job) } else { None };
            prop_assert!(!(stepped.is_some() && status.run_had_last_turn));
            status.now += TimeDelta::milliseconds(1);
            status.run_had_last_turn = stepped.is_some();
            waiting.retain(|job| Some(*job) != stepped);
            for run in status.runs.iter_mut().filter(|run| Some(run.job) == stepped) {
                run.due_at = status.now;
            }
        }
        prop_assert_eq!(waiting, []);
    }
}
