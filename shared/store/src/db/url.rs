//! Reads a PostgreSQL connection string, and decides whether it needs TLS.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use penstock_runtime::error_chain;
use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use crate::error::{Error, Result};

/// A connection string, as the driver's settings and the one option that the driver lacks.
pub(crate) struct DatabaseUrl {
    pub config: Config,
    /// The PEM file that `sslrootcert` names.
    pub root_certificates: Option<PathBuf>,
}

impl DatabaseUrl {
    /// Takes a URL, or libpq's `host=… user=…`. `has_bundle` says that a CA bundle is set apart
    /// from it. No error quotes the text, which holds a password.
    pub fn parse(text: &str, has_bundle: bool) -> Result<Self> {
        let (address, parameters, separator) = split_parameters(text);
        let (mut mode, mut root, mut for_driver) = (None, None, Vec::new());
        for parameter in parameters.split(separator) {
            match parameter.split_once('=') {
                // Certificates are always verified in full, which the driver calls `require`.
                Some(("sslmode", "verify-ca" | "verify-full")) => mode = Some(SslMode::Require),
                Some(("sslmode", "require")) => mode = Some(SslMode::Require),
                Some(("sslmode", "prefer")) => mode = Some(SslMode::Prefer),
                Some(("sslmode", "disable")) => mode = Some(SslMode::Disable),
                Some(("sslrootcert", path)) => {
                    root = Some(percent_decode_str(path).decode_utf8_lossy());
                }
                _ => for_driver.push(parameter),
            }
        }
        let mut config: Config =
            format!("{address}{}", for_driver.join(separator)).parse().map_err(|error| {
                Error::Settings(format!("the database URL cannot be read: {}", error_chain(&error)))
            })?;

        let default_mode = match config.get_ssl_mode() {
            // The driver's own default, with which a server could ask for the password in clear.
            SslMode::Prefer if has_bundle || root.is_some() || !is_local(&config) => {
                SslMode::Require
            }
            // Packaged servers offer a self-signed certificate, which could never be verified.
            SslMode::Prefer => SslMode::Disable,
            read_by_driver => read_by_driver,
        };
        config.ssl_mode(mode.unwrap_or(default_mode));
        if config.get_application_name().is_none() {
            config.application_name("penstock");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(5));
        }
        // To libpq, `system` means the public roots, which are always trusted here.
        let root = root.filter(|path| path != "system");
        Ok(Self { config, root_certificates: root.map(|path| PathBuf::from(&*path)) })
    }
}

/// The text before the parameters, the parameters, and what separates them.
fn split_parameters(text: &str) -> (&str, &str, &'static str) {
    if !text.starts_with("postgres://") && !text.starts_with("postgresql://") {
        return ("", text, " ");
    }
    // As in the driver, a `?` in the password does not start the query.
    let host = text.find('@').unwrap_or(0);
    let query = text[host..].find('?').map_or(text.len(), |mark| host + mark + 1);
    (&text[..query], &text[query..], "&")
}

/// Whether every connection stays on this machine. `hostaddr`, if given, is what is dialled.
fn is_local(config: &Config) -> bool {
    let is_local_host = |host: &Host| {
        let Host::Tcp(name) = host else { return true };
        name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    };
    match config.get_hostaddrs() {
        [] => config.get_hosts().iter().all(is_local_host),
        addresses => addresses.iter().all(IpAddr::is_loopback),
    }
}

#[cfg(test)]
mod tests {
    use SslMode::{Disable, Prefer, Require};

    use super::*;

    #[test]
    fn tls_is_required_off_loopback_unless_the_url_says_otherwise() -> Result<()> {
        for (url, mode) in [
            ("postgres://me:pw@db.example.com/shop", Require),
            ("postgresql://me:pw@192.0.2.1:5432/shop?application_name=a", Require),
            ("postgres://me:pw@localhost,db.example.com/shop", Require),
            ("postgres://me:pw@localhost/shop?hostaddr=192.0.2.1", Require),
            ("postgres://me:pw@/shop?host=db.example.com", Require),
            ("postgres://me:?sslmode=disable&@db.example.com/shop", Require),
            ("postgres://me:pw@db.example.com/shop?application_name=sslmode=", Require),
            ("hostaddr=192.0.2.1 user=me", Require),
            ("host=db.example.com password=sslmode=disable", Require),
            ("postgres://me:pw@db.example.com/shop?sslmode=disable", Disable),
            ("postgres://me:pw@db.example.com/shop?sslmode=prefer&port=1", Prefer),
            ("host=db.example.com sslmode=disable", Disable),
            ("host=db.example.com sslmode='disable'", Disable),
            ("postgres://me:pw@localhost/shop", Disable),
            ("postgres://me:pw@[::1]/shop", Disable),
            ("postgres://me@%2Frun%2Fpostgresql/shop", Disable),
            ("postgres://me:pw@127.0.0.1/shop?sslmode=verify-full", Require),
            ("postgres://me:pw@127.0.0.1/shop?sslrootcert=system", Require),
        ] {
            assert_eq!(DatabaseUrl::parse(url, false)?.config.get_ssl_mode(), mode, "{url}");
        }
        Ok(())
    }

    #[test]
    fn the_tls_options_are_taken_out_and_the_rest_is_left_as_it_is() -> Result<()> {
        let url = "postgres://me:sslmode=verify-ca@db/shop?sslrootcert=my%20ca.pem&options=-c%20a";
        let DatabaseUrl { config, root_certificates } = DatabaseUrl::parse(url, false)?;
        assert_eq!(root_certificates, Some("my ca.pem".into()));
        assert_eq!(config.get_password(), Some(&b"sslmode=verify-ca"[..]));
        assert_eq!(config.get_options(), Some("-c a"));
        assert!(DatabaseUrl::parse("postgres://db/shop?sslmode=required", false).is_err());
        Ok(())
    }
}
