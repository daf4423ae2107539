//! Finds a record's values in its raw text. The parsers keep no place for each value, which would slow every conversion.

use std::collections::{HashMap, VecDeque};

use recordmill_core::Span;
use recordmill_definitions::idoc::PREFIX_LEN;
use recordmill_settings::{FieldType, Settings, Widths};
use regex::Regex;

use crate::Attempt;
use crate::tree::{Role, Row, fields};
use recordmill_core::Format;
use recordmill_engine::read::OpenedInput;

/// How far a value, or a layout's line, may stand from the one before it.
const FARTHEST: usize = 4096;
const MOST_SKIPPED_LINES: usize = 100;

/// `part` says which loop of the message in `raw` the rows are, if they are one.
pub fn link(rows: &mut [Row], raw: &str, input: &OpenedInput, part: u64) -> Attempt<()> {
    let (settings, is_xml) = (&input.rules.settings, raw.trim_start().starts_with('<'));
    if input.format == Some(Format::Idoc) && part == 0 {
        rows.iter_mut().filter(|row| row.key != "type").for_each(|row| row.is_outside = false);
    }
    let Some(start) = start_of_loop(rows, raw, part)? else { return Ok(()) };
    match input.format {
        Some(Format::Json | Format::Custom) => in_json(rows, raw)?,
        Some(Format::Xml | Format::Idoc) if is_xml => {
            in_xml(rows, raw, start, input.format == Some(Format::Xml))?
        }
        Some(Format::Csv | Format::Fixed | Format::Excel | Format::Bwa)
            if !settings.nodes.is_empty() =>
        {
            by_layout(rows, raw, settings, input.delimiter.filter(|_| !input.rules.has_widths()))
        }
        Some(Format::Csv | Format::Excel) => {
            by_column(rows, &cells(raw, input.delimiter.unwrap_or(','), quote(settings)))
        }
        format => in_order(rows, raw, start, format),
    }
    Ok(())
}

fn start_of_loop(rows: &[Row], raw: &str, part: u64) -> Attempt<Option<usize>> {
    let Some(first) =
        rows.iter().find(|row| row.role == Role::Segment && !row.is_outside).filter(|_| part > 0)
    else {
        return Ok(Some(0));
    };
    let terminator =
        raw.trim_end().chars().next_back().filter(|sign| !sign.is_alphanumeric()).unwrap_or('\n');
    let opening = Regex::new(&format!(
        r"(?:\n|{}\s*)(<?{})\b",
        regex::escape(&terminator.to_string()),
        regex::escape(&first.key)
    ))?;
    Ok(opening
        .captures_iter(raw)
        .nth(part as usize - 1)
        .and_then(|found| found.get(1))
        .map(|tag| tag.start()))
}

/// For types whose values stand one after the other, with only delimiters and padding between them.
fn in_order(rows: &mut [Row], raw: &str, mut at: usize, format: Option<Format>) {
    let has_tags =
        matches!(format, Some(Format::Edifact | Format::X12 | Format::Idoc | Format::Bwa));
    let (first, mut after_tag) = (at, HashMap::<String, usize>::new());
    for row in rows.iter_mut().filter(|row| !row.is_outside) {
        // An IDoc's segment may stand far from its parent, so each tag goes on from its own last place.
        if row.role == Role::Segment && format == Some(Format::Idoc) {
            let from = after_tag.entry(row.key.clone()).or_insert(first);
            let find = |tag: &str| raw[*from..].find(tag).map(|offset| *from + offset);
            if let Some(start) = find(&format!("{} ", row.key)).or_else(|| find(&row.key)) {
                (at, *from) = (start, start + row.key.len());
            }
        }
        let wanted = match row.role {
            Role::Segment if has_tags => &row.key,
            Role::Text => &row.value,
            _ => continue,
        };
        let starts = || raw[at..].char_indices().take(FARTHEST).map(|(offset, _)| at + offset);
        let found = |start: usize| Some(start..start + loose_len(&raw[start..], wanted)?);
        let begins_word =
            |&start: &usize| start == at || !raw[..start].ends_with(char::is_alphanumeric);
        row.span =
            starts().filter(begins_word).find_map(found).or_else(|| starts().find_map(found));
        at = match &row.span {
            Some(span) if row.role == Role::Segment && format == Some(Format::Idoc) => raw
                [span.start..]
                .char_indices()
                .nth(PREFIX_LEN)
                .map_or(raw.len(), |(len, _)| span.start + len),
            Some(span) => span.end,
            None => at,
        };
    }
}

/// How much of `raw` spells `value`, if line breaks may stand in it, and a release sign before each other sign.
fn loose_len(raw: &str, value: &str) -> Option<usize> {
    let mut rest = raw.strip_prefix(value.chars().next()?)?;
    for wanted in value.chars().skip(1) {
        let unwrapped = if matches!(wanted, '\r' | '\n') {
            rest
        } else {
            rest.trim_start_matches(['\r', '\n'])
        };
        let released = unwrapped.strip_prefix(|sign: char| {
            sign.is_ascii_punctuation()
                && !wanted.is_alphanumeric()
                && (sign != wanted || sign == '?')
        });
        rest = released
            .and_then(|rest| rest.strip_prefix(wanted))
            .or(unwrapped.strip_prefix(wanted))?;
    }
    Some(raw.len() - rest.len())
}

fn in_json(rows: &mut [Row], raw: &str) -> Attempt<()> {
    let token = Regex::new(r#"("(?:[^"\\]|\\.)*"|[-+.\w]+)(\s*:)?"#)?;
    let mut values = token
        .captures_iter(raw)
        .filter(|found| found.get(2).is_none())
        .filter_map(|found| found.get(1));
    for row in rows.iter_mut().filter(|row| row.is_value()) {
        let is_it = |text: &str| {
            if row.role == Role::Text {
                serde_json::from_str::<String>(text).is_ok_and(|text| text == row.value)
            } else {
                text == row.value
            }
        };
        row.span = values.find(|found| is_it(found.as_str())).map(|found| found.range());
    }
    Ok(())
}

/// Each row takes the next element or attribute of its name. One with its very text comes first, since repeated elements are grouped.
fn in_xml(rows: &mut [Row], raw: &str, start: usize, is_root_hidden: bool) -> Attempt<()> {
    let element = Regex::new(
        r#"(?s)<!--.*?-->|<([^\s/>!?]+)((?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(?:/>|>((?:<!\[CDATA\[.*?\]\]>|[^<])*))"#,
    )?;
    let attribute = Regex::new(r#"([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')"#)?;
    let (mut places, mut texts) = (HashMap::<String, VecDeque<(Span, Span)>>::new(), Vec::new());
    let shifted = |span: Span, by: usize| span.start + by..span.end + by;
    for found in element.captures_iter(&raw[start..]) {
        let (Some(name), Some(attributes)) = (found.get(1), found.get(2)) else { continue };
        let text =
            shifted(found.get(3).filter(|text| !text.is_empty()).unwrap_or(name).range(), start);
        if is_root_hidden && texts.is_empty() {
            texts.push(text);
        } else {
            places
                .entry(name.as_str().into())
                .or_default()
                .push_back((shifted(name.range(), start), text));
        }
        for pair in attribute.captures_iter(attributes.as_str()) {
            let value = shifted(
                pair.get(2).or(pair.get(3)).map_or(0..0, |value| value.range()),
                start + attributes.start(),
            );
            places.entry(format!("@{}", &pair[1])).or_default().push_back((value.clone(), value));
        }
    }
    // The name and the text of each open element.
    let mut open = vec![(String::new(), texts.pop())];
    for at in 0..rows.len() {
        let (is_list, row) = (
            rows.get(at + 1).is_some_and(|next| next.key == "[1]" && next.depth > rows[at].depth),
            &mut rows[at],
        );
        open.truncate(row.depth + 1);
        let (parent, own_text) = open.last().cloned().unwrap_or_default();
        let name = if row.key.starts_with('[') { parent } else { row.key.clone() };
        let place = places.get_mut(&name).filter(|_| !is_list && !row.is_outside).and_then(|own| {
            own.remove(
                own.iter()
                    .take(FARTHEST)
                    .position(|place| row.is_value() && raw[place.1.clone()] == row.value)
                    .unwrap_or(0),
            )
        });
        row.span = if matches!(name.as_str(), "#text" | "") {
            own_text
        } else {
            place.clone().map(|(name, text)| if row.is_value() { text } else { name })
        };
        open.push((name, place.map(|place| place.1)));
    }
    Ok(())
}

fn quote(settings: &Settings) -> Option<char> {
    settings.input.quote.map_or(Some('"'), |quote| quote.0)
}

/// The cells of each row that is not empty.
fn cells(raw: &str, delimiter: char, quote: Option<char>) -> Vec<Vec<Span>> {
    let (mut rows, mut row, mut start, mut is_quoted) = (Vec::new(), Vec::<Span>::new(), 0, false);
    for (at, sign) in raw.char_indices().chain([(raw.len(), '\n')]) {
        if Some(sign) == quote && raw[start..].trim_start_matches(' ').starts_with(sign) {
            is_quoted = !is_quoted;
        }
        let ends_row = matches!(sign, '\r' | '\n');
        if is_quoted || !ends_row && sign != delimiter {
            continue;
        }
        row.push(std::mem::replace(&mut start, at + sign.len_utf8())..at);
        if ends_row {
            rows.push(std::mem::take(&mut row));
        }
    }
    rows.retain(|row| row.iter().any(|cell| !raw[cell.clone()].trim().is_empty()));
    rows
}

fn by_column(rows: &mut [Row], cells: &[Vec<Span>]) {
    for (row, cells) in rows
        .chunk_by_mut(|a, b| a.is_value() == b.is_value())
        .filter(|run| run[0].is_value())
        .zip(cells)
    {
        row.iter_mut().zip(cells).for_each(|(value, cell)| value.span = Some(cell.clone()));
    }
}

/// Each node takes the next line that has its text fields.
fn by_layout(rows: &mut [Row], raw: &str, settings: &Settings, delimiter: Option<char>) {
    let advance = |start: usize, end: usize, width: usize| match settings.input.widths {
        Widths::Bytes => raw.floor_char_boundary(end.min(start + width)),
        Widths::Characters => {
            raw[start..end].char_indices().nth(width).map_or(end, |(len, _)| start + len)
        }
    };
    let mut lines = cells(raw, delimiter.unwrap_or('\n'), delimiter.and(quote(settings)));
    if let Some(len) = settings.input.record_length.filter(|_| lines.len() == 1) {
        let starts: Vec<_> = std::iter::successors(Some(0), |&start| {
            (start < raw.len()).then(|| advance(start, raw.len(), (len.get() as usize).max(4)))
        })
        .collect();
        lines = starts.windows(2).map(|pair| std::iter::once(pair[0]..pair[1]).collect()).collect();
    }
    let (mut next, bare) = (0, |text: &str| text.replace('"', "").trim().to_owned());
    for at in 0..rows.len() {
        if rows[at].role != Role::Segment || rows[at].is_outside {
            continue;
        }
        let nodes = settings
            .nodes
            .iter()
            .filter(|node| *node.tag.as_ref().unwrap_or(node.name.get_ref()) == rows[at].key);
        let tried = lines
            .iter()
            .enumerate()
            .skip(next)
            .take(MOST_SKIPPED_LINES)
            .flat_map(|line| nodes.clone().map(move |node| (line, node)));
        let found = tried.into_iter().find_map(|((number, line), node)| {
            let mut start = line[0].start;
            let mut cut = |width: Option<std::num::NonZeroU32>| {
                let end = width
                    .map_or(line[0].end, |width| advance(start, line[0].end, width.get() as usize));
                std::mem::replace(&mut start, end)..end
            };
            let cells = if delimiter.is_some() {
                line.clone()
            } else {
                node.fields.iter().map(|field| cut(field.get_ref().width)).collect()
            };
            let span = |value: &Row| {
                let (index, field) = node
                    .fields
                    .iter()
                    .map(|field| field.get_ref())
                    .enumerate()
                    .find(|(_, field)| field.name == value.key)?;
                let (is_loose, is_same) =
                    (field.kind != FieldType::Text || field.rest, |cell: &&Span| {
                        bare(&raw[(*cell).clone()]).replace(',', ".")
                            == bare(&value.value).replace(',', ".")
                    });
                // Under a header, the order of the fields is not that of the columns.
                let is_named = settings.input.header == Some(true);
                let cell = cells
                    .get(index)
                    .filter(|cell| is_same(cell) || is_loose && !is_named)
                    .or(cells.iter().find(is_same).filter(|_| is_named));
                (cell.is_some() || is_loose).then(|| cell.cloned())
            };
            Some((number, rows[fields(rows, at)].iter().map(span).collect::<Option<Vec<_>>>()?))
        });
        let Some((number, spans)) = found else { continue };
        rows[at + 1..].iter_mut().zip(spans).for_each(|(value, span)| value.span = span);
        next = number + 1;
    }
}
