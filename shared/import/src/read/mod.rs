//! Turns a file into records, in layers: `input` gives its bytes, `decode` makes them UTF-8, `text`
//! counts lines, and `json` or `table` cuts them into records. `source` puts these together.

mod decode;
mod escapes;
mod header;
pub(crate) mod input;
mod json;
pub(crate) mod record;
mod rows;
pub(crate) mod source;
mod table;
#[cfg(test)]
mod tests;
mod text;
