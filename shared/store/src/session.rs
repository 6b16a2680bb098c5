//! Runs statements, many to a round trip.

use std::time::Duration;

use deadpool_postgres::Object;
use futures_util::future::try_join_all;
use tokio_postgres::Row;

use crate::{
    Error, Result, Store,
    statement::{Statement, sql},
};

/// Under API Gateway's 30 s, so that a caller gets our 503 and not the gateway's.
const PATIENCE: Duration = Duration::from_secs(20);

/// The rows of each statement, in order.
pub(crate) type Replies = Vec<Vec<Row>>;

impl Store {
    /// One statement in a transaction of its own.
    pub(crate) async fn query(&self, statement: Statement<'_>) -> Result<Vec<Row>> {
        Ok(self.session().await?.finish(vec![statement]).await?.concat())
    }

    pub(crate) async fn query_row(&self, statement: Statement<'_>) -> Result<Option<Row>> {
        Ok(self.query(statement).await?.pop())
    }

    /// One statement that reads a page of something large, which it has to find by an index.
    pub(crate) async fn page(&self, statement: Statement<'_>) -> Result<Vec<Row>> {
        let mut replies = self.atomically(vec![sql("SELECT walk_in_order()"), statement]).await?;
        Ok(replies.pop().unwrap_or_default())
    }

    /// A whole transaction in one round trip, so its locks never wait on the network.
    pub(crate) async fn atomically(&self, statements: Vec<Statement<'_>>) -> Result<Replies> {
        let all = opening().into_iter().chain(statements).chain([sql("COMMIT")]).collect();
        let mut replies = self.session().await?.finish(all).await?.split_off(OPENING);
        replies.pop();
        Ok(replies)
    }

    pub(crate) async fn begin(&self, first: Vec<Statement<'_>>) -> Result<(Transaction, Replies)> {
        let session = self.session().await?;
        let all: Vec<_> = opening().into_iter().chain(first).collect();
        let replies = session.send(&all).await?.split_off(OPENING);
        Ok((Transaction(session), replies))
    }

    async fn session(&self) -> Result<Session> {
        Ok(Session { connection: Some(self.connection().await?), reusable: false })
    }
}

const OPENING: usize = 2;

fn opening<'a>() -> [Statement<'a>; OPENING] {
    // A statement after a lock must see what the lock's last holder committed.
    [sql("BEGIN ISOLATION LEVEL READ COMMITTED"), sql("SELECT limit_transaction()")]
}

/// Dropping it closes its connection, which rolls it back.
pub(crate) struct Transaction(Session);

impl Transaction {
    pub async fn run(&self, statements: Vec<Statement<'_>>) -> Result<Replies> {
        self.0.send(&statements).await
    }

    pub async fn commit(self, mut last: Vec<Statement<'_>>) -> Result<Replies> {
        let mut replies = Vec::new();
        while let Some(full) = last.iter().position(|statement| statement.full) {
            replies.extend(self.run(last.drain(..=full).collect()).await?);
        }
        last.push(sql("COMMIT"));
        replies.extend(self.0.finish(last).await?);
        replies.pop();
        Ok(replies)
    }

    /// Ends it and keeps the connection.
    pub async fn refuse<T>(self, reason: Error) -> Result<T> {
        self.0.finish(vec![sql("ROLLBACK")]).await?;
        Err(reason)
    }
}

struct Session {
    connection: Option<Object>,
    reusable: bool,
}

impl Session {
    async fn send(&self, statements: &[Statement<'_>]) -> Result<Replies> {
        let closed = || Error::Unavailable("the connection is closed".to_owned());
        let connection = self.connection.as_ref().ok_or_else(closed)?;
        // Each is sent when first polled, in order. If PostgreSQL refuses one, we hear the rest
        // out, and a COMMIT among them rolls back. If one cannot be sent, no later one is.
        let replies = try_join_all(statements.iter().map(|statement| async {
            match connection.query_typed(&statement.sql, &statement.parameters()).await {
                Err(error) if error.as_db_error().is_none() => Err(error),
                reply => Ok(reply),
            }
        }));
        let replies = tokio::time::timeout(PATIENCE, replies)
            .await
            .map_err(|_| Error::Unavailable("no answer in 20 s".to_owned()))??;
        Ok(replies.into_iter().collect::<Result<_, _>>()?)
    }

    /// The statements leave no transaction open.
    async fn finish(mut self, statements: Vec<Statement<'_>>) -> Result<Replies> {
        let replies = self.send(&statements).await;
        self.reusable = !matches!(replies, Err(Error::Unavailable(_)));
        replies
    }
}

impl Drop for Session {
    /// A cancelled request must not hand its open transaction to the next one.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.reusable) {
            drop(Object::take(connection));
        }
    }
}
