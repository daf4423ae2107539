//! Writes each kind of NACHA batch, and reads it back.

use serde_json::{Value, json};

use crate::support::Scratch;

const WRITE: &str = "convert - --layout nacha --to fixed";

fn merged(mut base: Value, more: &Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

/// A record of one batch with one entry.
fn batch(sec_code: &str, entry: &Value, addenda: &[Value]) -> String {
    let addenda: Vec<_> =
        addenda.iter().map(|one| merged(json!({"tag": "addenda"}), one)).collect();
    let usual =
        json!({"tag": "entry", "transaction_code": "22", "bank": "23456789", "amount": 12.5});
    let entry = merged(usual, entry).to_string();
    // The keys' order matters to the writer, so `segments` is added as text.
    let entry = format!("{},\"segments\":{}}}", &entry[..entry.len() - 1], json!(addenda));
    format!(
        r#"{{"envelope":{{"destination":"123456780"}},"segments":[{{"tag":"batch","service_class":"200","sec_code":"{sec_code}","segments":[{entry}]}}]}}"#
    )
}

/// Checks the text from `column` on, in the line with this number, and that reading undoes writing.
fn check(record: &str, line: usize, column: usize, expected: &str) {
    let scratch = Scratch::new();
    let text = scratch.pipe(WRITE, record.as_bytes()).ends(0, &[]).stdout.clone();
    let found = &text.lines().nth(line - 1).unwrap()[column - 1..];
    assert!(found.starts_with(expected), "{expected:?} is not at {line}:{column} of\n{text}");
    let read = scratch.pipe("convert - --strict", text.as_bytes()).ends(0, &[]).stdout.clone();
    assert_eq!(scratch.pipe(WRITE, read.as_bytes()).ends(0, &[]).stdout, text);
}

#[test]
fn each_sec_code_has_its_entry() {
    let person = json!({"id": "7", "name": "ROBIN"});
    check(&batch("PPD", &person, &[]), 3, 40, "7              ROBIN");
    check(&batch("CIE", &person, &[]), 3, 40, "ROBIN          7");
    let remittance = [json!({"text": "A"}), json!({"text": "B"})];
    for code in ["CTX", "ATX", "ENR", "TRX"] {
        check(&batch(code, &person, &remittance), 3, 55, "0002ROBIN               1");
    }
    let shop = json!({"id": "7", "terminal_city": "RENO", "terminal_state": "NV"});
    check(&batch("POP", &shop, &[]), 3, 40, "7        RENONV");
    let card = json!({"card_expiry": "0127", "document_reference": "5", "card_account": "42"});
    check(&batch("SHR", &card, &[]), 3, 40, "01275          42");
    let cheque = json!({"process_control": "P", "item_research": "R"});
    check(&batch("XCK", &cheque, &[]), 3, 55, "P     R");
}

#[test]
fn an_advice_has_wide_totals() {
    let advice = batch("ADV", &json!({"transaction_code": "82", "amount": 2500000000u64}), &[]);
    check(&advice, 3, 28, "250000000000");
    check(&advice, 4, 21, "0000000025000000000000000000000000000000");
    check(&advice, 5, 32, "0000000025000000000000000000000000000000");
}

#[test]
fn each_kind_of_addenda_has_its_fields() {
    let answer = json!({"transaction_code": "21"});
    let kinds = [
        ("PPD", json!({"text": "NOTE"}), 1, "705NOTE"),
        ("POS", json!({"terminal_city": "RENO"}), 63, "RENO"),
        ("PPD", json!({"return_reason": "R01", "text": "T"}), 36, "T"),
        ("PPD", json!({"return_reason": "R69", "return_trace": "5"}), 39, "5"),
        ("PPD", json!({"return_reason": "R71", "dishonour_reason": "69"}), 77, "69"),
        ("COR", json!({"change_code": "C01", "corrected_data": "9"}), 36, "9"),
        ("COR", json!({"change_code": "C61", "original_change_code": "C01"}), 65, "C01"),
        (
            "IAT",
            json!({"return_reason": "R01", "original_amount": 1, "text": "T"}),
            36,
            "0000000100T",
        ),
    ];
    for (code, addenda, column, expected) in kinds {
        check(&batch(code, &answer, &[addenda]), 4, column, expected);
    }
}

#[test]
fn a_wrong_entry_is_not_written() {
    let faults = [
        (json!({"amount": -1}), "is negative"),
        (json!({"bank": "2345678"}), "does not fit the pattern"),
        (json!({"check_digit": "5"}), "whose check digit is 8"),
    ];
    for code in ["PPD", "CTX", "IAT", "ADV"] {
        for (entry, message) in &faults {
            Scratch::new().pipe(WRITE, batch(code, entry, &[]).as_bytes()).ends(1, &[message]);
        }
    }
}

#[test]
fn what_an_entry_says_of_its_addenda_is_checked() {
    let scratch = Scratch::new();
    let record = batch("CTX", &json!({"name": "N"}), &[json!({"text": "A"})]);
    let text = scratch.pipe(WRITE, record.as_bytes()).ends(0, &[]).stdout.clone();
    let faults = [(54, "0002", "`addenda_count`"), (78, "0", "`has_addenda`")];
    for (column, wrong, field) in faults {
        let mut text = text.clone();
        let at = 2 * 95 + column;
        text.replace_range(at..at + wrong.len(), wrong);
        assert_eq!(scratch.pipe("convert -", text.as_bytes()).ends(1, &[field]).stdout, "");
    }
}

#[test]
fn an_international_entry_may_count_only_its_mandatory_addenda() {
    let addenda: Vec<_> = (10..18).map(|kind| json!({"addenda_type": kind, "text": "A"})).collect();
    check(&batch("IAT", &json!({}), &addenda), 3, 13, "0008");
    check(&batch("IAT", &json!({}), &addenda[..7]), 3, 13, "0007");
    check(&batch("IAT", &json!({"addenda_count": 7}), &addenda), 3, 13, "0007");
    check(&batch("IAT", &json!({"addenda_count": 7}), &addenda[..6]), 3, 13, "0006");
}

#[test]
fn a_blank_that_would_change_the_totals_or_the_kind_of_batch_is_refused() {
    for (record, field) in [
        (batch("", &json!({}), &[]), "`sec_code`"),
        (batch("PPD", &json!({"transaction_code": ""}), &[]), "`transaction_code`"),
        (batch("PPD", &json!({"transaction_code": "2"}), &[]), "`transaction_code`"),
        (batch("PPD", &json!({"amount": null}), &[]), "`amount`"),
    ] {
        Scratch::new().pipe(WRITE, record.as_bytes()).ends(1, &[field]);
    }
}

#[test]
fn an_accent_never_makes_a_line_longer_than_94_bytes() {
    let record = batch("PPD", &json!({"name": "José"}), &[]);
    let scratch = Scratch::new().with("latin1.toml", "write.encoding = 'iso-8859-1'");
    scratch.pipe(WRITE, record.as_bytes()).ends(1, &["`name`", "spell it in ASCII"]);
    scratch.pipe(&format!("{WRITE} --profile latin1.toml -o out"), record.as_bytes()).ends(0, &[]);
    let file = std::fs::read(scratch.path("out")).unwrap();
    assert!(file.contains(&0xE9));
    assert!(file.split_inclusive(|&byte| byte == b'\n').all(|line| line.len() == 95));
}

#[test]
fn a_remittance_keeps_the_blanks_beside_the_ends_of_its_addenda() {
    let texts = ["A".repeat(79), "B".repeat(80), " C".into()];
    let record =
        batch("CTX", &json!({"name": "N"}), &texts.clone().map(|text| json!({"text": text})));
    let scratch = Scratch::new();
    let file = scratch.pipe(WRITE, record.as_bytes()).ends(0, &[]).stdout.clone();
    let ran = scratch.pipe("convert - --table entries --jq .remittance", file.as_bytes());
    assert_eq!(ran.json(), format!("{} {} C", texts[0], texts[1]));
}
