//! The benchmark. Each side (a system being compared) gets fresh servers and the same documents.

mod abuse;
mod catalogue;
mod measures;
mod queries;
mod relay;
mod report;
mod sides;
mod usage;

use std::{fs, path::PathBuf};

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};

use crate::{catalogue::Catalogue, report::Report};

/// Measures Penstock beside Typesense used directly, and beside Meilisearch
#[derive(Parser)]
struct Options {
    /// Take a few minutes: one round of 40,000 documents, and only the main measures
    #[arg(long)]
    quick: bool,
    /// Documents in each load
    #[arg(default_value_if("quick", "true", "40000"))]
    #[arg(long, default_value_t = 200_000, value_parser = value_parser!(u32).range(10_000..))]
    documents: u32,
    /// How often each figure is measured
    #[arg(default_value_if("quick", "true", "1"))]
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// A JSON array of objects to repeat under new ids, in place of generated products
    #[arg(long)]
    file: Option<PathBuf>,
    /// Only these measures
    #[arg(long, value_delimiter = ',')]
    only: Vec<Measure>,
    /// In place of the measures, compare bulk loads with those of this other build of `penstock`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["only", "chart"])]
    beside: Option<PathBuf>,
    /// Draw the speeds in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    Searches,
    SingleWrites,
    Bulk,
    TypesenseImport,
    OwnCore,
    SmallRequests,
    Latency,
    UnderLoad,
    RoundTrips,
    ManyDocuments,
    ManyIndexes,
    NoisyNeighbour,
    Soak,
    Recovery,
    Sleep,
    Move,
}

const QUICK_MEASURES: [Measure; 5] = [
    Measure::Searches,
    Measure::SingleWrites,
    Measure::Bulk,
    Measure::SmallRequests,
    Measure::Latency,
];

struct Bench {
    /// Whether to leave out the slow parts of a measure.
    quick: bool,
    catalogue: Catalogue,
    documents: usize,
    rounds: u32,
    report: Report,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Options { quick, documents, rounds, file, mut only, beside, chart } = Options::parse();
    if quick && only.is_empty() {
        only = QUICK_MEASURES.into();
    }
    penstock_runtime::tls::install_provider();
    let catalogue = file.map_or(Ok(Catalogue::generated()), |file| Catalogue::read(&file))?;
    let (documents, report) = (documents as usize, Report::default());
    let mut bench = Bench { quick, catalogue, documents, rounds, report };

    if let Some(other) = &beside {
        bench.builds(other).await?;
    }
    let is_chosen =
        |measure: &&Measure| beside.is_none() && (only.is_empty() || only.contains(measure));
    for measure in Measure::value_variants().iter().filter(is_chosen) {
        match measure {
            Measure::Searches => bench.searches().await?,
            Measure::SingleWrites => bench.single_writes().await?,
            Measure::Bulk => bench.bulk().await?,
            Measure::TypesenseImport => bench.typesense_import().await?,
            Measure::OwnCore => bench.own_core().await?,
            Measure::SmallRequests => bench.small_requests().await?,
            Measure::Latency => bench.latency().await?,
            Measure::UnderLoad => bench.under_load().await?,
            Measure::RoundTrips => bench.round_trips().await?,
            Measure::ManyDocuments => bench.scale(1, "one index").await?,
            Measure::ManyIndexes => bench.scale(1_000, "1,000 indexes").await?,
            Measure::NoisyNeighbour => bench.noisy_neighbour().await?,
            Measure::Soak => bench.soak().await?,
            Measure::Recovery => bench.recovery().await?,
            Measure::Sleep => bench.sleep().await?,
            Measure::Move => bench.moving().await?,
        }
        // The chart is saved after each measure, since a whole run is long and may be interrupted.
        if let Some(path) = &chart {
            fs::write(path, bench.report.chart())?;
        }
    }
    print!("{}", bench.report.table());
    Ok(())
}
