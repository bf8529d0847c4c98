//! The addon's exports. Everything crosses as JSON text, and errors cross as data.

// Under `cargo test` napi registers no export, so nothing here has a caller.
#![cfg_attr(test, allow(dead_code))]

mod api;
mod exports;
mod host;
