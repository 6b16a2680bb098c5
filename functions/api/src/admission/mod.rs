//! Admission control: what a request may take of this process, of PostgreSQL and of Typesense.
//!
//! [`limits`] has every bound. The [`middleware`] gives each request a [`Ticket`](ticket::Ticket),
//! with which it reserves its tenant's share of them, and ends it at its [`deadline`].

pub(crate) mod deadline;
pub(crate) mod limits;
pub(crate) mod middleware;
pub(crate) mod ticket;
