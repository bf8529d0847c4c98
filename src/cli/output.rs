//! Where a finished run goes: report files, GitHub, the terminal, and the exit code.

use std::path::{Path, PathBuf};

use super::arguments::OutputArguments;
use super::console::{Context, Ending};
use super::destination;
use crate::compare::{self, Analysis, Effect, ReasonKind};
use crate::github;
use crate::record::{Command, Result, Run};
use crate::report::{self, Format};

pub struct Output {
    reports: Vec<(PathBuf, Format)>,
    baseline: Option<Run>,
    /// The Action was to compare with a file that is not there yet.
    lacks_baseline: bool,
    github: bool,
}

impl Output {
    /// Finds what is wrong with the paths before the run is paid for. `inputs` are files that no report may replace.
    pub fn prepare(
        context: &Context,
        arguments: &OutputArguments,
        baseline: Option<&Path>,
        inputs: &[&str],
    ) -> Result<Self> {
        let environment = &context.environment;
        let mut reports = Vec::new();
        for given in &arguments.reports {
            reports.push(destination::checked(environment, given, inputs)?);
        }
        if arguments.github && !reports.iter().any(|(_, format)| matches!(format, Format::Json)) {
            let folder = environment.var("RUNNER_TEMP").map_or_else(std::env::temp_dir, PathBuf::from);
            reports.push((folder.join(format!("mcp-evals-{:08x}.json", fastrand::u32(..))), Format::Json));
        }
        let baseline = baseline.map(|path| report::read(&environment.path(path))).transpose()?;
        let lacks_baseline = baseline.is_none() && github::wants_baseline(environment);
        Ok(Self { reports, baseline, lacks_baseline, github: arguments.github })
    }

    /// `files` are the suites of the run that it is to be compared with.
    pub fn name_baseline_as_in(&mut self, files: &[String]) {
        if let Some(baseline) = &mut self.baseline {
            compare::name_as_in(baseline, files);
        }
    }

    pub fn baseline(&self) -> Option<&Run> {
        self.baseline.as_ref()
    }

    /// Only a run that asks for no baseline accepts its failures. A missing baseline is like an empty one.
    pub fn carry_history(&self, run: &mut Run) {
        match &self.baseline {
            Some(baseline) => compare::carry_history(run, baseline),
            None if self.lacks_baseline => compare::carry_history(run, &Run::default()),
            None => {}
        }
    }

    pub fn needs_transcripts(&self) -> bool {
        self.baseline.is_some() || self.reports.iter().any(|(_, format)| format.needs_transcripts())
    }

    /// `run` is redacted.
    pub async fn deliver(self, context: &Context, run: &Run) -> Ending {
        let analysis = compare::analyse(run, self.baseline.as_ref());
        self.deliver_analysed(context, run, analysis).await
    }

    pub async fn deliver_analysed(mut self, context: &Context, run: &Run, mut analysis: Analysis) -> Ending {
        let mut errors = self.write_reports(context, run, &analysis);
        if !errors.is_empty() {
            // Those that could be written must not say that the run is green.
            analysis.reasons.add(ReasonKind::UnwrittenReports, Effect::Incomplete, errors.len());
            errors.extend(self.write_reports(context, run, &analysis));
        }
        let mut stderr = report::summary(run, &analysis, &context.style(context.terminal.stderr));
        for error in errors {
            stderr += &context.line(&format!("error: {error}"));
        }
        if self.github {
            let json = self.reports.iter().find(|(_, format)| matches!(format, Format::Json));
            stderr += &github::publish(&context.environment, run, &analysis, json.map(|(path, _)| &**path)).await;
        }
        let style = context.style(context.terminal.stdout);
        let mut stdout = String::new();
        if matches!(run.command, Command::Run | Command::Audit) && !context.terminal.stdout {
            stdout = report::results_block(run, &style);
        } else if run.command == Command::Run {
            let table = report::score_table(run, &style);
            if context.terminal.stderr {
                // On one screen the table goes first, so that it does not push the result out of sight.
                stderr.insert_str(0, &table);
            } else {
                stdout = table;
            }
        }
        Ending::new(analysis.exit(), stderr, stdout)
    }

    /// Gives what went wrong with each, and keeps in `reports` only those that were written.
    fn write_reports(&mut self, context: &Context, run: &Run, analysis: &Analysis) -> Vec<String> {
        let mut errors = Vec::new();
        self.reports.retain_mut(|(path, _)| {
            let mut error = Vec::new();
            // The server may have made a file there during the run.
            if let Err(refusal) = destination::checked(&context.environment, path, &[]) {
                *path = destination::free_name_beside(path);
                error.push(format!("{refusal}\nWriting it to {} instead.", path.display()));
            }
            let is_written = report::write(path, run, analysis).map_err(|fault| error.push(fault.message)).is_ok();
            errors.extend((!error.is_empty()).then(|| error.join("\n")));
            is_written
        });
        errors
    }
}
