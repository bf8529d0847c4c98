//! `mcp-eval login` and `mcp-eval logout`.

use std::io::{self, BufRead, Read};
use std::time::Duration;

use clap::Args;
use reqwest::Url;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::timeout;

use super::console::{Context, Ending};
use super::credentials::CredentialArguments;
use crate::mcp::{self, Grant, Login, Target};
use crate::record::{Exit, Fault, Result};
use crate::report;
use crate::suite::ServerSpec;
use crate::support::environment::Environment;

const WAIT_MINUTES: u64 = 10;
const MAX_PASTED_BYTES: u64 = 1024 * 1024;
const FOR_REFRESH_TOKEN: &str = "To get one, most services want offline_access in --scope, and some also \
                                 --param prompt=consent. Google wants `--param access_type=offline --param prompt=consent`.";

#[derive(Args)]
pub struct LoginArguments {
    /// The server: a URL or mcp.json#name
    server: String,
    /// Ask for these scopes, separated by spaces, in place of those that the server names
    #[arg(long, value_name = "SCOPES", allow_hyphen_values = true)]
    scope: Option<String>,
    /// Use this registered client, or the URL of a client metadata document, and register none
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The registered client's secret. Write '${VAR}' to read it from the environment
    #[arg(long, value_name = "SECRET", requires = "client_id", allow_hyphen_values = true)]
    client_secret: Option<String>,
    /// The registered client's redirect URI, such as http://localhost:8976/callback
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<String>,
    /// Trust only this authorization server, even if its metadata is found at another address
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Add this parameter to OAuth's requests, such as audience=URL. With no value, leave it out. Repeat it for several
    #[arg(long = "param", value_name = "NAME=VALUE")]
    params: Vec<String>,
    /// Send this header, as "Name: value", to the server's URL. Repeat it for several
    #[arg(long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// Only print the URL, and open no browser
    #[arg(long)]
    no_browser: bool,
    /// Print a refresh token for CI on stdout, and store nothing
    #[arg(long)]
    print_token: bool,
    /// Print a debug trace of the OAuth requests on stderr, with secrets redacted
    #[arg(long)]
    pub verbose: bool,
}

#[derive(Args)]
pub struct LogoutArguments {
    /// The server: a URL or mcp.json#name
    server: String,
}

impl LoginArguments {
    fn target(&self, environment: &Environment) -> Result<Target> {
        let given = [
            ("scope", &self.scope),
            ("client_id", &self.client_id),
            ("client_secret", &self.client_secret),
            ("issuer", &self.issuer),
        ];
        // Checked here and not by clap, whose errors quote the value.
        if self.params.iter().any(|param| !param.contains('=')) {
            return Err(Fault::suite("--param takes NAME=VALUE, such as access_type=offline."));
        }
        let keys = given.iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_ref()?)));
        let auth = keys.chain(self.params.iter().map(|param| format!("params.{param}"))).collect();
        let credentials = CredentialArguments { headers: self.headers.clone(), auth };
        Target::resolve(&credentials.add_to(ServerSpec::Locator(self.server.clone()), environment)?, environment)
    }
}

pub async fn login(context: &Context, arguments: LoginArguments) -> Result<Ending> {
    let outcome = context.interrupt.run_until_cancelled(log_in(context, &arguments)).await;
    outcome.ok_or_else(|| Fault::suite("Interrupted."))?
}

pub async fn logout(context: &Context, arguments: LogoutArguments) -> Result<Ending> {
    let target = Target::resolve(&ServerSpec::Locator(arguments.server), &context.environment)?;
    let message = if mcp::logout(&target, &context.environment).await? {
        format!("Logged out of {target}.")
    } else {
        format!("There is no login for {target}.")
    };
    Ok(Ending::new(Exit::Success, context.line(&message), ""))
}

async fn log_in(context: &Context, arguments: &LoginArguments) -> Result<Ending> {
    let environment = &context.environment;
    let target = arguments.target(environment)?;
    let mut login = Login::start(&target, arguments.redirect_uri.as_deref(), environment).await?;
    if !arguments.print_token {
        login.check_storage().await?;
    }
    context.say(&format!("To log in to {target}, open this URL:\n"));
    let mut pasted = lines_of_stdin();
    let grant = loop {
        show_page(context, arguments, &login.url);
        let waiting = wait_for_callback(context, &login, &mut pasted);
        let callback = timeout(Duration::from_secs(WAIT_MINUTES * 60), waiting).await.map_err(|_| {
            Fault::suite(format!("The login was not finished within {WAIT_MINUTES} minutes. Start it again."))
        })?;
        match login.finish(&callback?).await? {
            Some(grant) => break grant,
            None => context.say("The service refused a scope. To log in without offline_access, open this URL:\n"),
        }
    };
    if arguments.print_token {
        return Ok(Ending::new(Exit::Success, "", variables_for_ci(&grant)?));
    }
    let path = login.save(&grant).await?;
    let mut message = format!("Logged in to {target}. The tokens are in {}.", path.display());
    if grant.refresh_token.is_none() {
        message += "\nThe server gave no refresh token, so you must log in again when this one expires. ";
        message += FOR_REFRESH_TOKEN;
    }
    Ok(Ending::new(Exit::Success, context.line(&message), ""))
}

fn show_page(context: &Context, arguments: &LoginArguments, url: &Url) {
    // Not redacted: it holds no token, and a mark in place of the client's id would break it.
    context.console.write(format!("  {url}\n\n"));
    context
        .say("If the browser is on another machine, its last page will fail to load. Paste that page's address here.");
    if !arguments.no_browser {
        open_browser(url, &context.environment);
    }
}

/// A failure needs no message, since the URL has been printed.
fn open_browser(url: &Url, environment: &Environment) {
    // A project's .env does not get to choose a program to run.
    match environment.var("BROWSER").filter(|_| !environment.dotenv.contains_key("BROWSER")) {
        Some(browser) => open::with_detached(url.as_str(), browser).ok(),
        None => open::that_detached(url.as_str()).ok(),
    };
}

async fn wait_for_callback(context: &Context, login: &Login, pasted: &mut UnboundedReceiver<String>) -> Result<Url> {
    let mut from_browser = std::pin::pin!(login.wait_for_browser());
    loop {
        tokio::select! {
            callback = &mut from_browser => return callback,
            Some(line) = pasted.recv() => match login.read_pasted(&line) {
                Some(callback) => return Ok(callback),
                None => context.say("That is not where this login ended. Paste the whole address, with its `code` and `state`."),
            },
        }
    }
}

/// On a thread of its own, since a read of stdin cannot be cancelled.
fn lines_of_stdin() -> UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let lines = io::stdin().lock().take(MAX_PASTED_BYTES).lines().map_while(io::Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| sender.send(line))
    });
    receiver
}

/// In the form of a .env file.
fn variables_for_ci(grant: &Grant) -> Result<String> {
    let Some(refresh_token) = &grant.refresh_token else {
        return Err(Fault::server(format!(
            "The login worked, but the server gave no refresh token. {FOR_REFRESH_TOKEN}"
        )));
    };
    let mut lines = format!("MCP_CLIENT_ID={}\n", grant.client.id);
    if let Some(secret) = grant.client.secret.as_ref().filter(|_| !grant.client.is_preregistered) {
        lines += &format!("MCP_CLIENT_SECRET={secret}\n");
    }
    Ok(report::plain(&format!("{lines}MCP_REFRESH_TOKEN={refresh_token}")) + "\n")
}
