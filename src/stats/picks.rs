//! First picks: which of them count, and which tool was picked for which.
//!
//! Here a pick is the unit, and not an eval, so that every total is the sum of the tools' rows.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;

use super::math;
use crate::record::{EvalKind, EvalOutcome, FirstPick, Run, Trial, number};

/// The trials that say something about the model.
pub fn model_trials(eval: &EvalOutcome) -> impl Iterator<Item = &Trial> {
    let is_by_model = eval.kind != EvalKind::Call && !eval.is_stale();
    eval.trials.iter().filter(move |trial| is_by_model && trial.has_result())
}

pub fn first_picks(eval: &EvalOutcome) -> impl Iterator<Item = &FirstPick> {
    model_trials(eval).flat_map(|trial| &trial.first_picks)
}

/// None of no picks.
pub fn right_share<'a>(picks: impl IntoIterator<Item = &'a FirstPick>) -> Option<f64> {
    math::mean(picks.into_iter().map(|pick| f64::from(pick.is_right)))
}

/// One model's confusion matrix, without its empty cells. An empty name stands for no tool.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Confusion {
    /// Only where the run compares models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub picks: usize,
    pub right: usize,
    /// Each tool that was expected or picked; those with a part in the most mistakes first.
    pub tools: Vec<ToolPicks>,
    /// The most frequent first.
    pub mistakes: Vec<Mistake>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ToolPicks {
    pub tool: String,
    pub expected: usize,
    pub right: usize,
    /// It was expected and picked, but with other arguments than the eval asks for.
    #[serde(skip_serializing_if = "number::is_zero")]
    pub wrong_arguments: usize,
    /// None where the report does not name every pick.
    pub picked: Option<usize>,
    /// Of the times that it was picked, the share in which it was expected, whatever the arguments.
    pub precision: Option<f64>,
    /// Of the times that it was expected, the share in which it was picked, whatever the arguments.
    pub recall: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Mistake {
    pub expected: String,
    /// The same as `expected` where only the arguments were wrong. None where the report does not say.
    pub picked: Option<String>,
    pub times: usize,
    /// Where the first eval that made it stands in `Run::evals`.
    pub example: usize,
}

impl Confusion {
    /// One for each model that is compared, or else one for the run. Empty without first picks.
    pub fn of(run: &Run) -> Vec<Self> {
        let mut by_model = IndexMap::<_, Counts>::new();
        for (index, eval) in run.evals.iter().enumerate() {
            let model = eval.model.as_ref().filter(|_| run.compares_models());
            for pick in first_picks(eval) {
                by_model.entry(model).or_default().add(pick, index);
            }
        }
        by_model.into_iter().map(|(model, counts)| counts.finish(model.cloned())).collect()
    }

    pub fn no_tool(&self) -> Option<&ToolPicks> {
        self.tools.iter().find(|row| row.tool.is_empty())
    }
}

#[derive(Default)]
struct Counts<'a> {
    tools: IndexMap<&'a str, ToolCounts>,
    mistakes: IndexMap<(&'a str, Option<&'a str>), Mistake>,
}

#[derive(Default)]
struct ToolCounts {
    expected: usize,
    right: usize,
    wrong_arguments: usize,
    picked_for_another: usize,
}

impl<'a> Counts<'a> {
    fn add(&mut self, pick: &'a FirstPick, eval: usize) {
        let expected = self.tools.entry(&pick.expected).or_default();
        expected.expected += 1;
        if pick.is_right {
            expected.right += 1;
            return;
        }
        match &pick.picked {
            Some(tool) if *tool == pick.expected => expected.wrong_arguments += 1,
            Some(tool) => self.tools.entry(tool).or_default().picked_for_another += 1,
            // Such a report never held arguments against a pick, so it was of another tool.
            None => {}
        }
        let first =
            || Mistake { expected: pick.expected.clone(), picked: pick.picked.clone(), times: 0, example: eval };
        self.mistakes.entry((&pick.expected, pick.picked.as_deref())).or_insert_with(first).times += 1;
    }

    fn finish(self, model: Option<String>) -> Confusion {
        let Self { mut tools, mistakes } = self;
        let mut mistakes: Vec<_> = mistakes.into_values().collect();
        // Of two as frequent, the worse is that which took the larger share of its tool's picks.
        mistakes.sort_by_cached_key(|mistake| (Reverse(mistake.times), tools[mistake.expected.as_str()].expected));
        tools.sort_by_key(|_, counts| Reverse(counts.expected - counts.right + counts.picked_for_another));
        let names_every_pick = mistakes.iter().all(|mistake| mistake.picked.is_some());
        Confusion {
            model,
            picks: tools.values().map(|counts| counts.expected).sum(),
            right: tools.values().map(|counts| counts.right).sum(),
            tools: tools.iter().map(|(tool, counts)| counts.row(tool, names_every_pick)).collect(),
            mistakes,
        }
    }
}

impl ToolCounts {
    fn row(&self, tool: &str, names_every_pick: bool) -> ToolPicks {
        let matched = self.right + self.wrong_arguments;
        let share_of = |times: usize| (times > 0).then(|| matched as f64 / times as f64);
        let picked = names_every_pick.then_some(matched + self.picked_for_another);
        ToolPicks {
            tool: tool.to_owned(),
            expected: self.expected,
            right: self.right,
            wrong_arguments: self.wrong_arguments,
            picked,
            precision: picked.and_then(share_of),
            recall: share_of(self.expected),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Replay, Status};
    use crate::stats::{EvalStats, Scorecard, Summary, measured};

    /// Up to 12 evals of every kind, under two models, with up to 4 trials of up to 3 picks.
    fn any_run(random: &mut fastrand::Rng) -> Run {
        let mut run = Run { models: vec!["one".into(), "two".into()], ..Run::default() };
        for index in 0..random.usize(1..=12) {
            let mut eval = EvalOutcome {
                name: index.to_string(),
                model: random.choice(&run.models).cloned(),
                ..Default::default()
            };
            if random.u8(..10) == 0 {
                eval.kind = EvalKind::Call;
            }
            for _ in 0..random.usize(1..=4) {
                let status = [Status::Passed, Status::Failed, Status::Scored, Status::Errored][random.usize(..4)];
                let replay = (random.u8(..20) == 0).then_some(Replay::Stale);
                let first_picks = (0..random.usize(..=3)).map(|_| any_pick(random)).collect();
                eval.trials.push(Trial { status, replay, first_picks, ..Trial::default() });
            }
            run.evals.push(eval);
        }
        run
    }

    fn any_pick(random: &mut fastrand::Rng) -> FirstPick {
        let [expected, picked] = [(); 2].map(|()| ["", "a", "b"][random.usize(..3)].to_owned());
        let is_right = expected == picked && (expected.is_empty() || random.bool());
        FirstPick { expected, picked: Some(picked), is_right }
    }

    #[test]
    fn the_headline_is_what_the_rows_and_the_matrices_add_up_to() {
        for seed in 0..500 {
            let run = any_run(&mut fastrand::Rng::with_seed(seed));
            let figures: Vec<_> = run.evals.iter().map(EvalStats::of).collect();
            let headline = Summary::of(&measured(&run.evals, &figures)).first_picks;
            let card = Scorecard::of(&run);
            let (mut right, mut picks) = card.no_tool_picks();
            for row in &card.tools {
                right += row.picked_first;
                picks += row.expected_first;
            }
            assert_eq!(headline, (picks > 0).then(|| right as f64 / picks as f64), "seed {seed}");
            assert_eq!(picks, card.confusion.iter().map(|one| one.picks).sum::<usize>());
            for one in &card.confusion {
                assert_eq!(one.picks, one.right + one.mistakes.iter().map(|wrong| wrong.times).sum::<usize>());
                assert_eq!(Some(one.picks), one.tools.iter().map(|row| row.picked).sum());
            }
        }
    }
}
