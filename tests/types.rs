//! The document types whose inputs are no plain text, and the bundled profiles.

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};
use serde_json::json;

use crate::support::{Scratch, project};

fn workbook() -> Vec<u8> {
    let (mut book, date) = (Workbook::new(), Format::new().set_num_format("dd.mm.yyyy"));
    let sheet = book.add_worksheet().set_name("Prices").unwrap();
    sheet
        .write(0, 0, "Price list")
        .unwrap()
        .write_row(2, 0, ["sku", "price", "since", "net"])
        .unwrap();
    sheet
        .write(3, 0, "K-1")
        .unwrap()
        .write(3, 1, 12.5)
        .unwrap()
        .write_with_format(3, 2, ExcelDateTime::from_ymd(2025, 3, 14).unwrap(), &date)
        .unwrap();
    sheet.write(3, 3, Formula::new("=B4*2").set_result("25")).unwrap();
    sheet
        .write(5, 0, "K-2")
        .unwrap()
        .write(5, 3, Formula::new("=1/0").set_result("#DIV/0!"))
        .unwrap();
    let other = book.add_worksheet().set_name("Stock").unwrap();
    other
        .merge_range(0, 0, 1, 0, "sku", &Format::new())
        .unwrap()
        .merge_range(0, 1, 0, 2, "count", &Format::new())
        .unwrap();
    other
        .write_row(1, 1, ["north", "south"])
        .unwrap()
        .write(2, 0, "K-1")
        .unwrap()
        .write_row(2, 1, [4, 5])
        .unwrap();
    book.save_to_buffer().unwrap()
}

#[test]
fn a_workbook_gives_typed_rows_and_tells_of_its_other_sheets() {
    let scratch = Scratch::new().with("book.xlsx", workbook());
    let ran = scratch.run("convert book.xlsx");
    ran.ends(1, &["csv.title", "excel.other-sheets", "\"Stock\"", "excel.error-cell"]);
    assert_eq!(ran.stdout.lines().count(), 1);
    scratch.put("p.toml", "diagnostics.'excel.error-cell' = 'warning'");
    let ran = scratch.run("convert book.xlsx --profile p.toml");
    assert_eq!(
        ran.stdout,
        "{\"sku\":\"K-1\",\"price\":12.5,\"since\":\"2025-03-14\",\"net\":25}\n{\"sku\":\"K-2\",\"price\":null,\"since\":null,\"net\":\"#DIV/0!\"}\n"
    );
    for sheet in ["2", "stock"] {
        assert_eq!(
            scratch.pipe(&format!("convert - --sheet {sheet}"), &workbook()).json(),
            json!({"sku": "K-1", "count north": 4, "count south": 5})
        );
    }
    scratch.run("convert book.xlsx --sheet Nowhere").ends(1, &["\"Prices\", \"Stock\""]);
}

#[test]
fn a_workbook_takes_a_layout() {
    let profile = "input = { header = true, sheet = 'Prices' }\n[[node]]\nname = 'item'\nfields = [{ name = 'PRICE', type = 'decimal' }, 'sku', { name = 'net', type = 'decimal', scale = 2 }]";
    let ran = Scratch::new()
        .with("book.xlsx", workbook())
        .with("p.toml", profile)
        .run("convert book.xlsx --profile p.toml");
    assert_eq!(
        ran.stdout.lines().next().unwrap(),
        r#"{"segments":[{"tag":"item","PRICE":12.5,"sku":"K-1","net":25}]}"#
    );
    ran.ends(1, &["#DIV/0!"]);
}

#[test]
fn a_price_list_is_read_and_written_by_one_layout() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let rows: [&[&str]; 9] = [
        &["Prices"],
        &["Valid from:", "1 March"],
        &[],
        &["PRICE ", "Name", "Sku"],
        &["1.200", "Lathe", "007"],
        &["12", "Bolt", "008"],
        &["", "Nut", "009"],
        &["12,-", "Pin", "010"],
        &["Total", "", ""],
    ];
    for (number, row) in (0..).zip(rows) {
        sheet.write_row(number, 0, row.iter().copied()).unwrap();
    }
    sheet.write(6, 0, 1.2).unwrap();
    let profile = "input = { header = true, decimal_mark = ',', unmatched = 'skip' }
        [[node]]
        name = 'item'
        match = { not_starts = 'Total' }
        fields = [{ name = 'sku', width = 4 }, { name = 'name', width = 6 }, { name = 'price', width = 7, type = 'decimal', scale = 2 }]";
    let ran = Scratch::new()
        .with("book.xlsx", book.save_to_buffer().unwrap())
        .with("p.toml", profile)
        .run("convert book.xlsx --profile p.toml --to fixed");
    assert_eq!(ran.stdout, "007 Lathe 0120000\n008 Bolt  0001200\n009 Nut   0000120\n");
    ran.ends(1, &["Valid from:", "\"12,-\"", "1 rejected"]);
}

const COPYBOOK: &str = "
       01  ACCOUNT.
           05  KIND        PIC X.
           05  BALANCE     PIC S9(3)V99 COMP-3.
           05  BRANCH      PIC S9(4) COMP.
           05  RATE        PIC S9.9.
           05  FEE         PIC 99 SIGN TRAILING SEPARATE.
           05  OWNER       PIC X(2).
           05  OWNER-CODE  REDEFINES OWNER PIC 99.
           05  CARDS       PIC 9.
           05  CARD        PIC X(2) OCCURS 0 TO 3 DEPENDING ON CARDS.
";

/// In IBM037.
const ACCOUNT: &[u8] =
    b"\xC1\x12\x34\x5D\xFF\xFE\xF1\x4B\xD5\xF0\xF7\x60\xC1\xC2\xF2\xE7\xF1\xE7\xF2";

#[test]
fn a_copybook_reads_stored_numbers_in_each_framing() {
    let expected = r#"{"segments":[{"tag":"ACCOUNT","KIND":"A","BALANCE":-123.45,"BRANCH":-2,"RATE":-1.5,"FEE":-7,"OWNER":"AB","CARDS":2,"CARD":["X1","X2"]}]}"#;
    let prefixed = [&[0, ACCOUNT.len() as u8 + 4, 0, 0], ACCOUNT].concat();
    for record in [[ACCOUNT, b"\x40\x40"].concat(), prefixed] {
        let scratch = Scratch::new().with("a.cob", COPYBOOK).with("in", record.repeat(3));
        assert_eq!(
            scratch.run("convert in --schema a.cob --encoding cp037").ends(0, &[]).stdout,
            format!("{expected}\n").repeat(3)
        );
        scratch.run("split in --schema a.cob --encoding cp037 --out-dir parts").ends(0, &[]);
        assert_eq!(std::fs::read(scratch.path(&scratch.list("parts")[1])).unwrap(), record);
    }
}

#[test]
fn a_copybook_may_describe_the_prefix_itself() {
    let scratch = Scratch::new()
        .with("a.cob", "01 R.\n 05 L PIC 9(4) COMP.\n 05 FILLER PIC XX.\n 05 A PIC X(4).")
        .with("in", b"\0\x08\0\0\xC1\xC1\xC1\xC1".repeat(3));
    assert_eq!(
        scratch.run("convert in --schema a.cob --encoding cp037").stdout,
        "{\"segments\":[{\"tag\":\"R\",\"L\":8,\"A\":\"AAAA\"}]}\n".repeat(3)
    );
}

#[test]
fn a_damaged_packed_number_costs_its_record() {
    let sound = [ACCOUNT, b"\x40\x40"].concat();
    let mut damaged = sound.clone();
    damaged[2] = 0xAB;
    let ran = Scratch::new()
        .with("a.cob", COPYBOOK)
        .with("in", [&damaged[..], &sound].concat())
        .run("convert in --schema a.cob --encoding cp037");
    assert_eq!(ran.ends(1, &["X'12AB5D' in `BALANCE`"]).stdout.lines().count(), 1);
}

pub const WE60: &str = "BEGIN_SEGMENT_SECTION\nBEGIN_IDOC PARCEL01\nBEGIN_SEGMENT Z2HEAD000\nSEGMENTTYPE Z1HEAD\nLEVEL 02\nSTATUS MANDATORY\nLOOPMIN 1\nLOOPMAX 1\nBEGIN_FIELDS
NAME CODE\nLENGTH 3\nCHARACTER_FIRST 64\nCHARACTER_LAST 66\nNAME CITY\nLENGTH 10\nCHARACTER_FIRST 67\nCHARACTER_LAST 76\nEND_FIELDS\nEND_SEGMENT\nEND_IDOC\nEND_SEGMENT_SECTION\n";

#[test]
fn definitions_name_the_fields_of_an_idoc_both_ways() {
    let record = r#"{"type":"PARCEL01","envelope":{"TABNAM":"EDI_DC40","IDOCTYP":"PARCEL01"},"segments":[{"tag":"Z2HEAD000","CODE":"7","CITY":"Köln"}]}"#;
    let scratch = Scratch::new().with("we60.txt", WE60).with("in.jsonl", record);
    scratch.run("convert in.jsonl --schema we60.txt -o out.idoc").ends(0, &[]);
    assert_eq!(scratch.run("convert out.idoc").json()["segments"][0]["data"], "7  Köln");
    assert_eq!(scratch.run("convert out.idoc --schema we60.txt").stdout.trim(), record);
    assert!(
        scratch
            .run("convert out.idoc --schema we60.txt --to idoc-xml")
            .stdout
            .contains(r#"<Z1HEAD SEGMENT="1"><CODE>7</CODE><CITY>Köln</CITY></Z1HEAD>"#)
    );
    scratch.run("convert in.jsonl --to idoc").ends(1, &["give the WE60 export with --schema"]);
}

#[cfg(unix)]
#[test]
fn a_command_gets_the_bytes_and_gives_the_records() {
    let scratch = Scratch::new().with("in", b"\x1F\x8B\x08\xFF").with(
        "p.toml",
        r#"input.command = ["sh", "-c", "printf '{\"len\":%d}\\n!error no good\\n' $(wc -c)"]"#,
    );
    assert_eq!(
        scratch.run("convert in --profile p.toml").ends(1, &["custom.rejected", "no good"]).json(),
        json!({"len": 4})
    );
    scratch.put("p.toml", r#"input.command = ["sh", "-c", "echo 1; exit 3"]"#);
    scratch.run("convert in --profile p.toml").ends(1, &["exit status: 3"]);
}

/// Two batches, with no trailers: the writer makes those.
pub fn payments() -> String {
    let batch = |number: u32| {
        json!({
            "envelope": {"destination": "123456780", "origin": "1234567890", "creation_date": "2025-03-14"},
            "segments": [{"tag": "batch", "service_class": "200", "company_id": "77", "sec_code": "PPD", "originating_bank": "12345678", "batch_number": number, "segments": [
                {"tag": "entry", "transaction_code": "22", "bank": "12345678", "account": "1", "amount": "10.50"},
                {"tag": "entry", "transaction_code": "27", "bank": "99999999", "account": "2", "amount": number},
            ]}],
        })
    };
    format!("{}\n{}\n", batch(1), batch(2))
}

#[test]
fn nacha_is_written_with_its_totals_and_detected_unaided() {
    let scratch = Scratch::new().with("in.jsonl", payments());
    scratch.run("convert in.jsonl --profile nacha -o out.ach").ends(0, &[]);
    let text = scratch.text("out.ach");
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.len() == 10 && lines.iter().all(|line| line.len() == 94), "{text}");
    assert_eq!(&lines[2][..12], "622123456780");
    assert_eq!(
        lines[9].trim_end(),
        ["9", "000002", "000001", "00000004", "0224691354", "000000000300", "000000002100"]
            .concat()
    );
    for input in [text.clone(), text.replace('\n', "")] {
        assert_eq!(
            scratch
                .pipe("convert - --strict", input.as_bytes())
                .ends(0, &[])
                .stdout
                .lines()
                .count(),
            2
        );
    }
    let changed = text.replacen("0000001050", "0000001051", 1);
    assert_eq!(
        scratch
            .pipe("convert -", changed.as_bytes())
            .ends(1, &["says 10.50, the sum is 10.51", "says 21.00"])
            .stdout
            .lines()
            .count(),
        1
    );
}

#[test]
fn bai2_gives_an_account_with_its_totals_checked() {
    let text = std::fs::read_to_string(project("tests/samples/statement.bai")).unwrap();
    let record = Scratch::new()
        .pipe("convert - --profile bai2 --strict", text.as_bytes())
        .ends(0, &[])
        .json();
    assert_eq!(record["segments"][0]["segments"][0]["text"], "Paid, in full");
    Scratch::new()
        .pipe("convert - --profile bai2", text.replace("99,750", "99,751").as_bytes())
        .ends(1, &["says 751, the sum is 750"]);
}

#[test]
fn each_bundled_profile_prints_as_a_start_for_ones_own() {
    let scratch = Scratch::new().with("empty", "");
    let names: Vec<_> = scratch
        .run("formats")
        .stdout
        .lines()
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .filter(|name| name.starts_with(char::is_lowercase))
        .collect();
    assert_eq!(names[..8], ["bai2", "camt", "cnab240", "cnab400", "nacha", "onix", "pain", "ubl"]);
    assert_eq!(names[8..].len(), 17);
    for name in names {
        scratch.put("own.toml", scratch.run(&format!("formats {name}")).stdout);
        scratch.run("convert empty --profile own.toml").ends(0, &[]);
    }
    let invoice = b"<Invoice xmlns:c='urn:c'><ID>1</ID><c:InvoiceLine><Note>a</Note></c:InvoiceLine></Invoice>";
    assert_eq!(scratch.pipe("convert - --profile ubl", invoice).json(), json!({"Note": ["a"]}));
}

#[test]
fn a_starter_profile_reads_its_sample() {
    for sample in std::fs::read_dir(project("tests/samples"))
        .unwrap()
        .map(Result::unwrap)
        .filter(|sample| sample.file_name() != "statement.bai")
    {
        let name = sample.file_name().into_string().unwrap();
        let scratch = Scratch::new().with(&name, std::fs::read(sample.path()).unwrap());
        scratch.run(&format!("init {name} -o p.toml")).ends(0, &[]);
        assert!(scratch.text("p.toml").contains('#'));
        assert!(
            !scratch
                .run(&format!("convert {name} --profile p.toml"))
                .ends(0, &[])
                .stdout
                .is_empty(),
            "{name}"
        );
    }
}

#[test]
fn cnab_keeps_the_positions_of_its_data_and_is_numbered_anew() {
    let line = |text: &str, number: u8| format!("{text:<394}{number:06}\n");
    let file = [line("0  H", 1), line("1 first", 2), line("1   second", 3), line("9", 4)].concat();
    let scratch = Scratch::new().with("in", &file).with("m.jq", "select(.segments[0].number == 3)");
    let convert = |flags: &str| scratch.run(&format!("convert in --profile cnab400 {flags}"));
    assert_eq!(
        convert("--jq .segments[0].data").ends(0, &[]).stdout,
        "\" first\"\n\"   second\"\n"
    );
    assert_eq!(convert("--to fixed").ends(0, &[]).stdout, file);
    assert_eq!(
        convert("--to fixed --map m.jq").ends(0, &[]).stdout,
        [line("0  H", 1), line("1   second", 2), line("9", 3)].concat()
    );
}
