//! The rules for a connector's heartbeat.

use penstock_wire::Heartbeat;

const DEFAULT_INTERVAL_SECONDS: i32 = 3_600;

/// Checks a heartbeat, and returns the seconds until the connector's next one.
pub fn checked_interval(heartbeat: &Heartbeat) -> Result<i32, &'static str> {
    let interval = heartbeat.interval_seconds.unwrap_or(DEFAULT_INTERVAL_SECONDS);
    let is_unfit = |text: &String| text.len() > 100 || text.contains(char::is_control);
    if interval < 1 {
        Err("intervalSeconds must be at least 1")
    } else if heartbeat.version.as_ref().is_some_and(is_unfit) {
        Err("version is up to 100 bytes of plain text")
    } else {
        Ok(interval)
    }
}
