//! Statuses, verdicts and exit codes.

use Conclusion::{NoEvidenceOfChange, Regressed, TooLittleData};

use super::*;
use crate::finding::Finding;
use crate::outcome::{Check, Command, EvalKind, Exit, Replay, Shard};

fn gate(before: &Run, after: &Run) -> (Conclusion, Exit) {
    (compare(before, after).verdict, analyse(after, Some(before)).exit)
}

#[test]
fn errors_are_neither_failures_nor_hidden() {
    for (letters, pass_rate, status) in [
        ("ppf", 1.0, Status::Failed),
        ("ppppf", 0.8, Status::Passed),
        ("pppff", 0.8, Status::Failed),
        ("pppfe", 0.8, Status::Errored),
        ("ffeee", 0.8, Status::Failed),
        ("pppppppfff", 0.7, Status::Passed),
        ("pp-", 1.0, Status::Skipped),
        ("", 1.0, Status::Skipped),
        ("45", 1.0, Status::Scored),
        ("4e", 1.0, Status::Errored),
        ("445c", 0.5, Status::Failed),
    ] {
        assert_eq!(status_of(&trials(letters), pass_rate), status, "{letters}");
    }
}

#[test]
fn exit_codes_outrank_one_another() {
    let exit = |run: Run| analyse(&run, None).exit;
    assert_eq!(exit(run("p 1")), Exit::Success);
    assert_eq!(exit(run("p f")), Exit::Failed);
    assert_eq!(exit(run("p c")), Exit::Failed);
    for words in ["f e", "fe", "p -"] {
        assert_eq!(exit(run(words)), Exit::Incomplete, "{words}");
    }
    assert_eq!(exit(Run { interrupted: true, ..run("f e") }), Exit::Interrupted);
}

#[test]
fn only_check_fails_on_a_finding() {
    let advice = Finding::advice("id", "place", "message", "fix");
    let error = advice.clone().rejected_by(&["OpenAI"]);
    let exit = |command, finding: &Finding, stopped| {
        analyse(&Run { command, findings: vec![finding.clone()], stopped, ..Run::default() }, None).exit
    };
    assert_eq!(exit(Command::Check, &advice, None), Exit::Success);
    assert_eq!(exit(Command::Check, &error, None), Exit::Failed);
    assert_eq!(exit(Command::Check, &error, Some(Fault::server("exited"))), Exit::Incomplete);
    assert_eq!(exit(Command::Run, &error, None), Exit::Success);
}

#[test]
fn verdicts() {
    for (before, after, verdict, exit) in [
        // Unchanged, with and without known failures.
        ("p*500", "p*500", NoEvidenceOfChange, Exit::Success),
        ("f p*5", "f p*5", NoEvidenceOfChange, Exit::Success),
        ("ppf ppp ppp*8", "ppp pff ppp*8", NoEvidenceOfChange, Exit::Success),
        // Too few evals for any test.
        ("p*5", "p*5", TooLittleData, Exit::Success),
        ("ppf*5", "ppf*5", TooLittleData, Exit::Failed),
        ("ppppp*3", "fffff ppppp*2", TooLittleData, Exit::Failed),
        ("pp 55*9", "pf 55*9", TooLittleData, Exit::Failed),
        // One eval breaks.
        ("p f p*8", "f p p*8", TooLittleData, Exit::Failed),
        ("p*100", "f p*99", TooLittleData, Exit::Failed),
        ("p f p*98", "f p p*98", NoEvidenceOfChange, Exit::Success),
        ("ppppp ppppf*29", "fffff ppppp*29", Regressed, Exit::Failed),
        // Many evals slip.
        ("ppp*30", "ppf*6 ppp*24", Regressed, Exit::Failed),
        ("ppp*30", "ppf*5 ppp*25", NoEvidenceOfChange, Exit::Success),
        ("5*6", "4*6", Regressed, Exit::Failed),
        ("4*6", "5*6", NoEvidenceOfChange, Exit::Success),
        // An outage is not a regression, and a crash is not noise.
        ("ppp*30", "pee*30", NoEvidenceOfChange, Exit::Incomplete),
        ("ppp*30", "eee*30", TooLittleData, Exit::Incomplete),
        ("ppp*30", "ppc ppp*29", NoEvidenceOfChange, Exit::Failed),
        ("ppc ppp*29", "ppc ppp*29", NoEvidenceOfChange, Exit::Failed),
        ("55*30", "5c 55*29", NoEvidenceOfChange, Exit::Failed),
        // A new eval, and one with no result in the baseline, gate as usual.
        ("pp*9", "pp*9 pf", NoEvidenceOfChange, Exit::Failed),
        ("pp*9 ee", "pp*9 pf", NoEvidenceOfChange, Exit::Failed),
        ("pp*9 55", "pp*9 pf", NoEvidenceOfChange, Exit::Failed),
    ] {
        assert_eq!(gate(&run(before), &run(after)), (verdict, exit), "{before} -> {after}");
    }
}

#[test]
fn a_broken_eval_is_named_even_when_it_is_excused() {
    let comparison = compare(&run("f p*99"), &run("p f p*98"));
    let flips: Vec<_> = comparison.flips.iter().map(|flip| (&*flip.eval.name, flip.direction)).collect();
    assert_eq!(flips, [("e1", Direction::Broke), ("e0", Direction::Fixed)]);
    assert_eq!(shown(&comparison.excused), ["e1"]);
}

#[test]
fn an_eval_that_is_not_compared_is_named_and_gates_as_usual() {
    let on_judge = |eval: &mut EvalOutcome| {
        let (expected, actual) = Default::default();
        eval.judge = Some("b/judge".into());
        eval.trials[0].checks.push(Check { name: "min_score".into(), passed: true, expected, actual, by_judge: true });
    };
    type Edit = fn(&mut EvalOutcome);
    let cases: [(Edit, Option<Exclusion>); 4] = [
        (|eval| eval.fingerprint = "other".into(), Some(Exclusion::Edited)),
        (|eval| eval.trials[1].replay = Some(Replay::Stale), Some(Exclusion::Stale)),
        (on_judge, Some(Exclusion::JudgeChanged)),
        (|eval| eval.kind = EvalKind::Call, None),
    ];
    let before = run("pf pp*9");
    assert_eq!(gate(&before, &before), (NoEvidenceOfChange, Exit::Success));
    for (edit, why) in cases {
        let mut after = before.clone();
        edit(&mut after.evals[0]);
        let comparison = compare(&before, &after);
        assert_eq!((comparison.compared, comparison.uncompared.first().map(|left| left.why)), (9, why));
        assert_eq!(gate(&before, &after), (NoEvidenceOfChange, Exit::Failed));
    }
}

#[test]
fn a_changed_model_is_compared_and_a_changed_judge_is_not() {
    let (before, mut after) = (run("5*10"), run("2*10"));
    after.evals.iter_mut().for_each(|eval| eval.model = Some("b/two".into()));
    let comparison = compare(&before, &after);
    assert_eq!(comparison.model_changes, [Swap { before: "a/one".into(), after: "b/two".into(), evals: 10 }]);
    assert_eq!(comparison.verdict, Regressed);

    after.evals.iter_mut().for_each(|eval| eval.judge = Some("b/judge".into()));
    let comparison = compare(&before, &after);
    assert_eq!((comparison.verdict, comparison.shifts.scores), (TooLittleData, None));
    assert_eq!((comparison.judge_changes.len(), comparison.uncompared.len(), comparison.flips.len()), (1, 10, 0));
}

#[test]
fn only_a_whole_run_can_show_that_evals_were_removed() {
    let (before, after) = (run("p*3"), run("p*2"));
    assert_eq!(shown(&compare(&before, &after).removed), ["e2"]);
    assert_eq!(shown(&compare(&after, &before).added), ["e2"]);
    let shard = Some(Shard { index: 1, count: 2, selection: String::new() });
    for part in [Run { filtered: true, ..after.clone() }, Run { shard, ..after }] {
        let comparison = compare(&before, &part);
        assert!(comparison.removed.is_empty());
        assert_eq!(comparison.notes, ["This run is part of a suite: it leaves out 1 eval of the baseline."]);
    }
}

#[test]
fn one_eval_under_several_models_is_one_piece_of_evidence() {
    let under_two_models = |words| {
        let mut run = Run { models: vec!["a/one".into(), "b/two".into()], ..run(words) };
        let second = run.evals.clone().into_iter().map(|eval| EvalOutcome { model: Some("b/two".into()), ..eval });
        run.evals.extend(second);
        run
    };
    let comparison = compare(&under_two_models("pp*10"), &under_two_models("pf*3 pp*7"));
    let passes = comparison.shifts.passes.unwrap();
    assert_eq!((comparison.compared, passes.pairs, passes.worse), (20, 10, 3));
    assert_close(passes.p_worse, 0.125);
    assert_eq!(comparison.flips[0].eval.to_string(), "e0 (a/one)");
}
