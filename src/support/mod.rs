//! Text, files, HTTP, secrets and the caller's surroundings: what every part needs, and none owns.

pub mod diff;
pub mod environment;
pub mod files;
pub mod http;
pub mod inlining;
pub mod json_search;
mod memo;
pub mod mention;
pub mod numbers;
pub mod pattern;
pub mod redact;
pub mod schema;
pub mod secrets;
pub mod structured;
pub mod sync;
pub mod text;
pub mod trace;
pub mod varying;
pub mod volatile;
