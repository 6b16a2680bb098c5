//! How dialects and their routes are declared, and the middleware that each route is mounted behind.

pub(crate) mod dialect;
mod guard;
mod inputs;
pub(crate) mod mount;
pub(crate) mod route;
