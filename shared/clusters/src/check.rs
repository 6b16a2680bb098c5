//! Checks that a process reaches a cluster, and not another Typesense, and records what it finds.
//!
//! Without this, a worker that was pointed at an empty Typesense would take every collection for lost and
//! rebuild it there, where no search looks. `penstock_domain::cluster::Identity` has the rules.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use penstock_domain::cluster::{Recognition, Reporter, Role};
use penstock_store::{Error as StoreError, Store, clusters::IdentityRecord};
use penstock_typesense::{Error as TypesenseError, Typesense};
use penstock_wire::{ClusterId, ProcessId};

/// One process's look at one cluster.
pub struct Check<'a> {
    pub store: &'a Store,
    pub cluster: ClusterId,
    pub typesense: &'a Typesense,
    /// How long its calls to Typesense may take in all.
    pub timeout: Duration,
}

/// When a worker writes a cluster's mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marking {
    Always,
    IfMissing,
}

/// Why a process cannot use a cluster.
#[derive(Debug, Clone)]
pub struct Fault {
    /// What tenants are told.
    pub error: TypesenseError,
    /// What the operator is told, which may name a variable or a secret.
    pub message: String,
}

/// Why a check broke off.
enum Broken {
    Store(StoreError),
    Cluster(Fault),
}

impl From<StoreError> for Broken {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<TypesenseError> for Broken {
    fn from(error: TypesenseError) -> Self {
        let error = match error {
            TypesenseError::NotFound => {
                TypesenseError::Outage("it lacks a route of Typesense's".to_owned())
            }
            error => error,
        };
        Self::Cluster(Fault { message: error.to_string(), error })
    }
}

impl Check<'_> {
    /// The check that lets a worker write to the cluster. It takes an empty Typesense for the cluster
    /// unless there is a sign that the real one is elsewhere.
    pub async fn as_worker(&self, marking: Marking) -> Result<Result<(), Fault>, StoreError> {
        let (clusters, deadline) = (&self.store.clusters, Instant::now() + self.timeout);
        let record = clusters.identity(self.cluster).await?;
        let check = async {
            let recognition = self.recognize(&record, Role::Worker, deadline).await?;
            if recognition == Recognition::Stranger && self.is_elsewhere(&record).await {
                return Err(stranger(&record, Role::Worker));
            }
            let is_missing = recognition != Recognition::Same;
            if is_missing || marking == Marking::Always {
                let mark = clusters.next_mark(Some(self.cluster)).await?;
                self.typesense.write_mark(mark, deadline).await?;
                clusters.record_mark(self.cluster, mark, &self.typesense.nodes()).await?;
            }
            if is_missing {
                tracing::info!(cluster = %record.name, ?recognition, "marked a cluster");
                // The API may have missed the mark for the same reason.
                clusters.clear_faults(self.cluster).await?;
            }
            Ok(())
        };
        self.record(&record, Reporter::Worker, check.await).await
    }

    /// The check of an API process, which writes nothing to Typesense. It reports a cluster that has been
    /// emptied as a fault too, until a worker has found the same, and returns whether it is so.
    pub async fn as_api(
        &self,
        process: ProcessId,
    ) -> Result<Result<Recognition, Fault>, StoreError> {
        let reporter = Reporter::Api(process);
        let (clusters, deadline) = (&self.store.clusters, Instant::now() + self.timeout);
        let record = clusters.identity(self.cluster).await?;
        clusters.record_api_nodes(self.cluster, &self.typesense.nodes()).await?;
        let outcome = match self.recognize(&record, Role::Api, deadline).await {
            Ok(Recognition::Stranger) => Err(stranger(&record, Role::Api)),
            Ok(Recognition::Emptied) => {
                let message = format!(
                    "the API does not find the worker's mark in the cluster {}: it has been emptied, or \
                     its URL leads the two to different servers",
                    record.name
                );
                clusters
                    .record_fault((self.cluster, &record.identity), reporter, true, &message)
                    .await?;
                return Ok(Ok(Recognition::Emptied));
            }
            outcome => outcome,
        };
        self.record(&record, reporter, outcome).await
    }

    /// Checks the address that an operator is about to give the cluster, or to act through. It records
    /// nothing, since the command's settings say nothing about those of the servers.
    pub async fn as_operator(&self) -> Result<Result<(), Fault>, StoreError> {
        let record = self.store.clusters.identity(self.cluster).await?;
        let outcome =
            match self.recognize(&record, Role::Worker, Instant::now() + self.timeout).await {
                Ok(Recognition::Stranger) if self.old_nodes_answer(&record).await => {
                    Err(mismatch(format!("that Typesense is not the cluster {}", record.name)))
                }
                outcome => outcome.map(drop),
            };
        match outcome {
            Ok(()) => Ok(Ok(())),
            Err(Broken::Cluster(fault)) => Ok(Err(fault)),
            Err(Broken::Store(error)) => Err(error),
        }
    }

    async fn recognize(
        &self,
        record: &IdentityRecord,
        role: Role,
        deadline: Instant,
    ) -> Result<Recognition, Broken> {
        let (IdentityRecord { name, identity, .. }, nodes) = (record, self.typesense.nodes());
        if !nodes.is_empty()
            && let Err(reason) = self.typesense.check_key().await
        {
            let error = TypesenseError::Outage("its key cannot be read".to_owned());
            return Err(Broken::Cluster(Fault { error, message: reason.to_string() }));
        }
        let marks = self.typesense.marks(deadline).await?;
        let recognition = identity.recognize(&nodes, &marks);
        if recognition != Recognition::Same
            && let Some(other) = self.store.clusters.owner_of(&marks, Some(self.cluster)).await?
        {
            return Err(mismatch(format!(
                "{}'s URL for the cluster {name} leads to the cluster {other}, or to a copy of it",
                who(role)
            )));
        }
        Ok(recognition)
    }

    /// Whether the cluster seems to be where it was: searches still go there, or a Typesense answers there.
    async fn is_elsewhere(&self, record: &IdentityRecord) -> bool {
        let searches_go_there =
            record.api_nodes.iter().any(|node| record.identity.nodes.contains(node));
        searches_go_there || self.old_nodes_answer(record).await
    }

    async fn old_nodes_answer(&self, record: &IdentityRecord) -> bool {
        let asked = record
            .identity
            .nodes
            .iter()
            .map(|node| self.typesense.answers_at(node, self.timeout / 2));
        join_all(asked).await.contains(&true)
    }

    /// Stores a check's fault, or withdraws the reporter's earlier one.
    async fn record<T>(
        &self,
        record: &IdentityRecord,
        reporter: Reporter,
        outcome: Result<T, Broken>,
    ) -> Result<Result<T, Fault>, StoreError> {
        let clusters = &self.store.clusters;
        let fault = match outcome {
            Ok(found) => {
                return clusters.withdraw_fault(self.cluster, reporter).await.map(|()| Ok(found));
            }
            Err(Broken::Store(error)) => return Err(error),
            Err(Broken::Cluster(fault)) => fault,
        };
        let is_mismatch = matches!(fault.error, TypesenseError::Mismatch(_));
        let message = match is_mismatch {
            true => fault.message.clone(),
            false => format!("{} cannot use it: {}", who(reporter.role()), fault.message),
        };
        tracing::warn!(cluster = %record.name, error = message, "a cluster cannot be used");
        clusters
            .record_fault((self.cluster, &record.identity), reporter, is_mismatch, &message)
            .await?;
        Ok(Err(fault))
    }
}

fn who(role: Role) -> &'static str {
    match role {
        Role::Api => "the API",
        Role::Worker => "the worker",
    }
}

fn stranger(record: &IdentityRecord, role: Role) -> Broken {
    mismatch(format!(
        "{} points at a different Typesense than the one that holds the cluster {}, so nothing is rebuilt: \
         correct its URL, or add the new one as a cluster and drain to it",
        who(role),
        record.name
    ))
}

fn mismatch(message: String) -> Broken {
    Broken::Cluster(Fault { error: TypesenseError::Mismatch(message.clone()), message })
}
