//! The directory that holds the servers' data.

use std::{
    collections::HashMap,
    fs::{DirBuilder, File, TryLockError},
    os::{
        fd::AsFd,
        unix::fs::{DirBuilderExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail};

use crate::{child_guard::watchdog, lock};

/// Removes the directory when its input ends: once the parent and all servers have closed the pipe.
const CLEANUP_SCRIPT: &str = r#"read -r _; rm -rf -- "$1""#;

/// A directory in which each server has a subdirectory, called its home. Clones share it.
#[derive(Clone)]
pub struct Dir(Arc<Inner>);

struct Inner {
    path: PathBuf,
    kind: Kind,
    /// How many servers of each kind have been given a home.
    homes: Mutex<HashMap<&'static str, usize>>,
}

enum Kind {
    Temporary { cleanup: Child },
    Persistent { lock: File },
}

impl Dir {
    /// Creates a directory that is removed when its servers end, even if this process is killed.
    pub fn temporary() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("penstock-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary directory")?;
        let cleanup =
            watchdog(CLEANUP_SCRIPT).arg(dir.path()).spawn().context("cannot start /bin/sh")?;
        Self::new(&dir.keep(), Kind::Temporary { cleanup })
    }

    /// Opens or creates a directory that is kept afterwards. Only one process at a time may use it.
    pub fn persistent(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unusable = || format!("cannot use the directory {}", path.display());
        private_dir(path).with_context(unusable)?;
        let lock = File::create(path.join("lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => Self::new(path, Kind::Persistent { lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "{} is in use by another Penstock: stop that one, or choose another directory",
                path.display()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
        }
    }

    fn new(path: &Path, kind: Kind) -> Result<Self> {
        Ok(Self(Arc::new(Inner { path: path.canonicalize()?, kind, homes: Mutex::default() })))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub(crate) fn is_temporary(&self) -> bool {
        matches!(self.0.kind, Kind::Temporary { .. })
    }

    /// Creates a server's home. The nth server of a kind gets the same one on every start.
    pub(crate) fn next_home(&self, kind: &'static str) -> Result<PathBuf> {
        let mut homes = lock(&self.0.homes);
        let home = match *homes.entry(kind).and_modify(|count| *count += 1).or_insert(1) {
            1 => self.path().join(kind),
            count => self.path().join(format!("{kind}-{count}")),
        };
        private_dir(&home).with_context(|| format!("cannot make {}", home.display()))?;
        Ok(home)
    }

    /// A descriptor that keeps the directory in place while any process holds it.
    pub(crate) fn keep_alive(&self) -> Result<Stdio> {
        Ok(match &self.0.kind {
            Kind::Temporary { cleanup: Child { stdin: Some(pipe), .. } } => {
                pipe.as_fd().try_clone_to_owned()?.into()
            }
            _ => Stdio::null(),
        })
    }
}

impl Drop for Kind {
    fn drop(&mut self) {
        match self {
            // Every server holds a clone of the directory, so all have stopped by now.
            Self::Temporary { cleanup } => drop(cleanup.wait()),
            // Closing would not release it while a child forked on another thread has yet to exec.
            Self::Persistent { lock } => drop(lock.unlock()),
        }
    }
}

pub(crate) fn private_dir(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
