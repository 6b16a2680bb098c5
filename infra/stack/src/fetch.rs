//! Downloads that are pinned by their checksums.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use crate::block_on;

pub(crate) fn download(url: &str, cache: &Path) -> Result<File> {
    eprintln!("Fetching {url}");
    penstock_runtime::tls::install_provider();
    let mut file = tempfile::tempfile_in(cache)?;
    block_on(async {
        let client = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(120))
            .build()?;
        let mut response = client.get(url).send().await?.error_for_status()?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk)?;
        }
        Ok(())
    })?;
    Ok(file)
}

/// Checks a file's SHA-256, and rewinds it.
pub(crate) fn verify(file: &mut File, expected: &str, name: &str) -> Result<()> {
    file.rewind()?;
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    let found = hex::encode(hash.finalize());
    ensure!(found == expected, "{name} has SHA-256 {found}, and should have {expected}");
    Ok(file.rewind()?)
}
