//! `suite_pass_rate`, alone and beside a baseline.

use super::run;
use crate::compare::{RateResult, analyse, merge};
use crate::record::{EvalKind, Exit, Run, SuiteRate};

fn rate(tag: Option<&str>, rate: f64) -> SuiteRate {
    SuiteRate { file: None, tag: tag.map(str::to_owned), rate }
}

fn at_rate(words: &str, share: f64) -> Run {
    let mut run = run(words);
    run.evals.iter_mut().for_each(|eval| eval.suite_rates = vec![rate(None, share)]);
    run
}

#[test]
fn a_rate_allows_failures_only_where_passes_reach_it() {
    use RateResult::{Met, Missed, Undecided};
    let table = [
        ("p*10", 0.9, Met, Exit::Success),
        ("p*9 f", 0.9, Met, Exit::Success),
        ("p*7 f*3", 0.7, Met, Exit::Success),
        ("p*8 f*2", 0.9, Missed, Exit::Failed),
        ("p*9 f", 1.0, Missed, Exit::Failed),
        ("p*9 c", 0.9, Met, Exit::Failed),
        ("p*9 x", 0.9, Met, Exit::Failed),
        ("p*9 e", 0.9, Met, Exit::Incomplete),
        ("p*8 f -", 0.9, Undecided, Exit::Incomplete),
        ("p*7 f*2 e", 0.9, Missed, Exit::Incomplete),
        ("5*9 f", 0.9, Missed, Exit::Failed),
        ("5*9 p*9 f", 0.9, Met, Exit::Success),
    ];
    for (words, share, result, exit) in table {
        let analysis = analyse(&at_rate(words, share), None);
        assert_eq!((analysis.suite_rates.rates[0].result, analysis.exit()), (result, exit), "{words}");
        assert_eq!(analysis.reasons.effect().is_none(), words == "p*10", "{words}");
    }
}

#[test]
fn a_failure_is_allowed_only_if_it_has_rates_and_all_are_met() {
    for (tags_of_failure, exit) in [("a", Exit::Success), ("ab", Exit::Failed), ("", Exit::Failed)] {
        let mut run = run("f p p");
        for (eval, tags) in run.evals.iter_mut().zip([tags_of_failure, "ab", "ab"]) {
            let rates = [("a", 0.5), ("b", 0.9)].into_iter().filter(|(tag, _)| tags.contains(tag));
            eval.suite_rates = rates.map(|(tag, share)| rate(Some(tag), share)).collect();
        }
        assert_eq!(analyse(&run, None).exit(), exit, "{tags_of_failure}");
    }
}

#[test]
fn each_model_reaches_the_rate_by_itself_and_a_direct_call_counts_for_each() {
    let mut run = Run { models: vec!["a/one".into(), "a/two".into()], ..at_rate("p p p f p", 0.8) };
    run.evals[2..4].iter_mut().for_each(|eval| eval.model = Some("a/two".into()));
    run.evals[4].model = None;
    let analysis = analyse(&run, None);
    let reached: Vec<_> = analysis.suite_rates.rates.iter().map(|rate| (rate.passed, rate.evals)).collect();
    assert_eq!((reached, analysis.exit()), (vec![(3, 3), (2, 3)], Exit::Failed));
}

#[test]
fn a_baseline_excuses_no_missed_rate_and_a_rate_allows_no_regression() {
    let table = [
        ("p*9 f", "p*9 f", EvalKind::Prompt, Exit::Success),
        ("p*8 f*2", "p*8 f*2", EvalKind::Prompt, Exit::Failed),
        ("p*9 f", "p*9 f", EvalKind::Call, Exit::Success),
        ("p*10", "p*9 f", EvalKind::Call, Exit::Failed),
        ("p*9 pppppppp", "p*9 ffffffff", EvalKind::Prompt, Exit::Failed),
        ("p*9", "p*9 f", EvalKind::Prompt, Exit::Success),
    ];
    for (before, after, kind, exit) in table {
        let [mut baseline, mut run] = [before, after].map(|words| at_rate(words, 0.9));
        baseline.evals.iter_mut().chain(&mut run.evals).for_each(|eval| eval.kind = kind);
        let analysis = analyse(&run, Some(&baseline));
        assert_eq!(analysis.exit(), exit, "{before} to {after}");
        if exit == Exit::Failed {
            assert!(analysis.suite_rates.allowed.is_empty() && analysis.comparison.unwrap().excused.is_empty());
        }
    }
}

#[test]
fn separate_runs_share_a_rate_only_if_they_are_of_one_suite() {
    for (second_file, exit) in [("a.yaml", Exit::Success), ("b.yaml", Exit::Failed)] {
        let first = Run { files: vec!["a.yaml".into()], ..at_rate("p*9", 0.9) };
        let mut second = Run { files: vec![second_file.into()], ..at_rate("f", 0.9) };
        second.evals[0].name = "other".into();
        assert_eq!(analyse(&merge(vec![first, second]).unwrap(), None).exit(), exit);
    }
}
