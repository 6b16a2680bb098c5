//! Where Penstock runs: the local servers, TLS, migrations and monitoring. The Lambda functions and
//! PgBouncer are checked by `infra/check-aws`.

mod migrations;
mod monitoring;
mod stack;
mod tls;
