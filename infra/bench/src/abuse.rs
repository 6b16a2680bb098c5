//! The loads with which one tenant may starve another.

use std::{
    cell::{Cell, RefCell},
    io::Write,
    time::Duration,
};

use anyhow::{Context, Result};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures_util::future::{LocalBoxFuture, join_all};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpStream, time::sleep};

use crate::{
    catalogue::Catalogue,
    queries::QueryKind,
    sides::{Collection, Penstock, json},
};

/// The documents that the abusive tenant searches.
const SEARCHED: usize = 40_000;
/// How long an abusive client pauses after a refusal. It ignores `Retry-After`, as Typesense's do.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Abuse {
    BulkWriters,
    Gzip,
    WritesToOneId,
    LargePatches,
    LargeAnswers,
    ExhaustiveSearches,
    AbandonedSearches,
    SilentConnections,
    Polls,
    BlockedWriters,
}

/// An abusive tenant, on Penstock or on Typesense itself.
pub struct Abuser<'a> {
    tenant: Collection,
    penstock: Option<&'a Penstock>,
    catalogue: &'a Catalogue,
    /// For each bulk request that has been accepted, the id of the document that it added to `bulk`.
    pub bulk_accepted: RefCell<Vec<String>>,
}

/// A load that goes on until it is dropped.
pub type Load<'a> = LocalBoxFuture<'a, ()>;

impl Abuse {
    pub const ALL: [Self; 10] = [
        Self::BulkWriters,
        Self::Gzip,
        Self::WritesToOneId,
        Self::LargePatches,
        Self::LargeAnswers,
        Self::ExhaustiveSearches,
        Self::AbandonedSearches,
        Self::SilentConnections,
        Self::Polls,
        Self::BlockedWriters,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::BulkWriters => "32 writers of 5,000 documents",
            Self::Gzip => "50 writers of 32 MiB in gzip",
            Self::WritesToOneId => "1,000 writes to one id, ending in 1 MB",
            Self::LargePatches => "16 writers that patch 30 MB",
            Self::LargeAnswers => "50 searches of 250 large hits",
            Self::ExhaustiveSearches => "20 exhaustive searches",
            Self::AbandonedSearches => "30 clients that abandon searches",
            Self::SilentConnections => "1,050 silent connections",
            Self::Polls => "500 polls of a job",
            Self::BlockedWriters => "10 writers behind a frozen process",
        }
    }

    /// Whether it can be tried on Typesense itself, which has no jobs or locks, and in 0.24 no gzip.
    pub fn applies_to_typesense(self) -> bool {
        !matches!(self, Self::Gzip | Self::Polls | Self::BlockedWriters)
    }
}

impl<'a> Abuser<'a> {
    pub fn new(
        tenant: Collection,
        penstock: Option<&'a Penstock>,
        catalogue: &'a Catalogue,
    ) -> Self {
        Self { tenant, penstock, catalogue, bulk_accepted: RefCell::default() }
    }

    /// Makes the collections and the bodies that these loads need, and returns them, not yet started.
    pub async fn prepare_all(
        &self,
        abuses: impl IntoIterator<Item = Abuse>,
    ) -> Result<Vec<Load<'_>>> {
        let mut loads = Vec::new();
        for abuse in abuses {
            loads.push(self.prepare(abuse).await?);
        }
        Ok(loads)
    }

    async fn prepare(&self, abuse: Abuse) -> Result<Load<'_>> {
        let titled = json!([{"name": "title", "type": "string"}]);
        let create = async |name| self.tenant.create(name, &titled).await;
        Ok(match abuse {
            Abuse::BulkWriters => self.bulk_writers().await?,
            Abuse::Gzip => {
                let (to, mut gzip) =
                    (create("gzip").await?, GzEncoder::new(Vec::new(), Compression::best()));
                gzip.write_all(&large_documents(32, 1_000_000))?;
                let body = Bytes::from(gzip.finish()?);
                clients(50, move |n| {
                    self.batch(&to, n, body.clone()).header("content-encoding", "gzip")
                })
            }
            Abuse::WritesToOneId => {
                let to = create("repeated").await?;
                let body =
                    [large_documents(1, 0).repeat(999), large_documents(1, 1_000_000).into()]
                        .concat();
                clients(1, move |_| to.import("upsert", body.clone().into()))
            }
            Abuse::LargePatches => {
                let to = create("patched").await?;
                to.fill(vec![large_documents(30, 1_000_000)], 30).await?;
                clients(16, move |number| {
                    let patch = |id: usize| {
                        format!("{}\n", json!({"id": id.to_string(), "number": number}))
                    };
                    to.import("update", String::from_iter((0..30).map(patch)).into())
                })
            }
            Abuse::LargeAnswers => {
                let to = create("large").await?;
                to.fill(vec![large_documents(250, 15_000)], 250).await?;
                let searches = vec![json!({"collection": "large", "q": "*", "per_page": 250}); 50];
                let body = json!({"searches": searches});
                clients(1, move |_| to.request(Method::POST, "/multi_search").json(&body))
            }
            Abuse::ExhaustiveSearches => {
                let to = self.searched("exhaustive").await?;
                let query_by = QueryKind::Everything.queries(self.catalogue)?[0][0].clone();
                let exhaustive = [
                    ("q", "the case with black and for a"),
                    ("exhaustive_search", "true"),
                    ("max_candidates", "10000"),
                    ("min_len_1typo", "1"),
                    ("min_len_2typo", "2"),
                ];
                clients(20, move |_| to.search().query(&[&query_by]).query(&exhaustive))
            }
            Abuse::AbandonedSearches => {
                let to = self.searched("typed").await?;
                let queries = QueryKind::TwoWords.queries(self.catalogue)?;
                let patience = |n: usize| Duration::from_micros(500 + 100 * (n % 30) as u64);
                clients(30, move |n| {
                    to.search().query(&queries[n % queries.len()]).timeout(patience(n))
                })
            }
            Abuse::SilentConnections => {
                let address = self.tenant.url.trim_start_matches("http://");
                let stay_silent = move |_| async move {
                    loop {
                        if let Ok(mut socket) = TcpStream::connect(address).await {
                            drop(socket.read_u8().await);
                        }
                        sleep(PAUSE_AFTER_REFUSAL).await;
                    }
                };
                Box::pin(async move { drop(join_all((0..1_050).map(stay_silent)).await) })
            }
            Abuse::Polls => {
                let (to, penstock) = (create("stuck").await?, self.penstock.context("no jobs")?);
                to.fill(vec![large_documents(1, 0)], 1).await?;
                let no_turns =
                    "UPDATE leases SET token = gen_random_uuid(), locked_by = 'no one', available_at = clock() + '1 day'
                                WHERE index_id IN (SELECT id FROM indexes WHERE slug = 'stuck')";
                penstock.sql().await?.batch_execute(no_turns).await?;
                let job = json(to.request(Method::DELETE, "/v1/indexes/stuck/documents/0")).await?;
                let path = format!("/v1/jobs/{}?wait=20", job["jobId"].as_str().context("no job")?);
                clients(500, move |_| to.request(Method::GET, &path))
            }
            Abuse::BlockedWriters => {
                let (to, penstock) = (create("locked").await?, self.penstock.context("no locks")?);
                let write = move |_| {
                    to.import("upsert", large_documents(1, 0)).timeout(Duration::from_secs(1))
                };
                Box::pin(async { tokio::join!(clients(10, write), hold_locks(penstock)).0 })
            }
        })
    }

    /// Each request changes 4,999 documents, and adds one by which it can be counted afterwards.
    async fn bulk_writers(&self) -> Result<Load<'_>> {
        let to = self.tenant.create("bulk", &self.catalogue.fields).await?;
        let versions = [|_| false, |_| true]
            .map(|edit| self.catalogue.edited_requests(0..4 * 4_999, 4_999, edit));
        let (bodies, sent) = (versions.concat(), Cell::new(0));
        Ok(Box::pin(async move {
            let writer = async |_| loop {
                let n = sent.replace(sent.get() + 1);
                let (id, mut marker) = (format!("request-{n}"), self.catalogue.document(0));
                marker["id"] = id.clone().into();
                let body = [&bodies[n % bodies.len()], marker.to_string().as_bytes()].concat();
                if send(self.batch(&to, n, body.into())).await {
                    self.bulk_accepted.borrow_mut().push(id);
                }
            };
            join_all((0..32).map(writer)).await;
        }))
    }

    /// On Penstock, every second batch goes to its own route.
    fn batch(&self, to: &Collection, number: usize, lines: Bytes) -> RequestBuilder {
        if self.penstock.is_none() || number.is_multiple_of(2) {
            return to.import("upsert", lines);
        }
        let request = to.request(Method::POST, &format!("/v1/indexes/{}/documents:batch", to.name));
        request.header("content-type", "application/x-ndjson").body(lines)
    }

    async fn searched(&self, name: &str) -> Result<Collection> {
        let collection = self.tenant.create(name, &self.catalogue.fields).await?;
        collection.fill(self.catalogue.requests(0..SEARCHED, 5_000), SEARCHED).await?;
        Ok(collection)
    }
}

/// So many clients, each of which sends a request as soon as its last has been answered.
fn clients<'a>(count: usize, request: impl Fn(usize) -> RequestBuilder + 'a) -> Load<'a> {
    Box::pin(async move {
        let client = async |first| {
            for number in (first..).step_by(count + 1) {
                send(request(number)).await;
            }
        };
        join_all((0..count).map(client)).await;
    })
}

/// Returns whether the request succeeded. The answer is read, and not kept.
async fn send(request: RequestBuilder) -> bool {
    let outcome = async {
        let mut response = request.send().await?;
        while response.chunk().await?.is_some() {}
        response.error_for_status()
    };
    let has_succeeded = outcome.await.is_ok();
    if !has_succeeded {
        sleep(PAUSE_AFTER_REFUSAL).await;
    }
    has_succeeded
}

/// Holds the locks of the index `locked` as a frozen process would, and again after a restart.
async fn hold_locks(penstock: &Penstock) {
    let lock = "BEGIN; SELECT lock_stripes(id, NULL) FROM indexes WHERE slug = 'locked'";
    loop {
        if let Ok(session) = penstock.sql().await
            && session.batch_execute(lock).await.is_ok()
        {
            // That is how long PostgreSQL lets a frozen process keep its transaction.
            sleep(Duration::from_secs(15)).await;
        } else {
            sleep(PAUSE_AFTER_REFUSAL).await;
        }
    }
}

fn large_documents(count: usize, bytes: usize) -> Bytes {
    let document = |n: usize| -> Value {
        json!({"id": n.to_string(), "title": "Lamp", "text": "x".repeat(bytes)})
    };
    String::from_iter((0..count).map(|n| format!("{}\n", document(n)))).into()
}
