//! `--header` and `--auth`: a server's credentials on the command line.

use clap::Args;
use reqwest::Url;

use crate::record::{Fault, Result};
use crate::suite::{Auth, ServerSettings, ServerSpec};
use crate::support::environment::Environment;

const AUTH_KEYS: &str = "command, client_id, client_secret, refresh_token, scope, issuer or params.NAME";

// They are parsed here and not by clap, whose errors quote the value.
#[derive(Args, Default)]
pub struct CredentialArguments {
    /// Send this header, as "Name: value", to the server's URL. Repeat it for several
    #[arg(long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,
    /// Set a key of the server's `auth`, such as client_id=ci. Repeat it for several
    #[arg(long, value_name = "KEY=VALUE")]
    pub auth: Vec<String>,
}

impl CredentialArguments {
    /// Headers join those of `server`, while `--auth` replaces its whole `auth`.
    pub fn add_to(&self, server: ServerSpec, environment: &Environment) -> Result<ServerSpec> {
        if self.is_empty() {
            return Ok(server);
        }
        let mut settings = settings_of(server, environment)?;
        for header in &self.headers {
            let (name, value) = split_header(header)?;
            environment.secrets.add_header(name, value);
            settings.headers.retain(|known, _| !known.eq_ignore_ascii_case(name));
            settings.headers.insert(name.into(), value.into());
            // The server's own `auth` would overwrite it.
            if name.eq_ignore_ascii_case("authorization") {
                settings.auth = None;
            }
        }
        if !self.auth.is_empty() {
            settings.auth = Some(parse_auth(&self.auth)?);
        }
        Ok(ServerSpec::Settings(settings.into()))
    }

    /// Only the suite's own `server` gets them, since an eval's may be on another host.
    pub fn add_to_suite(&self, server: Option<ServerSpec>, environment: &Environment) -> Result<Option<ServerSpec>> {
        match server {
            Some(server) => self.add_to(server, environment).map(Some),
            None if self.is_empty() => Ok(None),
            None => Err(Fault::suite(
                "--header and --auth need a server. Give its URL after the suite, or as the suite's `server`.",
            )),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.headers.is_empty() && self.auth.is_empty()
    }
}

/// The arguments, with `--auth KEY=VALUE` as `KEY=VALUE` alone. A search for secrets would otherwise go by the option's
/// name, and hide words such as `scope` everywhere.
pub fn without_auth_option(args: &[String]) -> Vec<String> {
    let (own, of_server) = args.split_at(args.iter().position(|word| word == "--").unwrap_or(args.len()));
    let own = own.iter().filter(|word| *word != "--auth").map(|word| word.trim_start_matches("--auth=").to_owned());
    own.chain(of_server.iter().cloned()).collect()
}

fn settings_of(server: ServerSpec, environment: &Environment) -> Result<ServerSettings> {
    Ok(match server {
        ServerSpec::Settings(settings) => *settings,
        ServerSpec::Locator(url) if Url::parse(&environment.expand(&url)?).is_ok_and(|url| url.has_host()) => {
            ServerSettings { url: Some(url), ..Default::default() }
        }
        ServerSpec::Locator(path) => ServerSettings { path: Some(path), ..Default::default() },
    })
}

fn split_header(header: &str) -> Result<(&str, &str)> {
    match header.split_once(':').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if !name.is_empty() && !name.contains(' ') => Ok((name, value)),
        _ => Err(Fault::suite("--header takes a name, a colon and a value, such as \"Authorization: Bearer TOKEN\".")),
    }
}

fn parse_auth(pairs: &[String]) -> Result<Auth> {
    let mut auth = Auth::default();
    for pair in pairs {
        let (key, value) = pair.split_once('=').unwrap_or_default();
        if let Some(name) = key.strip_prefix("params.") {
            auth.params.insert(name.into(), value.into());
            continue;
        }
        let field = match key {
            "command" => &mut auth.command,
            "client_id" => &mut auth.client_id,
            "client_secret" => &mut auth.client_secret,
            "refresh_token" => &mut auth.refresh_token,
            "scope" => &mut auth.scope,
            "issuer" => &mut auth.issuer,
            _ => return Err(Fault::suite(format!("--auth takes KEY=VALUE, where KEY is {AUTH_KEYS}."))),
        };
        *field = Some(value.into());
    }
    Ok(auth)
}
