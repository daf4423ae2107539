//! Cuts fixed-length lines of one kind into fields.
//!
//! The best cut is the one under which the lines can be written down in the fewest bits. A stretch
//! of columns is cheap if it holds one kind of value, as `field_bits` reckons it, and each field
//! costs a few bits of its own. Dynamic programming finds the cheapest sequence.

use std::collections::BTreeSet;
use std::ops::Range;

use super::dates;
use super::field_bits::{Block, BlockRows, ValueKind};

/// No field is wider, apart from its blanks.
const MAX_WIDTH: usize = 128;
/// How many lines of one kind are looked at, and how many characters of them.
const MAX_LINES: usize = 256;
const MAX_CHARACTERS: usize = 60_000;
/// How many characters are looked at of all kinds together.
const MAX_CHARACTERS_IN_ALL: usize = 160_000;

/// The fields in `columns` of these lines, without gaps. The sample has `kind_count` kinds.
pub fn find_fields(
    lines: &[&[char]],
    columns: Range<usize>,
    kind_count: usize,
) -> Vec<Range<usize>> {
    let characters = MAX_CHARACTERS.min(MAX_CHARACTERS_IN_ALL / kind_count);
    let count = (characters / columns.len().max(1)).clamp(8, MAX_LINES);
    // Lines that follow each other show which numbers count up.
    let (head, tail) = lines.split_at(lines.len().min(count / 2));
    let chosen = head.iter().chain(&tail[tail.len().saturating_sub(count / 2)..]);
    let pad = |line: &&[char]| {
        columns.clone().map(|column| line.get(column).copied().unwrap_or(' ')).collect()
    };
    let rows: Vec<Vec<char>> = chosen.map(pad).collect();

    let mut fields = Vec::new();
    for (field, kind) in cheapest_cut(&Block::new(&rows, BlockRows::Lines)) {
        let distinct: BTreeSet<Vec<char>> =
            rows.iter().map(|row| row[field.clone()].to_vec()).collect();
        if kind == ValueKind::FewValues {
            // A customer's number and name repeat together, and only their shapes tell them apart.
            let distinct: Vec<_> = distinct.into_iter().collect();
            let parts = cheapest_cut(&Block::new(&distinct, BlockRows::DistinctValues));
            fields.extend(
                parts.into_iter().map(|(part, _)| field.start + part.start..field.start + part.end),
            );
        } else {
            fields.push(field);
        }
    }
    let joined = join_parts(&rows, join_dates(&rows, fields));
    joined.into_iter().map(|field| columns.start + field.start..columns.start + field.end).collect()
}

/// The cheapest way to cut all columns before some column.
#[derive(Clone, Copy)]
struct BestCut {
    bits: f64,
    /// Where its last field begins, and what that field holds.
    start: usize,
    kind: ValueKind,
}

fn cheapest_cut(block: &Block<'_>) -> Vec<(Range<usize>, ValueKind)> {
    let width = block.width();
    let unreached = BestCut { bits: f64::INFINITY, start: 0, kind: ValueKind::Text };
    let mut best = vec![unreached; width + 1];
    best[0].bits = 0.0;
    for start in 0..width {
        let before = best[start].bits + block.cut_bits(start);
        let mut may_repeat = true;
        for (end, best) in best.iter_mut().enumerate().skip(start + 1) {
            if end - start > MAX_WIDTH && !block.is_blank(end - 1) {
                break;
            }
            // A field does not end among blank columns, since it costs nothing to take them too.
            if end < width
                && block.is_blank(end - 1)
                && block.is_blank(end)
                && !block.has_padded_number_at(end)
            {
                continue;
            }
            let (bits, kind) = block.field_bits(start..end, &mut may_repeat);
            if before + bits < best.bits {
                *best = BestCut { bits: before + bits, start, kind };
            }
        }
    }
    let mut fields = Vec::new();
    let mut end = width;
    while end > 0 {
        let BestCut { start, kind, .. } = best[end];
        fields.push((start..end, kind));
        end = start;
    }
    fields.reverse();
    fields
}

/// Joins the days, months and years of dates that have few different values.
fn join_dates(rows: &[Vec<char>], fields: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for field in fields {
        let first_part = joined.iter().rposition(|part| part.start + "YYYYMMDD".len() == field.end);
        let fits = |picture: &str, start: usize| {
            rows.iter().all(|row| dates::parse(&row[start..field.end], picture).is_some())
        };
        let is_date_from =
            |start: usize| dates::COMPACT_DATES.iter().any(|picture| fits(picture, start));
        if let Some(first) = first_part
            && is_date_from(joined[first].start)
        {
            joined.truncate(first + 1);
            joined[first].end = field.end;
        } else {
            joined.push(field);
        }
    }
    joined
}

/// Joins neighbours that are plainly one value, although they are cheaper apart.
///
/// That happens where a few names share their first word, for example.
fn join_parts(rows: &[Vec<char>], fields: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for field in fields {
        match joined.last_mut() {
            Some(last)
                if is_joint(rows, field.start)
                    || is_joint(rows, field.start - 1)
                    || continues(rows, last, &field)
                    || is_in_number(rows, field.start) =>
            {
                last.end = field.end
            }
            _ => joined.push(field),
        }
    }
    joined
}

/// Whether every line has a sign in this column that joins two parts, as in `AB-1234`.
fn is_joint(rows: &[Vec<char>], column: usize) -> bool {
    rows.iter().all(|row| match row.get(column.wrapping_sub(1)..column + 2) {
        Some(&[before, '-' | '/' | '_' | '.' | ':', after]) => {
            before.is_alphanumeric() && after.is_alphanumeric()
        }
        _ => false,
    })
}

/// Whether the columns `next` have only the rest of the texts that begin in `text`.
fn continues(rows: &[Vec<char>], text: &Range<usize>, next: &Range<usize>) -> bool {
    let has_letters = |columns: &Range<usize>| {
        rows.iter()
            .any(|row| row[columns.clone()].iter().any(|character| character.is_alphabetic()))
    };
    let is_filled = |row: &Vec<char>| row[next.clone()].iter().any(|&character| character != ' ');
    if !has_letters(text) {
        return false;
    }
    if !rows.iter().any(is_filled) {
        return true;
    }
    let has_ended = |row: &&Vec<char>| row[..text.end].ends_with(&[' ', ' ']);
    let mut ended = rows.iter().filter(has_ended).peekable();
    let has_short_texts = ended.peek().is_some();
    let is_indented = |row: &Vec<char>| row[next.start] == ' ' && is_filled(row);
    has_letters(next) && !ended.any(is_filled) && (has_short_texts || rows.iter().any(is_indented))
}

/// Whether the digits before this column are only the first of those numbers that need more room.
fn is_in_number(rows: &[Vec<char>], column: usize) -> bool {
    let pairs = || rows.iter().map(|row| (row[column - 1], row[column]));
    let fits = |pair: (char, char)| matches!(pair, (' ', ' ' | '1'..='9') | ('0'..='9', '0'..='9'));
    pairs().all(fits)
        && pairs().any(|pair| pair == (' ', ' '))
        && pairs().any(|(before, _)| before != ' ')
}
