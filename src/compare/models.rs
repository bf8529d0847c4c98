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
        one.eval.model.iter().for_each(|model| groups.entry(model).or_default().push(*one));
    }
    let row = |(at, (model, evals)): (usize, (&&str, &Vec<Measured>))| {
        let judges: IndexSet<_> = evals.iter().filter_map(|one| one.eval.judge.as_deref()).collect();
        ModelRow {
            model: (*model).to_owned(),
            judges: judges.into_iter().map(str::to_owned).collect(),
            summary: Summary::of(evals),
            against_first: (at > 0).then(|| {
                let pairs = pairing::without_history(&groups[0], evals);
                PairedDeltas::of(&pairs.iter().filter(|pair| pair.is_tested()).collect::<Vec<_>>())
            }),
        }
    };
    groups.iter().enumerate().map(row).collect()
}
