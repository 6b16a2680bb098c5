//! How dialects and their routes are declared, and the middleware in front of each route.

pub(crate) mod dialect;
mod guard;
mod inputs;
pub(crate) mod mount;
pub(crate) mod route;
