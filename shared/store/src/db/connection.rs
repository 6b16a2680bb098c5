//! A connection that has been taken from the pool, and how it goes back.
//!
//! PostgreSQL does not notice that a client has gone until it has an answer to send. So closing the
//! connection of a request that gives up would leave its backend waiting, and let the pool open
//! another. Instead the connection keeps its place in the pool until its backend is idle.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use deadpool_postgres::Object;
use futures_util::future::try_join_all;
use penstock_runtime::{
    limit::{Reservation, Share},
    task::{Uncancellable, spawn_from_drop},
};
use tokio::time::timeout;

use super::{connect::Connections, pipeline::Pipeline};
use crate::error::{Error, Result};

/// The same as `statement_timeout` in a transaction.
const ROUND_TRIP_TIMEOUT: Duration = Duration::from_secs(20);
/// How long abandoned statements have to finish by themselves, before they are cancelled.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);
/// How long they then have to stop. A database that takes longer is frozen or out of reach.
const TIME_TO_CANCEL: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    /// Absent only while this is being dropped.
    pooled: Option<Pooled>,
    /// The statement that makes it fit for another user, until it is known to be so.
    reset: Option<Reset>,
    /// It has failed in a way that a new connection may not, as when its server has become a replica.
    is_broken: AtomicBool,
}

struct Pooled {
    client: Object,
    pool: Connections,
    _reservation: Option<Reservation>,
}

/// What a connection's user may leave behind.
#[derive(Clone, Copy)]
pub(super) enum Reset {
    /// Statements that are still running.
    AwaitStatements,
    /// Those, and an open transaction.
    RollBack,
}

impl Connection {
    /// Waits for room in the `share`, if there is one, and then for a connection.
    pub async fn take(pool: &Connections, share: Option<&Share>, reset: Reset) -> Result<Self> {
        let _reservation = match share {
            Some(share) => Some(share.reserve(1).await?),
            None => None,
        };
        // The pool would close a connection that it was opening or checking for a caller who has gone.
        let pool = pool.clone();
        let taking = async { pool.get().await.map(|client| Pooled { client, pool, _reservation }) };
        let pooled = Some(Uncancellable::new(taking).await?);
        Ok(Self { pooled, reset: Some(reset), is_broken: AtomicBool::new(false) })
    }

    pub async fn send<P: Pipeline>(&self, pipeline: P) -> Result<P::Output> {
        let closed = || Error::Unavailable("the connection is closed".to_owned());
        let Pooled { client, .. } = self.pooled.as_ref().ok_or_else(closed)?;
        let mut queries = Vec::new();
        pipeline.list(&mut queries);
        // Each statement is sent when its future is first polled, in order. If PostgreSQL refuses
        // one, the others' replies are still read, and a COMMIT among them rolls back. If one
        // cannot be sent, no later one is.
        let replies = try_join_all(queries.into_iter().map(|query| async {
            let parameters = query.parameters()?;
            match client.query_typed(&query.sql.text, &parameters).await {
                Err(error) if error.as_db_error().is_none() => Err(Error::from(error)),
                reply => Ok(reply.map_err(Error::from)),
            }
        }));
        let replies = timeout(ROUND_TRIP_TIMEOUT, replies)
            .await
            .unwrap_or_else(|_| Err(Error::Unavailable("no answer in 20 s".to_owned())))
            .and_then(|replies| replies.into_iter().collect::<Result<Vec<_>>>());
        self.is_broken.fetch_or(matches!(replies, Err(Error::Unavailable(_))), Relaxed);
        pipeline.decode(&mut replies?.into_iter())
    }

    /// Sends statements that leave no transaction open.
    pub async fn finish<P: Pipeline>(mut self, pipeline: P) -> Result<P::Output> {
        let output = self.send(pipeline).await;
        self.reset.take_if(|_| !*self.is_broken.get_mut());
        output
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some((pooled, reset)) = self.pooled.take().zip(self.reset) {
            spawn_from_drop(pooled.give_back(reset, *self.is_broken.get_mut()));
        }
    }
}

impl Pooled {
    /// Waits until the backend is idle, and then returns the connection to the pool or closes it.
    async fn give_back(self, reset: Reset, is_broken: bool) {
        let Self { client, pool, _reservation } = self;
        // The backend answers this only after all that was sent before it.
        let mut idle = Box::pin(client.batch_execute(match reset {
            Reset::AwaitStatements => "",
            Reset::RollBack => "ROLLBACK",
        }));
        let in_time = timeout(TIME_TO_FINISH, &mut idle).await;
        if in_time.is_err() {
            let cancelled = async { tokio::join!(pool.cancel(client.cancel_token()), &mut idle) };
            drop(timeout(TIME_TO_CANCEL, cancelled).await);
        }
        drop(idle);
        // A request to cancel may arrive late, and would then hit the next user's statement.
        if is_broken || !matches!(in_time, Ok(Ok(()))) {
            drop(Object::take(client));
        }
    }
}
