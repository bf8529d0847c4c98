//! From the way a user names a server to the process or endpoint that it means.

mod decorators;
mod endpoint;
mod entry;
mod env_file;
mod host_config;
mod http_launch;
mod label;
mod launch;
mod port;
mod python;
mod resolve;
mod settings;
mod shebang;
mod toml_file;

pub use endpoint::Endpoint;
pub use env_file::parse as parse_env_file;
pub use http_launch::HttpLaunch;
pub use label::url_label;
pub use launch::Launch;
pub use resolve::{Target, TargetKind, settings_of};
