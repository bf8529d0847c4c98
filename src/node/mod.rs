//! The addon's exports. Everything crosses as JSON text, and errors cross as data.

mod api;
mod bridge;
mod exports;
mod signals;
