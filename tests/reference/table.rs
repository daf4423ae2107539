//! Delimited text by the `csv` crate, and fixed-length text by counting characters.

use recordmill::{Format, Profile};
use serde_json::{Map, Value, json};

use super::{Outcome, read_every_way};

const MARKS_BEFORE_LINE: [char; 3] = ['\u{FEFF}', '\x1A', '\x0C'];

fn is_blank(line: &str) -> bool {
    line.bytes().all(|byte| byte.is_ascii_whitespace() || byte == 0x1A || byte == 0)
}

pub fn is_padding(character: char) -> bool {
    character.is_ascii_whitespace() || "\0\u{A0}\u{3000}".contains(character)
}

pub fn unpadded(text: &str) -> &str {
    text.trim_matches(is_padding)
}

/// Rows without faults are those of the `csv` crate.
pub fn check_csv(text: &str, delimiter: u8, windows: &[usize]) -> Outcome {
    // Windows must not change how escapes are detected. That crate is compared without them.
    let profile = Profile::new().format(Format::Csv).delimiter(delimiter.into()).header(false);
    read_every_way(text.as_bytes(), &profile, windows).unwrap();
    let profile = Profile::parse("input.escape = ''\ndiagnostics.'input.empty' = 'off'").unwrap();
    let profile = profile.format(Format::Csv).delimiter(delimiter.into()).header(false);
    let outcome =
        read_every_way(text.as_bytes(), &profile.encoding("utf-8").unwrap(), windows).unwrap();
    // Blanks after a closing quote, `sep=` and DOS's end mark mean nothing to that crate.
    let comparable = !text.contains("\" ")
        && !text.to_lowercase().contains("sep=")
        && !text.contains(['\x1A', '\0', '\u{FEFF}']);
    if outcome.is_clean() && comparable {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let object = |row: csv::StringRecord| -> Value {
            row.iter().enumerate().map(|(index, cell)| (format!("c{}", index + 1), cell)).collect()
        };
        let rows =
            reader.into_records().map(Result::unwrap).filter(|row| !row.iter().all(is_blank));
        let mut expected: Vec<_> = rows.map(object).collect();
        let mut found = outcome.records();
        // A delimiter at the end of each row adds no column.
        let ends_a_row = |line: &&str| line.trim_end_matches(' ').ends_with(char::from(delimiter));
        if text.split(['\r', '\n']).filter(ends_a_row).count() > 1 {
            found.iter_mut().chain(&mut expected).for_each(drop_blank_end);
        }
        assert_eq!(found, expected);
    }
    outcome
}

fn drop_blank_end(row: &mut Value) {
    let row = row.as_object_mut().unwrap();
    while row[&format!("c{}", row.len())].as_str().is_some_and(is_blank) {
        row.remove(&format!("c{}", row.len()));
    }
}

pub fn check_fixed(text: &str, widths: &[usize], windows: &[usize]) {
    let field =
        |(index, width): (usize, &usize)| format!("{{ name = 'f{index}', width = {width} }}");
    let fields: Vec<_> = widths.iter().enumerate().map(field).collect();
    let profile = format!(
        "input.encoding = 'utf-8'\nrecords.at_least_one = false\ndiagnostics.'input.empty' = 'off'\n[[node]]\nname = 'n'\nfields = [{}]",
        fields.join(",")
    );
    let outcome =
        read_every_way(text.as_bytes(), &Profile::parse(&profile).unwrap(), windows).unwrap();
    let (mut expected, mut overlong) = (Vec::new(), 0);
    let is_cut_off = outcome.report.codes.contains_key("fixed.cut-short");
    for line in text
        .split(['\r', '\n'])
        .map(|line| line.trim_start_matches(MARKS_BEFORE_LINE))
        .filter(|line| !is_blank(line))
    {
        let (mut characters, mut node) =
            (line.chars(), Map::from_iter([("tag".into(), "n".into())]));
        for (index, &width) in widths.iter().enumerate() {
            let value: String = characters.by_ref().take(width).collect();
            if !unpadded(&value).is_empty() {
                node.insert(format!("f{index}"), unpadded(&value).into());
            }
        }
        overlong += u64::from(!unpadded(characters.as_str()).is_empty());
        expected.push(json!({ "segments": [node] }));
    }
    if is_cut_off {
        let last = text.rsplit(['\r', '\n']).next().unwrap().trim_start_matches(MARKS_BEFORE_LINE);
        assert!(!last.is_empty() && last.chars().count() < widths.iter().sum::<usize>());
        expected.pop();
    }
    assert_eq!(outcome.records(), expected);
    assert_eq!((outcome.report.errors, outcome.report.warnings), (is_cut_off.into(), overlong));
}
