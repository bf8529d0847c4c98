//! Compares a run with an earlier one, eval by eval.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::calls::CallRules;
use super::changed_results::ResultChanges;
use super::changes::{self, ServerChange};
use super::delta::PairedDeltas;
use super::fall::{self, Fall};
use super::flip::Flip;
use super::gate::{Conclusion, Excuse, Gate};
use super::pairing::{self, Exclusion, Pair};
use super::ruling::{Cause, Ruling};
use crate::record::{EvalId, EvalOutcome, Run, Tally, Trial, number, with_host_models};
use crate::stats::{self, EvalStats, Measured};
use crate::support::text::count;

/// For so many evals that got worse, the report holds the baseline's transcript too.
const MAX_EARLIER_TRIALS: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub verdict: Conclusion,
    /// Why, in a sentence or two of our own words.
    pub reason: String,
    /// When the baseline was run, in RFC 3339.
    pub baseline_started_at: String,
    /// The outcomes that went into the tests. `call` evals never do.
    pub compared: usize,
    #[serde(rename = "shifts")]
    pub deltas: PairedDeltas,
    /// The evals that moved, worst first. Always show those with `Direction::Broke`.
    pub flips: Vec<Flip>,
    /// What changed in the server's tools and instructions.
    pub changes: Vec<ServerChange>,
    #[serde(default)]
    pub results: ResultChanges,
    /// Not in the baseline, at least under this model.
    pub added: Vec<EvalId>,
    /// Only in the baseline. Empty for a shard or a filtered run, which cannot tell.
    pub removed: Vec<EvalId>,
    /// In both runs but left out of the tests, the edited ones among them.
    pub uncompared: Vec<Uncompared>,
    /// These evals are still compared.
    pub model_changes: Vec<Swap>,
    /// The scores of these evals are not compared, nor are passes that rest on the judge.
    pub judge_changes: Vec<Swap>,
    /// Failed evals that do not set the exit code, since they fail no more than in their history.
    pub excused: Vec<Excused>,
    /// Compared evals that set the exit code, whatever their status.
    pub counted: Vec<Counted>,
    /// The evals that did clearly worse than their history.
    pub suspects: Vec<Suspect>,
    /// Further things to know, as whole sentences.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Excused {
    #[serde(flatten)]
    pub eval: EvalId,
    pub why: Excuse,
    /// Its index in `Run::evals`.
    #[serde(skip)]
    pub index: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    #[serde(flatten)]
    pub eval: EvalId,
    pub why: Cause,
    /// Its index in `Run::evals`.
    #[serde(skip)]
    pub index: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub eval: EvalId,
    /// What fell, where its passes as a whole did not: checks, or its lowest score.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// Its whole history.
    pub before: Figures,
    /// This run's trials, the extra ones included.
    pub after: Figures,
    pub extra_trials: usize,
    pub result: Suspicion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suspicion {
    Confirmed,
    /// It was not run again until that was decided, so it counts.
    Undecided,
    Cleared,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub passed: usize,
    #[serde(default, skip_serializing_if = "number::is_zero")]
    pub scored: usize,
    pub trials: usize,
    pub lowest_score: Option<f64>,
}

impl Figures {
    fn of(tally: &Tally) -> Self {
        Self {
            passed: tally.passes().passed.saturating_sub(tally.scored),
            scored: tally.scored,
            trials: tally.trials,
            lowest_score: tally.lowest_score(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Uncompared {
    pub eval: EvalId,
    pub why: Exclusion,
}

/// One model or judge in place of another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Swap {
    pub before: String,
    pub after: String,
    /// How many evals it concerns.
    pub evals: usize,
}

pub(super) fn compare(run: &Run, measured: &[Measured], baseline: &Run) -> Comparison {
    let baseline_stats: Vec<_> = baseline.evals.iter().map(EvalStats::of).collect();
    let rules = CallRules::of(run);
    let earlier = stats::measured(&baseline.evals, &baseline_stats);
    let pairs = pairing::with_history(&earlier, measured, &rules, fall::alpha_against(baseline));
    let gate = Gate::new(&pairs);
    let results = ResultChanges::find(run, baseline, &pairs, &rules);
    let decision = gate.decide(results.has_changes());
    let changes = changes::between(baseline, run, &pairs);
    let sides = Sides { run, baseline, pairs: &pairs };
    let left_out = sides.only_in_baseline();
    let counted = sides.counted(&gate);
    let mut notes = sides.notes(&gate, left_out.len());
    notes.extend(note_on_other_writes(&results, &counted));
    Comparison {
        verdict: decision.conclusion,
        reason: decision.reason,
        baseline_started_at: baseline.started_at.clone(),
        compared: pairs.iter().filter(|pair| pair.is_tested()).count(),
        flips: sides.flips(&changes),
        changes,
        results,
        added: sides.added(),
        removed: if run.is_partial() { Vec::new() } else { left_out },
        uncompared: sides.uncompared(),
        model_changes: sides.swaps(|eval| eval.model.as_deref(), |trial| &trial.host_models),
        judge_changes: sides.swaps(|eval| eval.judge.as_deref(), |trial| &trial.judge_host_models),
        excused: sides.excused(&gate),
        counted,
        suspects: sides.suspects(&gate),
        notes,
        deltas: gate.deltas,
    }
}

fn note_on_other_writes(results: &ResultChanges, counted: &[Counted]) -> Option<String> {
    let affected: HashSet<_> = results.after_other_writes.listed.iter().flat_map(|change| &change.evals).collect();
    let evals = counted.iter().filter(|one| affected.contains(&one.eval)).count();
    (evals > 0).then(|| {
        format!(
            "Of those that count, {} ran after an earlier eval's other writes, so the cause may be the model. A baseline \
             cannot tell. Let each eval make its own data in `setup`, and remove it in `cleanup`.",
            count(evals, "eval")
        )
    })
}

/// A run, its baseline, and the evals that both have. Its methods make the lists of a `Comparison`.
struct Sides<'a> {
    run: &'a Run,
    baseline: &'a Run,
    pairs: &'a [Pair<'a>],
}

impl Sides<'_> {
    fn id(&self, eval: &EvalOutcome) -> EvalId {
        EvalId::of(eval, self.run.compares_models() || self.baseline.compares_models())
    }

    fn added(&self) -> Vec<EvalId> {
        self.unpaired(self.run, self.pairs.iter().map(|pair| pair.after.eval))
    }

    fn only_in_baseline(&self) -> Vec<EvalId> {
        let set_aside: HashSet<_> = self.run.set_aside.iter().map(|eval| &eval.name).collect();
        let mut missing = self.unpaired(self.baseline, self.pairs.iter().map(|pair| pair.before.eval));
        missing.retain(|eval| !set_aside.contains(&eval.name));
        missing
    }

    fn unpaired<'a>(&self, side: &Run, paired: impl Iterator<Item = &'a EvalOutcome>) -> Vec<EvalId> {
        let paired: HashSet<_> = paired.map(std::ptr::from_ref).collect();
        let unpaired = side.evals.iter().filter(|eval| !paired.contains(&std::ptr::from_ref(*eval)));
        unpaired.map(|eval| self.id(eval)).collect()
    }

    fn uncompared(&self) -> Vec<Uncompared> {
        let mut uncompared = Vec::new();
        for pair in self.pairs {
            if let Some(why) = pair.exclusion {
                uncompared.push(Uncompared { eval: self.id(pair.after.eval), why });
            }
        }
        uncompared
    }

    fn flips(&self, changes: &[ServerChange]) -> Vec<Flip> {
        let changed_tools: HashSet<_> = changes.iter().filter_map(|change| change.tool.as_deref()).collect();
        let mut flips = Vec::new();
        let mut kept = 0;
        for pair in self.pairs {
            let flip = Flip::of(pair, self.id(pair.after.eval), &changed_tools, kept < MAX_EARLIER_TRIALS);
            kept += usize::from(flip.as_ref().is_some_and(|flip| flip.earlier.is_some()));
            flips.extend(flip);
        }
        flips.sort_by_key(|flip| flip.direction);
        flips
    }

    fn swaps(&self, label: fn(&EvalOutcome) -> Option<&str>, host_models: fn(&Trial) -> &Vec<String>) -> Vec<Swap> {
        let mut counts = IndexMap::<_, usize>::new();
        for pair in self.pairs {
            let Some((before, after)) = label(pair.before.eval).zip(label(pair.after.eval)) else { continue };
            let [used_before, used_after] = pair.changed_host_models(host_models).unwrap_or_default();
            let (before, after) = (with_host_models(before, &used_before), with_host_models(after, &used_after));
            if before != after {
                *counts.entry((before, after)).or_default() += 1;
            }
        }
        counts.into_iter().map(|((before, after), evals)| Swap { before, after, evals }).collect()
    }

    fn excused(&self, gate: &Gate) -> Vec<Excused> {
        let mut excused = Vec::new();
        for ruling in &gate.rulings {
            if let Some(why) = gate.excuse(ruling) {
                excused.push(Excused { eval: self.id(ruling.pair.after.eval), why, index: ruling.pair.index });
            }
        }
        excused
    }

    fn counted(&self, gate: &Gate) -> Vec<Counted> {
        let mut counted = Vec::new();
        for ruling in &gate.rulings {
            if let Some(why) = ruling.cause {
                counted.push(Counted { eval: self.id(ruling.pair.after.eval), why, index: ruling.pair.index });
            }
        }
        counted.sort_by_key(|one| one.why);
        counted
    }

    fn suspects(&self, gate: &Gate) -> Vec<Suspect> {
        let mut suspects: Vec<_> = gate.rulings.iter().filter_map(|ruling| self.suspect(ruling)).collect();
        suspects.sort_by_key(|suspect| suspect.result);
        suspects
    }

    fn suspect(&self, ruling: &Ruling) -> Option<Suspect> {
        let eval = ruling.pair.after.eval;
        // It was not run again, since no number of trials would excuse it.
        if !ruling.is_up_to_trials() && eval.extra_model_trials() == 0 {
            return None;
        }
        let result = match ruling.fall {
            Fall::None => return None,
            Fall::Cleared => Suspicion::Cleared,
            Fall::Confirmed => Suspicion::Confirmed,
            Fall::Open => Suspicion::Undecided,
        };
        Some(Suspect {
            eval: self.id(eval),
            checks: fall::suspect_checks(eval, ruling.pair.history.as_ref()?),
            before: Figures::of(&Tally::sum(ruling.pair.earlier_runs())),
            after: Figures::of(&Tally::of(eval.all_trials())),
            extra_trials: eval.extra_model_trials(),
            result,
        })
    }

    /// `left_out` is the number of evals that only the baseline has.
    fn notes(&self, gate: &Gate, left_out: usize) -> Vec<String> {
        let mut notes = Vec::new();
        if self.run.is_partial() && left_out > 0 {
            let evals = count(left_out, "eval");
            notes.push(format!("This run is part of a suite: it leaves out {evals} of the baseline."));
        }
        if self.baseline.overlay.is_some() && self.baseline.overlay != self.run.overlay {
            notes.push("The baseline ran with an overlay, so its agent had other wording than this run's.".to_owned());
        }
        if self.baseline.is_partial() {
            notes.push("The baseline is part of a suite, so an eval that it lacks may not be new.".to_owned());
        }
        let rescaled = self.pairs.iter().filter(|pair| pair.scale_change == Some(Exclusion::RubricChanged)).count();
        if rescaled > 0 {
            let evals = count(rescaled, "eval");
            notes.push(format!(
                "The judge's rubric is not the baseline's, so the scores of {evals} are not compared. Make a new \
                 baseline to compare them again."
            ));
        }
        let without_rate = self.run.evals.iter().filter(|eval| eval.suite_rates.is_empty());
        let unaccepted = without_rate.filter(|eval| eval.has_unaccepted_failure).count();
        if unaccepted > 0 {
            let evals = count(unaccepted, "eval");
            notes.push(format!(
                "{evals} failed with no history to compare with. Such an eval counts whenever it fails, until it has passed once. To \
                 accept a known failure, make a baseline in a run without --baseline."
            ));
        }
        if gate.suite_fall().is_none() && self.run.evals.iter().any(|eval| eval.is_unrepeatable) {
            notes.push(
                "An eval is run again only where that cannot repeat a write. To allow it, give the eval several \
                 `trials`, a `workspace` or a `cleanup`, or have the server mark its tools with `readOnlyHint`."
                    .to_owned(),
            );
        }
        notes
    }
}
