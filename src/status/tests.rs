//! The rules about statuses, as tables.

use Status::{Errored, Failed, Passed, Scored, Skipped};

use super::{conclude, end, of_eval, take_verdict};
use crate::record::{
    CallFacts, Case, Catalog, Check, CheckKind, Ending, Fault, Halt, Origin, Role, Scores, Status, Tool, Trial, Verdict,
};

/// A trial with a fact for each word.
fn trial(words: &str) -> Trial {
    let held = |kind, role| Check { passed: true, role, ..Check::failed(kind, "", "", "") };
    let call = |is_error, origin| CallFacts { is_error, origin, ..CallFacts::default() };
    let mut trial = Trial::default();
    for word in words.split_whitespace() {
        match word {
            "output" => trial.checks.push(held(CheckKind::Output, Role::Demand)),
            "code" => trial.checks.push(held(CheckKind::Code, Role::Demand)),
            "guard" => trial.checks.push(held(CheckKind::Limit, Role::Guard)),
            "verify" => trial.checks.push(held(CheckKind::Output, Role::State)),
            "expects-error" => trial.checks.push(held(CheckKind::ToolOutput, Role::ExpectedError)),
            "wrong" => trial.checks.push(Check::failed(CheckKind::Output, "", "", "")),
            "forbidden" => trial.checks.push(Check::failed(CheckKind::ForbiddenCall, "", "", "")),
            "named-valid_result" => trial.checks.push(Check::failed(CheckKind::Code, "check valid_result", "", "")),
            "min-3" => trial.case = Some(Case { min_score: 3.into(), ..Case::default() }),
            "works" => trial.calls.push(call(false, None)),
            "errs" => trial.calls.push(call(true, None)),
            "stub-errs" => trial.calls.push(call(true, Some(Origin::Stub))),
            "other-works" => trial.calls.push(call(false, Some(Origin::OtherServer))),
            "crash" => end(&mut trial, Halt::Crash(Fault::server("crash"))),
            "silent" => end(&mut trial, Halt::NoAnswer(Fault::suite("silent"))),
            "outage" => end(&mut trial, Fault::provider("outage").into()),
            "stopped" => end(&mut trial, Halt::Skip),
            _ => panic!("{word} is no fact"),
        }
    }
    conclude(&mut trial, &catalog());
    trial
}

fn catalog() -> Catalog {
    Catalog::new(String::new(), vec![Tool::default()])
}

fn scored(score: f64) -> Verdict {
    Verdict { scores: Scores::from_values([score; 5]), ..Verdict::default() }
}

#[test]
fn every_way_to_each_status() {
    // With no judge, with poor scores and with fair ones.
    let table = [
        ("works", [Errored, Scored, Scored]),
        ("works output", [Passed, Passed, Passed]),
        ("works verify", [Passed, Passed, Passed]),
        ("works guard", [Passed, Scored, Passed]),
        ("works min-3", [Errored, Failed, Passed]),
        ("works output wrong", [Failed, Failed, Failed]),
        ("errs works output", [Passed, Passed, Passed]),
        ("errs", [Failed, Failed, Scored]),
        ("errs guard", [Failed, Failed, Scored]),
        ("errs verify", [Failed, Failed, Scored]),
        ("errs output", [Failed, Failed, Passed]),
        ("errs code", [Failed, Failed, Passed]),
        ("errs other-works output", [Failed, Failed, Passed]),
        ("errs expects-error", [Passed, Passed, Passed]),
        ("stub-errs output", [Passed, Passed, Passed]),
        ("output crash", [Failed, Failed, Failed]),
        ("output silent", [Failed, Failed, Failed]),
        ("output outage", [Errored, Errored, Errored]),
        ("forbidden outage", [Failed, Failed, Failed]),
        ("output stopped", [Skipped, Skipped, Skipped]),
        ("forbidden stopped", [Failed, Failed, Failed]),
    ];
    for (facts, [unjudged, poor, fair]) in table {
        let mut trial = trial(facts);
        assert_eq!(trial.status, unjudged, "{facts}");
        // Back and forth, since an earlier verdict must leave nothing behind.
        for (score, expected) in [(1.0, poor), (4.0, fair), (2.0, poor)] {
            take_verdict(&mut trial, Ok(scored(score)), &catalog());
            assert_eq!(trial.status, expected, "{facts}, scored {score}");
        }
    }
}

#[test]
fn a_missing_verdict_is_no_result_until_one_comes() {
    for (fault, expected) in [(Some(Fault::provider("down")), Errored), (None, Skipped)] {
        let mut trial = trial("works output");
        take_verdict(&mut trial, Err(fault), &catalog());
        assert_eq!((trial.ending, trial.status), (Ending::Unjudged, expected));
        take_verdict(&mut trial, Ok(scored(4.0)), &catalog());
        assert_eq!((trial.status, trial.fault), (Passed, None));
    }
}

#[test]
fn of_two_endings_the_graver_stands_in_either_order_and_the_other_is_noted() {
    for (graver, other) in [("outage", "crash"), ("outage", "silent"), ("crash", "silent")] {
        for facts in [format!("{graver} {other}"), format!("{other} {graver}")] {
            let trial = trial(&facts);
            assert_eq!(trial.fault.unwrap().message, graver);
            assert_eq!(trial.notes, [other]);
        }
    }
}

#[test]
fn guards_alone_fail_on_a_server_with_no_tools() {
    for (facts, expected) in [("guard", Failed), ("guard output", Passed)] {
        let mut trial = trial(facts);
        conclude(&mut trial, &Catalog::default());
        assert_eq!(trial.status, expected, "{facts}");
    }
}

#[test]
fn a_pass_rate_forgives_no_hard_failure() {
    let table = [
        ("wrong", Passed),
        ("silent", Passed),
        ("named-valid_result", Passed),
        ("crash", Failed),
        ("forbidden", Failed),
    ];
    for (fifth, expected) in table {
        let trials = ["output", "output", "output", "output", fifth].map(trial);
        assert_eq!(of_eval(&trials, 0.8), expected, "{fifth}");
    }
}
