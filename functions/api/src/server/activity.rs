//! Knows which connections are waiting for their clients, and since when.

use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use hyper::body::{Body, Frame, SizeHint};
use penstock_runtime::lock;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// How long a new connection has to send the headers of its first request.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long any other may keep the server waiting: for its next request, for more of a body, or to read
/// an answer. It outlasts the 60 s for which a load balancer keeps an idle connection by default.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// The connections that wait for their clients, by when they began to and their number.
#[derive(Clone, Default)]
pub(super) struct Waiting(Arc<Mutex<BTreeMap<(Instant, u64), CancellationToken>>>);

impl Waiting {
    /// Closes the connection that has waited longest, if any has for a second.
    pub fn close_oldest(&self) {
        let mut waiting = lock(&self.0);
        let oldest = waiting.first_entry();
        if let Some(oldest) = oldest.filter(|it| it.key().0.elapsed() > Duration::from_secs(1)) {
            oldest.remove().cancel();
        }
    }
}

/// What one connection is doing.
pub(super) struct Activity {
    number: u64,
    /// Since when it has waited for its client, and how long it may. `None` while the server has work.
    wait: Mutex<Option<(Instant, Duration)>>,
    is_handling: AtomicBool,
    all: Waiting,
    evicted: CancellationToken,
}

impl Activity {
    pub fn new(number: u64, all: &Waiting) -> Arc<Self> {
        let (wait, is_handling, evicted) = Default::default();
        let activity = Self { number, wait, is_handling, all: all.clone(), evicted };
        activity.set(Some(HEADER_TIMEOUT));
        Arc::new(activity)
    }

    pub fn begin_request(&self) {
        self.is_handling.store(true, Relaxed);
        self.set(None);
    }

    /// The handler has returned, and its answer is about to be sent.
    pub fn end_request(&self) {
        self.is_handling.store(false, Relaxed);
        self.set(Some(IDLE_TIMEOUT));
    }

    fn set(&self, timeout: Option<Duration>) {
        let (mut wait, mut all) = (lock(&self.wait), lock(&self.all.0));
        if let Some((since, _)) = *wait {
            all.remove(&(since, self.number));
        }
        *wait = timeout.map(|timeout| (Instant::now(), timeout));
        all.extend(wait.map(|(since, _)| ((since, self.number), self.evicted.clone())));
    }

    /// Returns once the connection has waited too long, or has to make room for a new one.
    pub async fn must_close(&self) {
        let timed_out = async {
            loop {
                let wait = *lock(&self.wait);
                let (since, timeout) = wait.unwrap_or((Instant::now(), IDLE_TIMEOUT));
                if since.elapsed() >= timeout {
                    return;
                }
                sleep_until(since + timeout).await;
            }
        };
        self.evicted.run_until_cancelled(timed_out).await;
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.set(None);
    }
}

/// Which way a body goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    FromClient,
    ToClient,
}

/// A body that tells its connection whose move it is.
pub(super) struct Watched<B> {
    pub body: B,
    pub direction: Direction,
    pub activity: Arc<Activity>,
}

impl<B: Body + Unpin> Body for Watched<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        match (self.direction, frame.is_ready()) {
            // The body of a refused request is still read after its answer, which changes nothing.
            (Direction::FromClient, _) if !self.activity.is_handling.load(Relaxed) => {}
            // It is polled whenever its task wakes, which is no progress.
            (Direction::FromClient, false) if lock(&self.activity.wait).is_some() => {}
            (Direction::FromClient, false) | (Direction::ToClient, true) => {
                self.activity.set(Some(IDLE_TIMEOUT));
            }
            (Direction::FromClient, true) | (Direction::ToClient, false) => self.activity.set(None),
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
