//! The command line. clap makes the help pages from these types, so the doc comment of a field is what users read.

use std::path::PathBuf;

use clap::builder::RangedI64ValueParser;
use clap::{Args, Parser, Subcommand, value_parser};

use super::credentials::CredentialArguments;
use super::login::{LoginArguments, LogoutArguments};
use crate::agent::hosts::HostChoice;
use crate::mcp::settings_of;
use crate::model::DEFAULT_MODEL;
use crate::record::{Fault, Result};
use crate::runner::{BUILTIN, DEFAULT_TIMEOUT_MS};
use crate::suite::{
    self, DEFAULT_MAX_STEPS, Isolation, MAX_CONCURRENCY, MAX_STEPS, MAX_TRIALS, ServerSettings, ServerSpec, discovery,
    parse_timeout,
};
use crate::support::environment::Environment;

const BASELINE_HELP: &str = "Compare with the JSON report of an earlier run, and fail on a regression";
const ALLOW_STALE_HELP: &str = "Accept replayed replies that were recorded before the server's tools changed";
const MAX_COST_HELP: &str = "Set a budget in US dollars, and make no further model call once it is spent";
/// A place in the list of options that is after all the others.
const LAST: usize = 100;

/// Run a suite of evals, to test whether an MCP server works for an agent
#[derive(Parser)]
#[command(name = "mcp-eval", bin_name = "mcp-eval", version, no_binary_name = true, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(subcommand_value_name = "SUBCOMMAND", subcommand_help_heading = "Subcommands", term_width = 80)]
#[command(after_help = include_str!("help/run.txt"))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub suite: SuiteArguments,
    #[command(flatten)]
    pub run: RunArguments,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find what in a server will break clients, with no model and no API key
    #[command(after_help = include_str!("help/check.txt"))]
    Check(CheckArguments),
    /// Draft a suite, evals.yaml, from a server's tools
    #[command(after_help = include_str!("help/init.txt"))]
    Init(InitArguments),
    /// Plant faults in a suite's runs, and list the evals that miss them
    #[command(after_help = include_str!("help/audit.txt"))]
    Audit(Box<SuiteArguments>),
    /// Propose better wording for the tools, and test it on evals that it has not seen
    #[command(after_help = include_str!("help/improve.txt"))]
    Improve(Box<ImproveArguments>),
    /// Judge a saved run again, and measure the judge against labels or checks
    #[command(after_help = include_str!("help/judge.txt"))]
    Judge(JudgeArguments),
    /// Merge saved runs or shards, compare them and write reports
    #[command(after_help = include_str!("help/report.txt"))]
    Report(SavedArguments),
    /// Log in to a server that uses OAuth, for every later command
    #[command(after_help = include_str!("help/login.txt"))]
    Login(LoginArguments),
    /// Delete the stored login of a server
    #[command(after_help = include_str!("help/logout.txt"))]
    Logout(LogoutArguments),
}

// What a run, an audit and `improve` share.
#[derive(Args)]
pub struct SuiteArguments {
    /// The suites: .yaml, .json, .ts or .js files, or folders of them. A server may follow: a file, a package folder,
    /// a URL or mcp.json#name
    #[arg(required = true)]
    pub evals: Vec<String>,
    #[command(flatten)]
    pub server: ServerOptions,
    /// Let an installed host answer the prompts, with its own login: claude-code, codex, gemini, opencode or copilot.
    /// The default is builtin. Repeat it to compare
    #[arg(long = "agent", value_name = "NAME", value_parser = agent)]
    pub agents: Vec<String>,
    /// Use this model, as provider/name, for the agent in every eval. Repeat it to compare models
    #[arg(long = "model", value_name = "MODEL")]
    pub models: Vec<String>,
    /// Use this model, as provider/name, or this host to score answers
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,
    /// Set the pass threshold, from 1 to 5: an eval fails if any of its scores is lower
    #[arg(long, value_name = "N", value_parser = score)]
    pub min_score: Option<f64>,
    /// Run only the evals whose name contains this text. Repeat it to select more
    #[arg(long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    /// Run only the eval with exactly this name. Repeat it to select more
    #[arg(long = "name", value_name = "NAME")]
    pub names: Vec<String>,
    /// Run only the evals that have this tag. Repeat it to select more
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// Leave out the evals that have this tag
    #[arg(long = "skip-tag", value_name = "TAG")]
    pub skipped_tags: Vec<String>,
    /// Run only the evals that failed, errored or did not run in this JSON report
    #[arg(long, value_name = "RUN.JSON")]
    pub failed: Option<PathBuf>,
    /// Print the selected evals' names and tags, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Split the suite into N shards for parallel CI jobs, and run shard I
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(usize, usize)>,
    /// Run N trials in parallel. The evals must not depend on each other
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_CONCURRENCY))]
    pub concurrency: Option<u32>,
    /// Start a fresh server for each trial (the default), or share one process among them
    #[arg(long, value_name = "MODE")]
    pub isolation: Option<Isolation>,
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_STEPS))]
    #[arg(help = format!("Limit the agent to N model calls for each prompt ({DEFAULT_MAX_STEPS} by default)"))]
    pub max_steps: Option<u32>,
    #[arg(long, value_name = "USD", value_parser = dollars, help = MAX_COST_HELP)]
    pub max_cost: Option<f64>,
    #[command(flatten)]
    pub output: OutputArguments,
}

// What only a run takes.
#[derive(Args, Default)]
pub struct RunArguments {
    /// Repeat each eval N times, to find flaky evals and measure pass rates
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_TRIALS))]
    pub trials: Option<u32>,
    #[arg(long, value_name = "FILE", help = BASELINE_HELP)]
    pub baseline: Option<PathBuf>,
    /// Offer the tools with the wording in this JSON file, with no edit to the server
    #[arg(long, value_name = "FILE")]
    pub overlay: Option<PathBuf>,
    /// Reuse the model's recorded replies, and record those that are missing
    #[arg(long, conflicts_with = "replay")]
    pub cache: bool,
    /// Use only recorded replies, so that no model is called and no API key is needed
    #[arg(long)]
    pub replay: bool,
    /// Call the model, and replace the recordings of the selected evals
    #[arg(long, conflicts_with_all = ["cache", "replay"])]
    pub record: bool,
    #[arg(long, help = ALLOW_STALE_HELP)]
    pub allow_stale: bool,
    /// Write the snapshots that are missing or differ, and remove unused ones
    #[arg(long, short)]
    pub update_snapshots: bool,
    /// Go on with the last run of this command that did not finish
    #[arg(long, conflicts_with = "watch")]
    pub resume: bool,
    /// Run again whenever the suite or the server's source changes
    #[arg(long, conflicts_with = "github")]
    pub watch: bool,
}

#[derive(Args)]
pub struct CheckArguments {
    #[command(flatten)]
    pub server: ServerArguments,
    /// Compare the tools with the JSON report of an earlier check or run, and fail on a breaking change
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Fail if the tool list takes more than an estimated N tokens
    #[arg(long, value_name = "N", value_parser = from_one_to(u32::MAX))]
    pub max_tokens: Option<u32>,
    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Args)]
pub struct ImproveArguments {
    #[command(flatten)]
    pub suite: SuiteArguments,
    /// Run each eval N times with each wording
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_TRIALS), default_value_t = 5)]
    pub trials: u32,
    /// Let this model, as provider/name, or this host write the wording. The default is the judge
    #[arg(long, value_name = "MODEL")]
    pub rewriter: Option<String>,
}

#[derive(Args)]
pub struct InitArguments {
    #[command(flatten)]
    pub server: ServerArguments,
    #[arg(long, value_name = "MODEL")]
    #[arg(help = format!("Draft tasks with this provider/name ({DEFAULT_MODEL} by default, if OPENAI_API_KEY is set)"))]
    pub model: Option<String>,
    /// Draft tasks through this installed host, such as claude-code, and make it the suite's agent
    #[arg(long, value_name = "NAME", value_parser = agent)]
    pub agent: Option<String>,
    /// Leave an eval switched on even if it calls a tool that is not marked read-only
    #[arg(long)]
    pub allow_writes: bool,
}

#[derive(Args)]
pub struct JudgeArguments {
    /// A JSON report that --report wrote
    #[arg(value_name = "RUN.JSON")]
    pub run: PathBuf,
    /// Use this judge, as provider/name or a host's name, in place of the run's own. Repeat it to compare judges
    #[arg(long = "judge", value_name = "MODEL")]
    pub judges: Vec<String>,
    /// Measure the judge against your own verdicts: JSON that gives "pass" or "fail" for each trial's id
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// Keep the verdicts that the same judge has already given, and ask only for the rest
    #[arg(long)]
    pub only_missing: bool,
    /// Take the judge's settings, such as base_url, and the prices from this suite
    #[arg(long, value_name = "FILE")]
    pub suite: Option<String>,
    /// Replace the pass threshold of every judged eval, from 1 to 5
    #[arg(long, value_name = "N", value_parser = score)]
    pub min_score: Option<f64>,
    /// Ask for N verdicts in parallel
    #[arg(long, value_name = "N", value_parser = from_one_to(MAX_CONCURRENCY), default_value_t = 16)]
    pub concurrency: u32,
    #[arg(long, value_name = "USD", value_parser = dollars, help = MAX_COST_HELP)]
    pub max_cost: Option<f64>,
    #[arg(long, value_name = "FILE", help = BASELINE_HELP)]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub output: OutputArguments,
    /// Print a debug trace of the model calls on stderr, with secrets redacted
    #[arg(long)]
    pub verbose: bool,
}

#[derive(Args)]
pub struct SavedArguments {
    /// JSON reports that --report wrote. Several are merged into one run
    #[arg(required = true, value_name = "RUN.JSON")]
    pub runs: Vec<PathBuf>,
    #[arg(long, value_name = "FILE", help = BASELINE_HELP)]
    pub baseline: Option<PathBuf>,
    #[arg(long, help = ALLOW_STALE_HELP)]
    pub allow_stale: bool,
    #[command(flatten)]
    pub output: OutputArguments,
}

// For every command that reaches a server.
#[derive(Args)]
pub struct ServerArguments {
    /// The server: a file, a package folder, a URL or mcp.json#name. `check` also takes a suite
    server: Option<String>,
    /// The server's `dispatcher`, as a suite has it, in YAML or JSON
    #[arg(long, value_name = "SETTINGS")]
    dispatcher: Option<String>,
    #[command(flatten)]
    pub options: ServerOptions,
}

#[derive(Args)]
pub struct ServerOptions {
    /// The command that starts the server or, after a server's file, its arguments
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    pub credentials: CredentialArguments,
    #[arg(long, value_name = "MS", value_parser = parse_timeout, display_order = LAST)]
    #[arg(help = format!("Wait this many milliseconds, or a time such as 2m, for a tool call or a step ({DEFAULT_TIMEOUT_MS} by default)"))]
    pub timeout: Option<u32>,
    /// Print a debug trace of processes, MCP messages and model calls on stderr, with secrets redacted
    #[arg(long, display_order = LAST)]
    pub verbose: bool,
}

#[derive(Args, Default)]
pub struct OutputArguments {
    /// Write a report: .json, .xml (JUnit), .md or .html. Repeat it for several formats
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    /// In GitHub Actions, write the job summary and outputs, and comment on the pull request
    #[arg(long)]
    pub github: bool,
}

impl Arguments {
    /// A subcommand's name that came after an option, and so was taken for the suite.
    pub fn misplaced_subcommand(&self) -> Option<&str> {
        self.suite.evals.first().map(String::as_str).filter(|word| Command::has_subcommand(word))
    }

    pub fn is_verbose(&self) -> bool {
        match &self.command {
            None => self.suite.server.verbose,
            Some(Command::Audit(suite)) => suite.server.verbose,
            Some(Command::Improve(improve)) => improve.suite.server.verbose,
            Some(Command::Check(check)) => check.server.options.verbose,
            Some(Command::Init(init)) => init.server.options.verbose,
            Some(Command::Judge(judge)) => judge.verbose,
            Some(Command::Login(login)) => login.verbose,
            Some(Command::Report(_) | Command::Logout(_)) => false,
        }
    }
}

impl SuiteArguments {
    /// The files that the operands may name.
    pub fn typed_files(&self) -> Vec<&str> {
        self.evals.iter().filter_map(|operand| operand.split('#').next()).collect()
    }
}

impl ServerOptions {
    /// `server` is the operand that names one.
    pub fn spec(&self, server: Option<&str>) -> Option<ServerSpec> {
        let settings = match (server.map(str::to_owned), self.command.as_slice()) {
            (server, []) => return server.map(ServerSpec::Locator),
            (url, [command, args @ ..]) if url.as_ref().is_none_or(|url| url.contains("://")) => {
                ServerSettings { command: Some(command.clone()), args: args.into(), url, ..Default::default() }
            }
            (path, args) => ServerSettings { path, args: args.into(), ..Default::default() },
        };
        Some(ServerSpec::Settings(settings.into()))
    }
}

impl ServerArguments {
    /// The file that the server argument may name.
    pub fn file(&self) -> Option<&str> {
        self.server.as_deref()?.split('#').next()
    }

    pub fn required_spec(&self, environment: &Environment) -> Result<ServerSpec> {
        let server = self.options.spec(self.server.as_deref()).ok_or_else(|| {
            Fault::suite("Name a server: a file, a package folder, a URL, mcp.json#name, or a command after --.")
        })?;
        self.with_dispatcher(self.options.credentials.add_to(server, environment)?, environment)
    }

    /// The operand, where it is a suite's file.
    pub fn suite(&self, environment: &Environment) -> Option<&str> {
        let operand = self.server.as_deref().filter(|_| self.options.command.is_empty())?;
        let path = environment.path(operand);
        let is_yaml = matches!(discovery::ending_of(&path).as_str(), "yaml" | "yml");
        (path.is_file() && (is_yaml || discovery::is_suite(&path))).then_some(operand)
    }

    pub fn with_dispatcher(&self, server: ServerSpec, environment: &Environment) -> Result<ServerSpec> {
        let Some(written) = &self.dispatcher else { return Ok(server) };
        let dispatcher = Some(suite::dispatcher(written)?);
        Ok(ServerSpec::Settings(ServerSettings { dispatcher, ..settings_of(&server, environment)? }.into()))
    }
}

fn from_one_to(most: u32) -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(most))
}

fn agent(given: &str) -> Result<String, String> {
    match HostChoice::parse(given) {
        Some(host) => Ok(host.to_string()),
        None if given == BUILTIN => Ok(given.into()),
        None => Err(format!("give {BUILTIN}, {}", Vec::from_iter(HostChoice::names()).join(", "))),
    }
}

fn score(given: &str) -> Result<f64, &'static str> {
    match given.parse() {
        Ok(mark @ 1.0..=5.0) => Ok(mark),
        _ => Err("give a number from 1 to 5"),
    }
}

fn dollars(given: &str) -> Result<f64, &'static str> {
    match given.trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(amount),
        _ => Err("give US dollars above 0, such as 2.50"),
    }
}

fn shard(given: &str) -> Result<(usize, usize), &'static str> {
    let (index, count) = given.split_once('/').unwrap_or_default();
    match (index.trim().parse::<u16>(), count.trim().parse::<u16>()) {
        (Ok(index), Ok(count)) if (1..=count).contains(&index) => Ok((index.into(), count.into())),
        _ => Err("give I/N with I from 1 to N, such as 2/4"),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn pages() -> Vec<clap::Command> {
        let top = Arguments::command();
        top.get_subcommands().chain([&top]).cloned().collect()
    }

    #[test]
    fn every_argument_is_described() {
        for page in pages() {
            for argument in page.get_arguments() {
                assert!(argument.get_help().is_some(), "{argument:?}");
            }
        }
    }

    #[test]
    fn every_page_has_examples_that_parse() {
        for page in pages() {
            let ending = page.get_after_help().unwrap().to_string();
            let examples: Vec<_> = ending.lines().filter_map(|line| line.strip_prefix("  mcp-eval ")).collect();
            assert!(!examples.is_empty(), "{page}");
            for example in examples {
                let parsed = Arguments::command().try_get_matches_from(example.split(' ')).unwrap();
                assert_eq!(parsed.subcommand_name().unwrap_or("mcp-eval"), page.get_name());
            }
        }
    }
}
