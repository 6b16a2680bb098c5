//! Private PostgreSQL, Typesense and embeddings servers on loopback, for `penstock dev` and tests.
//!
//! It finds or fetches the programs, works as root or not, and leaves no process behind however
//! its caller ends. Every call blocks, and may be made from inside a tokio runtime.

mod account;
mod cache;
mod child_guard;
mod dir;
mod embedder;
mod embedder_install;
mod fetch;
mod identity;
mod port;
mod postgres;
mod postgres_install;
mod server;
mod typesense;
mod typesense_install;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use child_guard::ChildGuard;
pub use dir::Dir;
pub use embedder::Embedder;
pub use identity::write_private;
pub use port::free_port;
pub use postgres::Postgres;
pub use typesense::Typesense;

/// Locks a mutex even if it is poisoned, so that one test's panic does not fail the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a future on a thread of its own, since the caller's may belong to a runtime.
fn block_on<T: Send>(future: impl Future<Output = anyhow::Result<T>> + Send) -> anyhow::Result<T> {
    let run =
        || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future);
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
