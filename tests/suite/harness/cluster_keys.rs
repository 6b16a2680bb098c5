//! Stands in for the environment in which a process finds clusters' keys, since a test cannot safely
//! change its own.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use penstock_clusters::Clients;
use penstock_domain::cluster::KeySource;
use penstock_runtime::secret::{Secret, SecretError};
use penstock_typesense::Typesense;

use super::secret;

#[derive(Clone, Default)]
pub struct ClusterKeys(Arc<Mutex<HashMap<String, String>>>);

impl ClusterKeys {
    pub fn set(&self, variable: &str, key: &str) {
        self.0.lock().unwrap().insert(variable.to_owned(), key.to_owned());
    }

    pub fn all(&self) -> HashMap<String, String> {
        self.0.lock().unwrap().clone()
    }

    pub fn clients(&self, default: Typesense) -> Clients {
        let keys = self.clone();
        let read = move |source: &KeySource| {
            let (KeySource::Variable(name) | KeySource::Secret(name)) = source;
            let unset = || Secret::new(SecretError(format!("the variable {name} is not set")));
            keys.all().get(name).map_or_else(unset, |key| secret(key))
        };
        Clients::with_keys(default, Arc::new(read))
    }
}
