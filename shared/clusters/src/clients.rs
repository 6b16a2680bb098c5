//! One client for each cluster, made when the cluster is first needed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use penstock_domain::cluster::{Address, Cluster, KeySource};
use penstock_runtime::{
    lock,
    secret::{Secret, SecretError},
};
use penstock_typesense::Typesense;
use penstock_wire::ClusterId;
use secrecy::SecretString;

/// Finds a cluster's key. One that cannot be found fails each call to its cluster, and no other.
pub type ReadKey = Arc<dyn Fn(&KeySource) -> Secret + Send + Sync>;

/// A process's clients for all clusters. Cloning it is cheap, and shares them.
#[derive(Clone)]
pub struct Clients {
    /// The client for `TYPESENSE_URL`.
    default: Typesense,
    read_key: ReadKey,
    others: Arc<Mutex<HashMap<ClusterId, (Address, Typesense)>>>,
}

impl Clients {
    /// Clients that read their keys from the environment or from Secrets Manager.
    pub fn new(default: Typesense) -> Self {
        Self::with_keys(default, Arc::new(read_key))
    }

    pub fn with_keys(default: Typesense, read_key: ReadKey) -> Self {
        Self { default, read_key, others: Arc::default() }
    }

    /// The client for a cluster, at the address with which that has been read.
    pub fn of(&self, cluster: &Cluster) -> Typesense {
        let Some(address) = &cluster.address else { return self.default.clone() };
        let mut others = lock(&self.others);
        match others.get(&cluster.id) {
            Some((known, client)) if known == address => client.clone(),
            _ => {
                let client = self.at(address);
                others.insert(cluster.id, (address.clone(), client.clone()));
                client
            }
        }
    }

    /// A new client for an address that need not be any cluster's yet.
    pub fn at(&self, address: &Address) -> Typesense {
        self.default.for_cluster(&address.urls, (self.read_key)(&address.key))
    }
}

fn read_key(source: &KeySource) -> Secret {
    let found = match source {
        KeySource::Variable(name) => match std::env::var(name) {
            Ok(key) if !key.is_empty() => Ok(Secret::new(SecretString::from(key))),
            _ => Err(format!("the variable {name} is not set")),
        },
        KeySource::Secret(arn) if is_another_secret(arn) => {
            Err("that secret has another use, and must not go to a cluster".to_owned())
        }
        KeySource::Secret(arn) => penstock_aws::stored_key(arn).map_err(|error| error.to_string()),
    };
    found.unwrap_or_else(|reason| Secret::new(SecretError(reason)))
}

/// Whether this names one of the function's own secrets. An ARN may leave out its random ending.
fn is_another_secret(arn: &str) -> bool {
    ["DATABASE_SECRET_ID", "EMBEDDINGS_SECRET_ID", "PENSTOCK_OPERATOR_SECRET_ID"]
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .any(|own| own == arn || own.rsplit_once('-').is_some_and(|(start, _)| start == arn))
}
