//! From arguments to a command, and from a command's refusal to a message.

use clap::Parser;
use clap::error::ErrorKind;

use super::arguments::{Arguments, Command, HELP, RunArguments};
use super::console::{Context, Ending};
use super::{check, init, run, saved, watch};
use crate::record::{self, Blame, Exit, Fault, Result, Run};
use crate::{compare, github};

pub async fn main(mut context: Context) -> Ending {
    let is_on_github = context.args.iter().take_while(|word| *word != "--").any(|word| word == "--github");
    if is_on_github {
        context.environment.withheld = github::WITHHELD.iter().map(|&name| name.into()).collect();
    }
    let fault = match dispatch(&mut context).await {
        Ok(ending) => return ending,
        Err(_) if context.interrupt.is_cancelled() => return Ending::new(Exit::Interrupted, "", ""),
        Err(fault) => fault,
    };
    let exit = if fault.blame == Blame::Suite { Exit::Usage } else { Exit::Incomplete };
    let mut stderr = context.line(&format!("error: {fault}"));
    if is_on_github {
        let stopped = Some(Fault::new(fault.blame, context.environment.secrets.redact(&fault.message)));
        let run = Run { stopped, ..Run::begin(record::Command::Run, "") };
        stderr += &github::publish(&context.environment, &run, &compare::analyse(&run, None), None).await;
    }
    Ending::new(exit, stderr, "")
}

async fn dispatch(context: &mut Context) -> Result<Ending> {
    match context.args.as_slice() {
        [] => return Ok(Ending::new(Exit::Usage, HELP, "")),
        [only] if only == "help" => return Ok(Ending::new(Exit::Success, "", HELP)),
        [only] if only == "--github" => context.args = github::action_arguments(&context.environment)?,
        _ => {}
    }
    // A refusal may quote an argument before any server is resolved.
    context.environment.secrets.add_command_line(&context.args, &Default::default());
    let arguments = match Arguments::try_parse_from(&context.args) {
        Ok(arguments) => arguments,
        Err(error) => {
            return match error.kind() {
                ErrorKind::DisplayHelp => Ok(Ending::new(Exit::Success, "", HELP)),
                ErrorKind::DisplayVersion => Ok(Ending::new(Exit::Success, "", format!("{}\n", crate::VERSION))),
                _ => Err(misuse(&error)),
            };
        }
    };
    if arguments.is_verbose() {
        let console = context.console.clone();
        let write = move |line: String| console.write(crate::report::plain(&line) + "\n");
        context.environment.trace = crate::support::trace::Trace::to(context.environment.secrets.clone(), write);
    }
    match arguments.command {
        None if arguments.run.watch => watch::watch(context, &arguments.suite).await,
        None => run::run(context, arguments.suite, arguments.run, false).await,
        Some(Command::Audit(suite)) => run::run(context, *suite, RunArguments::default(), true).await,
        Some(Command::Check(arguments)) => check::check(context, arguments).await,
        Some(Command::Init(arguments)) => init::init(context, arguments).await,
        Some(Command::Report(arguments)) => saved::report(context, arguments).await,
    }
}

/// clap's reason and its guess at a misspelling, without its usage text.
fn misuse(error: &clap::Error) -> Fault {
    let rendered = error.to_string();
    let lines = rendered.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let said: Vec<_> = lines.filter(|line| !line.is_empty() && !line.contains("as a value, use")).collect();
    Fault::suite(format!("{}\nSee mcp-eval --help.", said.join("\n").trim_start_matches("error: ")))
}
