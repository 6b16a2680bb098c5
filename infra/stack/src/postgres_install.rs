//! Finds PostgreSQL's programs, or has the machine's package manager install them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{
    account::{Account, is_root},
    cache,
};

const OLDEST_VERSION: u32 = 14;
const PREFERRED_VERSION: u32 = 17;

/// The directories under which packages install each version, outside the PATH.
const INSTALL_ROOTS: [&str; 6] = [
    "/usr/lib/postgresql",
    "/usr",
    "/opt/homebrew/opt",
    "/usr/local/opt",
    "/home/linuxbrew/.linuxbrew/opt",
    "/Applications/Postgres.app/Contents/Versions",
];

/// Returns the directory of `postgres` and `initdb`. `major` is the version of any existing data.
pub(crate) fn find_or_install(account: Account, major: Option<u32>) -> Result<PathBuf> {
    let wanted = major.map_or(format!("{OLDEST_VERSION} or later"), |major| major.to_string());
    let is_usable = |programs: &PathBuf| {
        version(programs, account)
            .is_some_and(|found| major.map_or(found >= OLDEST_VERSION, |major| found == major))
    };
    if let Some(programs) = cache::path_variable("POSTGRES_BIN_DIR")? {
        let path = programs.display();
        ensure!(is_usable(&programs), "POSTGRES_BIN_DIR: {path} has no usable PostgreSQL {wanted}");
        return Ok(programs);
    }
    let find = || candidates().into_iter().find(is_usable);
    if let Some(programs) = find() {
        return Ok(programs);
    }

    let _lock = cache::lock(&cache::directory()?, "postgresql")?;
    let installers: [fn(Option<u32>) -> Result<()>; 3] = [conda, apt, brew];
    for install in installers {
        if let Some(programs) = find() {
            return Ok(programs);
        }
        if let Err(error) = install(major) {
            eprintln!("{error:#}");
        }
    }
    let advice = format!("Set POSTGRES_BIN_DIR, or install it with:\n    {}", install_hint(major));
    find().with_context(|| format!("PostgreSQL {wanted} is needed. {advice}"))
}

fn candidates() -> Vec<PathBuf> {
    let on_path = cache::find_on_path("initdb")
        .into_iter()
        .filter_map(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
    let mut installed: Vec<_> = INSTALL_ROOTS
        .into_iter()
        .map(PathBuf::from)
        .chain(cache::directory().ok())
        .flat_map(|root| fs::read_dir(root).into_iter().flatten().flatten())
        .map(|entry| entry.path())
        .filter(|prefix| !unfinished(prefix).exists())
        .map(|prefix| prefix.join("bin"))
        .filter(|programs| programs.join("initdb").is_file())
        .collect();
    installed.sort();
    on_path.chain(installed.into_iter().rev()).collect()
}

/// The major version. It is run as the server's account, which cannot reach a copy in root's home.
fn version(programs: &Path, account: Account) -> Option<u32> {
    let mut command = Command::new(programs.join("postgres"));
    let output = account.run_as(&mut command).arg("--version").current_dir("/").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

/// A conda environment cannot be renamed into place, so this file marks one that is incomplete.
fn unfinished(prefix: &Path) -> PathBuf {
    prefix.with_added_extension("unfinished")
}

fn conda(major: Option<u32>) -> Result<()> {
    let Some(conda) = ["micromamba", "mamba", "conda"].into_iter().find(|name| has(name)) else {
        return Ok(());
    };
    let major = major.unwrap_or(PREFERRED_VERSION);
    let prefix = cache::directory()?.join(format!("postgresql-{major}"));
    fs::write(unfinished(&prefix), "")?;
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    let mut command = Command::new(conda);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    run(command.arg("--prefix").arg(&prefix).arg(format!("postgresql={major}")))?;
    Ok(fs::remove_file(unfinished(&prefix))?)
}

fn apt(major: Option<u32>) -> Result<()> {
    if !has("apt-get") || !is_root() {
        return Ok(());
    }
    run(Command::new("apt-get").args(["update", "-qq"]))?;
    run(Command::new("apt-get")
        .args(["install", "-qq", "--yes", "--no-install-recommends", &debian_package(major)])
        .env("DEBIAN_FRONTEND", "noninteractive"))
}

fn brew(major: Option<u32>) -> Result<()> {
    if !has("brew") || is_root() {
        return Ok(());
    }
    run(Command::new("brew").args(["install", &formula(major)]))
}

fn install_hint(major: Option<u32>) -> String {
    if cfg!(target_os = "macos") {
        format!("brew install {}", formula(major))
    } else if has("dnf") {
        "sudo dnf install postgresql-server".to_owned()
    } else if has("pacman") {
        "sudo pacman -S postgresql".to_owned()
    } else {
        format!("sudo apt-get install {}", debian_package(major))
    }
}

fn debian_package(major: Option<u32>) -> String {
    major.map_or("postgresql".to_owned(), |major| format!("postgresql-{major}"))
}

fn formula(major: Option<u32>) -> String {
    format!("postgresql@{}", major.unwrap_or(PREFERRED_VERSION))
}

fn has(program: &str) -> bool {
    !cache::find_on_path(program).is_empty()
}

fn run(command: &mut Command) -> Result<()> {
    let words: Vec<_> = std::iter::once(command.get_program()).chain(command.get_args()).collect();
    let line = words.join(" ".as_ref()).display().to_string();
    eprintln!("Installing PostgreSQL: {line}");
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {line}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "That failed: {}", errors.trim());
    Ok(())
}
