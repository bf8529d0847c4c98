//! The end of a trial: the judge's verdict, the checks that every eval has, and the status.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::spec::{TrialResult, TrialSpec};
use super::state::Evidence;
use crate::checks;
use crate::judge::{Judge, Question};
use crate::record::{CallFacts, Case, Halt, Result, digest, transcript};
use crate::support::text;

const MAX_VARYING_VALUES: usize = 200;

/// `halt` is what ended the work on the server early, if anything did.
pub async fn assess(
    spec: TrialSpec<'_>,
    mut evidence: Evidence,
    mut halt: Option<Halt>,
    mut judge: Option<Box<dyn Judge>>,
) -> TrialResult {
    match (evidence.crash.take(), &halt) {
        (Some(crash), None | Some(Halt::NoAnswer(_))) => halt = Some(Halt::Crash(crash)),
        (Some(crash), Some(Halt::Fault(_))) => evidence.trial.notes.push(crash.message),
        _ => {}
    }
    let is_conversation_whole = matches!(halt, None | Some(Halt::Crash(_) | Halt::NoAnswer(_)));

    let mut asked = None;
    if judge.is_some() && halt.is_none() {
        match case_of(spec, &evidence) {
            Ok(case) => asked = Some(case),
            Err(fault) => halt = Some(fault.into()),
        }
    }
    let judging = async {
        let (Some(judge), Some((case, id))) = (&mut judge, &asked) else { return Ok(None) };
        let question = Question { case, catalog: &evidence.tools, entries: &evidence.transcript.entries, id };
        judge.judge(&question).await.map(Some)
    };
    // Schemas compile while the judge thinks.
    let (judged, calls) = tokio::join!(biased; spec.unless_stopped(judging), async { call_facts(spec, &evidence) });
    evidence.transcript.varying = varying_values(spec, &evidence);

    let Evidence { mut trial, transcript, tools, variables, .. } = evidence;
    match judged {
        Ok(verdict) => trial.verdict = verdict,
        Err(late) => halt = halt.or(Some(late)),
    }
    trial.case = asked.map(|(case, _)| case);
    trial.checks.extend(checks::invalid_results(&calls, ""));
    trial.calls = calls;
    checks::conclude_judged(&mut trial, spec.eval.settings.min_score, &tools, halt.clone());

    trial.usage = transcript::usage(&transcript.entries);
    trial.judge_usage = judge.map(|judge| judge.usage()).unwrap_or_default();
    trial.duration_ms = transcript::duration_ms(&transcript.entries);
    if !transcript.entries.is_empty() {
        trial.transcripts.push(transcript);
    }
    TrialResult { trial, halt, is_conversation_whole, tools, variables }
}

/// The case, and the `id` of its question.
fn case_of(spec: TrialSpec<'_>, evidence: &Evidence) -> Result<(Case, String)> {
    let mut expected_results = Vec::new();
    let mut criteria = Vec::new();
    for (turn, expected) in spec.eval.all_expectations() {
        let lead = turn.map(|number| format!("In turn {number}: ")).unwrap_or_default();
        if !expected.expected_result.is_null() {
            expected_results.push(format!("{lead}{}", text::of_json(&expected.expected_result)));
        }
        for criterion in expected.success_criteria.iter() {
            criteria.push(format!("{lead}{criterion}"));
        }
    }
    let question_id = digest(&serde_json::json!([expected_results, criteria]).to_string());
    for template in expected_results.iter_mut().chain(&mut criteria) {
        *template = evidence.variables.text(template)?;
    }
    let system = evidence.variables.text(spec.eval.system())?;
    let case = Case {
        date: chrono::Utc::now().date_naive().to_string(),
        tool_lists: evidence.tool_lists.clone(),
        system: spec.environment.secrets.redact(&system).into_owned(),
        expected_results,
        criteria,
        min_score: serde_json::json!(spec.eval.settings.min_score),
        has_judge_settings: false,
    };
    Ok((case, question_id))
}

/// A request for a resource or a prompt is no tool call.
fn call_facts(spec: TrialSpec<'_>, evidence: &Evidence) -> Vec<CallFacts> {
    if spec.eval.call.as_ref().is_some_and(|call| call.tool.is_none()) {
        return Vec::new();
    }
    evidence.transcript.calls().map(|call| spec.schemas.facts(&evidence.tools, call)).collect()
}

/// The values in the agent's calls that a comparison with a baseline should not take for a change.
fn varying_values(spec: TrialSpec<'_>, evidence: &Evidence) -> BTreeMap<String, String> {
    let mut texts: Vec<Cow<str>> = Vec::new();
    for call in evidence.transcript.calls() {
        texts.push(text::of_json(&call.arguments));
        texts.push(call.result.text.as_str().into());
    }
    let mut values = BTreeMap::new();
    for (name, value) in evidence.variables.leaves().into_iter().take(MAX_VARYING_VALUES) {
        if texts.iter().any(|text| text.contains(&value)) {
            values.insert(name, value);
        }
    }
    let matches = texts.iter().flat_map(|text| spec.volatile.find(text).into_iter().map(|found| &text[found.span]));
    for (index, found) in matches.take(MAX_VARYING_VALUES).enumerate() {
        values.insert(format!("volatile.{}", index + 1), found.to_owned());
    }
    values
}
