//! The commands that talk to the API, and the client library under them.
