//! A queue for each server, so that calls which overlap in one process take turns on it and never wait for another.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::queue::TurnQueue;
use crate::suite::ServerSpec;
use crate::support::environment::Environment;
use crate::support::sync::locked;

const SOURCE_ENDINGS: [&str; 11] = ["ts", "js", "mts", "mjs", "cts", "cjs", "tsx", "jsx", "py", "jar", "sh"];

#[derive(Clone, Default)]
pub struct ServerQueues(Arc<Mutex<HashMap<String, TurnQueue>>>);

impl ServerQueues {
    pub fn queue(&self, identity: String) -> TurnQueue {
        let mut queues = locked(&self.0);
        if !queues.contains_key(&identity) {
            queues.retain(|_, queue| queue.is_in_use());
        }
        queues.entry(identity).or_default().clone()
    }
}

/// The same for one program however it is set up, since it may hold one port or one file whatever its arguments.
pub fn identity(server: &ServerSpec, environment: &Environment) -> String {
    let of_address = |address: &str| {
        let address = environment.expand(address).unwrap_or_else(|_| address.to_owned());
        match reqwest::Url::parse(&address) {
            Ok(url) if url.has_host() => url.origin().ascii_serialization(),
            _ => environment.path(address).to_string_lossy().into_owned(),
        }
    };
    let settings = match server {
        ServerSpec::Locator(locator) => return of_address(locator),
        ServerSpec::Settings(settings) => settings,
    };
    let is_source = |arg: &&String| {
        let ending = Path::new(arg).extension().unwrap_or_default();
        SOURCE_ENDINGS.iter().any(|known| ending == *known)
    };
    if let Some(address) = settings.url.as_ref().or(settings.path.as_ref()) {
        return of_address(address);
    }
    if let Some(source) = settings.args.iter().find(is_source) {
        return of_address(&Path::new(settings.cwd.as_deref().unwrap_or_default()).join(source).to_string_lossy());
    }
    let command = settings.command.as_deref().unwrap_or_default().trim();
    let is_launcher = ["npx", "uvx", "bunx", "python", "python3"].contains(&command);
    match settings.args.iter().find(|arg| !arg.starts_with('-')) {
        Some(package) if is_launcher => format!("{command} {package}"),
        _ => of_address(command),
    }
}
