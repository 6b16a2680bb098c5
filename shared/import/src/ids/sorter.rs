//! An external merge sort, which brings records with one key together however large the file is.
//!
//! Items are sorted in runs of a few MiB, which go to one temporary file and are merged on reading.
//! The crates for this (`extsort`, `ext-sort`, `grenad`) hold a whole item of every run in memory
//! while they merge, and one record may have 8 MiB. This holds only a key.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    iter,
    ops::Range,
};

use anyhow::{Context, Result};
use tempfile::tempfile;

const RUN_BYTES: usize = 4 << 20;
/// What an item takes in memory beside its text.
const ITEM_OVERHEAD_BYTES: usize = 100;
const TEMPORARY_FILE_ERROR: &str = "cannot use a temporary file; TMPDIR says where those go";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Item {
    pub key: String,
    pub line: u64,
    pub payload: String,
}

#[derive(Default)]
pub(crate) struct Sorter {
    unsorted: Vec<Item>,
    unsorted_bytes: usize,
    /// The temporary file. It is made when the first run is full, so a small input needs none.
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub(crate) fn add(&mut self, key: &str, line: u64, payload: String) -> Result<()> {
        self.unsorted_bytes += key.len() + payload.len() + ITEM_OVERHEAD_BYTES;
        self.unsorted.push(Item { key: key.to_owned(), line, payload });
        if self.unsorted_bytes >= RUN_BYTES {
            self.spill().context(TEMPORARY_FILE_ERROR)?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Sorted> {
        let mut last_run = Vec::new();
        self.write_run(&mut last_run)?;
        Ok(Sorted { file: self.file, runs: self.runs, last_run })
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(tempfile, Ok)?;
        let start = file.stream_position()?;
        self.write_run(BufWriter::new(&file))?;
        self.runs.push(start..file.stream_position()?);
        self.file = Some(file);
        Ok(())
    }

    fn write_run(&mut self, mut out: impl Write) -> io::Result<()> {
        self.unsorted.sort_by(|a, b| a.key.cmp(&b.key));
        self.unsorted_bytes = 0;
        for Item { key, line, payload } in self.unsorted.drain(..) {
            write_text(&mut out, &key)?;
            out.write_all(&line.to_le_bytes())?;
            write_text(&mut out, &payload)?;
        }
        out.flush()
    }
}

/// Sorted items, which can be read any number of times.
pub(crate) struct Sorted {
    file: Option<File>,
    runs: Vec<Range<u64>>,
    last_run: Vec<u8>,
}

impl Sorted {
    /// Gives the items in the byte order of their keys. The sort is stable.
    pub(crate) fn items(&self) -> Result<impl Iterator<Item = Result<Item>>> {
        let mut merge = Merge::default();
        if let Some(file) = &self.file {
            for range in self.runs.iter().cloned() {
                merge.runs.push(Box::new(BufReader::new(Segment { file, range })));
            }
        }
        merge.runs.push(Box::new(&self.last_run[..]));
        (0..merge.runs.len())
            .try_for_each(|run| merge.read_key(run))
            .context(TEMPORARY_FILE_ERROR)?;
        Ok(iter::from_fn(move || merge.next_item().context(TEMPORARY_FILE_ERROR).transpose()))
    }

    /// Visits each item whose key an earlier one has, after the first item with that key.
    pub(crate) fn for_each_repeat(&self, mut visit: impl FnMut(&Item, &Item)) -> Result<()> {
        let mut first: Option<Item> = None;
        for item in self.items()? {
            let item = item?;
            match &first {
                Some(first) if first.key == item.key => visit(first, &item),
                _ => first = Some(item),
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Merge<'a> {
    runs: Vec<Box<dyn BufRead + 'a>>,
    /// Each run's next key. Its payload, which may be large, is read only when its turn comes.
    heads: BinaryHeap<Reverse<(String, usize)>>,
}

impl Merge<'_> {
    fn read_key(&mut self, run: usize) -> io::Result<()> {
        if !self.runs[run].fill_buf()?.is_empty() {
            self.heads.push(Reverse((read_text(&mut self.runs[run])?, run)));
        }
        Ok(())
    }

    fn next_item(&mut self) -> io::Result<Option<Item>> {
        let Some(Reverse((key, run))) = self.heads.pop() else { return Ok(None) };
        let line = read_number(&mut self.runs[run])?;
        let payload = read_text(&mut self.runs[run])?;
        self.read_key(run)?;
        Ok(Some(Item { key, line, payload }))
    }
}

/// A reader of one run, which seeks before each read because the runs share a file.
struct Segment<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for Segment<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.range.start))?;
        let count = self.file.take(self.range.end - self.range.start).read(buffer)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

fn write_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    out.write_all(&(text.len() as u64).to_le_bytes())?;
    out.write_all(text.as_bytes())
}

fn read_text(run: &mut impl Read) -> io::Result<String> {
    let mut bytes = vec![0; read_number(run)? as usize];
    run.read_exact(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

fn read_number(run: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    run.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_runs_merge_as_a_stable_sort_and_can_be_read_twice() -> Result<()> {
        let item = |line: u64| Item {
            key: format!("é{}", line * 7_919 % 101),
            line,
            payload: "x".repeat((line * 104_729 % 20_000) as usize),
        };
        let (mut expected, mut sorter) = (Vec::from_iter((0..1_500).map(item)), Sorter::default());
        for Item { key, line, payload } in expected.clone() {
            sorter.add(&key, line, payload)?;
        }
        let sorted = sorter.finish()?;
        assert!(sorted.runs.len() >= 3);
        expected.sort_by(|a, b| a.key.cmp(&b.key));
        for _ in 0..2 {
            assert!(sorted.items()?.collect::<Result<Vec<_>>>()? == expected);
        }
        Ok(())
    }
}
