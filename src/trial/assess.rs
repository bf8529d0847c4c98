//! The end of a trial: the checks that every eval has, the status, and the judge's verdict.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::spec::{TrialResult, TrialSpec};
use super::state::Evidence;
use crate::checks::{Checker, call_facts};
use crate::judge::{Judge, Question};
use crate::record::{CallFacts, Case, Ending, Entry, Halt, Result, digest, transcript};
use crate::snapshot;
use crate::status;
use crate::suite::Eval;
use crate::support::text;

const MAX_VARYING_VALUES: usize = 200;

/// `halt` is what ended the work on the server early, if anything did.
pub fn assess(spec: TrialSpec<'_>, mut evidence: Evidence, halt: Option<Halt>, is_judged: bool) -> TrialResult {
    // A server that we cut off in mid-call is not to blame for how it then ends.
    let crash = evidence.crash.take().filter(|_| !matches!(halt, Some(Halt::Skip | Halt::Crash(_))));
    for halt in halt.into_iter().chain(crash.map(Halt::Crash)) {
        evidence.trial.note_halt(halt);
    }
    let has_answer = transcript::held_back(&evidence.transcript.entries).is_none();
    if is_judged && has_answer && evidence.trial.ending == Ending::Completed {
        match case_of(spec, &evidence) {
            Ok(case) => {
                evidence.trial.case = Some(case);
                evidence.trial.note_ending(Ending::Unjudged, None);
            }
            Err(fault) => evidence.trial.note_halt(fault.into()),
        }
    }
    evidence.trial.calls = facts_of_calls(spec, &evidence);
    for entry in &mut evidence.transcript.entries {
        if let Entry::Call(call) | Entry::Step { call, .. } = entry {
            call.result.other_content = snapshot::other_content(&call.result);
        }
    }
    evidence.transcript.varying = varying_values(spec, &evidence);

    let Evidence { mut trial, transcript, tools, tool_lists, variables, .. } = evidence;
    let mut checker = Checker::new(&tools, &variables, &spec.environment.secrets);
    checker.valid_results(&trial.calls);
    checker.note_errors(spec.eval, &transcript.calls().collect::<Vec<_>>(), &mut trial.calls);
    trial.checks.append(&mut checker.checks);
    trial.usage = transcript::usage(&transcript.entries);
    trial.duration_ms = transcript::duration_ms(&transcript.entries);
    if !transcript.entries.is_empty() {
        trial.transcripts.load_mut().push(transcript);
    }
    status::conclude(&mut trial, &tools);
    TrialResult { trial, tools, tool_lists, variables }
}

/// Asks for the verdict, if the trial has come that far.
pub async fn judge(spec: TrialSpec<'_>, result: &mut TrialResult, mut judge: Box<dyn Judge>) {
    let TrialResult { trial, tools, .. } = result;
    let Some(case) = &trial.case else { return };
    let transcripts = trial.transcripts.read();
    let entries = transcripts.first().map_or(&[][..], |transcript| &transcript.entries);
    let id = digest(&serde_json::json!(standards(spec.eval)).to_string());
    let judged = spec.unless_stopped(judge.judge(&Question { case, catalog: tools, entries, id: &id })).await;
    trial.judge_usage = judge.usage();
    status::take_verdict(trial, judged.map_err(Halt::into_fault), tools);
}

/// The expected results and the criteria, with their placeholders still in them.
fn standards(eval: &Eval) -> (Vec<String>, Vec<String>) {
    let mut expected_results = Vec::new();
    let mut criteria = Vec::new();
    for (turn, expected) in eval.all_expectations() {
        let lead = turn.map(|number| format!("In turn {number}: ")).unwrap_or_default();
        if !expected.expected_result.is_null() {
            expected_results.push(format!("{lead}{}", text::of_json(&expected.expected_result)));
        }
        for criterion in expected.success_criteria.iter() {
            criteria.push(format!("{lead}{criterion}"));
        }
    }
    (expected_results, criteria)
}

fn case_of(spec: TrialSpec<'_>, evidence: &Evidence) -> Result<Case> {
    let (mut expected_results, mut criteria) = standards(spec.eval);
    for template in expected_results.iter_mut().chain(&mut criteria) {
        *template = evidence.variables.text(template)?;
    }
    let system = evidence.variables.text(spec.eval.system())?;
    Ok(Case {
        date: chrono::Utc::now().date_naive().to_string(),
        tool_lists: evidence.tool_lists.clone(),
        system: spec.environment.secrets.redact(&system).into_owned(),
        expected_results,
        criteria,
        min_score: serde_json::json!(spec.eval.settings.min_score),
        has_judge_settings: false,
    })
}

/// A request for a resource or a prompt is no tool call.
fn facts_of_calls(spec: TrialSpec<'_>, evidence: &Evidence) -> Vec<CallFacts> {
    if spec.eval.call.as_ref().is_some_and(|call| call.tool.is_none()) {
        return Vec::new();
    }
    evidence.transcript.calls().map(|call| call_facts(&evidence.tools, call)).collect()
}

/// The values in calls that a comparison with a baseline should not take for a change.
fn varying_values(spec: TrialSpec<'_>, evidence: &Evidence) -> BTreeMap<String, String> {
    let mut texts: Vec<Cow<str>> = Vec::new();
    for call in evidence.transcript.calls_and_verify_steps() {
        texts.push(text::of_json(&call.arguments));
        texts.push(call.result.text.as_str().into());
        texts.push(call.result.other_content.as_str().into());
        texts.extend(call.result.structured.as_ref().map(text::of_json));
    }
    let mut values = BTreeMap::new();
    for (name, value) in evidence.variables.leaves().into_iter().take(MAX_VARYING_VALUES) {
        // A Windows path looks different within JSON.
        let in_json = value.replace('\\', r"\\");
        if texts.iter().any(|text| text.contains(&value) || text.contains(&in_json)) {
            values.extend((in_json != value).then(|| (format!("{name}.in_json"), in_json)));
            values.insert(name, value);
        }
    }
    let matches = texts.iter().flat_map(|text| spec.volatile.find(text).into_iter().map(|found| &text[found.span]));
    for (index, found) in matches.take(MAX_VARYING_VALUES).enumerate() {
        values.insert(format!("volatile.{}", index + 1), found.to_owned());
    }
    values
}
