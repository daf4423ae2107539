//! A conversion gives the same output and report, whether or not its records take the fast path.

use std::sync::{Arc, Mutex};

use recordmill::{Form, Input, Profile, Reader};

use crate::support::{Scratch, orders, project, table};

/// A batch of this size counts as tiny, and so misses the fast path.
const TINY_WINDOW: usize = 4000;
const WINDOW: usize = 20_000;

struct Converted {
    output: String,
    report: String,
    diagnostics: Vec<String>,
    /// The share of the records that took the fast path.
    fast_share: f64,
}

fn convert(inputs: &[&str], profile: &Profile) -> Converted {
    let inputs = inputs.iter().enumerate();
    let inputs = inputs.map(|(number, text)| Input::bytes(format!("in{number}"), text.as_bytes()));
    let mut reader = Reader::new(inputs, profile).unwrap();
    let diagnostics = Arc::new(Mutex::new(Vec::new()));
    let seen = diagnostics.clone();
    reader.on_diagnostic(move |found| {
        let line = format!("{} {:?} {}", found.file, found.line, found.message);
        seen.lock().unwrap().push(line);
    });
    let mut output = Vec::new();
    reader.write_to(&mut output).unwrap();

    let report = reader.report();
    let inputs: Vec<_> =
        report.inputs.iter().map(|input| (input.records, input.rejected)).collect();
    let counts = (report.records, report.rejected, report.errors, report.warnings);
    // Reading is ahead of mapping, so their faults may come in any order.
    let mut diagnostics = diagnostics.lock().unwrap().clone();
    diagnostics.sort();
    Converted {
        output: String::from_utf8(output).unwrap(),
        report: format!("{counts:?} {inputs:?} {:?} {:?}", report.left_out, report.skipped),
        diagnostics,
        fast_share: reader.stream().effort().encoded_records as f64 / report.records as f64,
    }
}

/// Returns the reference. At least `least_share` of the records must take the fast path.
#[track_caller]
fn check(inputs: &[&str], profile: Profile, least_share: f64) -> Converted {
    let slow = convert(inputs, &profile.clone().threads(1).window_size(TINY_WINDOW));
    assert_eq!(slow.fast_share, 0.0);
    for threads in [1, 2, 7] {
        let fast = convert(inputs, &profile.clone().threads(threads).window_size(WINDOW));
        let difference = fast.output.lines().zip(slow.output.lines()).find(|(a, b)| a != b);
        assert_eq!(difference, None, "{threads} threads");
        assert_eq!(fast.output.len(), slow.output.len(), "{threads} threads");
        assert_eq!(fast.report, slow.report, "{threads} threads");
        assert_eq!(fast.diagnostics, slow.diagnostics, "{threads} threads");
        assert!(fast.fast_share >= least_share, "{} on {threads} threads", fast.fast_share);
    }
    slow
}

fn example(name: &str) -> String {
    std::fs::read_to_string(project("examples").join(name)).unwrap()
}

#[test]
fn each_type_takes_the_fast_path() {
    let json = r#"{"id":7,"price":1.50,"note":"a \"b\"","none":null}"#.to_owned() + "\n";
    let xml = format!("<all>{}</all>", "<item id=\"1\"><name>A &amp; B</name></item>".repeat(5000));
    let samples = [
        (table(10_000), Profile::new()),
        (json.repeat(4000), Profile::new()),
        (xml, Profile::new().each("item")),
        (orders(1, 2000, 2), Profile::new().jq(r#"loops("LIN") | {LIN01, LIN03}"#)),
        (example("stock.txt").repeat(800), Profile::load(project("examples/stock.toml")).unwrap()),
    ];
    for (input, profile) in samples {
        for form in [Form::Json, Form::Csv] {
            check(&[&input], profile.clone().to(form), 0.7);
        }
    }
}

#[test]
fn envelopes_are_written_again_around_their_messages() {
    let input: String = (1..40).map(|reference| orders(reference, 50, 2)).collect();
    let written = check(&[&input], Profile::new().to(Form::Edifact), 0.0);
    assert_eq!(written.output.matches("UNZ+50+").count(), 39);
    check(&[&input], Profile::new().jq(".envelope"), 0.7);
}

#[test]
fn each_record_of_json_or_xml_gets_its_envelope() {
    let idoc = "<IDOC BEGIN='1'><EDI_DC40 SEGMENT='1'><TABNAM>EDI_DC40</TABNAM>\
                <IDOCTYP>ORDERS05</IDOCTYP></EDI_DC40><E1EDK01 SEGMENT='1'/></IDOC>";
    let idocs = format!("<ORDERS05 xmlns:p='urn:p'>{}</ORDERS05>", idoc.repeat(1000));
    let xml = format!("<all xmlns:p='urn:p' day='1'>{}</all>", "<p:item id='1'/>".repeat(9000));
    let json = format!(r#"{{"day":1,"item":[{}2]}}"#, r#"{"id":"0123456789"},"#.repeat(7000));
    let samples = [
        (idocs, Profile::new()),
        (xml, Profile::new().each("item")),
        (json, Profile::new().each("item")),
    ];
    for (input, profile) in samples {
        check(&[&input], profile.clone().jq("$envelope"), 0.0);
        check(&[&input], profile.to(Form::Xml), 0.0);
    }
}

#[test]
fn a_mapping_that_yields_much_leaves_the_rest_of_each_batch_to_the_stage() {
    let profile = Profile::new().jq(".hash * 40");
    check(&[&table(6000)], profile.clone(), 0.1);
    assert!(convert(&[&table(6000)], &profile.window_size(WINDOW)).fast_share < 0.5);
}

#[test]
fn a_row_past_the_limit_is_rejected_wherever_it_stands() {
    let row = |value: &str| {
        let members: Vec<_> = (0..20).map(|column| format!(r#""c{column}":{value}"#)).collect();
        format!("{{{}}}\n", members.join(","))
    };
    let profile = Profile::parse("limits.value_size = '200B'").unwrap().to(Form::Csv);
    for (short, long) in [("1", "123456789012345"), (r#""a""#, r#""abcdefghijklmno""#)] {
        let input = row(short).repeat(5) + &row(long).repeat(300);
        for profile in [profile.clone(), profile.clone().jq(".")] {
            assert_eq!(check(&[&input], profile, 0.0).output.lines().count(), 1 + 5);
        }
    }
}

#[test]
fn the_records_before_a_refused_input_are_written() {
    let scratch = Scratch::new()
        .with("orders.edi", orders(1, 2, 3))
        .with("statement.bai", example("statement.bai"))
        .with("first.toml", "records.first_only = true");
    for flags in ["--table all", "--table all --jq .article"] {
        let ran =
            scratch.run(&format!("convert orders.edi statement.bai --profile first.toml {flags}"));
        let alone = scratch.run(&format!("convert orders.edi --profile first.toml {flags}"));
        assert_eq!(ran.ends(2, &["first_only"]).stdout, alone.stdout);
        assert!(alone.stdout.lines().count() >= 6);
    }
}

#[test]
fn a_record_that_fails_is_rejected_with_its_place_and_none_of_its_values() {
    let program = r#".number, if .number | test("^(0|2500|2501|9999)$") then error("no") end"#;
    let converted = check(&[&table(10_000)], Profile::new().jq(program), 0.4);
    assert_eq!(converted.output.lines().count(), 2 * 9996);
    assert_eq!(converted.diagnostics.len(), 4);
    assert!(converted.diagnostics.iter().any(|line| line.contains("2502")));
}

#[test]
fn a_fault_in_reading_and_a_refusal_of_the_writer_cost_one_record_each() {
    let input = orders(1, 2000, 2).replace("UNT+7+700'", "UNT+8+700'");
    let program = r#"seg("BGM") | {n: (.BGM02 | if . == "PO1-1500" then . else 1 end)}"#;
    let profile = Profile::parse("write.types.n = 'integer'").unwrap().strict(true);
    let converted = check(&[&input], profile.jq(program).to(Form::Csv), 0.6);
    assert_eq!(converted.output.lines().count(), 1 + 1998);
}

#[test]
fn loops_are_counted_with_the_segments_that_they_leave_out() {
    let input = orders(1, 2000, 3)
        .replace("'LIN+1+", "'DTM+137:20250314:102'LIN+1+")
        .replace("UNT+9+", "UNS+S'CNT+2:3'UNT+12+");
    let profile = Profile::new().schema("bundled").each("LIN");
    let program = r#"{order: .envelope.BGM02, line: seg("LIN").LIN01}"#;
    let converted = check(&[&input], profile.jq(program).to(Form::Csv), 0.7);
    assert_eq!(converted.output.lines().count(), 1 + 6000);
    assert!(converted.report.contains(r#""CNT": 2000"#), "{}", converted.report);
}

#[test]
fn rows_of_tables_keep_their_keys_and_places_in_each_file() {
    let sound = orders(1, 2000, 2).replace('\'', "'\n").replacen("? '\n", "? '", 1);
    let faulty = sound
        .replace("PO1-900'\nLIN+1++A?+1:EN'\nQTY+21:1'", "PO1-900'\nLIN+1++A?+1:EN'\nQTY+21:x'")
        .replace("UNH+1400+ORDERS", "UNH+1400+APERAK");
    for form in [Form::JsonLines, Form::Csv] {
        let converted = check(&[&sound, &faulty], Profile::new().table("lines").to(form), 0.7);
        assert!(converted.diagnostics.iter().any(|line| line.starts_with("in1")));
    }
}

#[test]
fn inputs_of_several_types_and_sizes_keep_their_order() {
    let (large, small, messages) = (table(6000), table(3), orders(1, 1500, 1));
    check(&[&large, &small, &messages, "", &small, &large], Profile::new().jq("[$input, .]"), 0.6);
}

#[test]
fn a_mapping_that_counts_or_prints_runs_once_for_each_record() {
    let scratch = Scratch::new().with("rows.csv", table(20_000));
    let ran = scratch.run("convert rows.csv --jq $index");
    let numbers: Vec<u64> = ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(numbers.len(), 20_000);
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1));

    let ran = scratch.run(r#"convert rows.csv --jq .number|select(.=="9000")|debug|error"#);
    assert_eq!(ran.stderr.matches("DEBUG").count(), 1, "{}", ran.stderr);
}

#[test]
fn a_short_product_in_a_table_has_the_places_of_a_long_one() {
    let scratch = Scratch::new();
    let products = [
        ("40", "4.20", "168.00"),
        ("0.5", "0.25", "0.125"),
        ("0", "1.50", "0.00"),
        ("-3", "0.10", "-0.30"),
        ("-3", "0", "0"),
        ("100", "10", "1000"),
        ("9999999999", "9999999999.99", "99999999989900000000.01"),
    ];
    for (quantity, price, amount) in products {
        let order = example("order.x12").replace("40*EA*4.20", &format!("{quantity}*EA*{price}"));
        let row = scratch.pipe("convert - --table lines", order.as_bytes()).stdout;
        assert!(row.contains(&format!("\"amount\":{amount},")), "{amount} is not in {row}");
    }
}
