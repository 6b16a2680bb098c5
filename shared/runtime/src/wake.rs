//! Wake-ups, which tell a worker that there is work. A lost one is harmless, as workers also poll.

use async_trait::async_trait;

#[async_trait]
pub trait Wake: Send + Sync {
    /// Wakes a worker. It returns promptly and cannot fail, since the write is already durable.
    async fn wake(&self);
}

#[async_trait]
impl Wake for tokio::sync::Notify {
    async fn wake(&self) {
        self.notify_one();
    }
}
