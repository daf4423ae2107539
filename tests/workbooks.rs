//! Which sheets of a workbook are read, and what number formats make of its cells.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{Format, Workbook};
use serde_json::{Value, json};

use crate::support::{Scratch, project};

fn records(book: &[u8], arguments: &str) -> Value {
    let ran = Scratch::new().with("book", book).run(&format!("convert book {arguments}"));
    ran.ends(0, &[]);
    ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

fn xlsx(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, rows) in sheets {
        let sheet = book.add_worksheet().set_name(*name).unwrap();
        for (number, row) in (0..).zip(*rows) {
            sheet.write_row(number, 0, row.iter().copied()).unwrap();
        }
    }
    book.save_to_buffer().unwrap()
}

fn zipped(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn number_formats_pad_codes_and_make_no_dates_of_amounts() {
    let cases = [
        ("000000", 123.0, json!("000123")),
        ("000000", 1234567.0, json!("1234567")),
        (r"0#\ ##\ ##", 12345.0, json!("01 23 45")),
        (r"[<0]\-0000;0000", -12.0, json!("-0012")),
        (r#"[=0]"none";0000"#, 12.0, json!("0012")),
        ("000000", 0.0, json!("000000")),
        ("000000", -12.5, json!("-000012.5")),
        ("00000-0000", 12345678.0, json!("01234-5678")),
        (r"[<=99999]00000;00000\-0000", 501.0, json!("00501")),
        (r"[<=99999]00000;00000\-0000", 5011234.0, json!("00501-1234")),
        ("\"K-\"0000", 12.0, json!("K-0012")),
        ("000.00", 1.5, json!("001.50")),
        ("0", 7.0, json!(7)),
        ("0.00", 7.0, json!(7)),
        ("00%", 0.07, json!(0.07)),
        ("0.00E+00", 7.5, json!(7.5)),
        ("#,##0.00 EUR", 1234.5, json!(1234.5)),
        ("0.00 kg", 2.5, json!(2.5)),
        ("0 mm", 3.0, json!(3)),
        ("0.0 h", 1.5, json!(1.5)),
        ("Rs.0.00", 1.5, json!(1.5)),
        ("0.00 Fr.", 1.5, json!(1.5)),
        ("General kg", 2.5, json!(2.5)),
        ("G/標準", 2.5, json!(2.5)),
        ("Standard", 2.5, json!(2.5)),
        ("Estándar", 2.5, json!(2.5)),
        ("yyyy-mm-dd 00:00", 45730.0, json!("2025-03-14")),
        ("mm:ss.00", 0.5, json!("12:00:00")),
        ("[ss].00", 0.5, json!("PT12H")),
    ];
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    for (row, (code, number, _)) in (0..).zip(&cases) {
        sheet.write_with_format(row, 0, *number, &Format::new().set_num_format(*code)).unwrap();
    }
    let found = records(&book.save_to_buffer().unwrap(), "--no-header");
    for (index, (code, _, expected)) in cases.iter().enumerate() {
        assert_eq!(&found[index]["c1"], expected, "{code}");
    }
}

#[test]
fn xls_has_number_formats_too() {
    let book = std::fs::read(project("tests/samples/codes.xls")).unwrap();
    let expected = json!([
        {"code": "000123", "zip": "01234-5678", "weight": 2.5, "day": "2025-03-14"},
        {"code": "1234567", "zip": "00000-0007", "weight": 0.1234567, "day": "2025-03-15"},
    ]);
    assert_eq!(records(&book, ""), expected);
}

#[test]
fn xlsb_has_number_formats_too() {
    fn record(kind: u16, parts: &[&[u8]]) -> Vec<u8> {
        let body = parts.concat();
        let mut head = vec![kind as u8];
        if kind >= 0x80 {
            head = vec![kind as u8 | 0x80, (kind >> 7) as u8];
        }
        [&head[..], &[body.len() as u8], &body].concat()
    }
    fn wide(text: &str) -> Vec<u8> {
        let units = text.encode_utf16().flat_map(u16::to_le_bytes);
        (text.len() as u32).to_le_bytes().into_iter().chain(units).collect()
    }
    let styles = [
        record(0x267, &[&[2, 0, 0, 0]]),
        record(0x2C, &[&[164, 0], &wide("0000")]),
        record(0x2C, &[&[165, 0], &wide("0.0 kg")]),
        record(0x269, &[&[2, 0, 0, 0]]),
        record(0x2F, &[&[0, 0, 164, 0], &[0; 12]]),
        record(0x2F, &[&[0, 0, 165, 0], &[0; 12]]),
        record(0x26A, &[]),
    ];
    let workbook = [
        record(0x9C, &[&[0; 8], &wide("rId1"), &wide("Codes")]),
        record(0x90, &[]),
        record(0x84, &[]),
    ];
    let cell = |column: u8, number: f64| {
        record(0x05, &[&[column, 0, 0, 0, column, 0, 0, 0], &number.to_le_bytes()])
    };
    let sheet = [
        record(0x81, &[]),
        record(0x94, &[&[0; 16]]),
        record(0x91, &[]),
        record(0x00, &[&[0; 17]]),
        cell(0, 12.0),
        cell(1, 2.5),
        record(0x92, &[]),
    ];
    let book = zipped(&[
        ("[Content_Types].xml", b"<Types/>"),
        ("xl/workbook.bin", &workbook.concat()),
        (
            "xl/_rels/workbook.bin.rels",
            br#"<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>"#,
        ),
        ("xl/styles.bin", &styles.concat()),
        ("xl/worksheets/sheet1.bin", &sheet.concat()),
    ]);
    assert_eq!(records(&book, "--no-header"), json!([{"c1": "0012", "c2": 2.5}]));
}

fn ods(content: &str) -> Vec<u8> {
    zipped(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ])
}

/// Each cell is given by its attributes and its text.
fn ods_of_rows(rows: &[&[(&str, &str)]]) -> Vec<u8> {
    let cell = |(attributes, text): &(&str, &str)| {
        let paragraph =
            if text.is_empty() { String::new() } else { format!("<text:p>{text}</text:p>") };
        format!("<table:table-cell {attributes}>{paragraph}</table:table-cell>")
    };
    let row = |cells: &&[(&str, &str)]| {
        format!("<table:table-row>{}</table:table-row>", cells.iter().map(cell).collect::<String>())
    };
    let rows: String = rows.iter().map(row).collect();
    ods(&format!(r#"<office:body><table:table table:name="S">{rows}</table:table></office:body>"#))
}

const ODS_TEXT: &str = r#"office:value-type="string""#;
const ODS_ZERO: &str = r#"office:value-type="float" office:value="0""#;

#[test]
fn ods_has_headers_of_merged_cells_too() {
    let tall = format!(r#"{ODS_TEXT} table:number-rows-spanned="2""#);
    let wide = format!(r#"{ODS_TEXT} table:number-columns-spanned="2""#);
    let book = ods_of_rows(&[
        &[(&tall, "sku"), (&wide, "count")],
        &[("", ""), (ODS_TEXT, "north"), (ODS_TEXT, "south")],
        &[(ODS_TEXT, "A"), (ODS_ZERO, "0"), (ODS_ZERO, "0")],
    ]);
    assert_eq!(records(&book, ""), json!([{"sku": "A", "count north": 0, "count south": 0}]));
}

#[test]
fn no_ods_cell_is_lost_or_taken_for_zero() {
    let error = format!(r#"{ODS_ZERO} calcext:value-type="error""#);
    let book = ods_of_rows(&[
        &[(ODS_TEXT, "key"), ("", "value")],
        &[(ODS_TEXT, "error"), (&error, "#DIV/0!")],
        &[(ODS_TEXT, "formula"), (r#"table:formula="of:=1+1""#, "")],
        &[(r#"table:number-columns-repeated="2""#, "untyped")],
    ]);
    let ran = Scratch::new().with("book", book).run("convert book");
    ran.ends(1, &["excel.error-cell", "#DIV/0!", "excel.no-result"]);
    assert_eq!(ran.stdout, "{\"key\":\"untyped\",\"value\":\"untyped\"}\n");
}

#[test]
fn a_merged_note_beside_the_table_takes_no_rows() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["sku", "count"]).unwrap();
    sheet.merge_range(0, 3, 3, 3, "Return by Friday", &Format::new()).unwrap();
    for row in 1..=4 {
        sheet.write(row, 0, "A").unwrap().write(row, 1, row).unwrap();
    }
    let found = records(&book.save_to_buffer().unwrap(), "--jq .count");
    assert_eq!(found, json!([1, 2, 3, 4]));
}

#[test]
fn a_cell_that_is_merged_down_is_in_each_row_unless_it_is_a_total() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_row(0, 0, ["order", "total", "sku", "buyer"]).unwrap();
    for column in [0, 1, 3] {
        sheet.merge_range(1, column, 3, column, "Mill", &Format::new()).unwrap();
    }
    sheet.write(1, 0, 4711).unwrap().write(1, 1, 9.5).unwrap();
    sheet.write_column(1, 2, ["A", "B"]).unwrap().write(4, 2, "C").unwrap();
    let book = book.save_to_buffer().unwrap();
    assert_eq!(
        records(&book, "--jq [.[]]"),
        json!([[4711, 9.5, "A", "Mill"], [4711, null, "B", "Mill"], [null, null, "C", null]])
    );

    let layout =
        "input.header = true\n[[node]]\nname = 'row'\nfields = ['order', 'total', 'sku', 'buyer']";
    let scratch = Scratch::new().with("in.xlsx", book).with("p.toml", layout);
    let ran = scratch.run("convert in.xlsx --profile p.toml");
    assert_eq!(ran.ends(0, &[]).stdout.matches("Mill").count(), 1);
}

#[test]
fn elapsed_time_in_an_xml_spreadsheet_is_a_duration() {
    let cell =
        |moment| format!(r#"<Cell StyleID="d"><Data Type="DateTime">{moment}</Data></Cell>"#);
    let cells =
        ["1899-12-31T05:00:00.000", "1900-01-01T12:00:00.000", "1900-03-01T00:00:00.000"].map(cell);
    let book = format!(
        r#"<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">
        <Styles><Style ID="d"><NumberFormat Format="[h]:mm"/></Style></Styles>
        <Worksheet><Table><Row>{}</Row></Table></Worksheet></Workbook>"#,
        cells.concat()
    );
    let expected = json!([{"c1": "PT5H", "c2": "PT36H", "c3": "PT1464H"}]);
    assert_eq!(records(book.as_bytes(), "--no-header"), expected);
}

#[test]
fn a_number_with_a_date_format_in_an_xml_spreadsheet_is_a_date() {
    let read = |calendar: &str, format: &str, number: &str| {
        let book = format!(
            r#"<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">
            <ExcelWorkbook>{calendar}</ExcelWorkbook>
            <Styles><Style ID="d"><NumberFormat Format="{format}"/></Style></Styles>
            <Worksheet><Table><Row><Cell StyleID="d"><Data Type="Number">{number}</Data></Cell></Row></Table></Worksheet></Workbook>"#
        );
        records(book.as_bytes(), "--no-header")[0]["c1"].clone()
    };
    for format in ["Short Date", "dd.mm.yyyy", "[$-409]mmm\\-yy;@"] {
        assert_eq!(read("", format, "45730"), "2025-03-14");
    }
    assert_eq!(read("<Date1904/>", "Short Date", "44268"), "2025-03-14");
    assert_eq!(read("", "General Date", "45730.5"), "2025-03-14T12:00:00");
    assert_eq!(read("", "h:mm\\ AM/PM", "0.25"), "06:00:00");
    assert_eq!(read("", "[h]:mm", "1.5"), "PT36H");
    for format in ["Currency", "Fixed", "Standard", "Scientific", "Yes/No", "@", "0.00 m"] {
        assert_eq!(read("", format, "45730"), 45730, "{format}");
    }
}

#[test]
fn ods_has_number_formats_too() {
    let content = r#"<office:document-content><office:automatic-styles>
        <number:number-style style:name="N1"><number:number number:decimal-places="0" number:min-integer-digits="5">
          <number:embedded-text number:position="2">-</number:embedded-text></number:number></number:number-style>
        <style:style style:name="ce1" style:data-style-name="N1"/>
        </office:automatic-styles><office:body><office:spreadsheet><table:table table:name="Codes">
        <table:table-column table:default-cell-style-name="ce1"/><table:table-column/>
        <table:table-row table:number-rows-repeated="2"><table:table-cell table:number-columns-repeated="2" office:value-type="float" office:value="123"/></table:table-row>
        </table:table></office:spreadsheet></office:body></office:document-content>"#;
    let book = ods(content);
    let row = json!({"c1": "001-23", "c2": 123});
    assert_eq!(records(&book, "--no-header"), json!([row, row]));
}

/// The values of one row of cells. Each is given by what follows its element's name.
fn ods_row(styles: &str, cells: &[String]) -> serde_json::Value {
    let cells: String =
        cells.iter().map(|cell| format!("<table:table-cell {cell}</table:table-cell>")).collect();
    let book = ods(&format!(
        r#"<office:document-content><office:automatic-styles>{styles}</office:automatic-styles>
        <office:body><table:table table:name="S"><table:table-row>{cells}</table:table-row></table:table></office:body></office:document-content>"#
    ));
    records(&book, "--no-header --jq .[]")
}

#[test]
fn each_section_of_an_ods_format_has_its_own_values() {
    let digits = |count| format!(r#"<number:number number:min-integer-digits="{count}"/>"#);
    let (four, six) = (digits(4), digits(6));
    let styles = format!(
        r#"<number:number-style style:name="P">{four}</number:number-style>
        <number:number-style style:name="N1"><number:text>-</number:text>{four}<style:map style:condition="value()&gt;=0" style:apply-style-name="P"/></number:number-style>
        <number:number-style style:name="N2">{six}<style:map style:condition="value()&lt;=9999" style:apply-style-name="P"/></number:number-style>
        <number:text-style style:name="N3"><number:text-content/><style:map style:condition="value()&lt;=1.7E+308" style:apply-style-name="P"/></number:text-style>
        <number:number-style style:name="M"><number:text>-</number:text>{four}</number:number-style>
        <number:number-style style:name="N4">{four}<style:map style:condition="value()&lt;0" style:apply-style-name="M"/></number:number-style>
        <style:style style:name="4" style:data-style-name="N4"/>
        <style:style style:name="1" style:data-style-name="N1"/><style:style style:name="2" style:data-style-name="N2"/><style:style style:name="3" style:data-style-name="N3"/>"#
    );
    let cells = [(1, 12), (1, -12), (2, 12), (2, 12345), (3, 12), (4, 12), (4, -12)].map(
        |(style, value)| {
            format!(
                r#"table:style-name="{style}" office:value-type="float" office:value="{value}">"#
            )
        },
    );
    assert_eq!(
        ods_row(&styles, &cells),
        json!(["0012", "-0012", "0012", "012345", "0012", "0012", "-0012"])
    );
}

#[test]
fn times_in_an_ods_are_those_of_other_workbooks() {
    let styles = r#"<number:time-style style:name="N1"/><number:time-style style:name="N2" number:truncate-on-overflow="false"/>
        <style:style style:name="clock" style:data-style-name="N1"/><style:style style:name="elapsed" style:data-style-name="N2"/>"#;
    let cells = [
        ("clock", "PT08H30M00S"),
        ("clock", "PT1097528H29M59.999999162S"),
        ("elapsed", "PT08H00M00S"),
    ];
    let cells = cells.map(|(style, value)| {
        format!(
            r#"table:style-name="{style}" office:value-type="time" office:time-value="{value}">"#
        )
    });
    assert_eq!(ods_row(styles, &cells), json!(["08:30:00", "2025-03-14T08:30:00", "PT8H"]));
}

#[test]
fn an_ods_cell_has_no_text_of_a_drawing_and_may_have_an_empty_result() {
    let cells = [
        format!(
            r#"{ODS_TEXT}><text:p>A<text:s text:c="2"/>1</text:p><draw:frame><text:p>note</text:p></draw:frame>"#
        ),
        r#"table:formula="of:=T(0)"><text:p/>"#.into(),
        format!("{ODS_ZERO}>"),
    ];
    assert_eq!(ods_row("", &cells), json!(["A  1", null, 0]));
}

#[test]
fn a_sheet_that_yields_no_record_is_passed_over() {
    let data: &[&[&str]] = &[&["sku", "name"], &["K-1", "Hinge"]];
    let covers: [&[&[&str]]; 2] =
        [&[&["Exported today"]], &[&["Prices"], &["By:", "Sales"], &["On:", "Monday"]]];
    for cover in covers {
        let book = xlsx(&[("Cover", cover), ("Data", data)]);
        assert_eq!(records(&book, ""), json!([{"sku": "K-1", "name": "Hinge"}]));
    }
    let book = xlsx(&[("List", &[&["sku"], &["K-9"]]), ("Data", data)]);
    assert_eq!(records(&book, ""), json!([{"sku": "K-9"}]));
}

#[test]
fn each_of_all_sheets_is_an_input_with_its_own_header() {
    let book = xlsx(&[
        ("Cover", &[&["Exported today"]]),
        ("North", &[&["sku", "n"], &["K-1", "4"], &["sku", "n"], &["K-2", "5"]]),
        ("South", &[&["item"], &["K-3"]]),
    ]);
    let expected = json!([
        {"sku": "K-1", "n": "4", "sheet": "North"},
        {"sku": "K-2", "n": "5", "sheet": "North"},
        {"item": "K-3", "sheet": "South"},
    ]);
    assert_eq!(records(&book, "--sheet * --jq .sheet=$input"), expected);

    let report = Scratch::new().with("book", book).run("inspect --json book --sheet *").json();
    assert_eq!(report["inputs"][1]["file"], "book/South");
    assert_eq!(report["left_out"], json!({"sheet Cover": 1}));
    assert_eq!(report["skipped"], json!({"repeated headers": 1}));
}

#[test]
fn a_repeated_header_of_merged_cells_is_skipped() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    for top in [0, 3] {
        sheet.merge_range(top, 0, top + 1, 0, "sku", &Format::new()).unwrap();
        sheet.merge_range(top, 1, top, 2, "count", &Format::new()).unwrap();
        sheet.write_row(top + 1, 1, ["north", "south"]).unwrap();
        sheet.write_row(top + 2, 0, [top, 4, 5]).unwrap();
    }
    let row = |sku| json!({"sku": sku, "count north": 4, "count south": 5});
    assert_eq!(records(&book.save_to_buffer().unwrap(), ""), json!([row(0), row(3)]));
}

#[test]
fn a_pattern_sees_a_row_as_csv() {
    let total: &[&str] = &["Total \"net\", C:\\", "9"];
    let book = xlsx(&[("a", &[&["id", "n"], &["A", "1"], total, &["B", "2"]])]);
    let profile = r#"records = { every = 1, until = '^"Total ""net"", C:\\","9"$' }"#;
    let scratch = Scratch::new().with("book", book).with("p", profile);
    let ran = scratch.run("convert book --profile p --jq .items|length");
    assert_eq!(ran.ends(0, &[]).stdout, "1\n2\n");
}

#[test]
fn a_list_with_a_single_note_has_no_titles() {
    for (first, note_at) in [("4000", 1), ("part", 5)] {
        let ids: Vec<_> = (0..12).map(|number| format!("{first}{number}")).collect();
        let mut rows: Vec<Vec<&str>> = ids.iter().map(|id| vec![id.as_str(), ""]).collect();
        rows[note_at][1] = "gone";
        rows.insert(0, vec!["id", ""]);
        let csv: String = rows.iter().map(|row| row.join(";") + "\n").collect();
        let rows: Vec<&[&str]> = rows.iter().map(Vec::as_slice).collect();
        for input in [csv.into_bytes(), xlsx(&[("a", &rows)])] {
            assert_eq!(records(&input, "--jq .id"), json!(ids));
        }
    }
}

#[test]
fn a_quotient_is_a_number_cell_and_a_date_of_zeros_is_empty() {
    let scratch = Scratch::new()
        .with("in.json", r#"{"a":10,"b":3,"day":"00000000"}"#)
        .with("p.toml", "map.jq = '{share: -(.a / .b), day}'\nwrite.types.day = 'date'");
    scratch.run("convert in.json --profile p.toml -o out.parquet").ends(0, &[]);
    scratch.run("convert in.json --profile p.toml -o out.xlsx").ends(0, &[]);
    assert_eq!(scratch.run("convert out.xlsx").json(), json!({"share": -10.0 / 3.0, "day": null}));
}

#[test]
fn a_long_whole_number_keeps_its_digits_after_arithmetic() {
    let scratch = Scratch::new().with("in.csv", "id\n12345678901234567\n");
    scratch.run("convert in.csv --jq {id:(.id|tonumber|floor)} -o out.xlsx").ends(0, &[]);
    assert_eq!(scratch.run("convert out.xlsx").json(), json!({"id": "12345678901234567"}));
}
