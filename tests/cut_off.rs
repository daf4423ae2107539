//! Files that are cut at every place, and faults that stand far from the start of a table.

use recordmill::{Format, Profile};

use crate::reference::{read, read_every_way};

/// Two IDocs, whose lines `shape` finishes. It gets each line with the length of its segment.
fn idocs(shape: impl Fn(&str, usize) -> String) -> String {
    let mut text = String::new();
    for docnum in 1..=2 {
        text += &shape(&format!("EDI_DC40  100{docnum:016}740 3012  ORDERS05"), 524);
        let segments =
            [("E2EDK01005", "EUR", 90), ("E2EDP01008", "10 397", 80), ("E2EDP01008", "20 5", 80)];
        for (number, (name, data, length)) in (1..).zip(segments) {
            text += &shape(&format!("{name:30}100{docnum:016}{number:06}00000002{data}"), length);
        }
    }
    text
}

fn full_length(line: &str) -> usize {
    if line.starts_with("EDI_DC40") { 524 } else { 1063 }
}

/// Each cut inside a line from `from` on must be told, and must cost its record.
fn check_cuts(text: &str, from: usize, profile: &Profile, is_whole: impl Fn(usize) -> bool) {
    let whole = read(text.as_bytes(), profile);
    assert!(whole.is_clean());
    for end in (from..text.len()).filter(|&end| end % 7 == 0 || text.len() < 1000) {
        let outcome = read_every_way(&text.as_bytes()[..end], profile, &[500]).unwrap();
        assert_eq!(outcome.report.succeeded(), is_whole(end), "cut at {end}");
        if !is_whole(end) {
            assert!(whole.text.starts_with(&outcome.text), "cut at {end}");
        }
    }
}

fn is_at_line_end(text: &str, end: usize) -> bool {
    text.as_bytes()[end - 1..=end].contains(&b'\n')
}

#[test]
fn a_cut_in_a_padded_idoc_is_rejected() {
    let text = idocs(|line, _| format!("{line:0$}\n", full_length(line)));
    check_cuts(&text, 530, &Profile::new(), |end| is_at_line_end(&text, end));
}

#[test]
fn a_cut_in_lines_of_their_segment_s_length_is_rejected() {
    let text = idocs(|line, length| format!("{line:length$}\n"));
    check_cuts(&text, text.len() / 2, &Profile::new(), |end| is_at_line_end(&text, end));
}

#[test]
fn a_cut_in_an_idoc_without_line_breaks_is_rejected() {
    let text = idocs(|line, _| format!("{line:0$}", full_length(line)));
    let ends: Vec<_> =
        text.match_indices("E2ED").map(|(at, _)| at).chain([text.len() / 2]).collect();
    check_cuts(&text, 530, &Profile::new(), |end| ends.contains(&end));
}

#[test]
fn an_idoc_needs_no_last_line_end() {
    let padded = idocs(|line, _| format!("{line:0$}\r\n", full_length(line)));
    let cut_at_length = idocs(|line, length| format!("{line:length$}\n"));
    let stripped = idocs(|line, _| format!("{line}\n"));
    for text in [padded, cut_at_length, stripped] {
        let outcome = read(text.trim_end_matches(['\r', '\n']).as_bytes(), &Profile::new());
        assert!(outcome.is_clean());
        assert_eq!(outcome.report.records, 2);
    }
}

#[test]
fn a_cut_in_fixed_length_lines_is_rejected() {
    let text: String = (1..9).map(|number| format!("{number:04}Bolt    {number:<4}\n")).collect();
    let layout = "node = [{ name = 'item', fields = [{ name = 'id', width = 4 }, { name = 'rest', width = 12 }] }]";
    for profile in [Profile::parse(layout).unwrap(), Profile::new().format(Format::Fixed)] {
        check_cuts(&text, 34, &profile, |end| is_at_line_end(&text, end));
    }
}

#[test]
fn a_late_escaped_quote_is_rejected_unless_the_escape_is_named() {
    let rows = "1,\"Hinge, brass\",4\n".repeat(5000);
    let cells = [r#""3\" pipe""#, r#""3\"""#, r#""a\",b""#, "\"a\\\"\nb\"", r#"3\" pipe"#];
    for cell in cells {
        let text = format!("id,name,count\n{rows}2,{cell},5\n3,\"C:\\dir\\\\\",6\n");
        let outcome = read_every_way(text.as_bytes(), &Profile::new(), &[7, 4096]).unwrap();
        assert_eq!((outcome.report.records, outcome.report.rejected), (5001, 1), "{cell}");

        let outcome = read(text.as_bytes(), &Profile::parse(r"input.escape = '\'").unwrap());
        assert!(outcome.is_clean());
        let expected = cell.replace("\\\"", "'").replace('"', "").replace('\'', "\"");
        assert_eq!(outcome.records()[5000]["name"], expected);
    }
}
