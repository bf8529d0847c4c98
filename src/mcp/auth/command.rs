//! Bearer tokens from a server's `auth` command.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::HeaderValue;

use crate::process::run_shell;
use crate::record::{Fault, Result, digest};
use crate::support::environment::Environment;
use crate::support::sync::locked;
use crate::support::trace::Trace;

const TIMEOUT: Duration = Duration::from_secs(50);

type SharedToken = Arc<tokio::sync::Mutex<Option<HeaderValue>>>;

pub struct TokenCommand {
    command: String,
    environment: Environment,
    token: SharedToken,
}

impl TokenCommand {
    /// Sessions share a token, so that a fresh one for each eval does not log in again.
    pub fn new(command: &str, environment: &Environment) -> Self {
        static TOKENS: Mutex<BTreeMap<String, SharedToken>> = Mutex::new(BTreeMap::new());
        let key = digest(&format!("{:?}", (command, &environment.cwd, &environment.vars)));
        let token = locked(&TOKENS).entry(key).or_default().clone();
        Self { command: command.into(), environment: environment.clone(), token }
    }

    /// The `Authorization` header. The command runs if there is no token yet, or only the `rejected` one.
    pub async fn header(&self, rejected: Option<&HeaderValue>) -> Result<HeaderValue> {
        let mut token = self.token.lock().await;
        let header = match token.as_ref() {
            Some(current) if Some(current) != rejected => current.clone(),
            _ => token.insert(self.fetch().await?).clone(),
        };
        // A later run in this process has a set of secrets of its own.
        self.environment.secrets.add(header.to_str().unwrap_or_default().trim_start_matches("Bearer "));
        Ok(header)
    }

    pub fn is_running(&self) -> bool {
        self.token.try_lock().is_err()
    }

    async fn fetch(&self) -> Result<HeaderValue> {
        // The command's text may hold the token, which is not known as a secret until it has been printed.
        let untraced = Environment { trace: Trace::default(), ..self.environment.clone() };
        self.environment.trace.line("process", || "the server's `auth` command started".into());
        let printed = run_shell(&self.command, &[], &untraced, TIMEOUT).await;
        let outcome = if printed.is_error { "failed" } else { "succeeded" };
        self.environment.trace.line("process", || format!("the server's `auth` command {outcome}"));
        if printed.is_error {
            // Its stdout may hold a token.
            let reason = printed.text.split("\nIts stdout:").next().unwrap_or_default();
            return Err(Fault::suite(format!("The server's `auth` failed. {reason}")));
        }
        let token = printed.text.trim_start_matches("Bearer ");
        match HeaderValue::try_from(format!("Bearer {token}")) {
            Ok(header) if !token.is_empty() => Ok(header),
            _ => Err(Fault::suite("The server's `auth` command must print one line: the token.")),
        }
    }
}
