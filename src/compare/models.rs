//! Sets the models of one run side by side.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::delta::PairedDeltas;
use super::pairing;
use crate::record::EvalKind;
use crate::stats::{Measured, Summary};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ModelRow {
    pub model: String,
    /// One, unless evals name their own or separate runs were merged.
    pub judges: Vec<String>,
    /// Over this model's outcomes. `call` evals belong to no model.
    pub summary: Summary,
    /// Paired with the first row's model, which stands as `before`. None in the first row.
    pub against_first: Option<PairedDeltas>,
}

pub(super) fn table(all: &[Measured]) -> Vec<ModelRow> {
    let mut groups = IndexMap::<&str, Vec<Measured>>::new();
    for one in all.iter().filter(|one| one.eval.kind != EvalKind::Call) {
        if let Some(model) = &one.eval.model {
            groups.entry(model).or_default().push(*one);
        }
    }
    let mut rows = Vec::new();
    for (model, evals) in &groups {
        let judges: IndexSet<_> = evals.iter().filter_map(|one| one.eval.judge.clone()).collect();
        let against_first = if rows.is_empty() { None } else { Some(paired_deltas(&groups[0], evals)) };
        rows.push(ModelRow {
            model: (*model).to_owned(),
            judges: judges.into_iter().collect(),
            summary: Summary::of(evals),
            against_first,
        });
    }
    rows
}

fn paired_deltas(first: &[Measured], other: &[Measured]) -> PairedDeltas {
    let pairs = pairing::without_history(first, other);
    let tested: Vec<_> = pairs.iter().filter(|pair| pair.is_tested()).collect();
    PairedDeltas::of(&tested)
}
