//! Who is calling, and what they may use. `routing::guard` applies these rules to each request.

pub(crate) mod context;
pub(crate) mod credential;
pub(crate) mod permission;
pub(crate) mod scoped_key;
pub(crate) mod token;
