//! The address and credentials of an HTTP server.

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::resolve::{expand_values, refuse_unused};
use crate::record::{Fault, Result};
use crate::suite::ServerSettings;
use crate::support::environment::Environment;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub url: Url,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Prints a bearer token. The shell expands its variables, so their values never become code.
    pub auth_command: Option<String>,
}

impl Endpoint {
    pub(super) fn new(url: &str, settings: &ServerSettings, environment: &Environment) -> Result<Self> {
        let unused =
            [("args", !settings.args.is_empty()), ("env", !settings.env.is_empty()), ("cwd", settings.cwd.is_some())];
        refuse_unused(&unused, "with a `url`")?;
        refuse_unused(&[("shutdown", settings.shutdown.is_some())], "with a `url`")?;
        let url = Url::parse(&environment.expand(url)?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| Fault::suite("The server's URL is not a valid http:// or https:// address."))?;
        let headers = expand_values(&settings.headers, environment)?.into_iter().map(|(name, value)| {
            HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value.trim()).ok()).ok_or_else(|| {
                Fault::suite(format!(
                    "The server's header {name:?} has a character that HTTP forbids in its name or value."
                ))
            })
        });
        let auth_command = settings.auth.as_ref().map(|auth| auth.command.clone());
        Ok(Self { headers: headers.collect::<Result<_>>()?, url, auth_command })
    }
}
