//! Delimited text by the `csv` crate, and fixed-length text by counting characters.

use recordmill::{Format, Profile};
use serde_json::{Map, Value, json};

use super::{Outcome, read_every_way};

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
    let profile = Profile::new().format(Format::Csv).delimiter(delimiter.into()).header(false);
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
        assert_eq!(outcome.records(), rows.map(object).collect::<Vec<_>>());
    }
    outcome
}

pub fn check_fixed(text: &str, widths: &[usize], windows: &[usize]) {
    let field =
        |(index, width): (usize, &usize)| format!("{{ name = 'f{index}', width = {width} }}");
    let fields: Vec<_> = widths.iter().enumerate().map(field).collect();
    let profile = format!(
        "input.encoding = 'utf-8'\nrecords.at_least_one = false\n[[node]]\nname = 'n'\nfields = [{}]",
        fields.join(",")
    );
    let outcome =
        read_every_way(text.as_bytes(), &Profile::parse(&profile).unwrap(), windows).unwrap();
    let (mut expected, mut overlong) = (Vec::new(), 0);
    for line in text
        .split(['\r', '\n'])
        .map(|line| line.trim_start_matches('\u{FEFF}'))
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
    assert_eq!(outcome.records(), expected);
    assert_eq!((outcome.report.errors, outcome.report.warnings), (0, overlong));
}
