//! How long to wait before trying again, and when to give up.

use std::time::Duration;

/// A document that keeps failing by itself, or a run whose step does, is given up after this many
/// attempts, which take 2 to 3 minutes.
pub const MAX_ATTEMPTS: i16 = 10;

/// The pauses before each pass over documents whose import may still land late. Each is counted
/// from the pass before it, so an outage cannot use them all up at once.
pub const REPAIR_PAUSES: [Duration; 6] = [
    Duration::from_secs(5),
    Duration::from_secs(15),
    Duration::from_secs(20),
    Duration::from_secs(25),
    Duration::from_secs(120),
    Duration::from_secs(600),
];

/// The pause after a document, or a run's step, has failed `attempts` times.
pub fn attempt_backoff(attempts: i16) -> Duration {
    jittered(attempts.into(), Duration::from_secs(60))
}

/// The pause for a whole index after `outages` turns in a row that Typesense did not serve.
/// The cap is low because it is also how long recovery can go unnoticed.
pub fn outage_backoff(outages: i32) -> Duration {
    jittered(outages, Duration::from_secs(10))
}

/// A webhook's event is given up this long after it has happened.
pub const DELIVERY_LIFETIME: Duration = Duration::from_secs(3 * 86_400);

/// The pause after an event has failed to be delivered `attempts` times: from 2 seconds to an hour.
pub fn delivery_backoff(attempts: i32) -> Duration {
    jittered(attempts.saturating_add(2), Duration::from_secs(3_600))
}

/// The pause for all of a webhook's events after `failures` turns in a row that delivered none.
pub fn endpoint_backoff(failures: i32) -> Duration {
    jittered(failures, Duration::from_secs(60))
}

fn jittered(failures: i32, cap: Duration) -> Duration {
    let doubled = Duration::from_millis(250 << failures.clamp(1, 16));
    doubled.min(cap).mul_f64(rand::random_range(0.7..=1.0))
}

/// About how long an index with this many documents takes to wake, up to a minute. A search that finds
/// it waking is told to come back after that long.
pub fn time_to_wake(documents: i64) -> Duration {
    const DOCUMENTS_A_SECOND: i64 = 4_000;
    Duration::from_secs((documents / DOCUMENTS_A_SECOND).clamp(2, 60).unsigned_abs())
}
