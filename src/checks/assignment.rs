//! Bipartite matching: gives each of some takers a place, where a place has room for so many.

/// The place of each taker, if it got one. An earlier taker never loses its turn to a later one. It works by augmenting
/// paths: taking the first place that fits would let a loose taker use up the only one that a strict taker fits.
pub fn assign(takers: usize, room: &[usize], fits: impl Fn(usize, usize) -> bool) -> Vec<Option<usize>> {
    let mut holders = vec![Vec::new(); room.len()];
    let mut tried = vec![false; room.len()];
    for taker in 0..takers {
        // What a failed search has tried stays of no use until something moves.
        if claim(taker, room, &fits, &mut holders, &mut tried) {
            tried.fill(false);
        }
    }
    let mut places = vec![None; takers];
    for (place, holders) in holders.iter().enumerate() {
        holders.iter().for_each(|&taker| places[taker] = Some(place));
    }
    places
}

/// Takes a place that has room, or one whose holder can move on to another.
fn claim(
    taker: usize,
    room: &[usize],
    fits: &impl Fn(usize, usize) -> bool,
    holders: &mut [Vec<usize>],
    tried: &mut [bool],
) -> bool {
    if let Some(free) = (0..room.len()).find(|&place| holders[place].len() < room[place] && fits(taker, place)) {
        holders[free].push(taker);
        return true;
    }
    for place in 0..room.len() {
        if tried[place] || !fits(taker, place) {
            continue;
        }
        tried[place] = true;
        for at in 0..holders[place].len() {
            if claim(holders[place][at], room, fits, holders, tried) {
                holders[place][at] = taker;
                return true;
            }
        }
    }
    false
}
