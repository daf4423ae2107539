//! A column's type comes from what is declared, and not from the values that happen to occur.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::database::{Database, Engine, for_each_engine};
use crate::support::Scratch;

fn open(scratch: &Scratch, name: &str) -> SerializedFileReader<File> {
    SerializedFileReader::new(File::open(scratch.path(name)).unwrap()).unwrap()
}

/// Each column as `name: type`, with the type as `write.types` spells it.
fn columns(scratch: &Scratch, name: &str) -> Vec<String> {
    let file = open(scratch, name);
    let mut columns = Vec::new();
    for column in file.metadata().file_metadata().schema_descr().columns() {
        let is_timestamp = matches!(column.logical_type_ref(), Some(LogicalType::Timestamp { .. }));
        let type_name = match (column.converted_type(), column.physical_type()) {
            _ if is_timestamp => "timestamp".into(),
            (ConvertedType::DECIMAL, _) => {
                format!("decimal({},{})", column.type_precision(), column.type_scale())
            }
            (ConvertedType::DATE, _) => "date".into(),
            (ConvertedType::UTF8, _) => "text".into(),
            (_, Type::INT64) => "integer".into(),
            (_, physical) => physical.to_string().to_lowercase(),
        };
        columns.push(format!("{}: {type_name}", column.name()));
    }
    columns
}

fn rows(scratch: &Scratch, name: &str) -> Vec<String> {
    let file = open(scratch, name);
    file.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect()
}

const MAPPING: &str = r#"
def money: dec;
select(.id != "skip")
| {id, amount: (.amount | money), number: (.amount | tonumber? // null),
   twice: ((.amount | dec // 0) * 2), count: (.id | length), share: ((.id | length) / 4),
   root: (.id | length | sqrt), is_a: (.id == "a"),
   day: (.day | read_date("102")), at: (.at | read_date("203"))}
"#;

#[test]
fn a_mapping_gives_the_same_types_for_any_values_for_nulls_and_for_no_rows() {
    let inputs = [
        r#"{"id":"a","amount":"100","day":"20250314","at":"202503140915"}"#,
        r#"{"id":"abcd","amount":"20.61","day":"20250315","at":"202503150000"}"#,
        r#"{"id":"a"}"#,
        r#"{"id":"skip"}"#,
    ];
    for input in inputs {
        let scratch = Scratch::new().with("in.jsonl", input).with("m.jq", MAPPING);
        scratch.run("convert in.jsonl --map m.jq -o out.parquet").ends(0, &[]);
        assert_eq!(
            columns(&scratch, "out.parquet").join(", "),
            "id: text, amount: decimal(38,9), number: decimal(38,9), twice: decimal(38,9), \
             count: integer, share: double, root: double, is_a: boolean, day: date, at: timestamp",
            "{input}"
        );
    }
}

#[test]
fn a_decimal_stays_one_where_the_keys_are_computed() {
    let mappings = [
        "map_values(dec)",
        "{v: (.v | dec)} | with_entries(select(.value))",
        r#"{("v" + ""): (.v | dec)}"#,
    ];
    for mapping in mappings {
        let scratch = Scratch::new().with("in.csv", "v\n100\n").with("m.jq", mapping);
        scratch.run("convert in.csv --map m.jq -o out.parquet").ends(0, &[]);
        assert_eq!(columns(&scratch, "out.parquet"), ["v: decimal(38,9)"], "{mapping}");
    }
}

#[test]
fn declared_types_come_first_and_convert_text() {
    let scratch = Scratch::new().with("in.csv", "id,amount,day\n7,1.5,2025-03-14\n8,,\n").with(
        "p",
        "[write.types]\nid = 'integer'\namount = 'DECIMAL(18, 2)'\nday = 'date'\nlate = 'double'",
    );
    scratch.run("convert in.csv --profile p -o out.parquet").ends(0, &[]);
    assert_eq!(
        columns(&scratch, "out.parquet"),
        ["id: integer", "amount: decimal(18,2)", "day: date", "late: double"]
    );
    assert_eq!(
        rows(&scratch, "out.parquet"),
        [
            "{id: 7, amount: 1.50, day: 2025-03-14, late: null}",
            "{id: 8, amount: null, day: null, late: null}"
        ]
    );

    scratch.put("p", "write.types.id = 'whole'");
    scratch
        .run("convert in.csv --profile p -o out.parquet")
        .ends(2, &["`whole` is no column type"]);
}

#[test]
fn a_value_that_does_not_fit_rejects_its_record_and_is_never_rounded() {
    let cases = [
        ("decimal(5,2)", "1.25", "1.255"),
        ("decimal(5,2)", "999.99", "1000"),
        ("integer", "1", "1.5"),
        ("integer", "1", "9223372036854775808"),
        ("date", "\"2025-02-28\"", "\"2025-02-30\""),
        ("date", "\"2025-02-28\"", "\"2025-02-28T09:15:00\""),
        ("timestamp", "\"2025-02-28T09:15:00\"", "\"2025-02-28T09:15:00+01:00\""),
        ("timestamp", "\"2016-12-31T23:59:59\"", "\"2016-12-31T23:59:60\""),
        ("double", "0.5", "1e-400"),
        ("double", "776407973.6132812", "776407973.61328126"),
        ("boolean", "true", "2"),
    ];
    for (column_type, fit, misfit) in cases {
        let scratch = Scratch::new()
            .with("in.jsonl", format!("{{\"v\":{misfit}}}\n{{\"v\":{fit}}}\n"))
            .with("p", format!("write.types.v = '{column_type}'"));
        for output in ["out.csv", "out.xlsx", "out.parquet"] {
            let ran = scratch.run(&format!("convert in.jsonl --profile p -o {output}"));
            ran.ends(1, &["in.jsonl:1", "write.types"]);
        }
        assert_eq!(rows(&scratch, "out.parquet").len(), 1, "{column_type}");
    }

    let scratch = Scratch::new().with("in.csv", "v\n0.0000000001\n");
    scratch.run("convert in.csv --jq {v:(.v|dec)} -o out.parquet").ends(1, &["write.types"]);
}

#[test]
fn a_layout_gives_its_fields_their_types() {
    let layout = r#"
        [[node]]
        name = "row"
        fields = [
          { name = "count", width = 3, type = "integer" },
          { name = "amount", width = 5, type = "decimal", scale = 2 },
          { name = "day", width = 8, type = "date", format = "YYYYMMDD" },
        ]"#;
    let scratch = Scratch::new()
        .with("in.txt", "0010100020250314\n")
        .with("p", format!("input.format = 'fixed'\n{layout}"))
        .with("m.jq", ".segments[0] | {count, amount, day}");
    scratch.run("convert in.txt --profile p --map m.jq -o out.parquet").ends(0, &[]);
    assert_eq!(
        rows(&scratch, "out.parquet"),
        ["{count: 1, amount: 10.000000000, day: 2025-03-14}"]
    );
}

#[test]
fn a_job_keeps_the_types_that_it_has_inferred() {
    // The state of the first release has no table for them yet.
    let scratch = Scratch::new()
        .with_copy("tests/promises/state-1", "")
        .with("job.toml", "state = 'state'\n[[output]]\nfile = '{input}.parquet'")
        .with("a.jsonl", r#"{"amount":20.61,"count":1}"#)
        .with("b.jsonl", r#"{"amount":100,"count":null}"#)
        .with("c.jsonl", r#"{"amount":1,"count":1.5}"#);
    scratch.put("nulls.jsonl", r#"{"amount":null}"#);
    scratch.run("run job.toml nulls.jsonl").ends(0, &[]);
    for name in ["a", "b"] {
        scratch.run(&format!("run job.toml {name}.jsonl")).ends(0, &[]);
        let found = columns(&scratch, &format!("{name}.parquet"));
        assert_eq!(found, ["amount: decimal(38,9)", "count: integer"]);
    }
    scratch.run("run job.toml c.jsonl").ends(1, &["write.types"]);
}

#[test]
fn dates_in_a_workbook_are_dates() {
    let scratch = Scratch::new()
        .with("in.csv", "day\n20250314\n")
        .with("m.jq", r#"{day: (.day | read_date("102")), text: "2025-03-14"}"#);
    scratch.run("convert in.csv --map m.jq -o out.xlsx").ends(0, &[]);
    let mut archive = zip::ZipArchive::new(File::open(scratch.path("out.xlsx")).unwrap()).unwrap();
    let mut sheet = String::new();
    archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut sheet).unwrap();
    assert_eq!(sheet.matches("<v>45730</v>").count(), 1, "{sheet}");
    assert_eq!(
        scratch.run("convert out.xlsx").stdout,
        "{\"day\":\"2025-03-14\",\"text\":\"2025-03-14\"}\n"
    );
}

for_each_engine!(a_new_table_gets_dates_and_declared_types);
fn a_new_table_gets_dates_and_declared_types(engine: Engine) {
    let scratch = Scratch::new().with("in.csv", "day,amount\n20250314,1.5\n");
    let database = Database::new(engine, &scratch);
    let job = r#"
        map.jq = '{day: (.day | read_date("102")), amount}'
        write.types.amount = "decimal(18,2)""#;
    let output = format!("[[output]]\nsql = {{ url = '{}', table = 't' }}", database.url());
    scratch.put("job.toml", format!("{job}\n{output}"));
    scratch.run("run job.toml in.csv").ends(0, &[]);
    let query = match engine {
        Engine::Sqlite => "SELECT lower(type) FROM pragma_table_info('t')",
        Engine::Postgres => {
            "SELECT format_type(atttypid, atttypmod) FROM pg_attribute
             WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"
        }
    };
    let types = database.texts(query);
    assert_eq!(types[0], "date");
    assert!(types[1].ends_with("(18,2)"), "{types:?}");
    assert_eq!(database.texts("SELECT CAST(day AS text) FROM t"), ["2025-03-14"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_query_gives_its_columns_their_types() {
    let scratch = Scratch::new();
    let query = "SELECT 100::numeric(12,2) AS amount, NULL::int AS count, DATE '2025-03-14' AS day";
    let mut command = scratch.command("convert -o out.parquet");
    command.args(["--url", &Database::postgres().url(), "--query", query]);
    assert!(command.output().unwrap().status.success());
    assert_eq!(
        columns(&scratch, "out.parquet"),
        ["amount: decimal(12,2)", "count: integer", "day: date"]
    );
}

#[test]
fn rows_of_known_columns_leave_before_the_input_ends() {
    let mut child = Scratch::new()
        .command("convert - --from csv --to csv --jq {n:.a}")
        .current_dir(std::env::temp_dir())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let writer = std::thread::spawn(move || {
        stdin.write_all(format!("a,b\n{}", "1,2\n".repeat(200_000)).as_bytes()).unwrap();
        stdin
    });
    assert_eq!(lines.next().unwrap().unwrap(), "n");
    let counter = std::thread::spawn(|| lines.count());
    drop(writer.join().unwrap());
    assert_eq!(counter.join().unwrap(), 200_000);
    assert!(child.wait().unwrap().success());
}

#[test]
fn eight_unsigned_bytes_fit_their_column() {
    let field = "{ name = 'n', width = 8, type = 'integer', usage = 'unsigned' }";
    let layout = format!("input.record_length = 8\n[[node]]\nname = 'r'\nfields = [{field}]");
    let scratch = Scratch::new().with("p.toml", layout).with("in", [0xFF; 8]);
    scratch.run("convert in --from fixed --profile p.toml -o a.parquet").ends(0, &[]);
    assert!(rows(&scratch, "a.parquet")[0].contains("18446744073709551615"));
}

#[test]
fn a_looked_up_number_goes_by_its_own_table() {
    let profile = "input.decimal_mark = ','\nwrite.types.w = 'decimal(9,3)'\n\
        map.tables = { points = 'points.csv', doubtful = 'doubtful.csv' }";
    let scratch = Scratch::new()
        .with("p.toml", profile)
        .with("in.csv", "sku;n\nA;1\n")
        .with("points.csv", "sku,w\nA,1.125\n")
        .with("doubtful.csv", "sku;w\nA;1.125\n");
    for (rest, expected) in
        [("", "1.125"), ("| \"-\" + .", "-1.125"), ("| \"-\" + . | dec", "-1.125")]
    {
        let run = |table: &str| {
            scratch.put("m.jq", format!("{{w: (.sku | lookup(\"{table}\"; \"w\") {rest})}}"));
            scratch.run("convert in.csv --profile p.toml --map m.jq --to csv")
        };
        assert_eq!(run("points").ends(0, &[]).stdout, format!("w\n{expected}\n"));
        run("doubtful").ends(1, &["thousands separator"]);
    }
}
