//! Reads a collection's export as it arrives, one checked document at a time.

use anyhow::{Context, Result, anyhow};
use penstock_domain::json;
use penstock_wire::clip;
use reqwest::Response;

use super::source::{Source, within_timeout};

/// Where release 0.24 lists the keys that it has added to a document by flattening its objects.
const FLATTENED_KEYS: &str = ".flat";

pub(super) struct Export {
    response: Response,
    /// What has arrived. The first `read` bytes have been given out.
    buffer: Vec<u8>,
    read: usize,
}

pub(super) struct Document {
    pub id: String,
    pub json: String,
}

impl Export {
    pub(super) async fn start(source: &Source, collection: &str) -> Result<Self> {
        let response = source.open(&["collections", collection, "documents", "export"]).await?;
        let response = response.context("the source no longer has it")?;
        Ok(Self { response, buffer: Vec::new(), read: 0 })
    }

    /// The next document, or `None` after the last.
    pub(super) async fn next(&mut self) -> Result<Option<Document>> {
        let mut searched = self.read;
        loop {
            if let Some(length) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                let line = &self.buffer[self.read..searched + length];
                self.read = searched + length + 1;
                searched = self.read;
                match line.trim_ascii() {
                    [] => continue,
                    line => return read_document(line).map(Some),
                }
            }
            self.buffer.drain(..std::mem::take(&mut self.read));
            searched = self.buffer.len();
            match within_timeout(self.response.chunk()).await.context("its export broke off")? {
                Some(chunk) => self.buffer.extend_from_slice(&chunk),
                None if self.buffer.is_empty() => return Ok(None),
                None => self.buffer.push(b'\n'),
            }
        }
    }
}

/// Fails for a line that is no document. An export that has begun can only report an error that way.
fn read_document(line: &[u8]) -> Result<Document> {
    let document = str::from_utf8(line).ok().and_then(|text| {
        let mut entries = json::entries(text).ok()?;
        let id = serde_json::from_str(json::value_of(&entries, "id")?).ok()?;
        let Some(flattened) = json::value_of(&entries, FLATTENED_KEYS) else {
            return Some(Document { id, json: text.to_owned() });
        };
        let flattened: Vec<String> = serde_json::from_str(flattened).ok()?;
        entries.retain(|(key, _)| key != FLATTENED_KEYS && !flattened.iter().any(|it| it == key));
        let mut json = String::from("{");
        for (key, value) in entries {
            json::push_key(&mut json, &key);
            json.push_str(value);
        }
        Some(Document { id, json: json + "}" })
    });
    document.ok_or_else(|| {
        let start = clip(&String::from_utf8_lossy(line), 200);
        anyhow!("its export has a line that is no document: {start}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keys_that_typesense_has_added_are_removed() -> Result<()> {
        let line = r#"{".flat":["a.b"],"a":{"b":1.50},"a.b":1.5,"c.d":2,"id":"7"}"#;
        let document = read_document(line.as_bytes())?;
        assert_eq!((&*document.id, &*document.json), ("7", r#"{"a":{"b":1.50},"c.d":2,"id":"7"}"#));
        Ok(())
    }

    #[test]
    fn an_error_or_half_a_line_is_no_document() {
        for line in [r#"{"message":"Not Ready"}"#, r#"{"id":"7","a":"#, r#"{"id":7}"#, "[]"] {
            assert!(read_document(line.as_bytes()).is_err(), "{line}");
        }
    }
}
