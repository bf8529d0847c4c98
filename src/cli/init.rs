//! `mcp-eval init`: drafts evals.yaml from a server's tools.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::arguments::InitArguments;
use super::console::{Context, Ending};
use crate::agent::hosts::HostChoice;
use crate::draft::{self, Draft, Header};
use crate::mcp::{self, Target};
use crate::model::DEFAULT_MODEL;
use crate::record::{Catalog, Exit, Fault, Result};
use crate::runner::{DEFAULT_TIMEOUT_MS, Options, StandaloneModel};
use crate::suite::Suite;
use crate::support::environment::Environment;
use crate::support::files;
use crate::support::text::count;

const FILE: &str = "evals.yaml";
const SCHEMA: &str = "suite.schema.json";

pub async fn init(context: &Context, arguments: InitArguments) -> Result<Ending> {
    let Some(outcome) = context.interrupt.run_until_cancelled(write_draft(context, arguments)).await else {
        return Err(Fault::suite("Interrupted."));
    };
    let message = outcome?;
    Ok(Ending::new(Exit::Success, context.line(&message), ""))
}

async fn write_draft(context: &Context, arguments: InitArguments) -> Result<String> {
    let environment = &context.environment;
    let spec = arguments.server.required_spec(environment)?;
    let path = environment.path(FILE);
    if path.symlink_metadata().is_ok() {
        return Err(already_exists());
    }
    files::probe_writable(&path)
        .map_err(|error| Fault::suite(format!("Cannot write {FILE}: {error}. Run init in a writable folder.")))?;
    // For the secrets that it finds, which a failure may quote.
    draft::record_server(&spec, environment);
    let target = Target::resolve(&spec, environment)?;
    let model = choose_model(context, &arguments)?;
    let timeout = Duration::from_millis(arguments.server.options.timeout.unwrap_or(DEFAULT_TIMEOUT_MS).into());
    let catalog = list_tools(&target, environment, timeout).await?;
    // Only now is a token known that an `auth` command holds in its own text.
    let server = draft::record_server(&spec, environment);

    // No check may name a dispatcher, and no user asks for a search.
    let wanted = catalog.only(|tool| !tool.is_dispatcher() && !tool.is_search());
    let mut tasks = Vec::new();
    if let Some(model) = &model {
        context.say(&format!("Drafting tasks for {} with {}…", count(wanted.tools.len(), "tool"), model.label()));
        tasks = draft::draft_tasks(model, &wanted).await?;
    }
    let drafts = draft::arrange(&wanted, &tasks, arguments.allow_writes);
    let label = model.as_ref().map(StandaloneModel::label);
    let label = label.as_deref();
    // A host's label is its name and, after a colon, its model's.
    let (agent, model_name) = match label.filter(|label| HostChoice::parse(label).is_some()) {
        Some(host) => host.split_once(':').map_or((Some(host), None), |(host, model)| (Some(host), Some(model))),
        None => (None, label.filter(|_| arguments.model.is_some())),
    };
    let why_serial = draft::concurrency::ensure_safe(&catalog, &target, environment, timeout).await.err();
    let drafted_by = model.as_ref().filter(|_| !tasks.is_empty()).map(StandaloneModel::label_as_used);
    let header = Header {
        why_serial: why_serial.as_deref(),
        schema: &schema_link(environment),
        server: &server.value,
        agent,
        model: model_name,
        drafted_by: drafted_by.as_deref(),
    };
    create_file(&path, &draft::render(&header, &drafts))?;

    let outline_note = if tasks.is_empty() { Some(explain_outline(label)) } else { None };
    Ok(summary(&drafts, outline_note, &server.to_set))
}

/// The file may have appeared while the model was at work.
fn create_file(path: &Path, yaml: &str) -> Result<()> {
    let fault = |error: io::Error| match error.kind() {
        ErrorKind::AlreadyExists => already_exists(),
        _ => Fault::suite(format!("Cannot write {FILE}: {error}.")),
    };
    let mut file = File::create_new(path).map_err(fault)?;
    file.write_all(yaml.as_bytes()).map_err(fault)
}

fn explain_outline(model_label: Option<&str>) -> String {
    match model_label {
        Some(label) => format!("{label} gave no usable task, so this is an outline."),
        None => "OPENAI_API_KEY is not set, so this is an outline. With that key, --model provider/name or a host \
                 such as --agent claude-code, a model drafts realistic tasks."
            .into(),
    }
}

fn already_exists() -> Fault {
    Fault::suite(format!("{FILE} already exists, and init never overwrites a file. Rename or remove it first."))
}

fn choose_model(context: &Context, arguments: &InitArguments) -> Result<Option<StandaloneModel>> {
    let name = match (arguments.agent.as_deref().and_then(HostChoice::parse), &arguments.model) {
        (Some(host), Some(model)) => host.with_model(model).to_string(),
        (Some(host), None) => host.to_string(),
        (None, Some(model)) => model.clone(),
        (None, None) if context.environment.var("OPENAI_API_KEY").is_some() => DEFAULT_MODEL.into(),
        (None, None) => return Ok(None),
    };
    let model = StandaloneModel::new(context.run_context(Suite::default(), Options::default()), &name);
    model.ensure_usable()?;
    Ok(Some(model))
}

async fn list_tools(target: &Target, environment: &Environment, timeout: Duration) -> Result<Arc<Catalog>> {
    let catalog = mcp::probe(target, &[], environment, timeout).await?.catalog;
    if catalog.tools.is_empty() {
        return Err(Fault::server(format!(
            "{target} lists no tools, so there is nothing to draft. Test resources and prompts with `call` evals."
        )));
    }
    Ok(catalog)
}

fn schema_link(environment: &Environment) -> String {
    package_folder(environment).join(SCHEMA).to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Through node_modules where that leads to this package, so that the link works in every checkout of the project.
fn package_folder(environment: &Environment) -> PathBuf {
    let real = |path: &Path| environment.path(path).canonicalize().ok();
    let package = real(&environment.package);
    let mut candidate = Path::new("node_modules").join("mcp-evals");
    for _ in environment.cwd.ancestors() {
        if real(&candidate) == package {
            return candidate;
        }
        candidate = Path::new("..").join(candidate);
    }
    environment.package.clone()
}

fn summary(drafts: &[Draft], outline_note: Option<String>, to_set: &[String]) -> String {
    let active = drafts.iter().filter(|draft| draft.is_active).count();
    let writing = drafts.iter().filter(|draft| draft.writes).count();
    let mut lines =
        vec![format!("Wrote {FILE}: {} ready to run, {} commented out.", count(active, "eval"), drafts.len() - active)];
    if writing > 0 {
        lines.push(format!("{writing} would call a tool that is not marked read-only; --allow-writes lets those run."));
    }
    lines.extend(outline_note);
    if !to_set.is_empty() {
        lines.push(format!("No secret was written. Set {} in the environment or in .env.", to_set.join(" and ")));
    }
    let first = if active == 0 { "uncomment an eval and fill it in" } else { "read it" };
    lines.push(format!("\nNext: {first}, then run\n  npx mcp-eval {FILE}"));
    lines.join("\n")
}
