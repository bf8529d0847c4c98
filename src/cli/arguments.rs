//! The command line. `help.txt` describes it, since clap's own help would not fit a screen.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

use crate::record::{Fault, Result};
use crate::suite::{Isolation, MAX_CONCURRENCY, MAX_STEPS, MAX_TIMEOUT_MS, MAX_TRIALS, ServerSettings, ServerSpec};

pub const HELP: &str = include_str!("help.txt");

#[derive(Parser)]
#[command(name = "mcp-eval", version, no_binary_name = true, args_conflicts_with_subcommands = true)]
#[command(subcommand_negates_reqs = true, disable_help_subcommand = true, args_override_self = true)]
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
    Audit(Box<SuiteArguments>),
    Check(CheckArguments),
    Init(InitArguments),
    Report(SavedArguments),
}

#[derive(Args)]
pub struct ServerArguments {
    server: Option<String>,
    /// The server's command; or, after a server, its arguments.
    #[arg(last = true)]
    command: Vec<String>,
    #[arg(long, value_name = "MS", value_parser = value_parser!(u32).range(1..=i64::from(MAX_TIMEOUT_MS)))]
    pub timeout: Option<u32>,
    #[arg(long)]
    pub verbose: bool,
}

#[derive(Args, Default)]
pub struct OutputArguments {
    #[arg(long = "report", value_name = "FILE")]
    pub reports: Vec<PathBuf>,
    #[arg(long)]
    pub github: bool,
}

/// What a run and an audit share.
#[derive(Args)]
pub struct SuiteArguments {
    #[arg(required = true)]
    pub evals: Option<String>,
    #[command(flatten)]
    pub server: ServerArguments,
    #[arg(long = "model", value_name = "PROVIDER/NAME")]
    pub models: Vec<String>,
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub judge: Option<String>,
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_CONCURRENCY)))]
    pub concurrency: Option<u32>,
    #[arg(long)]
    pub isolation: Option<Isolation>,
    #[arg(long, value_name = "N", value_parser = score)]
    pub min_score: Option<f64>,
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_STEPS)))]
    pub max_steps: Option<u32>,
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<f64>,
    #[arg(long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(usize, usize)>,
    #[command(flatten)]
    pub output: OutputArguments,
}

/// What only a run takes.
#[derive(Args, Default)]
pub struct RunArguments {
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_TRIALS)))]
    pub trials: Option<u32>,
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[arg(long, conflicts_with = "replay")]
    pub cache: bool,
    #[arg(long)]
    pub replay: bool,
    #[arg(long)]
    pub allow_stale: bool,
    #[arg(long, conflicts_with = "github")]
    pub watch: bool,
}

#[derive(Args)]
pub struct CheckArguments {
    #[command(flatten)]
    pub server: ServerArguments,
    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Args)]
pub struct InitArguments {
    #[command(flatten)]
    pub server: ServerArguments,
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    #[arg(long)]
    pub allow_writes: bool,
}

#[derive(Args)]
pub struct SavedArguments {
    #[arg(required = true, value_name = "RUN.JSON")]
    pub runs: Vec<PathBuf>,
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[arg(long)]
    pub allow_stale: bool,
    #[command(flatten)]
    pub output: OutputArguments,
}

impl Arguments {
    pub fn is_verbose(&self) -> bool {
        match &self.command {
            None => self.suite.server.verbose,
            Some(Command::Audit(suite)) => suite.server.verbose,
            Some(Command::Check(check)) => check.server.verbose,
            Some(Command::Init(init)) => init.server.verbose,
            Some(Command::Report(_)) => false,
        }
    }
}

impl ServerArguments {
    pub fn spec(&self) -> Option<ServerSpec> {
        let settings = match (self.server.clone(), self.command.as_slice()) {
            (server, []) => return server.map(ServerSpec::Locator),
            (None, [command, args @ ..]) => {
                ServerSettings { command: Some(command.clone()), args: args.into(), ..Default::default() }
            }
            (path, args) => ServerSettings { path, args: args.into(), ..Default::default() },
        };
        Some(ServerSpec::Settings(settings.into()))
    }

    /// The file that the server argument may name.
    pub fn file(&self) -> Option<&str> {
        self.server.as_deref()?.split('#').next()
    }

    pub fn required_spec(&self) -> Result<ServerSpec> {
        self.spec().ok_or_else(|| {
            Fault::suite("Name a server: a file, a package folder, a URL, mcp.json#name, or a command after --.")
        })
    }
}

fn score(given: &str) -> Result<f64, &'static str> {
    given.parse().ok().filter(|mark| (1.0..=5.0).contains(mark)).ok_or("give a number from 1 to 5")
}

fn dollars(given: &str) -> Result<f64, &'static str> {
    let amount = given.trim_start_matches('$').parse().ok();
    amount.filter(|amount: &f64| amount.is_finite() && *amount > 0.0).ok_or("give US dollars above 0, such as 2.50")
}

fn shard(given: &str) -> Result<(usize, usize), &'static str> {
    let parse = |number: &str| number.trim().parse::<u16>().ok().map(usize::from);
    let parts = given.split_once('/').and_then(|(index, count)| parse(index).zip(parse(count)));
    parts.filter(|(index, count)| (1..=*count).contains(index)).ok_or("give I/N with I from 1 to N, such as 2/4")
}
