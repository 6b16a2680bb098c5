use chrono::DateTime;
use penstock_wire::JobId;

use super::*;
use crate::queue::{BatchDocument, Lane, QueuedWrite, Repair};

fn receipt(position: i32) -> ReceiptId {
    ReceiptId { job: JobId(Default::default()), position }
}

fn write(position: i32) -> Source {
    let (receipt, queued_at) = (receipt(position), DateTime::UNIX_EPOCH);
    Source::Write(QueuedWrite {
        receipt,
        lane: Lane::Small,
        queued_at,
        deferred: false,
        first_position: 0,
        awaited_by: None,
    })
}

fn late_import(passes: i16) -> Source {
    Source::Repair(Repair { reason: RepairReason::LateImport, passes, revision: 0 })
}

/// Settles these tasks of one document, whose request got no answer, and gives `check` the result.
fn settle(
    sources: &[Source],
    rejected: bool,
    verdict: Option<Verdict>,
    check: impl Fn(Settlement),
) {
    let (id, mut batch) = (DocumentId::trusted("a".to_owned()), Batch::default());
    for source in sources {
        let document =
            BatchDocument { written_by: Some(receipt(0)), rejected, ..BatchDocument::default() };
        batch.push(Task { document: id.clone(), failed_attempts: 0, source: *source }, document);
    }
    let verdicts = verdict.map(|verdict| (&id, verdict)).into_iter().collect();
    check(Settlement::new(&batch, &BatchReport { verdicts, unanswered: true }));
}

#[test]
fn a_late_import_is_repaired_six_times() {
    for passes in 0..6 {
        settle(&[late_import(passes)], false, Some(Verdict::Projected), |settlement| {
            match settlement.tasks[0].1 {
                TaskOutcome::Requeued { passes: next, .. } => assert_eq!(next, passes + 1),
                _ => assert_eq!(passes, 5),
            }
            assert_eq!(settlement.completed_writes(), 0);
        });
    }
}

#[test]
fn an_outage_leaves_a_write_as_it_is_and_keeps_a_copy_for_later() {
    settle(&[write(0), Source::Repair(Repair::CATCH_UP)], false, None, |settlement| {
        let [(task, TaskOutcome::Kept)] = settlement.tasks[..] else {
            panic!("{settlement:?}");
        };
        assert!(task.write().is_none());
        assert_eq!(settlement.may_land_late.len(), 1);
    });
}

#[test]
fn a_rejection_fails_every_write_and_is_listed_under_the_newest() {
    settle(
        &[write(3), write(1), late_import(0)],
        false,
        Some(Verdict::rejected("no")),
        |settlement| {
            assert_eq!(settlement.failed_writes(), 2);
            let listed: Vec<_> = settlement.rejections.iter().map(|it| it.receipt).collect();
            assert_eq!(listed, [Some(receipt(3))]);
        },
    );
}

#[test]
fn a_repair_of_a_rejected_document_neither_replaces_its_failure_nor_starts_over() {
    settle(&[late_import(0)], true, Some(Verdict::rejected("no")), |settlement| {
        assert_eq!((settlement.rejections.len(), settlement.may_land_late.len()), (0, 0));
    });
    settle(&[late_import(0)], true, Some(Verdict::Projected), |it| {
        assert_eq!(it.recovered.len(), 1)
    });
}

#[test]
fn the_tenth_fault_is_a_rejection() {
    assert!(matches!(Verdict::faulted("500", 8), Verdict::Faulted));
    assert!(matches!(Verdict::faulted("500", 9), Verdict::Rejected(_)));
}
