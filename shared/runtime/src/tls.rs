//! One TLS set-up for PostgreSQL, Typesense, the embeddings endpoint and webhooks.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use the CA bundle {}: {reason}", path.display())]
    Bundle { path: PathBuf, reason: String },
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
    #[error(transparent)]
    Http(#[from] reqwest::Error),
}

/// Builds a TLS configuration that trusts both the public roots and the CA bundles. An RDS instance
/// needs Amazon's private CAs, and RDS Proxy the public ones.
pub fn client_config<'a>(
    bundles: impl IntoIterator<Item = &'a Path>,
) -> Result<ClientConfig, TlsError> {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    for path in bundles {
        let unusable = |reason| TlsError::Bundle { path: path.to_owned(), reason };
        let certificates = CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| unusable(error.to_string()))?;
        if roots.add_parsable_certificates(certificates).0 == 0 {
            return Err(unusable("it holds no PEM certificate".to_owned()));
        }
    }
    Ok(ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// Builds a client for a server that the operator names. It drops connections unused for `idle`.
pub fn http_client(bundle: Option<&Path>, idle: Duration) -> Result<reqwest::Client, TlsError> {
    Ok(http_client_builder(bundle, idle)?.connect_timeout(Duration::from_secs(2)).build()?)
}

/// What every HTTP client starts from. It uses no proxy, and follows no redirect.
pub fn http_client_builder(
    bundle: Option<&Path>,
    idle: Duration,
) -> Result<reqwest::ClientBuilder, TlsError> {
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(client_config(bundle)?)
        .no_proxy()
        // A redirect would carry a key, or tenants' text, to another host.
        .redirect(reqwest::redirect::Policy::none())
        .pool_idle_timeout(idle))
}

/// Installs the process's default cryptography, for HTTP clients that are not built by this module.
pub fn install_provider() {
    // It fails only when one is installed already.
    let _ = provider().install_default();
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but cross-compiles with ease")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
