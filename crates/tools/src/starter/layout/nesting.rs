//! Guesses which kinds of line stand under which, from their order.

/// The kinds of one sample's lines, in order. Kinds are numbered as they first appear.
pub type KindSequence = Vec<usize>;

/// The parent of each kind. Every sample can be read with these.
pub fn find_parents(sequences: &[KindSequence], kind_count: usize) -> Vec<Option<usize>> {
    let mut parents: Vec<Option<usize>> = Vec::new();
    for kind in 0..kind_count {
        // Only the kinds so far take part.
        let known: Vec<KindSequence> = sequences
            .iter()
            .map(|all| all.iter().copied().filter(|&other| other <= kind).collect())
            .collect();
        let mut candidate = known
            .iter()
            .find_map(|all| all.get(all.iter().position(|&other| other == kind)?.checked_sub(1)?))
            .copied();
        while let Some(parent) = candidate {
            parents.push(candidate);
            let fits =
                is_readable(&known, &parents) && belongs_under(&known, &parents, kind, parent);
            parents.pop();
            if fits {
                break;
            }
            candidate = parents[parent];
        }
        parents.push(candidate);
        if !is_readable(&known, &parents) {
            // Its lines interrupt those of the others, so nothing can be nested.
            return vec![None; kind_count];
        }
    }
    parents
}

/// Whether the parent of each line is open when that line comes.
fn is_readable(sequences: &[KindSequence], parents: &[Option<usize>]) -> bool {
    let fits = |sequence: &KindSequence| {
        let previous = [None].into_iter().chain(sequence.iter().copied().map(Some));
        let is_open = |parent: usize, latest: Option<usize>| {
            latest.is_some_and(|latest| is_within(parents, latest, parent))
        };
        previous
            .zip(sequence)
            .all(|(latest, &kind)| parents[kind].is_none_or(|parent| is_open(parent, latest)))
    };
    sequences.iter().all(fits)
}

/// Whether `kind` is `ancestor`, or stands somewhere under it.
pub fn is_within(parents: &[Option<usize>], kind: usize, ancestor: usize) -> bool {
    kind == ancestor || parents[kind].is_some_and(|parent| is_within(parents, parent, ancestor))
}

fn belongs_under(
    sequences: &[KindSequence],
    parents: &[Option<usize>],
    kind: usize,
    parent: usize,
) -> bool {
    let pairs = || sequences.iter().flat_map(|sequence| sequence.windows(2));
    // A line that has the next of its parent's kind after it is no trailer of them all.
    let stands_between = |sequence: &KindSequence| {
        let is_outside = |other: usize| other == parent || !is_within(parents, other, parent);
        let outline: Vec<usize> =
            sequence.iter().copied().filter(|&other| other == kind || is_outside(other)).collect();
        outline.windows(2).any(|pair| pair == [kind, parent])
    };
    if sequences.iter().any(stands_between) {
        return true;
    }
    let is_once = |wanted: usize| {
        sequences.iter().all(|all| all.iter().filter(|&&other| other == wanted).count() <= 1)
    };
    if !is_once(parent) {
        return false;
    }
    // A sample with one batch shows only that the lines after its header repeat.
    let children: Vec<usize> = (0..kind).filter(|&other| parents[other] == Some(parent)).collect();
    let has_trailer = children.last().is_some_and(|&last| is_once(last) && children.len() > 1);
    let is_first_child = (0..parent).all(|other| parents[other] != parents[parent]);
    match parents[parent] {
        None => parent == 0,
        Some(_) if children.is_empty() => {
            is_first_child && pairs().any(|pair| pair == [kind, kind])
        }
        Some(_) => !has_trailer,
    }
}
