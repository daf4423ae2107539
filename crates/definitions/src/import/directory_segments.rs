//! Reads the segments and the code lists of a UN/EDIFACT directory.

use std::collections::BTreeMap;

use regex::Captures;

use super::pattern::{Pattern, pattern};
use super::toml_text::{inline_table, list, string};

/// UNS is a service segment, which most directories do not define.
const UNS: &str = r#"
[segments.UNS]
name = "Section control"
01 = { element = "0081", name = "Section identification", required = true, format = "a1", codes = ["D", "S"] }
"#;

/// The data elements of a date, and of the code of its format.
const DATE_ELEMENT: &str = "2380";
const DATE_FORMAT_ELEMENT: &str = "2379";

/// A code begins left of this column, and its description right of it.
const CODE_MARGIN: usize = 10;

/// The entries of a file stand between horizontal rules.
static RULE: Pattern = pattern!(r"(?m)^\s*[-─]{40,}\s*$");
static CODE_LIST_HEAD: Pattern = pattern!(r"(?m)^[ +*#|X-]{0,8}(\d{4}) +\S");
static CODE: Pattern = pattern!(r"^(?:[+*#|X-]{1,3} )? *([A-Z0-9]{1,8}) +\S");
static SEGMENT_HEAD: Pattern =
    pattern!(r"(?m)^[ +*#|X-]{0,8} ([A-Z]{3}) +(\S.*)\n(?:.*\n){0,3}.*Function");
/// [`ElementRow::new`] names its groups.
static ELEMENT_ROW: Pattern = pattern!(
    r"(?m)^(\d{3})?[ +*#|X-]{1,8}(C\d{3}|\d{4})( +)(\S(?:.*\n){0,2}?.*?) +([MC])(?: +(\d+))?(?: +((?:an|a|n)(?:\.\.)?\d+))?(?: +\d(?:,\d+)*)? *$"
);

/// An element or a component, as a segment's entry lists it. What it does not state is empty.
#[derive(Clone, Copy)]
struct ElementRow<'a> {
    has_position: bool,
    id: &'a str,
    /// Whether its name is indented, as that of a component is.
    is_indented: bool,
    name: &'a str,
    is_mandatory: bool,
    repeats: &'a str,
    format: &'a str,
}

impl<'a> ElementRow<'a> {
    fn new(found: Captures<'a>) -> Self {
        let group = |index| found.get(index).map_or("", |group| group.as_str());
        Self {
            has_position: !group(1).is_empty(),
            id: group(2),
            is_indented: group(3).len() > 1,
            name: group(4),
            is_mandatory: group(5) == "M",
            repeats: group(6),
            format: group(7),
        }
    }
}

/// The text of the schema file that defines all segments and elements.
pub(super) fn definitions(segments: &str, code_lists: &str) -> String {
    let mut out = format!("standard = \"edifact\"\n{UNS}");
    let mut elements = BTreeMap::new();
    for entry in RULE.split(segments) {
        let Some(head) = SEGMENT_HEAD.captures(entry) else { continue };
        let tag = &head[1];
        if tag == "UNS" {
            continue;
        }
        let rows: Vec<_> = ELEMENT_ROW.captures_iter(entry).map(ElementRow::new).collect();
        out += &format!("\n[segments.{tag}]\nname = {}\n", string(&sentence_case(&head[2])));
        out += &element_tables(&rows);
        for row in rows {
            elements.entry(row.id).or_insert(row);
        }
    }

    let codes = codes_by_element(code_lists);
    out += "\n[elements]\n";
    for (id, row) in elements {
        let members = [
            ("name", string(&sentence_case(row.name))),
            ("format", string(row.format)),
            ("codes", list(codes.get(id).into_iter().flatten().copied())),
        ];
        out += &inline_table(id, &members);
    }
    out
}

/// A line for each element and component of one segment.
fn element_tables(rows: &[ElementRow<'_>]) -> String {
    // Old releases do not number their elements.
    let has_positions = rows.iter().any(|row| row.has_position);
    let mut out = String::new();
    let mut element = 0;
    let mut component = 0;
    for (index, row) in rows.iter().enumerate() {
        let is_element = if has_positions { row.has_position } else { !row.is_indented };
        let key = if is_element {
            element += 1;
            component = 0;
            format!("{element:02}")
        } else {
            component += 1;
            format!("{element:02}_{component}")
        };
        let is_dated = !is_element
            && row.id == DATE_ELEMENT
            && rows.get(index + 1).is_some_and(|next| next.id == DATE_FORMAT_ELEMENT);
        let dated_by =
            if is_dated { format!("{element:02}_{}", component + 1) } else { String::new() };
        let repeats = if row.repeats == "1" { "" } else { row.repeats };
        let members = [
            ("element", string(row.id)),
            ("required", row.is_mandatory.to_string()),
            ("repeats", repeats.into()),
            ("dated_by", string(&dated_by)),
        ];
        out += &inline_table(&key, &members);
    }
    out
}

fn codes_by_element(text: &str) -> BTreeMap<String, Vec<&str>> {
    let indent = |line: &str| line.chars().take_while(|c| " +*#|".contains(*c)).count();
    let mut lists: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for entry in RULE.split(text) {
        let Some(head) = CODE_LIST_HEAD.captures(entry) else { continue };
        let Some((_, rest)) = entry.split_once("Repr:") else { continue };
        let codes = lists.entry(head[1].into()).or_default();
        let lines: Vec<_> = rest.lines().skip(1).filter(|line| !line.trim().is_empty()).collect();
        for (index, line) in lines.iter().enumerate() {
            let Some(code) = CODE.captures(line).and_then(|found| found.get(1)) else { continue };
            // A code has its description under it, further in than the text of any note.
            let mut next_lines = lines[index + 1..].iter().take(4);
            if code.start() < CODE_MARGIN && next_lines.any(|line| indent(line) > CODE_MARGIN) {
                codes.push(code.as_str());
            }
        }
    }
    lists
}

/// A name on one line. One that is all in capitals keeps only its first.
fn sentence_case(name: &str) -> String {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    if name.chars().any(char::is_lowercase) {
        return name;
    }
    name.chars().take(1).chain(name.to_lowercase().chars().skip(1)).collect()
}
