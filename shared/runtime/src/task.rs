//! What becomes of a future whose caller goes away, or that panics.

use std::{
    panic::AssertUnwindSafe,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::runtime::Handle;

/// A future that goes on in a task of its own if it is dropped before it has finished.
///
/// It is for a call that its server carries on with regardless, so that what the call has reserved
/// stays reserved. Unlike a spawned task, it costs a caller who stays no switch between threads.
pub struct Uncancellable<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send> Uncancellable<T> {
    pub fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(future.boxed()))
    }
}

impl<T: Send> Future for Uncancellable<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<T> {
        // It is taken out meanwhile, so that one which has panicked is not resumed.
        let mut future = self.0.take().expect("a future is not polled after it has finished");
        let outcome = future.poll_unpin(context);
        self.0 = outcome.is_pending().then_some(future);
        outcome
    }
}

impl<T: Send> Drop for Uncancellable<T> {
    fn drop(&mut self) {
        if let Some(future) = self.0.take() {
            spawn_from_drop(future);
        }
    }
}

/// Spawns a task, unless there is no runtime left, as a destructor may find at shutdown.
pub fn spawn_from_drop(future: impl Future<Output: Send> + Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(future);
    }
}

/// Returns `None` if the future panics, which the hook of [`crate::log::init`] has then logged.
pub async fn catch_panic<T>(future: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(future).catch_unwind().await.ok()
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_dropped_future_still_finishes() {
        let (finished, has_finished) = oneshot::channel();
        let future = Uncancellable::new(async {
            tokio::task::yield_now().await;
            finished.send(())
        });
        assert!(future.now_or_never().is_none());
        assert_eq!(has_finished.await, Ok(()));
    }
}
