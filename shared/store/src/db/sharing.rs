//! Lets requests that arrive together share one call to the database.
//!
//! A request that finds no call under way for its key makes one at once. Those that arrive during a
//! call gather, and go together in the next. So a request never shares a call that began before it
//! arrived, and an idle server adds no delay.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
    time::Duration,
};

use penstock_runtime::lock;
use tokio::sync::oneshot;

use crate::error::{Error, Result};

/// How long requests gather behind a call, so that one which has stalled holds up no others.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// The requests that wait to share a call, by key. Each has an input `I`, and gets an output `O`.
pub(crate) struct SharedCalls<K, I, O> {
    lines: Arc<Mutex<HashMap<K, Line<I, O>>>>,
    is_enabled: bool,
}

struct Line<I, O> {
    waiting: Vec<(I, oneshot::Sender<Result<O>>)>,
    /// Held during a call. Each task that makes a call for this key has a clone.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl<K, I, O> SharedCalls<K, I, O>
where
    K: Clone + Eq + Hash + Send + 'static,
    I: Send + 'static,
    O: Send + 'static,
{
    pub fn new(is_enabled: bool) -> Self {
        Self { lines: Arc::default(), is_enabled }
    }

    /// Returns the output for `input`. The `call` of one of the requests that have gathered is made for
    /// them all, and returns their outputs in order. It goes on even if that request is cancelled.
    pub async fn join<F>(
        &self,
        key: K,
        input: I,
        call: impl FnOnce(Vec<I>) -> F + Send + 'static,
    ) -> Result<O>
    where
        F: Future<Output = Vec<Result<O>>> + Send,
    {
        let lost = || Error::Unavailable("a shared call gave no answer".to_owned());
        if !self.is_enabled {
            return call(vec![input]).await.pop().ok_or_else(lost)?;
        }
        let (sender, receiver) = oneshot::channel();
        let turn_if_first = {
            let mut lines = lock(&self.lines);
            let new_line = || Line { waiting: Vec::new(), turn: Arc::default() };
            let line = lines.entry(key.clone()).or_insert_with(new_line);
            line.waiting.push((input, sender));
            (line.waiting.len() == 1).then(|| line.turn.clone())
        };
        if let Some(turn) = turn_if_first {
            let lines = self.lines.clone();
            tokio::spawn(async move {
                let held = tokio::time::timeout(LONGEST_WAIT, turn.lock()).await;
                let gathered =
                    lock(&lines).get_mut(&key).map(|line| std::mem::take(&mut line.waiting));
                let (inputs, senders): (Vec<_>, Vec<_>) = gathered.into_iter().flatten().unzip();
                for (output, sender) in call(inputs).await.into_iter().zip(senders) {
                    drop(sender.send(output));
                }
                drop(held);
                let mut lines = lock(&lines);
                drop(turn);
                if lines.get(&key).is_some_and(|line| Arc::strong_count(&line.turn) == 1) {
                    lines.remove(&key);
                }
            });
        }
        receiver.await.map_err(|_| lost())?
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::Notify;

    use super::*;

    type Calls = SharedCalls<&'static str, u8, Vec<u8>>;

    /// Joins a call that gives each request the inputs of them all. Input 0's waits for `release`.
    async fn join(calls: &Calls, key: &'static str, input: u8, release: &Arc<Notify>) -> Vec<u8> {
        let release = release.clone();
        let call = async move |inputs: Vec<u8>| {
            if inputs.contains(&0) {
                release.notified().await;
            }
            inputs.iter().map(|_| Ok(inputs.clone())).collect()
        };
        calls.join(key, input, call).await.expect("an output")
    }

    #[tokio::test]
    async fn requests_share_the_next_call_for_their_key_even_if_the_present_one_stalls() {
        let (calls, release) = (Calls::new(true), Arc::new(Notify::new()));
        let later = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            let [one, two, three] =
                [("a", 1), ("a", 2), ("b", 3)].map(|(key, n)| join(&calls, key, n, &release));
            let outputs = tokio::join!(one, two, three);
            release.notify_one();
            outputs
        };
        let outputs = tokio::join!(join(&calls, "a", 0, &release), later);
        assert_eq!(outputs, (vec![0], (vec![1, 2], vec![1, 2], vec![3])));
        assert!(lock(&calls.lines).is_empty());
    }

    #[tokio::test]
    async fn with_sharing_off_each_request_has_its_own_call() {
        let (calls, release) = (Calls::new(false), Arc::default());
        let outputs = tokio::join!(join(&calls, "a", 1, &release), join(&calls, "a", 2, &release));
        assert_eq!(outputs, (vec![1], vec![2]));
    }
}
