//! Runs statements and transactions on the connection pool.

use std::time::Duration;

use deadpool_postgres::Object;
use futures_util::future::try_join_all;
use penstock_runtime::{secret::Secret, settings::DatabaseSettings};

use penstock_wire::limits;

use super::{
    connect::Connections,
    decode::Rows,
    pipeline::Pipeline,
    statement::{Statement, statements},
};
use crate::error::{Error, Result};

/// Less than API Gateway's 30 s, so that a caller gets our 503 and not the gateway's.
const ROUND_TRIP_TIMEOUT: Duration = Duration::from_secs(20);

statements! {
    /// At this level, a statement that follows a lock sees what the lock's last holder committed.
    fn begin() = "BEGIN ISOLATION LEVEL READ COMMITTED";
    fn configure() = "SELECT configure_transaction()";
    fn commit() = "COMMIT";
    fn rollback() = "ROLLBACK";
    fn ping() = "SELECT 1";
}

/// The database. Cloning it is cheap, and shares its pool.
#[derive(Clone)]
pub(crate) struct Database(Connections);

impl Database {
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        Connections::new(url, settings).await.map(Self)
    }

    pub async fn ping(&self) -> Result<()> {
        self.query(ping()).await
    }

    /// Runs one statement by itself, with PostgreSQL's default settings.
    pub async fn query<R: Rows>(&self, statement: Statement<R>) -> Result<R::Output> {
        self.connection().await?.finish(statement).await
    }

    /// Runs a whole transaction in one round trip, so its locks never wait on the network.
    ///
    /// A read of one page of a large table also goes through here, because `configure_transaction`
    /// makes the planner find the page by an index.
    pub async fn transact<P: Pipeline>(&self, pipeline: P) -> Result<P::Output> {
        let whole = (begin(), configure(), pipeline, commit());
        let (_, _, output, _) = self.connection().await?.finish(whole).await?;
        Ok(output)
    }

    /// Begins a transaction whose later statements depend on the result of its `first` ones.
    pub async fn begin<P: Pipeline>(&self, first: P) -> Result<(Transaction, P::Output)> {
        let connection = self.connection().await?;
        let (_, _, output) = connection.send((begin(), configure(), first)).await?;
        Ok((Transaction(connection), output))
    }

    async fn connection(&self) -> Result<Connection> {
        Ok(Connection { client: Some(self.0.get().await?), reusable: false })
    }
}

/// An open transaction. Dropping it closes its connection, which rolls it back.
pub(crate) struct Transaction(Connection);

impl Transaction {
    pub async fn run<P: Pipeline>(&self, pipeline: P) -> Result<P::Output> {
        self.0.send(pipeline).await
    }

    /// Appends to `statements` one statement for each 4 MiB or so of `rows`, and runs what has
    /// gathered before it makes the next. A statement is copied three times on its way out, so one
    /// for a whole decompressed request would multiply a function's memory.
    pub async fn append_in_chunks<'a, R>(
        &self,
        statements: &mut Vec<Statement>,
        rows: &'a [R],
        size_of: impl Fn(&R) -> usize,
        statement: impl Fn(&'a [R]) -> Statement,
    ) -> Result<()> {
        let (mut start, mut bytes) = (0, 0);
        for (place, row) in rows.iter().enumerate() {
            bytes += size_of(row);
            let is_full = bytes > limits::REQUEST_BYTES;
            if is_full || place + 1 == rows.len() {
                statements.push(statement(&rows[start..=place]));
                (start, bytes) = (place + 1, 0);
            }
            if is_full {
                self.run(std::mem::take(statements)).await?;
            }
        }
        Ok(())
    }

    /// Runs its `last` statements and commits, in one round trip.
    pub async fn commit<P: Pipeline>(self, last: P) -> Result<P::Output> {
        let (output, ()) = self.0.finish((last, commit())).await?;
        Ok(output)
    }

    /// Rolls back, returns the connection to the pool, and gives `outcome` back to the caller.
    pub async fn rollback<T>(self, outcome: Result<T>) -> Result<T> {
        self.0.finish(rollback()).await?;
        outcome
    }
}

/// A pooled connection that is closed when dropped, unless it is known to have no open transaction.
/// So a cancelled request never hands its transaction to the next one.
struct Connection {
    client: Option<Object>,
    reusable: bool,
}

impl Connection {
    async fn send<P: Pipeline>(&self, pipeline: P) -> Result<P::Output> {
        let closed = || Error::Unavailable("the connection is closed".to_owned());
        let client = self.client.as_ref().ok_or_else(closed)?;
        let mut queries = Vec::new();
        pipeline.list(&mut queries);
        // Each statement is sent when its future is first polled, in order. If PostgreSQL refuses
        // one, the others' replies are still read, and a COMMIT among them rolls back. If one
        // cannot be sent, no later one is.
        let replies = try_join_all(queries.into_iter().map(|query| async {
            let parameters = query.parameters()?;
            match client.query_typed(&query.sql.text, &parameters).await {
                Err(error) if error.as_db_error().is_none() => Err(Error::from(error)),
                reply => Ok(reply),
            }
        }));
        let replies = tokio::time::timeout(ROUND_TRIP_TIMEOUT, replies)
            .await
            .map_err(|_| Error::Unavailable("no answer in 20 s".to_owned()))??;
        pipeline.decode(&mut replies.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter())
    }

    /// Sends statements that leave no transaction open.
    async fn finish<P: Pipeline>(mut self, pipeline: P) -> Result<P::Output> {
        let output = self.send(pipeline).await;
        self.reusable = !matches!(output, Err(Error::Unavailable(_)));
        output
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(client) = self.client.take().filter(|_| !self.reusable) {
            drop(Object::take(client));
        }
    }
}
