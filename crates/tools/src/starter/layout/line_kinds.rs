//! Finds the kinds of line in a sample, and the codes that tell them apart.
//!
//! A code is a place whose text foretells a line's shape: where it has digits, letters and blanks.
//! Each place is scored by how many bits it saves in writing down the shapes of all lines.

use std::collections::BTreeMap;
use std::ops::Range;

use super::SampleLine;

/// With more different texts, a place holds data.
const MAX_KINDS: usize = 64;
/// With more kinds, one code tells them all.
const MAX_KINDS_WITH_SECOND_CODES: usize = 10;
/// The most values that a second code has within one kind.
const MAX_SECOND_CODES: usize = 6;
/// Where in fixed-length text a code may begin, and how long it may be.
const MAX_CODE_START: usize = 24;
const MAX_CODE_WIDTH: usize = 8;
/// How many of the first cells of a row may hold a code, and how long it may be.
const MAX_CODE_CELL: usize = 3;
const MAX_CELL_CODE_LEN: usize = 16;
/// How many lines, and how much of each, the scores rest on. Rare kinds always take part.
const MAX_SCORED_LINES: usize = 300;
const MAX_SHAPE_LEN: usize = 250;
/// The bits that any code must save.
const MIN_SAVING: f64 = 4.0;
/// The further bits that a code must save if it does not begin the line.
const LATE_CODE_BITS: f64 = 40.0;
/// The further bits that a doubtful second code must save for each line.
const SECOND_CODE_BITS_PER_LINE: f64 = 3.0;
/// A smaller value makes a column more certain after fewer lines.
const PRIOR: f64 = 0.04;
/// The most lines that a short sample has.
const MAX_SHORT_SAMPLE: usize = 40;
/// How many columns must set a rare kind apart.
const MIN_TELLING_COLUMNS: usize = 3;

// The shapes of a character or a cell. They are numbers, since they index tables and bit masks.
const BLANK_SHAPE: usize = 0;
const DIGIT_SHAPE: usize = 1;
const LETTER_SHAPE: usize = 2;
const SIGN_SHAPE: usize = 3;
const LINE_END_SHAPE: usize = 4;
const SHAPES: usize = 5;

#[derive(Clone)]
pub struct MatchCode {
    pub columns: Range<usize>,
    pub text: String,
}

pub struct LineKind {
    /// A line must have all of them. A sample of one kind has none.
    pub codes: Vec<MatchCode>,
    /// The indexes of its lines.
    pub lines: Vec<usize>,
}

/// The kinds of line in the sample, in the order of their first lines.
pub fn find_kinds(lines: &[SampleLine]) -> Vec<LineKind> {
    let (fillers, others): (Vec<usize>, Vec<usize>) =
        (0..lines.len()).partition(|&index| lines[index].is_filler());
    let all = LineKind { codes: Vec::new(), lines: others };
    let mut kinds = Vec::new();
    let by_first_code = split(lines, all);
    let may_have_second_codes = (2..=MAX_KINDS_WITH_SECOND_CODES).contains(&by_first_code.len());
    for kind in by_first_code {
        kinds.extend(if may_have_second_codes { split(lines, kind) } else { vec![kind] });
    }
    for index in fillers {
        // The first characters are enough, and a line that is trimmed or padded has them too.
        let columns = 0..lines[index].len().min(4 * MAX_CODE_WIDTH);
        let text: String = lines[index].value(&columns).iter().collect();
        match kinds.iter_mut().find(|kind| kind.codes.first().is_some_and(|code| code.text == text))
        {
            Some(kind) => kind.lines.push(index),
            None => kinds
                .push(LineKind { codes: vec![MatchCode { columns, text }], lines: vec![index] }),
        }
    }
    kinds.retain(|kind| !kind.lines.is_empty());
    kinds.sort_by_key(|kind| kind.lines[0]);
    kinds
}

type Groups = BTreeMap<String, Vec<usize>>;

/// Divides a kind by the best further code, if there is one.
fn split(lines: &[SampleLine], kind: LineKind) -> Vec<LineKind> {
    let Some(&first) = kind.lines.first() else { return vec![kind] };
    let is_second = !kind.codes.is_empty();
    let places: Vec<Range<usize>> = match lines[first] {
        SampleLine::Cells(_) => (0..MAX_CODE_CELL).map(|cell| cell..cell + 1).collect(),
        SampleLine::Text(_) => (0..MAX_CODE_START)
            .flat_map(|start| (1..=MAX_CODE_WIDTH).map(move |width| start..start + width))
            .collect(),
    };
    let mut best: Option<(f64, Range<usize>, Groups)> = None;
    for columns in places {
        if kind
            .codes
            .iter()
            .any(|code| code.columns.start < columns.end && columns.start < code.columns.end)
        {
            continue;
        }
        let Some(groups) = group_by(lines, &kind.lines, &columns) else { continue };
        if is_second && !may_be_second_code(lines, &groups, &columns) {
            continue;
        }
        let saving = saving(lines, &groups, &columns, is_second);
        if saving > best.as_ref().map_or(MIN_SAVING, |(best, ..)| best + 0.01) {
            best = Some((saving, columns, groups));
        }
    }
    let best = best.map(|(_, columns, groups)| (columns, groups));
    let Some((mut columns, mut groups)) = best.or_else(|| rare_kinds(lines, &kind)) else {
        return vec![kind];
    };
    if let Some(narrower) = narrow(lines, &kind.lines, &columns, &groups) {
        (columns, groups) = narrower;
    }
    while let Some(wider) = widen(lines, &kind.lines, &columns, &groups) {
        columns.end += 1;
        groups = wider;
    }
    if are_names(lines, &columns, &groups) {
        return vec![kind];
    }
    let with_code = |(text, lines)| {
        let code = MatchCode { columns: columns.clone(), text };
        LineKind { codes: [&kind.codes[..], &[code]].concat(), lines }
    };
    groups.into_iter().map(with_code).collect()
}

/// A letter in a name foretells a line's shape too, if few names repeat. A code has few values, and is in no word.
fn may_be_second_code(lines: &[SampleLine], groups: &Groups, columns: &Range<usize>) -> bool {
    let before = columns.start.saturating_sub(1)..columns.start;
    let is_in_word = |group: &Vec<usize>| match &lines[group[0]] {
        line @ SampleLine::Text(_) => {
            line.written(&before).iter().any(|character| character.is_alphabetic())
        }
        SampleLine::Cells(_) => false,
    };
    groups.len() <= MAX_SECOND_CODES
        && groups.values().all(|group| group.len() >= 3 && !is_in_word(group))
}

/// The groups by the first column, where too little differs to save bits: in rows of a few cells, in a
/// short sample, or where only a header and a trailer stand out.
fn rare_kinds(lines: &[SampleLine], kind: &LineKind) -> Option<(Range<usize>, Groups)> {
    let columns = 0..1;
    let groups = group_by(lines, &kind.lines, &columns).filter(|_| kind.codes.is_empty())?;
    if matches!(lines[kind.lines[0]], SampleLine::Cells(_)) {
        let are_few = 2 * groups.len() <= lines.len() + 1;
        let are_apart = differ_in_width(lines, &groups) || telling_columns(lines, &groups) > 1;
        return if are_few && are_apart { Some((columns, groups)) } else { None };
    }
    let singles = groups.values().filter(|group| group.len() == 1).count();
    let has_one_main_kind = groups.len() - singles == 1 && singles <= 2;
    let is_short = lines.len() <= MAX_SHORT_SAMPLE && 2 * groups.len() <= lines.len() + 1;
    let are_apart = telling_columns(lines, &groups) >= MIN_TELLING_COLUMNS;
    if (has_one_main_kind || is_short) && are_apart { Some((columns, groups)) } else { None }
}

/// Whether the rows of some group are all shorter than those of another, apart from empty last cells.
fn differ_in_width(lines: &[SampleLine], groups: &Groups) -> bool {
    let width = |index: &usize| {
        (0..lines[*index].len()).rfind(|&cell| !lines[*index].value(&(cell..cell + 1)).is_empty())
    };
    let lowest_maximum = groups.values().map(|group| group.iter().map(width).max()).min();
    let highest_minimum = groups.values().map(|group| group.iter().map(width).min()).max();
    lowest_maximum < highest_minimum
}

/// For each column, a bit for each shape that some line has there.
type ShapeMasks = [u8; MAX_SHAPE_LEN];

fn shape_masks(lines: &[SampleLine], group: &[usize]) -> ShapeMasks {
    let mut masks = [0; MAX_SHAPE_LEN];
    for &index in group.iter().step_by(group.len().div_ceil(MAX_SCORED_LINES)) {
        for (column, mask) in masks.iter_mut().enumerate() {
            *mask |= 1 << shape_of(lines[index].written(&(column..column + 1)));
        }
    }
    masks
}

/// The most columns in which all lines of one group have a shape that no other line has.
fn telling_columns(lines: &[SampleLine], groups: &Groups) -> usize {
    let masks: Vec<_> = groups.values().map(|group| shape_masks(lines, group)).collect();
    let is_telling = |own: usize, column: usize| {
        let mask = masks[own][column];
        mask.is_power_of_two()
            && masks.iter().filter(|other| other[column] & mask != 0).count() == 1
    };
    let count = |own: usize| (0..MAX_SHAPE_LEN).filter(|&column| is_telling(own, column)).count();
    (0..masks.len()).map(count).max().unwrap_or(0)
}

/// Groups the lines by their text in `columns`. Returns nothing unless that is one of a few short words.
fn group_by(lines: &[SampleLine], indexes: &[usize], columns: &Range<usize>) -> Option<Groups> {
    let mut groups = Groups::new();
    for &index in indexes {
        let text = lines[index].written(columns);
        let word_len = text.iter().take_while(|&&character| character != ' ').count();
        let is_word = (1..=MAX_CELL_CODE_LEN).contains(&word_len)
            && text[word_len..].iter().all(|&character| character == ' ');
        if !is_word || groups.len() > MAX_KINDS {
            return None;
        }
        groups.entry(text[..word_len].iter().collect()).or_default().push(index);
    }
    if groups.len() > 1 { Some(groups) } else { None }
}

/// Whether the codes are the first letters of longer words, on lines that are otherwise alike.
fn are_names(lines: &[SampleLine], columns: &Range<usize>, groups: &Groups) -> bool {
    let repeated = groups.values().filter(|group| group.len() > 1);
    let masks: Vec<_> = repeated.map(|group| shape_masks(lines, group)).collect();
    let goes_on = |group: &Vec<usize>| {
        lines[group[0]]
            .written(&(columns.end..columns.end + 1))
            .iter()
            .any(|character| character.is_alphabetic())
    };
    let are_alike = masks
        .iter()
        .all(|one| masks.iter().all(|other| !differ_in_digits(one, other, columns.end)));
    columns.len() > 2 && masks.len() > 1 && are_alike && groups.values().any(goes_on)
}

/// Whether `one` always has digits in several columns from `start` on where `other` never has.
fn differ_in_digits(one: &ShapeMasks, other: &ShapeMasks, start: usize) -> bool {
    let digit = 1 << DIGIT_SHAPE;
    (start..MAX_SHAPE_LEN)
        .filter(|&column| one[column] == digit && other[column] & digit == 0)
        .count()
        > 1
}

/// The shortest start of a code, if its rest only tells lines apart that have their digits in the same columns.
///
/// That rest is data, such as the first letter of a few names.
fn narrow(
    lines: &[SampleLine],
    indexes: &[usize],
    columns: &Range<usize>,
    groups: &Groups,
) -> Option<(Range<usize>, Groups)> {
    let masks: Vec<_> =
        groups.iter().map(|(code, group)| (code, shape_masks(lines, group))).collect();
    (1..columns.len()).find_map(|width| {
        let start_of = |code: &str| code.chars().take(width).collect::<String>();
        for (code, one) in &masks {
            if masks.iter().any(|(other_code, other)| {
                start_of(code) == start_of(other_code) && differ_in_digits(one, other, columns.end)
            }) {
                return None;
            }
        }
        let narrower = columns.start..columns.start + width;
        let fewer =
            group_by(lines, indexes, &narrower).filter(|fewer| fewer.len() < groups.len())?;
        Some((narrower, fewer))
    })
}

/// The groups of a code that is one character wider, if that character belongs to the code.
fn widen(
    lines: &[SampleLine],
    indexes: &[usize],
    columns: &Range<usize>,
    groups: &Groups,
) -> Option<Groups> {
    if columns.len() >= MAX_CODE_WIDTH || matches!(lines[indexes[0]], SampleLine::Cells(_)) {
        return None;
    }
    let wider = group_by(lines, indexes, &(columns.start..columns.end + 1))
        .filter(|wider| wider.len() == groups.len())?;
    let at = |index: usize, column: usize| {
        lines[index].written(&(column..column + 1)).first().copied().unwrap_or(' ')
    };
    let firsts = || groups.values().map(|group| group[0]);
    let are_letters = firsts().all(|index| {
        at(index, columns.end - 1).is_alphabetic() && at(index, columns.end).is_alphabetic()
    });
    let are_digits = firsts().all(|index| at(index, columns.end).is_ascii_digit());
    // If some line has no digit after this one, this one does not begin a number.
    let ends_digits = groups.values().any(|group| {
        group.len() > 2 && group.iter().any(|&index| !at(index, columns.end + 1).is_ascii_digit())
    });
    let is_repeated = groups.values().any(|group| group.len() > 2);
    let belongs_to_code = is_repeated && are_letters || are_digits && ends_digits;
    if belongs_to_code { Some(wider) } else { None }
}

/// How many bits it saves, in writing down the shapes of the lines, to know their codes.
fn saving(lines: &[SampleLine], groups: &Groups, columns: &Range<usize>, is_second: bool) -> f64 {
    let total: usize = groups.values().map(Vec::len).sum();
    let step = total.div_ceil(MAX_SCORED_LINES);
    let shapes_of = |group: &Vec<usize>| {
        group.iter().step_by(step).map(|&index| shape(&lines[index])).collect()
    };
    let shapes: Vec<Vec<Vec<usize>>> = groups.values().map(shapes_of).collect();
    let count: usize = shapes.iter().map(Vec::len).sum();
    let together = shape_bits(shapes.iter().flatten());
    let apart: f64 = shapes.iter().map(|group| shape_bits(group.iter())).sum();
    // The first letter of a name foretells that name's length, which is worth less than the letter.
    let code_bits: f64 = shapes
        .iter()
        .map(|group| group.len() as f64 * (count as f64 / group.len() as f64).log2())
        .sum();
    let mut cost = 0.6 * code_bits + 2.0 * groups.len() as f64;
    if columns.start > 0 {
        cost += LATE_CODE_BITS + 0.2 * (together - apart).max(0.0);
    }
    if is_second
        && (together - apart < cost || telling_columns(lines, groups) < 4 * MIN_TELLING_COLUMNS)
    {
        cost += SECOND_CODE_BITS_PER_LINE * count as f64;
    }
    together - apart - cost
}

/// The shape of each character or cell, and then [`LINE_END_SHAPE`].
fn shape(line: &SampleLine) -> Vec<usize> {
    let len = line.len().min(MAX_SHAPE_LEN);
    (0..len)
        .map(|column| shape_of(line.written(&(column..column + 1))))
        .chain([LINE_END_SHAPE])
        .collect()
}

fn shape_of(text: &[char]) -> usize {
    match text {
        [] | [' '] => BLANK_SHAPE,
        _ if text.iter().all(char::is_ascii_digit) => DIGIT_SHAPE,
        _ if text.iter().any(|character| character.is_alphabetic()) => LETTER_SHAPE,
        _ => SIGN_SHAPE,
    }
}

/// The bits for these shapes, if each column's is foretold from the one before it and from the earlier lines.
///
/// A group's first line is foretold only by its own runs, so that a rare kind does not cost more for being long.
fn shape_bits<'a>(shapes: impl Iterator<Item = &'a Vec<usize>>) -> f64 {
    let mut counts = vec![[[0.0; SHAPES]; SHAPES]; MAX_SHAPE_LEN + 1];
    let mut bits = 0.0;
    for shape in shapes {
        let mut previous = LINE_END_SHAPE;
        for (seen, &next) in counts.iter_mut().zip(shape) {
            let seen = &mut seen[previous];
            let prior = if next == previous { 4.0 * PRIOR * SHAPES as f64 } else { PRIOR };
            let all: f64 = seen.iter().sum::<f64>() + PRIOR * (5 * SHAPES - 1) as f64;
            bits += (all / (seen[next] + prior)).log2();
            seen[next] += 1.0;
            previous = next;
        }
    }
    bits
}
