//! The server at the top of a suite, for a command that starts it outside any trial.

use std::sync::Arc;
use std::time::Duration;

use super::context::RunContext;
use super::live::backend::fill;
use super::workspace::Workspace;
use crate::mcp::Target;
use crate::record::{Fault, Result};
use crate::suite::Variables;
use crate::support::environment::Environment;

pub struct SuiteServer {
    pub target: Target,
    pub environment: Arc<Environment>,
    pub timeout: Duration,
    _workspace: Option<Workspace>,
}

impl SuiteServer {
    pub async fn of(context: &RunContext) -> Result<Self> {
        let (settings, environment) = (&context.suite.defaults, context.environment.clone());
        let no_server = || Fault::suite("The suite has no `server` at its top. Add one, or name the server itself.");
        let mut server = settings.server.clone().ok_or_else(no_server)?;
        let mut workspace = None;
        if context.suite.path.is_some() && Target::needs_trial_values(&server) {
            let folder = workspace.insert(Workspace::reserve()?);
            if let Some(source) = &settings.workspace {
                folder.fill(environment.path(source)).await?;
            }
            let mut variables = Variables::default();
            variables.set("workspace", folder.path.to_string_lossy());
            variables.set("trial", "check");
            server = fill(&server, &variables)?;
            if Target::needs_trial_values(&server) {
                return Err(Fault::suite(
                    "The suite's `server` needs a value from a step or a row, and `check` runs none. Name the server itself.",
                ));
            }
        }
        let target = Target::resolve(&server, &environment)?;
        Ok(Self { target, environment, timeout: context.timeout(), _workspace: workspace })
    }
}
