//! Finds the values that occur more than once, among more than memory holds.
//!
//! Values are dealt by their hash into temporary files, and each file is then searched alone.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
};

use anyhow::{Context, Result};
use tempfile::SpooledTempFile;

/// Well under the 256 open files that macOS allows a shell's programs.
const PILES: u64 = 128;
const TROUBLE: &str = "cannot use a temporary file; TMPDIR says where those go";

pub(super) struct Repeats {
    piles: Vec<BufWriter<SpooledTempFile>>,
    hasher: RandomState,
}

impl Repeats {
    pub(super) fn new() -> Self {
        let piles = (0..PILES).map(|_| BufWriter::new(SpooledTempFile::new(16 << 10)));
        Self { piles: piles.collect(), hasher: RandomState::new() }
    }

    pub(super) fn add(&mut self, value: &[u8], line: u64) -> Result<()> {
        let pile = &mut self.piles[(self.hasher.hash_one(value) % PILES) as usize];
        let parts = [&line.to_le_bytes()[..], &(value.len() as u64).to_le_bytes(), value];
        parts.into_iter().try_for_each(|part| pile.write_all(part)).context(TROUBLE)
    }

    /// Calls `repeat` with a value, its first line and a later one, in no particular order.
    pub(super) fn find(self, mut repeat: impl FnMut(&[u8], u64, u64)) -> Result<()> {
        let search = |pile: BufWriter<SpooledTempFile>| -> io::Result<()> {
            let mut pile = BufReader::new(pile.into_inner()?);
            pile.rewind()?;
            let mut first_lines = HashMap::new();
            while !pile.fill_buf()?.is_empty() {
                let line = read_number(&mut pile)?;
                let mut value = vec![0; read_number(&mut pile)? as usize];
                pile.read_exact(&mut value)?;
                match first_lines.get(&value) {
                    Some(first) => repeat(&value, *first, line),
                    None => drop(first_lines.insert(value, line)),
                }
            }
            Ok(())
        };
        self.piles.into_iter().try_for_each(search).context(TROUBLE)
    }
}

fn read_number(pile: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    pile.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}
