//! Runs statements and transactions on the connection pool.

use penstock_runtime::{limit::Share, secret::Secret, settings::DatabaseSettings};
use penstock_wire::limits;

use super::{
    connect::Connections,
    connection::{Connection, Reset},
    decode::Rows,
    pipeline::Pipeline,
    statement::{Statement, statements},
};
use crate::error::Result;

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
pub(crate) struct Database {
    pool: Connections,
    /// How many of the pool's connections it may hold at once. `None` is all of them.
    share: Option<Share>,
}

impl Database {
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        Ok(Self { pool: Connections::new(url, settings).await?, share: None })
    }

    pub fn within(&self, share: Share) -> Self {
        Self { pool: self.pool.clone(), share: Some(share) }
    }

    pub fn pool_size(&self) -> usize {
        self.pool.capacity()
    }

    pub async fn ping(&self) -> Result<()> {
        self.query(ping()).await
    }

    /// Runs one statement by itself, with PostgreSQL's default settings.
    pub async fn query<R: Rows>(&self, statement: Statement<R>) -> Result<R::Output> {
        self.connection(Reset::AwaitStatements).await?.finish(statement).await
    }

    /// Runs a whole transaction in one round trip, so its locks never wait on the network.
    ///
    /// A read of one page of a large table also goes through here, because `configure_transaction`
    /// makes the planner find the page by an index.
    pub async fn transact<P: Pipeline>(&self, pipeline: P) -> Result<P::Output> {
        let whole = (begin(), configure(), pipeline, commit());
        let (_, _, output, _) = self.connection(Reset::RollBack).await?.finish(whole).await?;
        Ok(output)
    }

    /// Begins a transaction whose later statements depend on the result of its `first` ones.
    pub async fn begin<P: Pipeline>(&self, first: P) -> Result<(Transaction, P::Output)> {
        let connection = self.connection(Reset::RollBack).await?;
        let (_, _, output) = connection.send((begin(), configure(), first)).await?;
        Ok((Transaction(connection), output))
    }

    async fn connection(&self, reset: Reset) -> Result<Connection> {
        Connection::take(&self.pool, self.share.as_ref(), reset).await
    }
}

/// An open transaction. Dropping it rolls it back.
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
