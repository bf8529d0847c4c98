//! Statuses, verdicts and exit codes.

use Conclusion::{Improved, NoEvidenceOfChange, Regressed, TooLittleData};

use super::{add_extra_trials, compare, run, shown, trials};
use crate::compare::pairing::Exclusion;
use crate::compare::{Conclusion, ExtraTrials, Swap, analyse, carry_history};
use crate::record::{
    Check, CheckKind, Command, EvalKind, EvalOutcome, Exit, Fault, Finding, Replay, Run, Shard, Status,
};
use crate::stats::math::assert_close;
use crate::status::of_eval;

fn exit_against(before: &Run, after: &Run) -> Exit {
    analyse(after, Some(before)).exit()
}

fn needs_extra_trial(before: &Run, after: &Run) -> bool {
    ExtraTrials::new(after, before).needs_another(&after.evals[0])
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
        ("ppppc", 0.8, Status::Failed),
        ("ppppx", 0.8, Status::Failed),
        ("4444f", 0.8, Status::Failed),
        ("ppp4f", 0.6, Status::Scored),
        ("pp4ef", 0.6, Status::Errored),
        ("pppp1", 1.0, Status::Scored),
    ] {
        assert_eq!(of_eval(&trials(letters), pass_rate), status, "{letters}");
    }
}

#[test]
fn exit_codes_outrank_one_another() {
    let exit = |run: Run| analyse(&run, None).exit();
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
        analyse(&Run { command, findings: vec![finding.clone()], stopped, ..Run::default() }, None).exit()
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
        ("ppf*5", "ppf*5", NoEvidenceOfChange, Exit::Success),
        ("ppf ppp ppp*8", "ppp pff ppp*8", Regressed, Exit::Failed),
        ("ppppp ppppf", "ppppf ppppp", NoEvidenceOfChange, Exit::Success),
        // A suspect that is not run again counts, however large the suite and whatever else was fixed.
        ("ppppp*3", "fffff ppppp*2", Regressed, Exit::Failed),
        ("p f p*98", "f p p*98", Regressed, Exit::Failed),
        ("5*30", "1*5 5*25", Regressed, Exit::Failed),
        // Many evals slip.
        ("ppp*30", "ppf*6 ppp*24", Regressed, Exit::Failed),
        ("ppp*30", "ppf*5 ppp*25", NoEvidenceOfChange, Exit::Success),
        ("5*8", "4*8", Regressed, Exit::Failed),
        // A gain needs evidence too, and outweighs no regression.
        ("4*8", "5*8", Improved, Exit::Success),
        ("ffff pppp*9", "pppp*10", Improved, Exit::Success),
        ("fff ppp*9", "ppp*10", NoEvidenceOfChange, Exit::Success),
        ("f*6", "p*6", Improved, Exit::Success),
        ("f*5", "p*5", NoEvidenceOfChange, Exit::Success),
        ("fff*9 ppp", "ppp*9 fff", Regressed, Exit::Failed),
        // An outage is not a regression, and a crash is not noise.
        ("ppp*30", "pee*30", NoEvidenceOfChange, Exit::Incomplete),
        ("ppp*30", "eee*30", TooLittleData, Exit::Incomplete),
        ("ppp*30", "ppc ppp*29", Regressed, Exit::Failed),
        ("ppc ppp*29", "ppc ppp*29", NoEvidenceOfChange, Exit::Failed),
        ("55*30", "5c 55*29", Regressed, Exit::Failed),
        // A forbidden call is noise only where the history has it too, and a known failure hides no new one.
        ("ppppf", "ppppx", Regressed, Exit::Failed),
        ("ppppx", "pppxp", NoEvidenceOfChange, Exit::Success),
        ("xxxxx", "fffff", Regressed, Exit::Failed),
        // A new eval, and one with no result in the baseline, gate as usual.
        ("pp*9", "pp*9 pf", NoEvidenceOfChange, Exit::Failed),
        ("pp*9 ee", "pp*9 pf", NoEvidenceOfChange, Exit::Failed),
    ] {
        assert_eq!(compare(&run(before), &run(after)).verdict, verdict, "{before} -> {after}");
        assert_eq!(exit_against(&run(before), &run(after)), exit, "{before} -> {after}");
    }
}

#[test]
fn a_suspect_is_run_until_it_is_decided_and_no_further() {
    for (before, now, further, extra_trials, exit) in [
        ("p", "f", 'f', 11, Exit::Failed),
        ("p", "f", 'p', 9, Exit::Success),
        ("ppppp", "pppff", 'p', 6, Exit::Success),
        ("5", "1", '5', 9, Exit::Success),
        ("5", "3", '3', 19, Exit::Failed),
        ("p", "f", 'e', 1, Exit::Incomplete),
        ("p", "f", 'x', 1, Exit::Failed),
    ] {
        let baseline = run(before);
        let mut now = run(now);
        add_extra_trials(&mut now, &baseline, |_| trials(&further.to_string()).remove(0));
        assert_eq!(now.evals[0].extra_trials.len(), extra_trials, "{before}, then {further}");
        assert_eq!(analyse(&now, Some(&baseline)).exit(), exit, "{before}, then {further}");
    }
}

#[test]
fn extra_trials_stop_once_five_evals_have_regressed() {
    let mut now = run("f*100");
    add_extra_trials(&mut now, &run("p*100"), |_| trials("f").remove(0));
    assert_eq!(now.evals.iter().filter(|eval| !eval.extra_trials.is_empty()).count(), 5);
}

#[test]
fn a_suspect_names_the_check_that_fell_where_its_passes_did_not() {
    let mut looped = run("f");
    looped.evals[0].trials = vec![super::failed("limits.calls")];
    assert_eq!(compare(&run("f"), &looped).suspects[0].checks, ["limits.calls"]);
    assert_eq!(compare(&run("p"), &looped).suspects[0].checks, [""; 0]);
}

#[test]
fn twenty_trials_decide_at_once() {
    let of_twenty = |passes: usize| run(&("p".repeat(passes) + &"f".repeat(20 - passes)));
    for (before, now, exit) in
        [(20, 1, Exit::Failed), (19, 0, Exit::Failed), (20, 10, Exit::Failed), (19, 15, Exit::Success)]
    {
        assert!(!needs_extra_trial(&of_twenty(before), &of_twenty(now)));
        assert_eq!(exit_against(&of_twenty(before), &of_twenty(now)), exit, "{before} -> {now}");
    }
}

/// The exit code of each run after the first, where each report is the next baseline.
fn chained(runs: &[&str]) -> Vec<Exit> {
    let mut baseline = run(runs[0]);
    let mut exits = Vec::new();
    for words in &runs[1..] {
        let mut now = run(words);
        exits.push(analyse(&now, Some(&baseline)).exit());
        carry_history(&mut now, &baseline);
        baseline = now;
    }
    exits
}

#[test]
fn no_fall_becomes_the_new_normal() {
    use Exit::{Failed, Incomplete, Success};
    assert_eq!(chained(&["ppppp", "pffff", "fffff", "fffff", "ppppp"]), [Failed, Failed, Failed, Success]);
    assert_eq!(chained(&["ppppp", "ppppf", "ppppf", "pppff"]), [Success, Success, Failed]);
    assert_eq!(chained(&["ppppp", "eeeee", "fffff"]), [Incomplete, Failed]);
    assert_eq!(chained(&["ppppp", "ppppx", "ppppx"]), [Failed, Failed]);
    assert_eq!(chained(&["ppp*9", "ppf*9", "ppf*9"]), [Failed, Failed]);
}

#[test]
fn a_mended_eval_is_held_to_its_new_rate() {
    use Exit::{Failed, Success};
    assert_eq!(chained(&["f", "f", "f", "p", "f"]), [Success, Success, Success, Failed]);
    assert_eq!(chained(&["fffff", "fffff", "ppppp", "ppppf", "ppfff"]), [Success, Success, Success, Failed]);
}

#[test]
fn a_written_pass_rate_is_never_excused() {
    let with_mark = |words| {
        let mut run = run(words);
        run.evals[0].has_pass_rate = true;
        run
    };
    let flaky = with_mark("ppppf");
    assert_eq!(compare(&flaky, &flaky).verdict, NoEvidenceOfChange);
    assert_eq!(exit_against(&flaky, &flaky), Exit::Failed);
    assert!(!needs_extra_trial(&with_mark("ppppp"), &with_mark("fffff")));
}

#[test]
fn an_eval_that_is_not_compared_is_named_and_gates_as_usual() {
    let on_judge = |eval: &mut EvalOutcome| {
        eval.judge = Some("b/judge".into());
        eval.trials[0].checks.push(Check {
            passed: true,
            by_judge: true,
            ..Check::failed(CheckKind::MinScore, "min_score", "", "")
        });
    };
    type Edit = fn(&mut EvalOutcome);
    let cases: [(Edit, Option<Exclusion>); 4] = [
        (|eval| eval.fingerprint = "other".into(), Some(Exclusion::Edited)),
        (|eval| eval.trials[1].replay = Some(Replay::Stale), Some(Exclusion::Stale)),
        (on_judge, Some(Exclusion::JudgeChanged)),
        (|eval| eval.kind = EvalKind::Call, None),
    ];
    let before = run("pf pp*9");
    assert_eq!(compare(&before, &before).verdict, NoEvidenceOfChange);
    assert_eq!(exit_against(&before, &before), Exit::Success);
    for (edit, why) in cases {
        let mut after = before.clone();
        edit(&mut after.evals[0]);
        let comparison = compare(&before, &after);
        assert_eq!(comparison.compared, 9);
        assert_eq!(comparison.uncompared.first().map(|left| left.why), why);
        let exit = if why == Some(Exclusion::Stale) { Exit::Incomplete } else { Exit::Failed };
        assert_eq!(comparison.verdict, NoEvidenceOfChange);
        assert_eq!(exit_against(&before, &after), exit);
    }
}

#[test]
fn a_changed_model_is_compared_and_a_changed_judge_is_not() {
    let before = run("5*10");
    let mut after = run("2*10");
    for eval in &mut after.evals {
        eval.model = Some("b/two".into());
    }
    let comparison = compare(&before, &after);
    assert_eq!(comparison.model_changes, [Swap { before: "a/one".into(), after: "b/two".into(), evals: 10 }]);
    assert_eq!(comparison.verdict, Regressed);

    for eval in &mut after.evals {
        eval.judge = Some("b/judge".into());
    }
    let comparison = compare(&before, &after);
    assert_eq!(comparison.verdict, TooLittleData);
    assert_eq!(comparison.deltas.scores, None);
    assert_eq!(comparison.judge_changes.len(), 1);
    assert_eq!(comparison.uncompared.len(), 10);
    assert_eq!(comparison.flips.len(), 0);
}

#[test]
fn only_a_whole_run_can_show_that_evals_were_removed() {
    let before = run("p*3");
    let after = run("p*2");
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
    let passes = comparison.deltas.passes.unwrap();
    assert_eq!(comparison.compared, 20);
    assert_eq!(passes.pairs, 10);
    assert_eq!(passes.worse, 3);
    assert_close(passes.p_worse, 0.125);
    assert_eq!(comparison.flips[0].eval.to_string(), "e0 (a/one)");
}
