//! What a quiet tenant sees while another abuses the service.

use std::{
    cell::Cell,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use rlimit::Resource;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    Bench,
    abuse::{Abuse, Abuser, Load},
    catalogue::Catalogue,
    queries::QueryKind,
    report::{Samples, Target, figure, median, quantile},
    sides::{Collection, Direct, Penstock, SearchSide, Tenant},
    usage,
};

const QUIET_DOCUMENTS: usize = 5_000;
const MEMORY_CAP: u64 = 1 << 30;

/// What has become of a quiet tenant's requests. Times are in milliseconds.
#[derive(Default)]
struct Observed {
    searches: Samples,
    /// From the start of a write until it is searchable.
    writes: Samples,
    failed_searches: Vec<String>,
    /// The ids of the writes that were acknowledged.
    accepted_writes: Vec<String>,
    refused_writes: usize,
}

impl Bench {
    pub async fn noisy_neighbour(&mut self) -> Result<()> {
        rlimit::increase_nofile_limit(8_192)?;
        let (catalogue, fields) = (&self.catalogue, &self.catalogue.fields);
        let duration = Duration::from_secs(if self.quick { 5 } else { 20 });
        for abuse in [None].into_iter().chain(Abuse::ALL.map(Some)) {
            let penstock = Penstock::start().await?;
            let (quiet, noisy) = (penstock.tenant(fields).await?, penstock.tenant(fields).await?);
            let abuser = Abuser::new(noisy.collection(), Some(&penstock), catalogue);
            let loads = abuser.prepare_all(abuse).await?;
            let ours = observe(
                catalogue,
                quiet.with_own_connections()?,
                &quiet.collection(),
                loads,
                duration,
            )
            .await?;
            let memory = usage::peak_megabytes(penstock.process.pid())?;
            drop(penstock);

            let mut theirs = None;
            if abuse.is_none_or(Abuse::applies_to_typesense) {
                let direct = Direct::start(fields).await?;
                let (quiet, abuser) =
                    (direct.collection(), Abuser::new(direct.collection(), None, catalogue));
                theirs = Some(
                    observe(
                        catalogue,
                        direct.with_own_connections()?,
                        &quiet,
                        abuser.prepare_all(abuse).await?,
                        duration,
                    )
                    .await?,
                );
            }
            let name = abuse.map_or("Nothing", Abuse::name);
            self.report.state(
                &format!("{name}: Penstock"),
                &format!("{}; {memory:.0} MB", ours.summary()),
            );
            if let Some(theirs) = theirs {
                self.report.state(&format!("{name}: direct"), &theirs.summary());
                if abuse == Some(Abuse::BulkWriters) {
                    let direct = Target::AtMost(15.0).against("Direct", &theirs.searches);
                    self.report.compare(
                        "A search beside bulk writers, ms",
                        &ours.searches,
                        &direct,
                    );
                }
            }
        }
        Ok(())
    }

    /// Every abuse at once, under a cap on memory, with PostgreSQL restarted twice. It fails unless
    /// Penstock survives, loses no write that it has accepted, and fails no search of the quiet tenant.
    pub async fn soak(&mut self) -> Result<()> {
        rlimit::increase_nofile_limit(8_192)?;
        let (catalogue, fields) = (&self.catalogue, &self.catalogue.fields);
        let duration = Duration::from_secs(if self.quick { 60 } else { 600 });
        // With the default of millions, the backlog would take most of an hour to check afterwards.
        let penstock = Arc::new(Penstock::start_with(&["--backlog-cap", "300000"]).await?);
        let pid = penstock.process.pid();
        rlimit::prlimit(pid.try_into()?, Resource::AS, Some((MEMORY_CAP, MEMORY_CAP)), None)?;
        let (quiet, noisy) = (penstock.tenant(fields).await?, penstock.tenant(fields).await?);
        let restarts = Cell::new(0);

        // Within one tenant's share, the writers that wait for a lock would keep out all the others.
        let abuser = |tenant: &Tenant| Abuser::new(tenant.collection(), Some(&penstock), catalogue);
        let bulk_writer = abuser(&noisy);
        let blocked = abuser(&penstock.tenant(fields).await?);
        let other = abuser(&penstock.tenant(fields).await?);
        let mut loads = Vec::new();
        for abuse in Abuse::ALL {
            let abuser = match abuse {
                Abuse::BulkWriters => &bulk_writer,
                Abuse::BlockedWriters => &blocked,
                _ => &other,
            };
            loads.extend(abuser.prepare_all([abuse]).await?);
        }
        loads.push(Box::pin(async {
            // First a crash, then an orderly restart. Each time it stays down for some seconds.
            for is_crash in [true, false] {
                sleep(duration * 3 / 10).await;
                let penstock = penstock.clone();
                let restart = spawn_blocking(move || {
                    if is_crash {
                        penstock.postgres.kill()
                    } else {
                        penstock.postgres.stop()
                    }
                    std::thread::sleep(Duration::from_secs(5));
                    penstock.postgres.restart()
                });
                if let Ok(Ok(())) = restart.await {
                    restarts.update(|count| count + 1);
                }
            }
        }));
        let seen =
            observe(catalogue, quiet.with_own_connections()?, &quiet.collection(), loads, duration)
                .await?;
        ensure!(penstock.process.is_running(), "Penstock has ended");
        ensure!(restarts.get() == 2, "PostgreSQL was restarted {} times", restarts.get());
        let memory = usage::peak_megabytes(pid)?;

        let (quiet, bulk) =
            (quiet.collection(), Collection { name: "bulk".into(), ..noisy.collection() });
        let mut lost = 0;
        let accepted = bulk_writer.bulk_accepted.take();
        for (collection, ids) in [(&quiet, &seen.accepted_writes), (&bulk, &accepted)] {
            lost += collection.count_missing(ids).await?;
        }
        let (own, bulk) = (seen.accepted_writes.len(), accepted.len());
        self.report.state("Soak: the quiet tenant", &seen.summary());
        self.report.state(
            "Soak: accepted requests that were lost",
            &format!("{lost} of {own} single and {bulk} bulk"),
        );
        self.report.state("Soak: Penstock's peak memory, MB", &figure(memory));
        if let Some(failure) = seen.failed_searches.first() {
            bail!("a search has failed: {failure}");
        }
        ensure!(lost == 0, "accepted writes are missing from search");
        Ok(())
    }
}

/// Fills the quiet tenant's collection, and then has it search and write while the loads go on.
///
/// It has a thread of its own, so that the abusive clients' work is not counted as its wait.
async fn observe(
    catalogue: &Catalogue,
    side: impl SearchSide + Send + 'static,
    collection: &Collection,
    loads: Vec<Load<'_>>,
    duration: Duration,
) -> Result<Observed> {
    collection.fill(catalogue.requests(0..QUIET_DOCUMENTS, 5_000), QUIET_DOCUMENTS).await?;
    let (queries, document) = (QueryKind::TwoWords.queries(catalogue)?, catalogue.document(0));
    let quiet = async move || {
        sleep(Duration::from_secs(1)).await;
        let (end, mut seen) = (Instant::now() + duration, Observed::default());
        let searching = async {
            for query in queries.iter().cycle().take_while(|_| Instant::now() < end) {
                let (outcome, time) = timed(side.search(query)).await;
                seen.searches.push(time);
                seen.failed_searches.extend(outcome.err().map(|error| format!("{error:#}")));
                sleep(Duration::from_millis(20)).await;
            }
        };
        let writing = async {
            for id in (0..).map(|n| format!("quiet-{n}")).take_while(|_| Instant::now() < end) {
                let mut document = document.clone();
                document["id"] = id.clone().into();
                let write = async {
                    let acknowledgement = side.send_one(&id, document.to_string().into()).await?;
                    seen.accepted_writes.push(id);
                    while side.finish(&acknowledgement).await.is_err() && Instant::now() < end {
                        sleep(Duration::from_millis(100)).await;
                    }
                    anyhow::Ok(())
                };
                match timed(write).await {
                    (Ok(()), time) => seen.writes.push(time),
                    (Err(_), _) => seen.refused_writes += 1,
                }
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::join!(searching, writing);
        seen
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let quiet = spawn_blocking(move || runtime.block_on(quiet()));
    let loads = async { (join_all(loads).await, std::future::pending::<()>().await) };
    tokio::select! {
        seen = quiet => Ok(seen?),
        _ = loads => unreachable!("they never end"),
    }
}

async fn timed<T>(request: impl Future<Output = T>) -> (T, f64) {
    let started = Instant::now();
    (request.await, 1_000.0 * started.elapsed().as_secs_f64())
}

impl Observed {
    fn summary(&self) -> String {
        let times =
            |samples| format!("{} / {}", figure(median(samples)), figure(quantile(samples, 0.99)));
        format!(
            "median / p99 ms: search {} ({} of {} failed), write {} ({} of {} refused)",
            times(&self.searches),
            self.failed_searches.len(),
            self.searches.len(),
            times(&self.writes),
            self.refused_writes,
            self.refused_writes + self.writes.len(),
        )
    }
}
