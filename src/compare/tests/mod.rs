//! Tests of the statistics and the gate, on made-up runs.

mod causes;
mod gate;
mod merging;
mod server;
mod simulation;
mod suite_rates;
mod totals;

use super::baseline::Comparison;
use super::{ExtraTrials, analyse};
use crate::record::{EvalOutcome, Fault, Halt, Run, Scores, Status, Trial, Verdict};
use crate::status::{halted, of_eval};

/// A letter for each trial: passed, failed, errored, crashed, `x` for a forbidden call, `-` for skipped, or a digit for
/// a score alone.
fn trials(letters: &str) -> Vec<Trial> {
    let trial = |letter| match letter {
        'p' => Trial { status: Status::Passed, ..Trial::default() },
        'f' => failed("output.contains"),
        'x' => failed("forbidden_tools"),
        'e' => halted(Fault::provider("503").into()),
        'c' => halted(Halt::Crash(Fault::server("exit code 1"))),
        '-' => Trial::default(),
        digit => Trial { status: Status::Scored, verdict: judged(f64::from(digit as u8 - b'0')), ..Trial::default() },
    };
    letters.chars().map(trial).collect()
}

fn failed(check: &str) -> Trial {
    // As in an old report, the name gives the kind.
    let check = serde_json::from_value(serde_json::json!({ "name": check })).unwrap();
    Trial { status: Status::Failed, checks: vec![check], ..Trial::default() }
}

/// Does what the runner does under --baseline. `draw` makes a trial of the eval at an index.
fn add_extra_trials(run: &mut Run, baseline: &Run, mut draw: impl FnMut(usize) -> Trial) {
    let mut extra_trials = ExtraTrials::new(run, baseline);
    for (index, eval) in run.evals.iter_mut().enumerate() {
        while extra_trials.needs_another(eval) {
            eval.extra_trials.push(draw(index));
        }
    }
}

fn judged(score: f64) -> Option<Verdict> {
    Some(Verdict { scores: Scores::from_values([score, 5.0, 5.0, 5.0, 5.0]), ..Verdict::default() })
}

fn run_of(evals: impl IntoIterator<Item = Vec<Trial>>) -> Run {
    let eval = |(index, trials): (usize, Vec<Trial>)| EvalOutcome {
        name: format!("e{index}"),
        status: of_eval(&trials, 1.0),
        index,
        model: Some("a/one".into()),
        judge: Some("a/judge".into()),
        pass_rate: 1.0,
        trials,
        ..EvalOutcome::default()
    };
    Run { evals: evals.into_iter().enumerate().map(eval).collect(), ..Run::default() }
}

/// A word for each eval, named `e0`, `e1` and so on; `pp*3` stands for three.
fn run(words: &str) -> Run {
    let mut evals = Vec::new();
    for word in words.split(' ') {
        let (letters, times) = word.split_once('*').unwrap_or((word, "1"));
        evals.extend(vec![trials(letters); times.parse().unwrap()]);
    }
    run_of(evals)
}

fn compare(before: &Run, after: &Run) -> Comparison {
    analyse(after, Some(before)).comparison.unwrap()
}

fn shown<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}
