//! CPU time and memory of processes, from Linux's /proc, and the cores that they may use.

use std::{fs, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};

use crate::sides::Penstock;

/// /proc counts in hundredths of a second.
const TICK_MICROSECONDS: f64 = 10_000.0;

/// Microseconds of CPU that Penstock, PostgreSQL and Typesense have used so far.
pub fn of_penstock(penstock: &Penstock) -> Result<[f64; 3]> {
    let lock = fs::read_to_string(penstock.postgres.data_dir().join("postmaster.pid"))?;
    let postmaster = lock.lines().next().unwrap_or_default().parse()?;
    Ok([cpu(penstock.process.pid())?, cpu(postmaster)?, cpu(penstock.typesense.pid())?])
}

/// Microseconds of CPU that a process and its children, ended or not, have used so far.
pub fn cpu(pid: u32) -> Result<f64> {
    let mut ticks = 0.0;
    for process in fs::read_dir("/proc")? {
        let Ok(stat) = fs::read_to_string(process?.path().join("stat")) else { continue };
        let Some((name, rest)) = stat.rsplit_once(") ") else { continue };
        let fields: Vec<f64> = rest.split(' ').map(|field| field.parse().unwrap_or(0.0)).collect();
        if name.starts_with(&format!("{pid} ")) || fields[1] == f64::from(pid) {
            ticks += fields[11..15].iter().sum::<f64>();
        }
    }
    Ok(ticks * TICK_MICROSECONDS)
}

/// Waits until a process is nearly idle. Typesense compacts its store for some seconds after a load,
/// which would otherwise be charged to whatever is measured next.
pub async fn until_idle(pid: u32) -> Result<()> {
    loop {
        let before = cpu(pid)?;
        tokio::time::sleep(Duration::from_millis(500)).await;
        if cpu(pid)? - before <= 5.0 * TICK_MICROSECONDS {
            return Ok(());
        }
    }
}

pub fn peak_megabytes(pid: u32) -> Result<f64> {
    megabytes(pid, "VmHWM:")
}

pub fn resident_megabytes(pid: u32) -> Result<f64> {
    megabytes(pid, "VmRSS:")
}

fn megabytes(pid: u32, label: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let size = status.split(label).nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(size.with_context(|| format!("no {label} in /proc"))?.parse::<f64>()? / 1_000.0)
}

/// A set of cores, as an affinity mask.
#[repr(u64)]
pub enum Cores {
    First = 1,
    Second = 2,
    All = u64::MAX,
}

/// Pins a process to some cores, with all its threads and the processes that it starts from now on.
pub fn pin(pid: u32, cores: Cores) -> Result<()> {
    let (mask, pid) = (format!("{:x}", cores as u64), pid.to_string());
    let set = Command::new("taskset").args(["--all-tasks", "--pid", &mask, &pid]).output();
    let set = set.context("cannot run taskset")?;
    ensure!(set.status.success(), "{}", String::from_utf8_lossy(&set.stderr));
    Ok(())
}
