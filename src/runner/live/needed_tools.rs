//! The tools that an eval needs, and for which a server that has only just started is waited for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::record::{Catalog, name_beside};
use crate::suite::{Eval, ToolPattern};

#[derive(Clone, Default)]
pub struct NeededTools {
    names: Vec<String>,
    /// An agent needs some tool, even where the eval names none.
    some: bool,
    /// What its server listed in the baseline.
    pub earlier: Option<Arc<Catalog>>,
}

impl NeededTools {
    pub const SOME: Self = Self { names: Vec::new(), some: true, earlier: None };

    pub fn of(eval: &Eval) -> Self {
        let lists = eval.own_and_common_expectations().flat_map(|expected| {
            expected.expected_tools.iter().flat_map(|all| all.iter()).chain(expected.forbidden_tools.iter())
        });
        let named = lists.flat_map(ToolPattern::alternatives).filter(|alternative| !alternative.has_wildcard());
        let checked = named.map(|alternative| alternative.name.to_owned());
        let of_steps = eval.setup.iter().chain(&eval.verify).chain(&eval.cleanup).map(|step| &step.tool);
        let called = of_steps.chain(eval.call.iter().map(|call| &call.tool)).flatten();
        let mut names: Vec<_> = checked.chain(called.chain(eval.stubbed_tools()).cloned()).collect();
        for key in eval.settings.other_servers.iter().flat_map(BTreeMap::keys) {
            names.retain(|name| !name.starts_with(&name_beside(key, "")));
        }
        Self { names, some: eval.call.is_none(), earlier: None }
    }

    pub fn are_in(&self, catalog: &Catalog) -> bool {
        let of_baseline =
            self.earlier.iter().filter(|earlier| earlier.id != catalog.id).flat_map(|earlier| earlier.names());
        let mut names = self.names.iter().map(String::as_str).chain(of_baseline);
        !(self.some && catalog.tools.is_empty()) && names.all(|name| catalog.tool(name).is_some())
    }
}
