//! The address and credentials of an HTTP server.

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::label::url_label;
use super::settings::{expand_values, refuse_unused};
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
        let unused = [
            ("args", !settings.args.is_empty()),
            ("env", !settings.env.is_empty()),
            ("cwd", settings.cwd.is_some()),
            ("shutdown", settings.shutdown.is_some()),
        ];
        refuse_unused(&unused, "with a `url`")?;
        let url = parse_url(&environment.expand(url)?)?;
        let mut headers = Vec::new();
        for (name, value) in expand_values(&settings.headers, environment)? {
            headers.push(parse_header(&name, &value)?);
        }
        let auth_command = settings.auth.as_ref().map(|auth| auth.command.clone());
        Ok(Self { url, headers, auth_command })
    }

    /// The URL without what could be a credential.
    pub fn url_label(&self) -> String {
        url_label(self.url.as_str())
    }
}

fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Fault::suite("The server's URL is not a valid http:// or https:// address.")),
    }
}

fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    match (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) {
        (Ok(name), Ok(value)) => Ok((name, value)),
        _ => Err(Fault::suite(format!(
            "The server's header {name:?} has a character that HTTP forbids in its name or value."
        ))),
    }
}
