//! Noticing that a server died while no request was waiting for it.

mod observe;
mod watch;

pub use watch::ExitWatch;
