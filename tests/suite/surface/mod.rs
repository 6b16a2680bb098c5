//! The OpenAPI file, the table of errors, and what the console stands on. The checks that need a
//! browser or a fuzzer are in tests/web.

mod console;
mod description;
mod odd_input;
