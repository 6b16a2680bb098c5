//! Real handshakes with PostgreSQL, and with a TLS terminator in front of Typesense.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_stack::{Dir, Postgres};
use penstock_store::Store;
use penstock_typesense::Typesense;
use penstock_wire::CollectionId;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls};

use crate::harness::{connect, fresh_database, secret, settings, shared_typesense};

/// A certificate authority, and a certificate that it gave to 127.0.0.1.
pub struct Authority {
    bundle: NamedTempFile,
    certificate: Certificate,
    key: KeyPair,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        let (bundle, key) = (NamedTempFile::new().unwrap(), KeyPair::generate().unwrap());
        fs::write(&bundle, issuer.pem()).unwrap();
        let server = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        Self { bundle, certificate: server.signed_by(&key, &issuer).unwrap(), key }
    }

    pub fn bundle(&self) -> Option<&str> {
        self.bundle.path().to_str()
    }
}

async fn postgres_that_insists_on_tls(authority: &Authority) -> Postgres {
    let postgres = Postgres::start(&Dir::temporary().unwrap()).unwrap();
    let data = postgres.data_dir();
    connect(&postgres.url("postgres"))
        .await
        .batch_execute("ALTER SYSTEM SET ssl = on")
        .await
        .unwrap();
    write_as_owner(&data, "server.crt", &authority.certificate.pem());
    write_as_owner(&data, "server.key", &authority.key.serialize_pem());
    write_as_owner(&data, "pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    postgres.restart().unwrap();
    postgres
}

fn write_as_owner(directory: &Path, name: &str, text: &str) {
    let path = directory.join(name);
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    chown(&path, Some(directory.metadata().unwrap().uid()), None).unwrap();
}

/// Migrates and queries, which connect in different ways.
async fn use_database(url: &str, bundle: Option<&str>) -> Result<(), String> {
    let flags: Vec<_> = bundle.into_iter().flat_map(|it| ["--database-ca-bundle", it]).collect();
    let migrated = Store::migrate(secret(url), &settings(&flags)).await.map(drop);
    let queried = async { Store::new(secret(url), &settings(&flags)).await?.ping().await }.await;
    assert_eq!(migrated.is_ok(), queried.is_ok(), "{migrated:?}, but {queried:?}");
    queried.map_err(|error| error.to_string())
}

#[tokio::test]
async fn postgres_is_trusted_only_with_its_own_authority_and_name() {
    let (right, wrong) = (Authority::new("Right"), Authority::new("Wrong"));
    let postgres = postgres_that_insists_on_tls(&right).await;
    let url = postgres.url("postgres");

    use_database(&url, right.bundle()).await.unwrap();
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let url = format!("{url}?sslmode={mode}");
        use_database(&url, right.bundle()).await.unwrap();
        for bundle in [wrong.bundle(), None] {
            let error = use_database(&url, bundle).await.unwrap_err();
            assert!(error.contains("UnknownIssuer"), "{mode}: {error}");
        }
    }

    let with_root = |root: &Authority| format!("{url}?sslrootcert={}", root.bundle().unwrap());
    use_database(&with_root(&right), None).await.unwrap();
    use_database(&(with_root(&right) + "&sslmode=verify-full"), wrong.bundle()).await.unwrap();
    let error = use_database(&with_root(&wrong), None).await.unwrap_err();
    assert!(error.contains("UnknownIssuer"), "{error}");

    let misnamed = url.replace("127.0.0.1", "localhost") + "?hostaddr=127.0.0.1";
    let error = use_database(&misnamed, right.bundle()).await.unwrap_err();
    assert!(error.contains("not valid for name"), "{error}");
    let error = use_database(&format!("{url}?sslmode=disable"), None).await.unwrap_err();
    assert!(error.contains("no encryption"), "{error}");
}

#[tokio::test]
async fn a_bundle_rules_out_a_server_without_tls() {
    let error = use_database(&fresh_database().await, Authority::new("Any").bundle()).await;
    assert!(error.as_ref().unwrap_err().contains("does not support TLS"), "{error:?}");
}

#[tokio::test]
async fn off_loopback_a_server_without_tls_is_used_only_if_the_url_says_so() {
    // This address also reaches the test's own server, but does not count as loopback.
    let url = fresh_database().await.replace("127.0.0.1", "0.0.0.0");
    let error = use_database(&url, None).await.unwrap_err();
    assert!(error.contains("does not support TLS") && error.contains("sslmode=disable"), "{error}");
    let error = Store::migrate(secret(&url), &settings(&[])).await.unwrap_err().to_string();
    assert!(error.contains("sslmode=disable"), "{error}");
    use_database(&format!("{url}?sslmode=disable"), None).await.unwrap();
}

#[tokio::test]
async fn an_unusable_bundle_is_named() {
    let (url, empty) = (fresh_database().await, NamedTempFile::new().unwrap());
    let empty = empty.path().to_str().unwrap();
    for (path, cause) in [(empty, "no PEM certificate"), ("absent.pem", "No such file")] {
        let error = use_database(&url, Some(path)).await.unwrap_err();
        assert!(error.contains(path) && error.contains(cause), "{error}");
    }
}

/// Serves TLS in front of a server on loopback, and returns its own URL.
pub async fn behind_tls(authority: &Authority, upstream: &str) -> String {
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(authority.key.serialize_der());
    let provider = penstock_runtime::tls::client_config(None).unwrap().crypto_provider().clone();
    let config = (rustls::ServerConfig::builder_with_provider(provider))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![authority.certificate.der().clone()], key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let upstream = upstream.to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            if let Ok(mut client) = acceptor.accept(client).await {
                let mut server = TcpStream::connect(&upstream).await.unwrap();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        }
    });
    url
}

#[tokio::test]
async fn typesense_is_trusted_only_with_its_own_authority() {
    let (right, wrong) = (Authority::new("Right"), Authority::new("Wrong"));
    let url = behind_tls(&right, &shared_typesense().url().replace("http://", "")).await;
    let call = async |authority: &Authority| {
        let flags = ["--typesense-url", &url, "--typesense-ca-bundle", authority.bundle().unwrap()];
        let client = Typesense::new(secret(shared_typesense().api_key()), &settings(&flags));
        let deadline = Instant::now() + Duration::from_secs(60);
        client.unwrap().drop_collection(CollectionId::generate(), deadline).await
    };

    call(&right).await.unwrap();
    let error = call(&wrong).await.unwrap_err().to_string();
    assert!(error.contains("unavailable") && error.contains("UnknownIssuer"), "{error}");
}
