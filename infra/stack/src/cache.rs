//! Where programs are looked for, and where fetched ones are kept.

use std::{
    env,
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::account::is_root;

/// The cache directory. Root's is outside its home, so that PostgreSQL's user can read it.
pub(crate) fn directory() -> Result<PathBuf> {
    match path_variable("PENSTOCK_CACHE_DIR")? {
        Some(path) => Ok(path),
        None if is_root() => Ok("/var/cache/penstock".into()),
        None => dirs::cache_dir()
            .map(|caches| caches.join("penstock"))
            .context("there is no home directory: set PENSTOCK_CACHE_DIR"),
    }
}

/// Takes the lock for installing `name` in a cache, waiting for any other process that holds it.
pub(crate) fn lock(cache: &Path, name: &str) -> Result<File> {
    let lock = || {
        DirBuilder::new().recursive(true).mode(0o755).create(cache)?;
        let file = File::create(cache.join(format!("{name}.lock")))?;
        file.lock().map(|()| file)
    };
    lock().with_context(|| format!("cannot write to {}: set PENSTOCK_CACHE_DIR", cache.display()))
}

/// Reads an absolute path from an environment variable, unless that is unset or empty.
pub(crate) fn path_variable(name: &str) -> Result<Option<PathBuf>> {
    Ok(env::var_os(name).filter(|value| !value.is_empty()).map(path::absolute).transpose()?)
}

pub(crate) fn find_on_path(program: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter_map(|directory| path::absolute(directory.join(program)).ok())
        .filter(|path| path.is_file())
        .collect()
}
