//! Where Penstock runs: the local servers, gateways, TLS, secrets, migrations and monitoring. The
//! Lambda binaries and PgBouncer are checked by `infra/check-aws`.

pub mod front;
mod gateway;
mod migrations;
mod monitoring;
mod secrets;
mod stack;
pub mod tls;
