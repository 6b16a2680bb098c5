//! How a process reaches each Typesense cluster, and makes sure that it has reached the right one.

mod check;
mod clients;

pub use check::{Check, Fault, Marking};
pub use clients::{Clients, ReadKey};
