//! Intervals and exact tests.

use std::collections::BTreeMap;

use serde::Serialize;

/// Shares and means that differ by less than this are equal.
pub const EPSILON: f64 = 1e-9;
/// 95% of a normal distribution is within this many standard deviations.
pub const Z_95: f64 = 1.959_963_984_540_054;
/// Tails below this probability are dropped, which keeps the work near linear in the number of evals.
const NEGLIGIBLE: f64 = 1e-24;

/// A share from 0 to 1, with its 95% Wilson interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Rate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    /// How many trials, evals or planted faults it is a share of.
    pub of: usize,
}

impl Rate {
    /// `successes` may be fractional: a sum of evals' pass shares varies no more than a count of passes does.
    pub fn new(successes: f64, of: usize) -> Option<Self> {
        const Z: f64 = Z_95;
        if of == 0 {
            return None;
        }
        let n = of as f64;
        let value = successes / n;
        let centre = (successes + Z * Z / 2.0) / (n + Z * Z);
        let reach = Z * (successes * (1.0 - value) + Z * Z / 4.0).sqrt() / (n + Z * Z);
        Some(Self { value, low: (centre - reach).max(0.0), high: (centre + reach).min(1.0), of })
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0_usize;
    for value in values {
        sum += value;
        count += 1;
    }
    if count == 0 { None } else { Some(sum / count as f64) }
}

pub fn sum_if_all_known(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let mut sum = 0.0;
    for value in values {
        sum += value?;
    }
    Some(sum)
}

/// The nearest-rank percentile of sorted values; 0 where there are none.
pub fn percentile(sorted: &[f64], share: f64) -> f64 {
    let rank = (sorted.len() as f64 * share).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or_default()
}

/// For each k from 1, the chance that k trials drawn without replacement are all passes: C(passed, k) / C(trials, k).
pub fn all_pass_chances(passed: usize, trials: usize) -> Vec<f64> {
    let mut chances = Vec::new();
    let mut chance = 1.0;
    for drawn in 0..trials {
        chance *= passed.saturating_sub(drawn) as f64 / (trials - drawn) as f64;
        chances.push(chance);
    }
    chances
}

/// Passes among some trials.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Passes {
    pub passed: usize,
    pub trials: usize,
}

impl Passes {
    pub fn share(self) -> f64 {
        self.passed as f64 / self.trials as f64
    }
}

/// Fisher's exact test, one-sided: if all trials were dealt to the two sides at random, the chance that `lower` gets
/// as few passes as it has.
pub fn fisher_test(lower: Passes, higher: Passes) -> f64 {
    let (fewest, chances) = dealt_passes(lower, higher);
    chances[..=lower.passed - fewest].iter().sum::<f64>().min(1.0)
}

/// The fewest passes that `side` could be dealt, and the chance of each number from there on.
fn dealt_passes(side: Passes, other: Passes) -> (usize, Vec<f64>) {
    let trials = side.trials + other.trials;
    let passes = side.passed + other.passed;
    let mut log_factorials = vec![0.0; trials + 1];
    for number in 1..=trials {
        log_factorials[number] = log_factorials[number - 1] + (number as f64).ln();
    }
    let log_choose =
        |from: usize, take: usize| log_factorials[from] - log_factorials[take] - log_factorials[from - take];
    let chance_of = |dealt: usize| {
        let ways = log_choose(passes, dealt) + log_choose(trials - passes, side.trials - dealt);
        (ways - log_choose(trials, side.trials)).exp()
    };
    let fewest = passes.saturating_sub(other.trials);
    (fewest, (fewest..=passes.min(side.trials)).map(chance_of).collect())
}

/// Fisher's test over many evals, each given as its passes before and after: if each eval's trials were dealt to the
/// two sides at random, the chance that `after` gets as many passes in all as it has.
pub fn stratified_fisher_test(evals: &[(Passes, Passes)]) -> f64 {
    /// The work grows faster than their number, and from here on the sign-flip test is as sharp.
    const MAX_VARYING_EVALS: usize = 2000;
    let varies = |(before, after): &&(Passes, Passes)| {
        (1..before.trials + after.trials).contains(&(before.passed + after.passed))
    };
    let varying: Vec<_> = evals.iter().filter(varies).collect();
    if varying.len() > MAX_VARYING_EVALS {
        return sign_flip(&Vec::from_iter(varying.iter().map(|(before, after)| after.share() - before.share()))).high;
    }
    let mut dealt = Distribution::zero();
    for (before, after) in &varying {
        let (fewest, chances) = dealt_passes(*after, *before);
        dealt = dealt.plus(&Distribution::trimmed(fewest, chances), 1);
    }
    let observed: usize = varying.iter().map(|(_, after)| after.passed).sum();
    dealt.chance_of(|passes| passes >= observed)
}

/// The chances of a result as low as the one seen, and of one as high.
#[derive(Debug, Clone, Copy)]
pub struct Tails {
    pub low: f64,
    pub high: f64,
}

/// The exact sign-flip test: the tails of the differences' sum, if the sign of each were a coin toss.
pub fn sign_flip(differences: &[f64]) -> Tails {
    let moved: Vec<_> =
        differences.iter().copied().filter(|change| change.is_finite() && change.abs() > EPSILON).collect();
    let mut observed_rises = 0;
    let mut counts_by_size = BTreeMap::<usize, usize>::new();
    for (size, &change) in whole_sizes(&moved).into_iter().zip(&moved) {
        *counts_by_size.entry(size).or_default() += 1;
        if change > 0.0 {
            observed_rises += size;
        }
    }
    let mut rises = Distribution::zero();
    for (size, count) in counts_by_size {
        rises = rises.plus(&Distribution::heads(count), size);
    }
    Tails { low: rises.chance_of(|sum| sum <= observed_rises), high: rises.chance_of(|sum| sum >= observed_rises) }
}

/// The sizes as whole numbers, on the coarsest grid that holds them all. Where that is too fine, as with timings, they
/// are rounded. The test stays exact, since it holds for any weights that do not depend on the signs.
fn whole_sizes(differences: &[f64]) -> Vec<usize> {
    /// The work grows with the number of steps times the square of the number of evals.
    const MAX_WORK: usize = 720_000;
    const MIN_STEPS: usize = 40;
    const MAX_STEPS: usize = 5000;
    let largest = differences.iter().map(|change| change.abs()).fold(0.0, f64::max);
    let shares: Vec<_> = differences.iter().map(|change| change.abs() / largest).collect();
    let finest = (MAX_WORK / differences.len().max(1).pow(2)).clamp(MIN_STEPS, MAX_STEPS);
    let steps = (1..finest).find(|&steps| fit_grid(&shares, steps)).unwrap_or(finest);
    shares.iter().map(|share| ((share * steps as f64).round() as usize).max(1)).collect()
}

fn fit_grid(shares: &[f64], steps: usize) -> bool {
    shares.iter().map(|share| share * steps as f64).all(|size| (size - size.round()).abs() < 1e-6)
}

/// The chances of the whole numbers from `first` on.
struct Distribution {
    first: usize,
    chances: Vec<f64>,
}

impl Distribution {
    fn zero() -> Self {
        Self { first: 0, chances: vec![1.0] }
    }

    /// The number of heads in fair tosses. Logarithms, since 2^-tosses underflows from about a thousand.
    fn heads(tosses: usize) -> Self {
        let mut chances = Vec::new();
        let mut log_chance = -(tosses as f64) * std::f64::consts::LN_2;
        for heads in 0..=tosses {
            chances.push(log_chance.exp());
            log_chance += ((tosses - heads) as f64 / (heads + 1) as f64).ln();
        }
        Self::trimmed(0, chances)
    }

    /// The distribution of `self + weight * other`.
    fn plus(&self, other: &Self, weight: usize) -> Self {
        let mut chances = vec![0.0; self.chances.len() + weight * other.chances.len()];
        for (step, factor) in other.chances.iter().enumerate() {
            for (sum, chance) in chances[step * weight..].iter_mut().zip(&self.chances) {
                *sum += chance * factor;
            }
        }
        Self::trimmed(self.first + weight * other.first, chances)
    }

    fn trimmed(first: usize, mut chances: Vec<f64>) -> Self {
        let matters = |chance: &f64| *chance > NEGLIGIBLE;
        chances.truncate(chances.iter().rposition(matters).map_or(0, |last| last + 1));
        let start = chances.iter().position(matters).unwrap_or(0);
        chances.drain(..start);
        Self { first: first + start, chances }
    }

    fn chance_of(&self, event: impl Fn(usize) -> bool) -> f64 {
        let included = (self.first..).zip(&self.chances).filter(|(value, _)| event(*value));
        included.map(|(_, chance)| chance).sum::<f64>().clamp(NEGLIGIBLE, 1.0)
    }
}

#[cfg(test)]
#[track_caller]
pub fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}");
}
