//! Shows that every value of an inner schema fits an outer one, or says where that fails.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;

use super::alternative::Alternative;
use super::budget::{Bounded, Budget, deeper};
use super::case::{Case, Kind, value_lists};
use super::limits;
use super::parts::Parts;
use super::problems::{Problems, Role};
use super::schema::{NodeId, Schema, allows_anything, entries};

/// Keywords that are only tested for having stayed the same. Those of a group work together.
const OPAQUE: [&[&str]; 6] = [
    &["not"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
    &["dependencies"],
    &["dependentRequired"],
    &["dependentSchemas"],
];
/// These depend on everything else in their node.
const UNEVALUATED: [&str; 2] = ["unevaluatedProperties", "unevaluatedItems"];
/// The tag of a union is sought this many objects deep.
const MAX_TAG_DEPTH: usize = 2;

pub fn problems(inner: &Schema, outer: &Schema, role: Role) -> Bounded<Problems> {
    let mut proof =
        Proof { inner, outer, role, budget: Budget::default(), assumed: IndexSet::new(), failed: HashMap::new() };
    proof.compare(&[&inner.root], &[&outer.root], 0)
}

/// The inner and the outer nodes of one comparison.
type Question = [Vec<NodeId>; 2];

struct Proof<'a> {
    inner: &'a Schema,
    outer: &'a Schema,
    role: Role,
    budget: Budget,
    /// What is shown or is being shown. Taking the latter as true ends the recursion of a recursive schema.
    assumed: IndexSet<Question>,
    failed: HashMap<Question, Problems>,
}

impl<'a> Proof<'a> {
    fn compare(&mut self, inner: &[&'a Value], outer: &[&'a Value], depth: usize) -> Bounded<Problems> {
        self.budget.spend(1)?;
        let question = [inner, outer].map(|nodes| nodes.iter().map(|node| NodeId::of(node)).collect::<Vec<_>>());
        if let Some(problems) = self.failed.get(&question) {
            self.budget.spend(problems.len())?;
            return Ok(problems.clone());
        }
        if outer.is_empty() || self.assumed.contains(&question) || self.are_same(inner, outer)? {
            return Ok(Problems::default());
        }
        let (at, _) = self.assumed.insert_full(question.clone());
        let problems = self.compare_cases(inner, outer, depth)?;
        if !problems.is_empty() {
            // What was shown since may rest on this.
            self.assumed.truncate(at);
            self.budget.spend(problems.len())?;
            self.failed.insert(question, problems.clone());
        }
        Ok(problems)
    }

    fn compare_cases(&mut self, inner: &[&'a Value], outer: &[&'a Value], depth: usize) -> Bounded<Problems> {
        let targets = Alternative::all(self.outer, outer, &self.budget)?;
        let mut problems = Problems::default();
        for source in Alternative::all(self.inner, inner, &self.budget)? {
            for case in Case::all(&source, &self.budget)? {
                let is_impossible = depth == 0 && self.role == Role::Input && case.kind != Kind::Object;
                if is_impossible {
                    continue;
                }
                let mut found = self.fit_any(case, &targets, depth)?;
                if targets.is_empty() {
                    found.add(outer.iter().copied(), &self.role.lacks(&case.describe()));
                }
                found.spread_to(source.references.iter().copied());
                found.spread_to(unions(inner).chain(unions(outer)).filter(|_| targets.len() > 1));
                problems.extend(found);
            }
        }
        Ok(problems)
    }

    /// Where no target takes the whole case, gives the problems of the nearest.
    fn fit_any(&mut self, case: Case<'_, 'a>, targets: &[Alternative<'a>], depth: usize) -> Bounded<Problems> {
        let mut candidates = Vec::new();
        for target in targets {
            if targets.len() == 1 || !self.refuses(target, case, None, 0)? {
                candidates.push(target);
            }
        }
        let is_left_out = candidates.is_empty();
        if is_left_out {
            candidates.extend(targets);
        }
        let mut failures = Vec::new();
        for target in candidates {
            let problems = self.fit(case, target, depth)?;
            if problems.is_empty() {
                return Ok(problems);
            }
            failures.push(problems);
        }
        let mut nearest = failures.into_iter().min_by_key(Problems::len).unwrap_or_default();
        if is_left_out {
            let keywords = ["type", "enum", "const"];
            nearest.spread_to(keywords.iter().flat_map(|keyword| case.source.values_of(keyword)));
        }
        Ok(nearest)
    }

    fn fit(&mut self, case: Case<'_, 'a>, target: &Alternative<'a>, depth: usize) -> Bounded<Problems> {
        let mut problems = Problems::default();
        self.budget.spend(target.nodes.len() * case.source.nodes.len())?;
        for node in &target.nodes {
            problems.extend(limits::problems(case, node, self.role, &self.budget)?);
            problems.extend(self.opaque_problems(case, node)?);
        }
        if target.nodes.iter().all(|node| case.kind.fits_type_of(node, true)) {
            problems.extend(self.problems_in_parts(case, target, depth)?);
        }
        // To a reader of results it does not matter whether a value fits a second branch.
        if self.role == Role::Input && problems.is_empty() {
            for &(node, taken) in &target.choices {
                if !self.fits_no_other_branch(case, node, taken)? {
                    problems.add([&node["oneOf"]], "A value that was accepted may now fit two branches of oneOf.");
                }
            }
        }
        problems.add(target.unread.iter().copied(), "It has a reference or a part that cannot be compared.");
        problems.spread_to(target.references.iter().copied());
        Ok(problems)
    }

    fn problems_in_parts(&mut self, case: Case<'_, 'a>, target: &Alternative<'a>, depth: usize) -> Bounded<Problems> {
        let Parts { mut problems, to_compare } = match case.kind {
            Kind::Object => Parts::of_object(case.source, target, self.role, depth == 0),
            Kind::Array => Parts::of_array((case.source, self.inner), (target, self.outer)),
            _ => Parts::default(),
        };
        self.budget.spend(problems.len() + to_compare.len() * target.nodes.len())?;
        for part in to_compare {
            let found = self.compare(&part.inner, &part.outer, deeper(depth)?)?;
            if let Some(reason) = part.reason.filter(|_| !found.is_empty()) {
                problems.add(part.outer, &reason);
            }
            problems.extend(found);
        }
        Ok(problems)
    }

    fn opaque_problems(&self, case: Case<'_, 'a>, node: &'a Value) -> Bounded<Problems> {
        let mut problems = Problems::default();
        for group in OPAQUE {
            if node.get(group[0]).is_some() && !self.has_same(case, node, group)? {
                let nodes = case.source.nodes.iter().copied().chain([node]);
                let places = nodes.flat_map(|node| group.iter().filter_map(|keyword| node.get(keyword)));
                problems.add(places, &self.role.is_tighter(group[0]));
            }
        }
        for keyword in UNEVALUATED {
            if node.get(keyword).is_none_or(allows_anything) {
                continue;
            }
            let mut is_unchanged = false;
            for own in &case.source.nodes {
                is_unchanged |= self.are_same(&[own], &[node])?;
            }
            if !is_unchanged {
                problems.add([node], &self.role.is_tighter(keyword));
            }
        }
        Ok(problems)
    }

    fn fits_no_other_branch(&self, case: Case<'_, 'a>, node: &'a Value, taken: usize) -> Bounded<bool> {
        if self.has_same(case, node, &["oneOf"])? {
            return Ok(true);
        }
        // Pydantic demands the tag of a union even where a default keeps it out of `required`.
        let was_tag = |tag: &&str| case.source.values_of("discriminator").iter().any(|own| own["propertyName"] == *tag);
        let tag = node["discriminator"]["propertyName"].as_str().filter(was_tag);
        for (_, branch) in entries(&node["oneOf"]).iter().enumerate().filter(|(at, _)| *at != taken) {
            for rival in Alternative::all(self.outer, &[branch], &self.budget)? {
                if !self.refuses(&rival, case, tag, 0)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether `target` is sure to refuse every value of the case. Each of those has the property `tag`.
    fn refuses(&self, target: &Alternative<'a>, case: Case<'_, 'a>, tag: Option<&str>, depth: usize) -> Bounded<bool> {
        self.budget.spend(1 + target.nodes.len())?;
        for node in &target.nodes {
            if !case.kind.fits_type_of(node, true) {
                return Ok(true);
            }
            for list in value_lists(node) {
                if case.is_outside(list, &self.budget)? {
                    return Ok(true);
                }
            }
        }
        if case.kind != Kind::Object || depth == MAX_TAG_DEPTH {
            return Ok(false);
        }
        let mut present = case.source.required();
        present.extend(target.required());
        self.budget.spend(present.len())?;
        for name in tag.into_iter().chain(present) {
            if self.share_no_value(&case.source.known_of(name), &target.known_of(name), depth + 1)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn share_no_value(&self, inner: &[&'a Value], outer: &[&'a Value], depth: usize) -> Bounded<bool> {
        self.budget.spend(1)?;
        let targets = Alternative::all(self.outer, outer, &self.budget)?;
        for source in Alternative::all(self.inner, inner, &self.budget)? {
            for case in Case::all(&source, &self.budget)? {
                for target in &targets {
                    if !self.refuses(target, case, None, depth)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Whether one of the case's nodes has these keywords just as `node` has them.
    fn has_same(&self, case: Case<'_, 'a>, node: &'a Value, keywords: &[&str]) -> Bounded<bool> {
        let values = |node: &'a Value| keywords.iter().map(|keyword| &node[keyword]).collect::<Vec<_>>();
        for own in &case.source.nodes {
            if self.are_same(&values(own), &values(node))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn are_same(&self, inner: &[&Value], outer: &[&Value]) -> Bounded<bool> {
        for (own, theirs) in inner.iter().zip(outer) {
            if !self.inner.is_same(own, self.outer, theirs, &self.budget)? {
                return Ok(false);
            }
        }
        Ok(inner.len() == outer.len())
    }
}

fn unions<'a>(nodes: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    nodes.iter().flat_map(|node| [node.get("anyOf"), node.get("oneOf")]).flatten()
}
