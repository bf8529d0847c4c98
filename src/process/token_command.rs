//! Bearer tokens from the `auth` command of a server or a model.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::header::HeaderValue;

use super::shell::run_shell;
use crate::record::{Fault, Result, digest};
use crate::support::environment::{Background, Environment};
use crate::support::secrets::{Secrets, without_generated_words};
use crate::support::sync::locked;
use crate::support::trace::Trace;

const TIMEOUT: Duration = Duration::from_secs(50);

type SharedToken = Arc<tokio::sync::Mutex<Token>>;

#[derive(Default)]
struct Token {
    current: Option<HeaderValue>,
    /// When the command last ended, and how.
    last_run: Option<(Instant, Result<HeaderValue>)>,
}

pub struct TokenCommand {
    /// `server` or `model`, for messages.
    owner: &'static str,
    command: String,
    environment: Environment,
    token: SharedToken,
}

impl TokenCommand {
    /// Sessions share a token, so that a fresh one for each eval does not log in again.
    pub fn new(owner: &'static str, command: &str, environment: &Environment) -> Self {
        static TOKENS: Mutex<BTreeMap<String, SharedToken>> = Mutex::new(BTreeMap::new());
        let key = digest(&format!("{:?}", (command, &environment.cwd, &environment.vars)));
        let token = locked(&TOKENS).entry(key).or_default().clone();
        Self { owner, command: command.into(), environment: environment.clone(), token }
    }

    /// The `Authorization` header. The command runs if there is no token yet, or only the `rejected` one.
    pub async fn header(&self, rejected: Option<&HeaderValue>) -> Result<HeaderValue> {
        let asked_at = Instant::now();
        let mut token = self.token.lock().await;
        if let Some(current) = &token.current {
            // A later run in this process has a set of secrets of its own, and a failing command may quote the token.
            self.hide(current);
            if Some(current) != rejected {
                return Ok(current.clone());
            }
        }
        // All who waited for one run share its outcome, even a failure or the same token again.
        if let Some((_, outcome)) = token.last_run.as_ref().filter(|(ended_at, _)| *ended_at > asked_at) {
            return outcome.clone();
        }
        let outcome = self.fetch().await;
        if let Ok(header) = &outcome {
            self.hide(header);
            token.current = Some(header.clone());
        }
        token.last_run = Some((Instant::now(), outcome.clone()));
        outcome
    }

    /// For a token that may never be sent, but that a tool may read. A command that fails is not tried again.
    pub async fn make_token_secret(&self) {
        if !matches!(self.token.lock().await.last_run, Some((_, Err(_)))) {
            self.header(None).await.ok();
        }
    }

    fn hide(&self, header: &HeaderValue) {
        self.environment.secrets.add(header.to_str().unwrap_or_default().trim_start_matches("Bearer "));
    }

    pub fn is_running(&self) -> bool {
        self.token.try_lock().is_err()
    }

    async fn fetch(&self) -> Result<HeaderValue> {
        let owner = self.owner;
        // The command's text may hold the token, which is not known as a secret until it has been printed.
        let mut untraced = Environment { trace: Trace::default(), ..self.environment.clone() };
        // A token outlives its suite, and so does a helper that the command started.
        untraced.background = Background::default();
        self.environment.trace.line("process", || format!("the {owner}'s `auth` command started"));
        let printed = run_shell(&self.command, &[], &untraced, TIMEOUT).await;
        let outcome = if printed.is_error { "failed" } else { "succeeded" };
        self.environment.trace.line("process", || format!("the {owner}'s `auth` command {outcome}"));
        if printed.is_error {
            let (reason, stdout) = printed.text.split_once("\nIts stdout:").unwrap_or((&printed.text, ""));
            // This command's limit is fixed.
            let reason = &reason.replace(". If it needs longer, raise --timeout", "");
            return Err(Fault::suite(format!("The {owner}'s `auth` failed. {}", without_tokens(reason, stdout))));
        }
        let token = printed.text.trim_start_matches("Bearer ");
        match HeaderValue::try_from(format!("Bearer {token}")) {
            Ok(header) if !token.is_empty() => Ok(header),
            _ => Err(Fault::suite(format!("The {owner}'s `auth` command must print one line: the token."))),
        }
    }
}

/// `reason` quotes the stderr of a command that failed, so no token in it is known as a secret. What is masked here is
/// not hidden in the rest of the run, since it may be ordinary text.
fn without_tokens(reason: &str, stdout: &str) -> String {
    let secrets = Secrets::default();
    for line in stdout.lines() {
        secrets.add(line.trim().trim_start_matches("Bearer "));
    }
    for line in reason.lines() {
        // This finds what only its place shows to be a credential, as after `Bearer` or `token=`.
        secrets.add_variable("stderr", line);
    }
    without_generated_words(&secrets.redact(reason))
}
