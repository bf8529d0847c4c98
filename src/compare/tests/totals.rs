//! The summary, the scorecard and an audit's totals.

use std::sync::Arc;

use super::*;
use crate::record::{CallFacts, Catalog, Command, Exit, MixUp, Mutant, Mutation, Noticed, Replay, Tool};
use crate::stats::Scorecard;

#[test]
fn an_eval_is_the_unit_and_errors_are_counted_apart() {
    let Analysis { summary, evals, .. } = analyse(&run("pppppppp f pfe ee"), None);
    let rate = summary.pass_rate.unwrap();
    assert_eq!((rate.value, rate.of), (0.5, 3));
    assert_eq!((summary.trials, summary.incomplete_trials, summary.flaky), (14, 3, 1));
    assert_eq!((evals[2].pass_share(), evals[2].errored, evals[3].pass_rate), (Some(0.5), 1, None));
    assert_eq!(analyse(&run("pp pf p"), None).summary.pass_k, [0.75, 0.5]);
    assert_eq!(analyse(&run("555 1"), None).summary.scores.unwrap().accuracy, 3.0);
}

#[test]
fn a_stale_replay_is_counted_but_moves_no_figure_about_the_model() {
    let mut run = run("5 1 p f");
    [1, 3].into_iter().for_each(|at| run.evals[at].trials[0].replay = Some(Replay::Stale));
    let Analysis { summary, exit, .. } = analyse(&run, None);
    assert_eq!((summary.scores.unwrap().accuracy, summary.pass_rate.unwrap().value), (5.0, 1.0));
    assert_eq!((summary.stale, summary.counts.failed, exit), (2, 1, Exit::Incomplete));
    assert_eq!(analyse(&Run { allows_stale: true, ..run }, None).exit, Exit::Failed);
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
    let Scorecard { tools, unreached, partial } = analyse(&run, None).scorecard;
    let [search, invented, get] = tools.as_slice() else { panic!("{tools:?}") };
    assert_eq!((search.calls, search.error_rate, search.bad_arguments, search.bad_results), (2, 0.5, 1, 1));
    assert_eq!((search.median_ms, search.p95_ms, search.mean_bytes, search.max_bytes), (10.0, 30.0, 20, 30));
    assert!(search.listed && !invented.listed && !partial);
    assert_eq!(get.picked_instead.len(), 1);
    assert_eq!(get.picked_instead[0].tool, "search");
    assert_eq!(get.picked_instead[0].times, 2);
    assert_eq!(unreached, ["get", "drop"]);
}

#[test]
fn an_audit_fails_on_a_hollow_eval_and_measures_the_judge() {
    use Noticed::{ByBoth, ByCheck, ByJudge, Errored, Missed, NotApplicable};
    let audit = |second: [Noticed; 4]| {
        let mut run = Run { command: Command::Audit, ..run("p p") };
        for (eval, noticed) in run.evals.iter_mut().zip([[ByBoth, ByCheck, ByJudge, Missed], second]) {
            eval.trials[0].verdict = judged(5.0);
            let is_judged = eval.index == 0;
            let mutant = |(mutation, noticed)| {
                let score = if matches!(noticed, ByBoth | ByJudge) { 2.0 } else { 5.0 };
                let verdict = if is_judged { judged(score) } else { None };
                Mutant { mutation, noticed, trial: Trial { verdict, ..Trial::default() } }
            };
            eval.mutants = Mutation::ALL.into_iter().zip(noticed).map(mutant).collect();
        }
        let analysis = analyse(&run, None);
        (analysis.audit.unwrap(), analysis.exit)
    };
    let (totals, exit) = audit([Missed, Missed, Missed, NotApplicable]);
    assert_eq!((shown(&totals.hollow), exit), (vec!["e1".to_owned()], Exit::Failed));
    assert_eq!((totals.audited, totals.planted, totals.noticed), (2, 7, 3));
    assert_eq!(totals.judge_catch_rate.map(|rate| (rate.value, rate.of)), Some((0.5, 4)));
    assert_eq!(audit([ByCheck, Missed, Missed, Missed]).1, Exit::Success);
    assert_eq!(audit([Errored, Missed, Missed, Missed]).1, Exit::Incomplete);
    assert_eq!(shown(&audit([NotApplicable; 4]).0.unaudited), ["e1"]);
}
