//! The exit code, the headline and JUnit agree, whatever the run.

use proptest::prelude::*;

use super::document::Tone;
use super::{junit, wording};
use crate::compare::analyse;
use crate::record::{
    Check, CheckKind, Command, EvalOutcome, Exit, Fault, Finding, Halt, Improvement, Mutant, Mutation, Noticed, Replay,
    Run, Scores, Status, SuiteRate, Trial, Verdict,
};
use crate::status;

fn trial() -> impl Strategy<Value = Trial> {
    let halt = prop_oneof![
        24 => Just(None),
        1 => Just(Some(Halt::Skip)),
        1 => Just(Some(Halt::Fault(Fault::provider("down")))),
        1 => Just(Some(Halt::Crash(Fault::server("exit 1")))),
        1 => Just(Some(Halt::NoAnswer(Fault::suite("silent")))),
    ];
    let check = prop::option::weighted(0.8, prop::bool::weighted(0.8));
    let score = prop::option::weighted(0.8, prop::sample::select(vec![1.0, 4.0, 5.0, 5.0]));
    (halt, check, score, prop::bool::weighted(0.04)).prop_map(|(halt, check, score, is_stale)| {
        let checks = check.map(|passed| Check { passed, ..Check::failed(CheckKind::Output, "output", "", "") });
        let mut trial = Trial {
            checks: Vec::from_iter(checks),
            verdict: score.map(|score| Verdict { scores: Scores::from_values([score; 5]), ..Verdict::default() }),
            replay: is_stale.then_some(Replay::Stale),
            ..Trial::default()
        };
        halt.into_iter().for_each(|halt| trial.note_halt(halt));
        status::decide(&mut trial);
        trial
    })
}

fn evals() -> impl Strategy<Value = Vec<EvalOutcome>> {
    let eval = (prop::collection::vec(trial(), 1..3), prop::sample::select(vec![1.0, 1.0, 0.5]));
    prop::collection::vec(eval, 0..4).prop_map(|all| {
        let outcome = |(index, (trials, pass_rate)): (usize, (Vec<Trial>, f64))| EvalOutcome {
            name: format!("e{index}"),
            status: status::of_eval(&trials, pass_rate),
            pass_rate,
            trials,
            ..EvalOutcome::default()
        };
        all.into_iter().enumerate().map(outcome).collect()
    })
}

fn run() -> impl Strategy<Value = Run> {
    let command =
        prop::sample::select(vec![Command::Run, Command::Run, Command::Check, Command::Audit, Command::Improve]);
    let seldom = prop::array::uniform4(prop::bool::weighted(0.08));
    let rate = prop::option::of(prop::sample::select(vec![0.3, 0.5, 1.0]));
    (command, evals(), any::<bool>(), seldom, rate).prop_map(|(command, mut evals, is_good, seldom, rate)| {
        for eval in &mut evals {
            eval.suite_rates.extend(rate.map(|rate| SuiteRate { file: None, tag: None, rate }));
        }
        let [interrupted, is_stopped, has_flaw, allows_stale] = seldom;
        for eval in evals.iter_mut().filter(|eval| command == Command::Audit && eval.status.is_passed_or_scored()) {
            let noticed = if is_good { Noticed::ByCheck } else { Noticed::Missed };
            eval.mutants.push(Mutant { mutation: Mutation::EmptyResults, noticed, trial: Trial::default() });
        }
        Run {
            command,
            evals: if command == Command::Check { Vec::new() } else { evals },
            improvement: (command == Command::Improve)
                .then(|| Improvement { is_significant: is_good, ..Default::default() }),
            findings: Vec::from_iter(has_flaw.then(|| Finding::advice("a", "b", "c", "d").rejected_by(&["e"]))),
            stopped: is_stopped.then(|| Fault::provider("wrong key")),
            interrupted,
            allows_stale,
            ..Run::default()
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn the_exit_code_the_headline_and_junit_agree(run in run(), baseline in prop::option::of(evals())) {
        let baseline = baseline.filter(|_| run.command == Command::Run).map(|evals| Run { evals, ..Run::default() });
        let analysis = analyse(&run, baseline.as_ref());
        let document = wording::document(&run, &analysis);
        let mut xml = Vec::new();
        junit::write(&mut xml, &run, &analysis).unwrap();
        let xml = String::from_utf8(xml).unwrap();
        let (has_failure, has_error) = (xml.contains("<failure "), xml.contains("<error "));
        let says_unfinished = ["incomplete", "stopped", "interrupted"].iter().any(|word| document.headline.starts_with(word));

        let exit = analysis.exit();
        prop_assert_eq!(exit >= Exit::Incomplete, has_error);
        prop_assert_eq!(exit >= Exit::Incomplete, says_unfinished);
        prop_assert_eq!(exit == Exit::Failed, has_failure && !has_error);
        prop_assert_eq!(exit == Exit::Failed, document.tone == Tone::Bad);
        if document.tone == Tone::Good {
            prop_assert_eq!(exit, Exit::Success);
            let is_sound = |eval: &EvalOutcome| eval.status != Status::Failed && !eval.has_low_scores() && !eval.is_stale();
            prop_assert!(run.evals.iter().all(is_sound));
        }
    }
}
