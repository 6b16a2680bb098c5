/// Why a function cannot start, or cannot send a wake-up.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Embeddings(#[from] penstock_embeddings::Error),
    #[error("{0} is not set")]
    MissingSetting(&'static str),
    #[error("cannot use DATABASE_URL: {0}")]
    DatabaseUrl(String),
    #[error("cannot send to the queue: {0}")]
    Send(String),
}
