//! The operator's settings for webhooks.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use penstock_runtime::settings::seconds;

use crate::guard::AddressGuard;

#[derive(Debug, Clone, Args)]
pub struct WebhookSettings {
    /// Networks that webhooks may call although they are not public, and over plain HTTP too, such as 10.0.0.0/8,::1/128
    #[arg(
        long,
        env = "PENSTOCK_WEBHOOK_ALLOW",
        default_value = "",
        hide_default_value = true,
        value_name = "CIDRS"
    )]
    pub webhook_allow: AddressGuard,

    /// A PEM file of certificate authorities to trust for webhooks, beside the public ones
    #[arg(long, env = "PENSTOCK_WEBHOOK_CA_BUNDLE", value_name = "FILE")]
    pub webhook_ca_bundle: Option<PathBuf>,

    /// How long a webhook's endpoint may take to answer
    #[arg(long, env = "PENSTOCK_WEBHOOK_TIMEOUT", default_value = "10", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub webhook_timeout: Duration,
}
