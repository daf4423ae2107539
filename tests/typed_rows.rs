//! The typed rows of workbooks and queries: their values, their places, and their stored form.

use std::io::{Read, Write};

use proptest::prelude::*;
use recordmill_definitions::table::typed::{
    CellType, RowTextIndex, RowTextReader, RowTextWriter, TypedRow, row_end, to_text,
};
use rust_xlsxwriter::{Formula, Workbook};
use serde_json::{Value, json};

use crate::database::Database;
use crate::support::{Scratch, seeded};

/// The folder holds what the first release had stored when it was killed after 36 of 40 rows.
/// It had rejected rows 3 and 30, and its bookmark stands in the middle of the stored rows.
fn half_done_query_job() -> Scratch {
    let scratch = Scratch::new().with_copy("tests/promises/state-query", "");
    Database::Sqlite(scratch.path("rows.db")).execute(&scratch.text("rows.sql"));
    scratch
}

/// The records of the chunks that the job has sent since the last call.
fn take_sent(scratch: &Scratch) -> Vec<Value> {
    let mut records = Vec::new();
    for line in scratch.text("sent").lines() {
        let chunk: Value = serde_json::from_str(line).unwrap();
        let items = chunk["batches"][0]["items"].as_array().unwrap();
        records.extend(items.iter().filter(|item| !item.is_null()).cloned());
    }
    scratch.put("sent", "");
    records
}

fn ids(records: &[Value]) -> Vec<u64> {
    records.iter().map(|record| record["id"].as_u64().unwrap()).collect()
}

#[test]
#[cfg(unix)]
fn a_query_job_of_the_first_release_resumes_and_replays() {
    let scratch = half_done_query_job();
    scratch.run("run job.toml").ends(1, &["goes on after record 36", "40 read, 37 committed"]);
    let sent = take_sent(&scratch);
    assert_eq!(ids(&sent), [35, 36, 37, 38, 40]);
    let name = "3\" pipe, C:\\u0022\n\r\t\u{1}\u{8}\u{c}\u{7f}é38";
    let expected =
        json!({"id": 38, "the \"name\"": name, "price": 9.5, "note": 14000, "picture": "AP8="});
    assert_eq!(sent[3], expected);

    // Row 39 has been rejected only now, at the place at which the release rejects it.
    let status = scratch.run("status job.toml --json").json();
    let place = |index: usize| ["line", "start", "end"].map(|key| &status["rejected"][index][key]);
    assert_eq!(place(1), [31, 281969, 282032]);
    assert_eq!(place(2), [40, 366570, 366638]);
    for (reject, id) in [(1, 3), (2, 30), (3, 39)] {
        let original = scratch.run(&format!("status job.toml --original {reject}")).stdout;
        assert!(original.starts_with(&format!(r#"{id},"3\u0022 pipe"#)), "{original}");
        assert!(original.ends_with(r#","AP8=""#), "{original}");
    }

    scratch.put("job.toml", scratch.text("job.toml").replace(r#"error("not yet")"#, "."));
    scratch.run("replay job.toml").ends(0, &["3 read, 3 committed"]);
    let replayed = take_sent(&scratch);
    assert_eq!(ids(&replayed), [3, 30, 39]);
    assert_eq!([&replayed[0]["note"], &replayed[1]["note"]], [&json!(null), &json!("")]);
}

#[test]
fn a_fault_in_a_sheet_has_its_row_and_a_readable_excerpt() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["name", "count"]).unwrap();
    sheet.write(1, 0, "two\nlines").unwrap().write(1, 1, 7).unwrap();
    sheet.write(3, 0, "5\" bolt").unwrap();
    sheet.write(3, 1, Formula::new("1/0").set_result("#DIV/0!")).unwrap();
    let scratch = Scratch::new().with("book.xlsx", book.save_to_buffer().unwrap());

    let ran = scratch.run("convert book.xlsx");
    assert!(ran.stdout.starts_with("{\"name\":\"two\\nlines\",\"count\":7}\n"), "{}", ran.stdout);
    for expected in ["book.xlsx:4, byte 46", r#""5\u0022 bolt",#DIV/0!"#, "column B"] {
        assert!(ran.stderr.contains(expected), "{expected} is not in {}", ran.stderr);
    }
}

fn any_cell() -> impl Strategy<Value = (CellType, Vec<u8>)> {
    let constant = |cell_type, value: &str| Just((cell_type, value.as_bytes().to_vec()));
    prop_oneof![
        constant(CellType::Empty, ""),
        constant(CellType::Null, ""),
        constant(CellType::NoResult, "#="),
        constant(CellType::Boolean, "true"),
        constant(CellType::Error, "#N/A"),
        any::<i64>().prop_map(|number| (CellType::Number, number.to_string().into_bytes())),
        r#"[",\\u02\n]{0,9}"#.prop_map(|text| (CellType::Text, text.into_bytes())),
        prop::collection::vec(any::<u8>(), 0..200).prop_map(|bytes| (CellType::Text, bytes)),
    ]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_text_form_reads_back_and_is_measured_exactly(
        table in prop::collection::vec(prop::collection::vec(any_cell(), 2..6), 0..6),
        piece_len in 1..50usize,
    ) {
        let mut rows = Vec::new();
        for cells in &table {
            let mut row = TypedRow::default();
            for (cell_type, value) in cells {
                row.push(*cell_type, value);
            }
            row.write_to(&mut rows).unwrap();
        }

        let mut text = Vec::new();
        let mut writer = RowTextWriter::new(&mut text);
        for piece in rows.chunks(piece_len) {
            writer.write_all(piece).unwrap();
        }
        prop_assert_eq!(&text, &to_text(&rows));
        let mut read_back = Vec::new();
        RowTextReader::new(&text[..]).read_to_end(&mut read_back).unwrap();
        prop_assert_eq!(&read_back, &rows);

        let index = RowTextIndex::new(&rows);
        let mut start = 0;
        let line_feeds = (0..text.len()).filter(|&at| text[at] == b'\n');
        for (line, line_feed) in line_feeds.enumerate() {
            let end = row_end(&rows, start).unwrap();
            prop_assert_eq!(index.rows_before(end), line);
            prop_assert_eq!(index.text_offset(end), line_feed);
            prop_assert_eq!(index.text_offset(end + 1), line_feed + 1);
            let tail = index.text_before(&rows, end, 20);
            prop_assert!(text[..line_feed].ends_with(&tail) && tail.len() >= line_feed.min(20));
            start = end + 1;
        }
        prop_assert_eq!(start, rows.len());
    }
}
