//! Calls to webhooks: which addresses may be called, how a call is signed, and the call itself.
//! Callers do the retrying.

mod guard;
mod sender;
mod settings;
mod signature;

pub use guard::{AddressGuard, Forbidden};
pub use sender::{CallError, Message, Sender};
pub use settings::WebhookSettings;
pub use signature::new_secret;
