//! What a call costs. `prices.txt` is written by `npm/scripts/update-prices.mjs`.

use crate::record::Usage;
use crate::suite::Price;

const TABLE: &str = include_str!("prices.txt");

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tariff {
    base: Price,
    /// With more input tokens than this, the whole call has the second price, its output included.
    long: Option<(u64, Price)>,
}

impl Tariff {
    pub fn flat(base: Price) -> Self {
        Self { base, long: None }
    }

    /// Takes the exact name, or a dated snapshot of one. A name that only starts like a known one is another model.
    pub fn listed(label: &str) -> Option<Self> {
        let row = |label: &str| TABLE.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(' '));
        let numbers: Vec<f64> = row(label).or_else(|| row(undated(label)?))?.split(' ').flat_map(str::parse).collect();
        let price = |at: usize| match *numbers.get(at..at + 4)? {
            [input, output, read, write] => {
                Some(Price { input, output, cache_read: Some(read), cache_write: Some(write) })
            }
            _ => None,
        };
        Some(Self { base: price(0)?, long: numbers.get(4).map(|&start| start as u64).zip(price(5)) })
    }

    pub fn cost(self, usage: Usage) -> f64 {
        let price = self.long.filter(|(start, _)| usage.input > *start).map_or(self.base, |(_, price)| price);
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let parts = [
            (fresh, price.input),
            (usage.cache_read, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write, price.cache_write.unwrap_or(price.input)),
            (usage.output, price.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}

fn undated(label: &str) -> Option<&str> {
    ["-0000-00-00", "-00000000"].iter().find_map(|shape| {
        let (name, date) = label.split_at_checked(label.len().checked_sub(shape.len())?)?;
        (date.replace(|letter: char| letter.is_ascii_digit(), "0") == *shape).then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DEFAULT_MODEL;

    #[test]
    fn knows_snapshots_but_not_lookalikes() {
        assert!(Tariff::listed(DEFAULT_MODEL).is_some_and(|tariff| tariff.base.output > 0.0));
        assert_eq!(Tariff::listed(&format!("{DEFAULT_MODEL}-2026-09-01")), Tariff::listed(DEFAULT_MODEL));
        for unknown in [&format!("{DEFAULT_MODEL}-pro"), "openai/gpt", "ollama/gpt-4", "#", ""] {
            assert_eq!(Tariff::listed(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn a_long_call_pays_the_higher_price_throughout() {
        let price = |input, output| Price { input, output, cache_read: Some(input / 10.0), cache_write: None };
        let tariff = Tariff { base: price(10.0, 20.0), long: Some((1000, price(30.0, 40.0))) };
        let micros = |input| (tariff.cost(Usage { input, output: 1, cache_read: 500, cache_write: 100 }) * 1e6).round();
        assert_eq!(micros(1000), 400.0 * 10.0 + 500.0 + 100.0 * 10.0 + 20.0);
        assert_eq!(micros(1001), 401.0 * 30.0 + 1500.0 + 100.0 * 30.0 + 40.0);
    }
}
