//! Parquet output, read back value by value.

use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::json;

use crate::support::Scratch;

fn written(lines: &str) -> SerializedFileReader<File> {
    let scratch = Scratch::new().with("in.jsonl", lines);
    scratch.run("convert in.jsonl -o out.parquet").ends(0, &[]);
    SerializedFileReader::new(File::open(scratch.path("out.parquet")).unwrap()).unwrap()
}

/// Each row as text, in which a string has quotes and a decimal has all its places.
fn rows(file: &SerializedFileReader<File>) -> impl Iterator<Item = Vec<String>> {
    file.get_row_iter(None).unwrap().map(|row| {
        let fields = row.unwrap().into_columns();
        fields.iter().map(|(_, field): &(String, Field)| field.to_string()).collect()
    })
}

#[test]
fn each_column_takes_the_narrowest_type_that_holds_all_its_values() {
    let file = written(concat!(
        r#"{"whole":1,"places":1.5,"flag":true,"wide":123456789012345678901234.5,"mixed":"é"}"#,
        "\n",
        r#"{"whole":null,"places":-1.25,"flag":false,"mixed":7}"#,
    ));
    assert_eq!(
        rows(&file).collect::<Vec<_>>(),
        [
            ["1", "1.500000000", "true", "123456789012345678901234.500000000", "\"é\""],
            ["null", "-1.250000000", "false", "null", "\"7\""],
        ]
    );
}

#[test]
fn values_and_gaps_keep_their_rows_across_row_groups() {
    const ROWS: usize = 9000;
    let text = |row: usize| format!("{row:04}").repeat(1000);
    let is_gap = |row: usize| row.is_multiple_of(3);
    let mut lines = String::new();
    for row in 1..=ROWS {
        let mut record = json!({"number": row, "text": text(row), "amount": null});
        if !is_gap(row) {
            record["amount"] = row.into();
        }
        // The last row widens one column, and adds another.
        if row == ROWS {
            record["amount"] = json!(2.5);
            record["late"] = true.into();
        }
        lines += &format!("{record}\n");
    }

    let file = written(&lines);
    assert!(file.num_row_groups() >= 3, "{} row groups", file.num_row_groups());
    assert_eq!(rows(&file).count(), ROWS);
    for (found, row) in rows(&file).zip(1..) {
        let (amount, late) = match row {
            ROWS => ("2.500000000".into(), "true"),
            _ if is_gap(row) => ("null".into(), "null"),
            _ => (format!("{row}.000000000"), "null"),
        };
        let expected = [row.to_string(), format!("\"{}\"", text(row)), amount, late.into()];
        assert!(found == expected, "row {row} differs");
    }
}

/// The columns take each way of encoding: a dictionary, one that is given up late, and plain pages.
#[test]
fn repeated_and_distinct_values_keep_their_rows_across_pages() {
    const ROWS: usize = 90_000;
    let cells = |row: usize| {
        let has_gap = row % 7 == 3 || (40_000..41_000).contains(&row);
        json!({
            "order": if has_gap { None } else { Some(format!("PO-{}", row / 5)) },
            "pair": format!("{:x}", row / 2),
            "long": if row % 500 < 2 { "é".repeat(126 + row / 500 % 4) + "." } else { "".into() },
            "amount": if has_gap { None } else { Some((row as i64 / 3 - 9000) * 100_003) },
            "serial": if row.is_multiple_of(11) { None } else { Some(row) },
            "last": row < 70_000,
        })
    };
    let lines: String = (0..ROWS).map(|row| format!("{}\n", cells(row))).collect();
    let scratch = Scratch::new().with("in.jsonl", lines);
    for (name, flags) in [("plain", ""), ("mapped", "--jq .amount|=dec")] {
        scratch.run(&format!("convert in.jsonl {flags} -o {name}.parquet")).ends(0, &[]);
        let file = File::open(scratch.path(&format!("{name}.parquet"))).unwrap();
        let file = SerializedFileReader::new(file).unwrap();
        assert_eq!(rows(&file).count(), ROWS);
        for (row, found) in file.get_row_iter(None).unwrap().enumerate() {
            let expected = cells(row);
            for (column, field) in found.unwrap().get_column_iter() {
                let text = field.to_string().replace(".000000000", "");
                assert_eq!(text, expected[column].to_string(), "{name}, row {row}, {column}");
            }
        }
    }
}
