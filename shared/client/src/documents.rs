//! Stored documents, read from PostgreSQL whether or not they are searchable yet.

use reqwest::Method;
use serde::de::DeserializeOwned;

use crate::{Client, DocumentState, Error, JobId, Pages, Problem, Result, WriteError};

/// What Penstock holds under an id.
#[derive(Debug, Clone)]
pub enum Lookup {
    Found(DocumentState),
    #[non_exhaustive]
    Absent {
        /// The job that deleted it, while that is remembered.
        deleted_by: Option<JobId>,
        /// Why its latest write was refused, if it was.
        errors: Vec<WriteError>,
    },
}

impl Client {
    /// One document with its state. An unknown index is an error, and an unknown id is not.
    pub async fn document(&self, index: &str, id: &str) -> Result<Lookup> {
        let request = self.index_request(Method::GET, index, &["documents:lookup"])?;
        match self.send(request.query(&[("id", id)])).await {
            Err(Error::Refused { problem, .. }) if problem.code == "document_not_found" => {
                Ok(Lookup::Absent {
                    deleted_by: extension(&problem, "jobId"),
                    errors: extension(&problem, "errors").unwrap_or_default(),
                })
            }
            answer => answer.map(Lookup::Found),
        }
    }

    /// Every current document, with its `_version` if it has one. `Box<RawValue>` keeps each as it
    /// is stored.
    pub fn documents<T: DeserializeOwned>(&self, index: &str) -> Result<Pages<T>> {
        Ok(Pages::new(self, self.index_request(Method::GET, index, &["documents"])?))
    }
}

fn extension<T: DeserializeOwned>(problem: &Problem, name: &str) -> Option<T> {
    T::deserialize(problem.extensions.get(name)?).ok()
}
