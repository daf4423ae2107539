//! Finds the fields of trailers that count or sum other lines.

use std::collections::BTreeSet;
use std::ops::Range;

use super::field_types::{parse_numbers, proven_marks};
use super::nesting::is_within;
use super::numbers::WrittenNumber;
use super::{LayoutDraft, LineSample, SampleLine};

/// Values count in millionths, so this stands for 1.
const MILLION: i128 = 1_000_000;
/// How many digits of a total must agree, in all its lines together, for the profile to check it.
const MIN_AGREED_DIGITS: usize = 3;
/// How many digits must agree for a total to get a field that the guessed cut does not have.
const MIN_DIGITS_TO_CUT: usize = 4;
/// No more trailers of one kind are compared.
const MAX_TRAILERS: usize = 200;
/// Under its parent, a trailer may have a second trailer and fillers after it.
const MAX_KINDS_AFTER_TRAILER: usize = 2;

#[derive(Clone)]
pub enum Formula {
    /// The number of lines of these nodes.
    Count(Vec<usize>),
    CountAll,
    /// The sum of this node's field at these columns.
    Sum(usize, Range<usize>),
    /// That sum's last digits.
    Hash(usize, Range<usize>),
}

#[derive(Clone)]
pub struct TotalGuess {
    pub columns: Range<usize>,
    pub formula: Formula,
    /// If not, the agreement may be chance, and the formula is only offered.
    pub is_proven: bool,
}

/// A line that may be a trailer, and the indexes of the lines that it would cover, with itself.
struct Trailer<'a> {
    line: &'a SampleLine,
    covered: Range<usize>,
}

/// `kinds` has the node of each line.
pub fn find_totals(
    sample: &LineSample,
    kinds: &[usize],
    layout: &LayoutDraft,
    node: usize,
) -> Vec<TotalGuess> {
    let Some(trailers) = trailers_of(sample, kinds, layout, node) else { return Vec::new() };
    let fields: Vec<_> = layout.nodes[node]
        .fields
        .iter()
        .filter(|field| !field.is_code)
        .map(|field| field.columns.clone())
        .collect();
    let mut found: Vec<TotalGuess> = Vec::new();
    for (formula, expected) in formulas(sample, kinds, layout, node, &trailers) {
        let distinct: BTreeSet<i128> = expected.iter().copied().collect();
        if distinct.iter().all(|&value| value == 0 || value == MILLION) {
            continue;
        }
        let agreed: usize =
            distinct.iter().map(|value| (value / MILLION).unsigned_abs().to_string().len()).sum();
        let is_free =
            |columns: &Range<usize>| found.iter().all(|other| other.columns.end != columns.end);
        let mut guess = fields.iter().filter(|columns| is_free(columns)).find_map(|columns| {
            let formula = formula_of_field(&trailers, columns, &formula, &expected)?;
            Some(TotalGuess {
                columns: columns.clone(),
                formula,
                is_proven: agreed >= MIN_AGREED_DIGITS,
            })
        });
        if guess.is_none()
            && let Some(columns) = find_digits(&trailers, &expected, agreed).filter(is_free)
        {
            guess = Some(TotalGuess { columns, formula, is_proven: agreed >= MIN_AGREED_DIGITS });
        }
        found.extend(guess);
    }
    without_overlaps(found, &layout.nodes[node].code_columns())
}

/// Returns nothing unless the node's lines come once under each parent, after other lines.
fn trailers_of<'a>(
    sample: &'a LineSample,
    kinds: &[usize],
    layout: &LayoutDraft,
    node: usize,
) -> Option<Vec<Trailer<'a>>> {
    let parent = layout.nodes[node].parent;
    let later_siblings = layout.nodes[node + 1..].iter().filter(|other| other.parent == parent);
    if later_siblings.count() > MAX_KINDS_AFTER_TRAILER {
        return None;
    }
    let mut trailers = Vec::new();
    for file in &sample.files {
        // The first line that the next trailer covers. Under a parent, that is the parent's line.
        let mut start = if parent.is_none() { Some(file.lines.start) } else { None };
        for index in file.lines.clone() {
            if Some(kinds[index]) == parent {
                // The parent before has had no such line, though a trailer is required.
                if start.replace(index).is_some() {
                    return None;
                }
            } else if kinds[index] == node {
                let covered = start.take()?..index + 1;
                start = if parent.is_none() { Some(index + 1) } else { None };
                if file.gap.is_none_or(|gap| gap <= covered.start || gap > index) {
                    trailers.push(Trailer { line: &sample.lines[index], covered });
                }
            }
        }
    }
    trailers.truncate(MAX_TRAILERS);
    Some(trailers).filter(|trailers| trailers.iter().any(|trailer| trailer.covered.len() > 2))
}

/// Each formula that a trailer may have, with its value for each of them in millionths.
fn formulas(
    sample: &LineSample,
    kinds: &[usize],
    layout: &LayoutDraft,
    node: usize,
    trailers: &[Trailer<'_>],
) -> Vec<(Formula, Vec<i128>)> {
    let parents: Vec<_> = layout.nodes.iter().map(|node| node.parent).collect();
    let is_covered = |other: &usize| {
        *other != node
            && Some(*other) != parents[node]
            && parents[node].is_none_or(|parent| is_within(&parents, *other, parent))
    };
    let sources: Vec<usize> = (0..layout.nodes.len()).filter(is_covered).collect();
    let add_up = |value_of: &dyn Fn(usize) -> Option<i128>| -> Option<Vec<i128>> {
        trailers.iter().map(|trailer| trailer.covered.clone().map(value_of).sum()).collect()
    };
    let count = |nodes: &[usize]| {
        add_up(&|index| Some(if nodes.contains(&kinds[index]) { MILLION } else { 0 }))
    };

    let mut formulas = Vec::new();
    for &source in &sources {
        for field in layout.nodes[source].fields.iter().filter(|field| !field.is_code) {
            let values = layout.nodes[source].values(&sample.lines, &field.columns);
            let Some(numbers) = parse_numbers(&values) else { continue };
            let mark = proven_marks(&numbers).pop_first();
            let sums = add_up(&|index| match sample.lines[index].value(&field.columns) {
                text if kinds[index] != source || text.is_empty() => Some(0),
                text => WrittenNumber::parse(text)?.millionths(mark),
            });
            // A value that a trailer repeats from one line is no sum.
            let is_sum = trailers.iter().any(|trailer| {
                kinds[trailer.covered.clone()].iter().filter(|&&kind| kind == source).count() > 1
            });
            if is_sum && let Some(sums) = sums {
                formulas.push((Formula::Sum(source, field.columns.clone()), sums));
            }
        }
    }
    for nodes in sources.iter().map(|&source| vec![source]).chain([sources.clone()]) {
        formulas.extend(count(&nodes).map(|counts| (Formula::Count(nodes), counts)));
    }
    formulas.extend(add_up(&|_| Some(MILLION)).map(|counts| (Formula::CountAll, counts)));
    formulas
}

/// The formula, or its hash, if this field of each trailer agrees with it.
fn formula_of_field(
    trailers: &[Trailer<'_>],
    columns: &Range<usize>,
    formula: &Formula,
    expected: &[i128],
) -> Option<Formula> {
    let values: Vec<_> = trailers.iter().map(|trailer| trailer.line.value(columns)).collect();
    let numbers = parse_numbers(&values)?;
    let mark = proven_marks(&numbers).pop_first();
    let stated: Vec<i128> =
        numbers.iter().map(|number| number.millionths(mark)).collect::<Option<_>>()?;
    if stated == expected {
        return Some(formula.clone());
    }
    let Formula::Sum(node, field) = formula else { return None };
    let modulus = MILLION.checked_mul(10i128.checked_pow(columns.len() as u32)?)?;
    let is_hash = columns.len() >= 6
        && stated.iter().zip(expected).all(|(stated, sum)| *stated == sum % modulus);
    is_hash.then(|| Formula::Hash(*node, field.clone()))
}

/// The columns of fixed-length trailers that hold the expected whole numbers, with the zeros before them.
fn find_digits(trailers: &[Trailer<'_>], expected: &[i128], agreed: usize) -> Option<Range<usize>> {
    let mut written = Vec::new();
    for (trailer, value) in trailers.iter().zip(expected) {
        let SampleLine::Text(line) = trailer.line else { return None };
        if value % MILLION != 0 {
            return None;
        }
        let whole = u128::try_from(value / MILLION).ok()?;
        let digits: Vec<char> = whole.to_string().chars().collect();
        written.push((line, digits));
    }
    let longest = written.iter().map(|(_, digits)| digits.len()).max()?;
    let shortest_line = written.iter().map(|(line, _)| line.len()).min()?;
    (longest..=shortest_line).find_map(|end| {
        let mut zeros = usize::MAX;
        for (line, digits) in &written {
            let before = line[..end].strip_suffix(&digits[..])?;
            zeros = zeros.min(
                digits.len()
                    + before.iter().rev().take_while(|&&character| character == '0').count(),
            );
        }
        let is_padded = zeros >= longest + 2;
        (zeros >= longest && (agreed >= MIN_DIGITS_TO_CUT || is_padded && agreed > 1))
            .then(|| end - zeros..end)
    })
}

/// The zeros before a total may be the last digits of the code or the total before it.
fn without_overlaps(mut totals: Vec<TotalGuess>, codes: &[Range<usize>]) -> Vec<TotalGuess> {
    totals.sort_by_key(|total| total.columns.end);
    let mut kept: Vec<TotalGuess> = Vec::new();
    for mut total in totals {
        let taken = codes.iter().chain(kept.last().map(|last| &last.columns));
        let start = taken
            .filter(|other| other.start < total.columns.end)
            .map(|other| other.end)
            .max()
            .unwrap_or(0);
        total.columns.start = total.columns.start.max(start);
        if !total.columns.is_empty() {
            kept.push(total);
        }
    }
    kept
}
