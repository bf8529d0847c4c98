//! The HTTP client that providers, servers and GitHub share.

use std::time::Duration;

use crate::environment::Environment;
use crate::fault::{Fault, Result};

pub fn client(_environment: &Environment, _url: &str) -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder().connect_timeout(Duration::from_secs(30));
    builder.build().map_err(|error| Fault::suite(format!("Cannot set up HTTP: {error}.")))
}
