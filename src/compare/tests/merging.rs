//! Merging saved runs.

use super::run;
use crate::compare::{analyse, merge};
use crate::record::{Run, Shard};
use crate::stats::math::assert_close;

fn shard(index: usize, count: usize) -> Run {
    let mut part = Run { shard: Some(Shard { index, count, selection: "all".into() }), ..run("p f e 4 pf") };
    part.evals.retain(|eval| eval.index % count + 1 == index);
    part
}

#[test]
fn shards_in_any_order_give_the_whole_run() {
    assert_eq!(merge(vec![shard(3, 3), shard(1, 3), shard(2, 3)]).unwrap(), run("p f e 4 pf"));
    assert_eq!(merge((1..=7).map(|index| shard(index, 7)).collect()).unwrap(), run("p f e 4 pf"));
    assert!(merge(vec![shard(1, 2), Run { interrupted: true, ..shard(2, 2) }]).unwrap().interrupted);
}

#[test]
fn refuses_what_would_give_a_false_total() {
    let other_suite = Run { shard: Some(Shard { index: 2, count: 2, selection: "other".into() }), ..run("p") };
    for (runs, message) in [
        (vec![shard(1, 2)], "Shard 2/2 is missing."),
        (vec![shard(2, 3)], "Shards 1/3, 3/3 are missing."),
        (vec![shard(1, 1_000_000_000)], "and 999999989 more are missing."),
        (vec![shard(1, 2), shard(2, 2), shard(1, 2)], "Shard 1/2 is given twice."),
        (vec![shard(1, 2), shard(2, 3)], "not of the same run"),
        (vec![shard(1, 2), other_suite], "not of the same run"),
        (vec![shard(1, 1), run("p")], "some are not"),
        (vec![run("p"), run("f")], "--baseline"),
        (Vec::new(), "at least one"),
    ] {
        let refusal = merge(runs).unwrap_err().message;
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn runs_under_different_models_become_a_comparison() {
    let mut second = run("f*6");
    for eval in &mut second.evals {
        eval.model = Some("b/two".into());
    }
    let rows = analyse(&merge(vec![run("p*6"), second]).unwrap(), None).models;
    let [one, two] = rows.as_slice() else { panic!("{rows:?}") };
    assert_eq!(one.model, "a/one");
    assert_eq!(one.summary.counts.passed, 6);
    assert_eq!(two.model, "b/two");
    assert_eq!(two.summary.counts.passed, 0);
    assert_eq!(one.against_first, None);
    assert_close(two.against_first.as_ref().unwrap().passes.unwrap().p_worse, 1.0 / 64.0);
}
