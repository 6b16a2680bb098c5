//! Tells a worker that there is work. Only a hint: the outbox is the record, and workers also poll.

use async_trait::async_trait;

#[async_trait]
pub trait Wake: Send + Sync {
    /// Returns promptly and cannot fail, since the write it follows is already durable.
    async fn wake(&self);
}

#[async_trait]
impl Wake for tokio::sync::Notify {
    async fn wake(&self) {
        self.notify_one();
    }
}
