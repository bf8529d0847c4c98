//! Gives each item of `expected_tools` a call of its own. `fits` has a row for each item, and a column for each call.

/// Says for each pattern whether it got a call. It works by augmenting paths: taking the first call that fits would
/// let a loose pattern use up the only one that a strict pattern fits.
pub fn assign(fits: &[&[bool]]) -> Vec<bool> {
    let calls = fits.first().map_or(0, |row| row.len());
    let mut owners = vec![None; calls];
    (0..fits.len()).map(|pattern| claim(pattern, fits, &mut owners, &mut vec![false; calls])).collect()
}

/// Takes a call that is free, or whose owner can move on to another.
fn claim(pattern: usize, fits: &[&[bool]], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    for call in 0..owners.len() {
        if !fits[pattern][call] || tried[call] {
            continue;
        }
        tried[call] = true;
        if owners[call].is_none_or(|owner| claim(owner, fits, owners, tried)) {
            owners[call] = Some(pattern);
            return true;
        }
    }
    false
}

pub fn in_order(fits: &[&[bool]]) -> bool {
    let mut next = 0;
    for row in fits {
        let Some(skipped) = row[next..].iter().position(|fits| *fits) else { return false };
        next += skipped + 1;
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Tries every way to give each pattern its own call.
    fn exists(fits: &[&[bool]], taken: &[usize], ordered: bool) -> bool {
        let Some((row, rest)) = fits.split_first() else { return true };
        let is_free = |call: &usize| !taken.contains(call) && (!ordered || taken.last().is_none_or(|last| last < call));
        (0..row.len()).filter(is_free).any(|call| row[call] && exists(rest, &[taken, &[call]].concat(), ordered))
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn matching_agrees_with_brute_force(rows in prop::collection::vec(any::<[bool; 5]>(), 1..5)) {
            let fits: Vec<&[bool]> = rows.iter().map(|row| &row[..]).collect();
            prop_assert_eq!(!assign(&fits).contains(&false), exists(&fits, &[], false));
            prop_assert_eq!(in_order(&fits), exists(&fits, &[], true));
        }
    }
}
