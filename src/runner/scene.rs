//! What happens on the server in one trial: the suite's steps, and the agent's turns or the direct call.

use std::sync::Arc;

use serde_json::{Value, json};

use super::stage::{Instead, Stage};
use super::voice::Voice;
use crate::agent::{self, Agent};
use crate::checks::{self, Checker, Schemas};
use crate::mcp::Request;
use crate::model::Reply;
use crate::record::{
    Blame, Breach, Catalog, Check, Entry, Fault, Halt, Phase, Result, ToolCall, Transcript, Trial, transcript,
};
use crate::suite::{Call, Eval, Step, Turn, Variables};
use crate::support::environment::Environment;

pub struct Scene<'a> {
    pub eval: &'a Eval,
    pub environment: &'a Environment,
    pub timeout: std::time::Duration,
    pub schemas: &'a Schemas,
    pub stage: Stage<'a>,
    pub variables: Variables,
    /// The server's tools when the agent began.
    pub catalog: Arc<Catalog>,
    pub transcript: Transcript,
    pub trial: Trial,
}

/// Text of the suite as a model gets it.
pub fn spoken(template: &str, variables: &Variables, environment: &Environment) -> Result<String> {
    Ok(environment.secrets.redact(&variables.text(template)?).into_owned())
}

pub fn added_system(eval: &Eval, variables: &Variables, environment: &Environment) -> Result<String> {
    spoken(eval.settings.system.as_deref().unwrap_or_default(), variables, environment)
}

impl Scene<'_> {
    /// The server starts at the first step that needs it, so a command before that can prepare what it reads.
    pub async fn set_up(&mut self) -> Result<(), Halt> {
        for (step, number) in self.eval.setup.iter().zip(1..) {
            if let Some(failed) = self.step(Phase::Setup, step, number).await?.iter().find(|check| !check.passed) {
                let blame = if step.tool.is_some() { Blame::Server } else { Blame::Suite };
                return Err(Fault::new(blame, failed.describe()).into());
            }
        }
        Ok(())
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.catalog = self.stage.catalog(&self.variables).await?;
        self.trial.server = Some(self.catalog.id.clone());
        Checker::new(&self.catalog, &self.variables, &self.environment.secrets, String::new())
            .ensure_can_fail(self.eval)
    }

    /// `opening` is the first reply, where it was asked for ahead of time.
    pub async fn converse(
        &mut self,
        voice: &mut Voice<'_>,
        mut opening: Option<Result<Reply, Halt>>,
    ) -> Result<(), Halt> {
        let (eval, secrets) = (self.eval, &self.environment.secrets);
        let offered =
            self.stage.understudy.as_ref().map_or_else(|| self.catalog.clone(), |understudy| understudy.offered());
        let added = added_system(eval, &self.variables, self.environment)?;
        let system = agent::instructions(&offered, &added);
        if let (Some(tape), Some(recordings)) = (&mut voice.tape, &voice.engine.options.recordings) {
            tape.begin(
                &offered,
                &added,
                &self.variables,
                &self.environment.cwd.to_string_lossy(),
                secrets,
                recordings.replay_only,
            );
        }
        self.transcript.system = system.clone();
        let unredacted_system = self.variables.text(eval.settings.system.as_deref().unwrap_or_default())?;
        let mut agent = Agent {
            system: &system,
            unredacted_system: &unredacted_system,
            catalog: offered,
            secrets,
            max_steps: eval.max_steps(),
            messages: Vec::new(),
        };
        let mut ending = Ok(());
        for (index, prompt) in eval.prompts().enumerate() {
            let start = self.transcript.entries.len();
            let prompt = self.variables.text(prompt)?;
            ending = agent.answer(prompt, opening.take(), voice, &mut self.stage, &mut self.transcript.entries).await;
            if let Some(Turn::Checked { expectations, .. }) = eval.turns.get(index) {
                self.check(format!("turn {}: ", index + 1), &ending, |checker, entries| {
                    checker.turn(eval, expectations, &entries[start..])
                })?;
            }
            if ending.is_err() {
                break;
            }
        }
        self.check(String::new(), &ending, |checker, entries| checker.eval(eval, entries))?;
        ending
    }

    pub async fn call(&mut self, call: &Call) -> Result<(), Halt> {
        let arguments = self.variables.arguments(&call.args, self.input_schema(call.tool.as_deref()))?;
        let (name, recorded, request) = match (&call.resource, &call.prompt) {
            (Some(uri), _) => {
                let uri = self.variables.text(uri)?;
                ("resources/read", json!({ "uri": uri }), Some(Request::Resource { uri }))
            }
            (_, Some(name)) => {
                let recorded = json!({ "name": name, "arguments": arguments });
                ("prompts/get", recorded, Some(Request::Prompt { name: name.clone(), arguments }))
            }
            _ => (call.tool.as_deref().unwrap_or_default(), arguments, None),
        };
        let mut tools = Instead(&mut self.stage, request);
        let (made, halt) = agent::timed_call(&mut tools, name, recorded, &mut self.transcript.entries).await;
        self.transcript.entries.push(Entry::Call(made));
        halt.map_or(Ok(()), Err)?;
        let eval = self.eval;
        Ok(self.check(String::new(), &Ok(()), |checker, entries| checker.eval(eval, entries))?)
    }

    pub async fn verify(&mut self) -> Result<(), Halt> {
        for (step, number) in self.eval.verify.iter().zip(1..) {
            let checks = self.step(Phase::Verify, step, number).await?;
            self.trial.checks.extend(checks);
        }
        Ok(())
    }

    /// An error here is only noted, since the thing to remove is often gone already. A breach fails the trial.
    pub async fn clean_up(&mut self, has_crashed: bool) {
        let eval = self.eval;
        eval.setup
            .iter()
            .chain(&eval.verify)
            .filter_map(|step| step.save.as_ref())
            .for_each(|name| self.variables.require(name));
        for (index, step) in eval.cleanup.iter().enumerate() {
            // A server may write its state as it exits, which would undo a command's work.
            if (has_crashed && index == 0) || eval.cleanup[index..].iter().all(|step| step.tool.is_none()) {
                self.stage.release().await;
            }
            match self.step(Phase::Cleanup, step, index + 1).await {
                Ok(checks) => {
                    for check in checks.into_iter().filter(|check| !check.passed) {
                        match check.breach() {
                            Some(_) => self.trial.checks.push(check),
                            None => self.trial.notes.push(check.describe()),
                        }
                    }
                }
                Err(Halt::Crash(fault)) => {
                    self.stage.crash.get_or_insert(fault);
                    self.stage.release().await;
                }
                Err(Halt::Fault(fault) | Halt::NoAnswer(fault)) => {
                    self.trial.notes.push(format!("cleanup {}: {fault}", index + 1));
                }
                Err(Halt::Skip) => {}
            }
        }
    }

    async fn step(&mut self, phase: Phase, step: &Step, number: usize) -> Result<Vec<Check>, Halt> {
        let (mut catalog, entries) = (self.catalog.clone(), &mut self.transcript.entries);
        let (call, halt) = if let Some(tool) = &step.tool {
            catalog = self.stage.catalog(&self.variables).await?;
            let schema = catalog.tool(tool).map_or(&Value::Null, |tool| &tool.input_schema);
            agent::timed_call(&mut self.stage, tool, self.variables.arguments(&step.args, schema)?, entries).await
        } else {
            let template = step.run.as_deref().unwrap_or_default();
            let (command, values) = self.variables.shell(template)?;
            let started = std::time::Instant::now();
            let result = crate::process::run_shell(&command, &values, self.environment, self.timeout).await;
            let (arguments, duration_ms) =
                (json!({ "command": self.variables.text(template)? }), transcript::millis(started.elapsed()));
            (ToolCall { tool: "run".into(), arguments, result, duration_ms, rejected: false }, None)
        };
        let prefix = format!("{} {number} ({}): ", phase.as_str(), call.tool);
        let mut checker = Checker::new(&catalog, &self.variables, &self.environment.secrets, prefix.clone());
        if step.tool.is_some() {
            checker.checks = checks::invalid_results(&[self.schemas.facts(&catalog, &call)], &prefix);
        }
        let checked = checker.result(step.tool.as_deref(), step.output.as_ref(), &call.result).map(|()| checker.checks);
        if let Some(name) = step.save.as_ref().filter(|_| !call.result.is_error) {
            self.variables.save(name, &call.result);
        }
        entries.push(Entry::Step { phase, call });
        halt.map_or(Ok(checked?), Err)
    }

    fn input_schema(&self, tool: Option<&str>) -> &Value {
        tool.and_then(|tool| self.catalog.tool(tool)).map_or(&Value::Null, |tool| &tool.input_schema)
    }

    /// Where an error or a crash ended the conversation, only a forbidden call is known to have failed.
    fn check(
        &mut self,
        prefix: String,
        ending: &Result<(), Halt>,
        apply: impl FnOnce(&mut Checker, &[Entry]) -> Result<()>,
    ) -> Result<()> {
        let mut checker = Checker::new(&self.stage.seen, &self.variables, &self.environment.secrets, prefix);
        apply(&mut checker, &self.transcript.entries)?;
        if matches!(ending, Ok(()) | Err(Halt::NoAnswer(_))) {
            self.trial.mix_ups.append(&mut checker.mix_ups);
        } else {
            checker.checks.retain(|check| check.breach() == Some(Breach::ForbiddenCall));
        }
        self.trial.checks.append(&mut checker.checks);
        Ok(())
    }
}
