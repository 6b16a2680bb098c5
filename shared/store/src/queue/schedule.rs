//! The schedule: when each index next needs a worker. `schedule.sql` has its rules.

use std::time::Duration;

use penstock_wire::{IndexId, JobId};

use super::Queue;
use crate::{
    db::{One, statements},
    error::Result,
};

statements! {
    /// Goes after the statements that give the index work.
    pub(crate) fn request_turn(index: IndexId) = "SELECT request_turn({index}, clock())";

    pub(crate) fn request_turn_for_chore(index: IndexId, run: JobId) =
        "SELECT request_turn_for_chore({index}, {run})";

    /// A lease that is held does not count: its holder will look for more work.
    fn seconds_until_due() -> One<Option<f64>> = "
        SELECT extract(epoch FROM min(due_at) - clock())::float8 FROM (
            (SELECT greatest(due_at, available_at) AS due_at FROM schedule JOIN leases USING (index_id)
             WHERE in_line ORDER BY round LIMIT 1)
            UNION ALL
            (SELECT due_at FROM schedule s
             WHERE NOT in_line AND due_at IS NOT NULL
               AND (SELECT token IS NULL OR available_at <= clock() FROM leases WHERE index_id = s.index_id)
             ORDER BY due_at LIMIT 1)
            UNION ALL
            (SELECT chore_due_at FROM schedule WHERE chore_due_at IS NOT NULL ORDER BY chore_due_at LIMIT 1)
            UNION ALL
            SELECT greatest(due_at, available_at) FROM text_queues
            WHERE due_at IS NOT NULL AND (token IS NULL OR available_at <= clock())
            UNION ALL
            SELECT claimable_at FROM webhooks_with_work() WHERE NOT is_held
        ) work";
}

impl Queue {
    /// How long until an index, a queue of texts or a webhook can be claimed, if any has work.
    pub async fn next_due(&self) -> Result<Option<Duration>> {
        let seconds = self.db.transact(seconds_until_due()).await?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
    }
}
