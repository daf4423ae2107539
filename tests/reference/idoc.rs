//! Flat IDocs in lines, by slicing characters and searching backwards for each parent.

use recordmill::{Format, Profile};
use serde_json::{Value, json};

use super::table::{is_padding, unpadded};
use super::{Outcome, read_every_way};

fn cut(line: &str, at: usize, width: usize) -> String {
    line.chars().skip(at).take(width).collect::<String>().trim_end_matches(is_padding).into()
}

fn number(line: &str, at: usize) -> u32 {
    cut(line, at, 6).trim_ascii().parse().unwrap_or(0)
}

fn children(lines: &[&str], parent: Option<usize>) -> Vec<Value> {
    let parent_of = |index: usize| {
        let wanted = number(lines[index], 55);
        lines[..index].iter().rposition(|line| wanted > 0 && number(line, 49) == wanted)
    };
    let segment = |index: usize| {
        let mut segment = json!({ "tag": cut(lines[index], 0, 30) });
        let (data, below) = (cut(lines[index], 63, usize::MAX), children(lines, Some(index)));
        if !data.is_empty() {
            segment["data"] = data.into();
        }
        if !below.is_empty() {
            segment["segments"] = below.into();
        }
        segment
    };
    (0..lines.len()).filter(|&index| parent_of(index) == parent).map(segment).collect()
}

/// If all IDocs are delivered, their trees are those of the reference.
pub fn check(text: &str, windows: &[usize]) -> Outcome {
    let profile = Profile::new().format(Format::Idoc).encoding("utf-8").unwrap();
    let outcome = read_every_way(text.as_bytes(), &profile, windows).unwrap();
    let lines: Vec<_> =
        text.split(['\r', '\n']).filter(|line| !unpadded(line).is_empty()).collect();
    let in_lines = lines.iter().all(|line| line.len() <= 1063)
        && text.starts_with("EDI_DC40")
        && !outcome.report.codes.contains_key("idoc.joined");
    if outcome.report.succeeded()
        && in_lines
        && lines.len() < 60
        && !text.contains(['\u{FEFF}', '\x1A'])
    {
        let idocs = lines.chunk_by(|_, line| !line.starts_with("EDI_DC40"));
        let expected: Vec<_> = idocs
            .map(|idoc| {
                (unpadded(&cut(idoc[0], 39, 30)).to_owned(), children(&idoc[1..], None).into())
            })
            .collect();
        let parts = |record: Value| {
            (record["type"].as_str().unwrap_or_default().to_owned(), record["segments"].clone())
        };
        assert_eq!(
            outcome.records().into_iter().map(parts).collect::<Vec<(String, Value)>>(),
            expected
        );
    }
    outcome
}
