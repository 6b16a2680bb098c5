//! The time by which a request has to be answered.

use std::{sync::Mutex, time::Duration};

use penstock_runtime::lock;
use tokio::time::{Instant, sleep_until};

/// A request's extension that says it has come through a gateway, which will not wait any longer for it.
#[derive(Clone, Copy)]
pub(crate) struct ThroughGateway;

pub(crate) struct Deadline {
    at: Mutex<Instant>,
    /// How far ahead a renewal puts it. `None` behind a gateway.
    renewal: Option<Duration>,
}

impl Deadline {
    pub fn new(timeout: Duration, gateway: Option<ThroughGateway>) -> Self {
        let renewal = gateway.is_none().then_some(timeout);
        Self { at: Mutex::new(Instant::now() + timeout), renewal }
    }

    /// Starts the time again, for a request whose length its caller has chosen and that is getting
    /// on: more of its body has come, or another part of it has been stored.
    pub fn renew(&self) {
        if let Some(timeout) = self.renewal {
            *lock(&self.at) = Instant::now() + timeout;
        }
    }

    /// Returns once the deadline has passed.
    pub async fn passed(&self) {
        let at = || *lock(&self.at);
        while at() > Instant::now() {
            sleep_until(at()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn progress_moves_a_deadline_unless_a_gateway_is_waiting() {
        for (gateway, seconds) in [(None, 45), (Some(ThroughGateway), 25)] {
            let (started, deadline) =
                (Instant::now(), Deadline::new(Duration::from_secs(25), gateway));
            let progress = async {
                tokio::time::sleep(Duration::from_secs(20)).await;
                deadline.renew();
            };
            tokio::join!(progress, deadline.passed());
            assert_eq!(started.elapsed().as_secs(), seconds);
        }
    }
}
