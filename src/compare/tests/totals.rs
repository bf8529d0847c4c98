//! The summary, the scorecard and an audit's totals.

use std::sync::Arc;

use super::{judged, run, shown};
use crate::compare::{Analysis, analyse};
use crate::record::{CallFacts, Catalog, Command, Exit, MixUp, Mutant, Mutation, Noticed, Replay, Run, Tool, Trial};
use crate::stats::Scorecard;

#[test]
fn an_eval_is_the_unit_and_errors_are_counted_apart() {
    let Analysis { summary, evals, .. } = analyse(&run("pppppppp f pfe ee"), None);
    let rate = summary.pass_rate.unwrap();
    assert_eq!(rate.value, 0.5);
    assert_eq!(rate.of, 3);
    assert_eq!(summary.trials, 14);
    assert_eq!(summary.incomplete_trials, 3);
    assert_eq!(summary.flaky, 1);
    assert_eq!(evals[2].pass_share(), Some(0.5));
    assert_eq!(evals[2].errored, 1);
    assert_eq!(evals[3].pass_rate, None);
    assert_eq!(analyse(&run("pp pf p"), None).summary.pass_k, [0.75, 0.5]);
    assert_eq!(analyse(&run("555 1"), None).summary.scores.unwrap().accuracy, 3.0);
}

#[test]
fn a_stale_replay_is_counted_but_moves_no_figure_about_the_model() {
    let mut run = run("5 1 p f");
    run.evals[1].trials[0].replay = Some(Replay::Stale);
    run.evals[3].trials[0].replay = Some(Replay::Stale);
    let Analysis { summary, reasons, .. } = analyse(&run, None);
    let exit = reasons.exit();
    assert_eq!(summary.scores.unwrap().accuracy, 5.0);
    assert_eq!(summary.pass_rate.unwrap().value, 1.0);
    assert_eq!(summary.stale, 2);
    assert_eq!(summary.counts.failed, 1);
    assert_eq!(exit, Exit::Incomplete);
    assert_eq!(analyse(&Run { allows_stale: true, ..run }, None).exit(), Exit::Failed);
}

#[test]
fn one_unknown_price_makes_the_cost_unknown() {
    let mut run = run("pp e-");
    run.evals[0].trials[0].cost = Some(0.25);
    assert_eq!(analyse(&run, None).summary.cost, None);
    run.evals[0].trials[1].cost = Some(0.5);
    assert_eq!(analyse(&run, None).summary.cost, Some(0.75));
}

#[test]
fn the_scorecard_has_each_tool_and_those_never_reached() {
    let tools = ["get", "search", "drop"].map(|name| Tool { name: name.into(), ..Tool::default() });
    let mut run = Run { servers: vec![Arc::new(Catalog::new(String::new(), tools.into()))], ..run("f") };
    let call = |tool: &str, duration_ms, result_bytes| CallFacts {
        tool: tool.into(),
        duration_ms,
        result_bytes,
        ..Default::default()
    };
    run.evals[0].trials[0].calls = vec![
        call("invented", 0.0, 0),
        CallFacts { is_error: true, bad_arguments: Some("no q".into()), ..call("search", 30.0, 10) },
        CallFacts { bad_result: Some("no hits".into()), ..call("search", 10.0, 30) },
    ];
    run.evals[0].trials[0].mix_ups = vec![MixUp { expected: "get".into(), picked: "search".into() }; 2];
    let Scorecard { tools, unreached, partial, .. } = analyse(&run, None).scorecard;
    let [search, invented, get] = tools.as_slice() else { panic!("{tools:?}") };
    assert_eq!(search.calls, 2);
    assert_eq!(search.error_rate, 0.5);
    assert_eq!(search.bad_arguments, 1);
    assert_eq!(search.bad_results, 1);
    assert_eq!(search.median_ms, 10.0);
    assert_eq!(search.p95_ms, 30.0);
    assert_eq!(search.mean_bytes, 20);
    assert_eq!(search.max_bytes, 30);
    assert!(search.listed);
    assert!(!invented.listed);
    assert!(!partial);
    assert_eq!(get.picked_instead.len(), 1);
    assert_eq!(get.picked_instead[0].tool, "search");
    assert_eq!(get.picked_instead[0].times, 2);
    assert_eq!(unreached, ["get", "drop"]);
}

/// An audit of two evals. The first is judged, and notices three faults of four; the second has no judge.
fn audit(second: [Noticed; 4]) -> Analysis {
    let first = [Noticed::ByBoth, Noticed::ByCheck, Noticed::ByJudge, Noticed::Missed];
    let mut run = Run { command: Command::Audit, ..run("p p") };
    for (eval, all_noticed) in run.evals.iter_mut().zip([first, second]) {
        eval.trials[0].verdict = judged(5.0);
        for (mutation, noticed) in Mutation::ALL.into_iter().zip(all_noticed) {
            let score = if matches!(noticed, Noticed::ByBoth | Noticed::ByJudge) { 2.0 } else { 5.0 };
            let verdict = if eval.index == 0 { judged(score) } else { None };
            eval.mutants.push(Mutant { mutation, noticed, trial: Trial { verdict, ..Trial::default() } });
        }
    }
    analyse(&run, None)
}

#[test]
fn an_audit_fails_on_a_hollow_eval_and_measures_the_judge() {
    use Noticed::{ByCheck, Errored, Missed, NotApplicable};
    let analysis = audit([Missed, Missed, Missed, NotApplicable]);
    assert_eq!(analysis.exit(), Exit::Failed);
    let totals = analysis.audit.unwrap();
    assert_eq!(shown(&totals.hollow), ["e1"]);
    assert_eq!(totals.audited, 2);
    assert_eq!(totals.planted, 7);
    assert_eq!(totals.noticed, 3);
    let catch_rate = totals.judge_catch_rate.unwrap();
    assert_eq!(catch_rate.value, 0.5);
    assert_eq!(catch_rate.of, 4);
    assert_eq!(audit([ByCheck, Missed, Missed, Missed]).exit(), Exit::Success);
    assert_eq!(audit([Errored, Missed, Missed, Missed]).exit(), Exit::Incomplete);
    assert_eq!(shown(&audit([NotApplicable; 4]).audit.unwrap().unaudited), ["e1"]);
}
