//! Holds the matchers, and the pairing of calls with items, to references that try every possibility.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::matching::Fit;
use super::pairing::{Item, Pairing};
use super::wanted::Wanted;
use crate::suite::{Count, Variables};

fn nested(leaf: BoxedStrategy<Value>, more: fn(BoxedStrategy<Value>) -> BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    let tree = leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[ab]", inner.clone()), 0..3).prop_map(Value::from_iter),
            more(inner),
        ]
    });
    tree.boxed()
}

fn scalar() -> BoxedStrategy<Value> {
    prop::sample::select(vec![json!(1), json!(2), json!("1"), json!(null)]).boxed()
}

fn data() -> BoxedStrategy<Value> {
    nested(scalar(), |inner| inner.prop_map(|value| json!({ "optional": value })).boxed())
}

fn pattern() -> BoxedStrategy<Value> {
    let plain = vec![json!({ "absent": true }), json!({ "fits": { "type": "integer" } }), json!({ "matches": "^1" })];
    nested(prop_oneof![3 => scalar(), 1 => prop::sample::select(plain)].boxed(), |inner| {
        let list = || prop::collection::vec(inner.clone(), 1..4);
        let matchers = prop_oneof![
            list().prop_map(|values| json!({ "any_of": values })),
            list().prop_map(|items| json!({ "unordered": items })),
            inner.clone().prop_map(|value| json!({ "optional": value })),
            data().prop_map(|value| json!({ "literal": value })),
        ];
        matchers.boxed()
    })
}

/// A value that is close to `pattern`, since a random one would hardly ever fit.
fn near(pattern: &Value, dice: &mut impl Iterator<Item = u8>) -> Option<Value> {
    let roll = usize::from(dice.next().unwrap_or(1));
    let only = pattern.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
    match (only.map(|(key, operand)| (key.as_str(), operand)), pattern) {
        _ if roll % 16 == 0 => [Some(json!(1)), Some(json!("1")), Some(json!([])), None][roll / 16 % 4].clone(),
        (Some(("absent", _)), _) => None,
        (Some(("fits" | "matches", _)), _) => Some(json!(1)),
        (Some(("literal", value)), _) => Some(value.clone()),
        (Some(("optional", value)), _) => near(value, dice).filter(|_| roll % 3 > 0),
        (Some(("any_of", Value::Array(values))), _) => near(&values[roll % values.len()], dice),
        (Some(("unordered", Value::Array(items))), _) => {
            Some(items.iter().rev().filter_map(|item| near(item, dice)).collect())
        }
        (_, Value::Array(items)) => Some(items.iter().filter_map(|item| near(item, dice)).collect()),
        (_, Value::Object(fields)) => {
            let kept = fields.iter().filter_map(|(key, field)| Some((key.clone(), near(field, dice)?)));
            Some(kept.chain((roll % 4 == 0).then(|| ("c".into(), json!(1)))).collect())
        }
        (_, scalar) => Some(scalar.clone()),
    }
}

fn fits(pattern: &Value, given: Option<&Value>, is_exact: bool, has_matchers: bool) -> bool {
    let inner = |pattern: &Value, given: Option<&Value>| fits(pattern, given, is_exact, has_matchers);
    let only =
        pattern.as_object().filter(|fields| fields.len() == 1 && has_matchers).and_then(|fields| fields.iter().next());
    match (only.map(|(key, operand)| (key.as_str(), operand)), pattern, given) {
        (Some(("absent", _)), ..) => given.is_none(),
        (Some(("optional", value)), ..) => given.is_none() || inner(value, given),
        (Some(("any_of", Value::Array(values))), ..) => values.iter().any(|value| inner(value, given)),
        (Some(("literal", value)), ..) => fits(value, given, is_exact, false),
        (Some(("fits", _)), ..) => given.is_some_and(Value::is_i64),
        (Some(("matches", _)), ..) => given == Some(&json!(1)) || given == Some(&json!("1")),
        (Some(("unordered", Value::Array(items))), _, Some(Value::Array(given))) if items.len() == given.len() => {
            choices(items.len(), items.len()).any(|places| {
                (0..items.len()).all(|at| places.contains(&at) && inner(&items[at], Some(&given[places[at]])))
            })
        }
        (Some(("unordered", _)), ..) => false,
        (_, Value::Array(items), Some(Value::Array(given))) => {
            items.len() == given.len() && items.iter().zip(given).all(|(item, given)| inner(item, Some(given)))
        }
        (_, Value::Object(fields), Some(Value::Object(given))) => {
            fields.iter().all(|(key, field)| inner(field, given.get(key)))
                && (!is_exact || given.keys().all(|key| fields.contains_key(key)))
        }
        (_, Value::Object(fields), None | Some(Value::Null)) => {
            !fields.is_empty() && fields.values().all(|field| inner(field, None))
        }
        _ => given == Some(pattern),
    }
}

/// Every way to give each of `takers` one of `options`.
fn choices(takers: usize, options: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..options.pow(takers as u32))
        .map(move |number| (0..takers).map(|at| number / options.pow(at as u32) % options).collect())
}

fn count() -> impl Strategy<Value = Count> {
    let capped =
        (0..3usize, 0..2usize).prop_map(|(min, more)| Count { min, max: (min + more).max(1), is_capped: true });
    let open = (0..3usize).prop_map(|min| Count { min, max: usize::MAX, is_capped: false });
    prop_oneof![Just(Count { min: 1, max: 1, is_capped: false }), capped, open]
}

/// A call that goes to the item after the last goes to none. With `may_write`, the order counts.
fn can_be_paired(items: &[Item], allowed: &[bool], may_write: Option<&[bool]>) -> bool {
    let is_counted = |call: usize| items.iter().any(|item| item.count.is_capped && item.fits[call]);
    let takes =
        |item: &Item, call| item.fits[call] && (item.count.min > 0 || item.count.is_capped || !is_counted(call));
    choices(allowed.len(), items.len() + 1).any(|item_of| {
        let may_go_there = |(call, &at): (usize, &usize)| match items.get(at) {
            Some(item) => takes(item, call),
            None => allowed[call] && !is_counted(call),
        };
        let is_early = |call: usize| {
            let first = items.iter().position(|item| takes(item, call));
            first.is_some_and(|first| item_of[call..].iter().any(|&at| at < first))
        };
        let is_in_order = |may_write: &[bool]| {
            item_of.iter().filter(|&&at| at < items.len()).is_sorted()
                && !(0..allowed.len()).any(|call| may_write[call] && is_early(call))
        };
        let has_its_count = |(at, item): (usize, &Item)| {
            (item.count.min..=item.count.max).contains(&item_of.iter().filter(|&&taker| taker == at).count())
        };
        item_of.iter().enumerate().all(may_go_there)
            && items.iter().enumerate().all(has_its_count)
            && may_write.is_none_or(is_in_order)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..crate::seeded() })]

    #[test]
    fn matchers_agree_with_the_reference(pattern in pattern(), dice in any::<[u8; 32]>(), is_exact: bool) {
        let given = near(&pattern, &mut dice.into_iter());
        let wanted = Wanted::of_result(&pattern, is_exact, &Variables::default()).unwrap();
        let differences = wanted.differences(given.as_ref(), Fit::Strict).unwrap();
        if let Some(given) = &given {
            prop_assert_eq!(wanted.fits(given, Fit::Strict).unwrap(), differences.is_empty());
        }
        prop_assert_eq!(differences.is_empty(), fits(&pattern, given.as_ref(), is_exact, true), "{:?}", given);
    }

    #[test]
    fn pairing_agrees_with_the_reference(
        rows in prop::collection::vec((count(), any::<[bool; 5]>()), 0..4),
        allowed in prop::collection::vec(prop::bool::weighted(0.7), 0..6),
        may_write: [bool; 5],
    ) {
        let items: Vec<_> = rows.into_iter().map(|(count, fits)| Item { count, fits: fits[..allowed.len()].into() }).collect();
        let pairing = Pairing::new(items.clone(), &allowed);
        let has_enough = items.iter().zip(pairing.found()).all(|(item, found)| found.len() >= item.count.min);
        prop_assert_eq!(has_enough && pairing.surplus().is_empty(), can_be_paired(&items, &allowed, None));
        prop_assert_eq!(pairing.is_in_order(&may_write), can_be_paired(&items, &allowed, Some(&may_write)));
    }
}
