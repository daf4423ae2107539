//! What `init` learns from samples.

use serde_json::json;

use crate::support::{Scratch, orders};

const NAMES: [&str; 7] =
    ["Hinge", "Brass latch", "Bolt", "Door stop, large", "Nail", "Hook and eye", "Chain"];

/// The profile that is learned from one file, which it must then read without any fault.
fn learned(name: &str, content: &str) -> (Scratch, String) {
    let scratch = Scratch::new().with(name, content);
    scratch.run(&format!("init {name} -o p.toml")).ends(0, &["The profile"]);
    scratch.run(&format!("validate {name} --profile p.toml")).ends(0, &[]);
    let profile = scratch.text("p.toml");
    (scratch, profile)
}

/// A header, deliveries with their items, and a trailer that counts and sums the items.
fn deliveries(count: usize) -> String {
    let mut text = String::from("FQUILLMART   \n");
    let mut items = 0;
    let mut total = 0;
    for delivery in 0..count {
        text += &format!("H{:02}{:02}2025\n", 13 + delivery % 15, 1 + delivery % 12);
        for _ in 0..=delivery % 4 {
            items += 1;
            let price = items * 7919 % 10usize.pow(2 + items as u32 % 4);
            total += price;
            text += &format!("L{:20}{price:09}\n", NAMES[items % NAMES.len()]);
        }
    }
    text + &format!("T{items:08}{total:014}\n")
}

#[test]
fn kinds_nesting_fields_and_totals_of_fixed_length_lines() {
    let text = deliveries(60);
    let (scratch, _) = learned("in.txt", &text);
    let ran = scratch.run("convert in.txt --profile p.toml --jq .segments[0].segments[0]");
    let item =
        json!({"tag": "line_L", "kind": "L", "field_2": "Brass latch", "field_3": "000000919"});
    assert_eq!(
        ran.json(),
        json!({"tag": "line_H", "kind": "H", "date_2": "2025-01-13", "segments": [item]})
    );

    scratch.put("wrong.txt", text.replacen("000000919", "000000918", 1));
    assert!(
        scratch
            .run("validate wrong.txt --profile p.toml")
            .ends(1, &[])
            .stdout
            .contains("layout.total")
    );
}

#[test]
fn the_trailer_of_a_large_file_is_found_at_its_end() {
    let (_, profile) = learned("in.txt", &deliveries(9000));
    assert!(profile.contains(r#"match = { starts = "T" }"#), "{profile}");
}

#[test]
fn the_kinds_of_a_table_s_rows_with_or_without_padding() {
    for padding in ["", ";;"] {
        let mut text = format!("HDR;31.01.2025{padding}\n");
        for order in 0..12 {
            text += &format!("ORD;A-{order}{padding}\nLIN;007;2;{order},50\nLIN;012;1;4,20\n");
        }
        let (scratch, _) = learned("in.csv", &text);
        let ran = scratch
            .run("convert in.csv --profile p.toml --jq .segments[0].segments[1].segments[1]");
        assert_eq!(
            ran.stdout.trim(),
            r#"{"tag":"row_LIN","kind":"LIN","field_2":"012","field_3":1,"field_4":4.20}"#
        );
    }
}

#[test]
fn what_the_values_leave_open_stays_text_with_a_question() {
    let text = "due;sent;zip;weight;count\n01/02/2025;13/02/2025;01067;1.234;3\n03/04/2025;01/03/2025;80331;2.500;-12\n";
    let (scratch, profile) = learned("in.csv", text);
    let ran = scratch
        .run("convert in.csv --profile p.toml --jq select(.segments[0].count==3).segments[0]");
    let row = json!({"tag": "row", "due": "01/02/2025", "sent": "2025-02-13", "zip": "01067", "weight": "1.234", "count": 3});
    assert_eq!(ran.json(), row);
    assert!(
        profile.contains("in which order?") && profile.contains("which is its decimal mark?"),
        "{profile}"
    );
}

#[test]
fn every_sample_counts() {
    let scratch = Scratch::new()
        .with("a.csv", "day,count\n01/02/2025,1\n")
        .with("b.csv", "count,day\nfew,02/13/2025\n");
    scratch.run("init a.csv b.csv -o p.toml").ends(0, &["fits 2 of 2 lines"]);
    let ran = scratch.run("convert a.csv --profile p.toml --jq .segments[0]");
    assert_eq!(ran.json(), json!({"tag": "row", "day": "2025-01-02", "count": "1"}));
    scratch.put("c.xml", "<a/>");
    scratch.run("init a.csv c.xml").ends(1, &["samples of one type"]);
}

#[test]
fn a_column_that_no_field_can_name_leaves_a_working_profile() {
    let (_, profile) = learned("in.csv", "tag,count\nred,1\n");
    assert!(profile.contains("# [[node]]"), "{profile}");
}

#[test]
fn an_element_that_repeats_anywhere_is_always_a_list() {
    let (scratch, _) = learned(
        "in.xml",
        "<all><order><line>a</line><line>b</line></order><order><line>c</line></order></all>",
    );
    let ran = scratch.run("convert in.xml --profile p.toml --jq .line");
    assert_eq!(ran.stdout, "[\"a\",\"b\"]\n[\"c\"]\n");
}

#[test]
fn a_later_message_that_departs_from_a_partner_s_habits_shows() {
    let message = |segments: &str| {
        let count = segments.matches('\'').count() + 2;
        format!(
            "UNB+UNOA:3+A+B+250314:0930+1'UNH+1+ORDERS:D:96A:UN'{segments}UNT+{count}+1'UNZ+1+1'"
        )
    };
    let usual = "BGM+220+1'DTM+137:20250314:102'NAD+BY+1'LIN+1'QTY+21:4'ZZZ+1'UNS+S'";
    let (scratch, _) = learned("in.edi", &message(usual));
    for (old, new, code) in
        [("NAD+BY", "NAD+SU", "schema.code"), ("QTY", "PIA+1+7'QTY", "schema.unexpected-segment")]
    {
        scratch.put("later.edi", message(&usual.replace(old, new)));
        assert!(
            scratch.run("validate later.edi --profile p.toml").ends(1, &[]).stdout.contains(code)
        );
    }
    scratch.put("other.edi", orders(1, 1, 1));
    scratch.run("init other.edi -o p.other").ends(2, &["p.schemas"]);
}

#[test]
fn values_that_only_look_like_numbers_or_dates_stay_text() {
    let text = "contact; born; price; weight\n+4930123; 31.12.65; 4,20; 1.250\n+331234; 15.03.45; 11,00; 2.500\n";
    let scratch = Scratch::new().with("in.csv", text);
    scratch.run("init in.csv -o p.toml").ends(0, &["3 questions"]);
    let ran = scratch.run("convert in.csv --profile p.toml --jq .segments[0]");
    let first =
        r#"{"tag":"row","contact":"+4930123","born":"31.12.65","price":4.20,"weight":"1.250"}"#;
    assert_eq!(ran.stdout.lines().next(), Some(first));
}

#[test]
fn a_row_that_is_too_long_does_not_make_the_header_data() {
    let scratch = Scratch::new().with("in.csv", "sku,count\nA1,2\nA2,4,note\nA3,5\n");
    scratch.run("init in.csv -o p.toml").ends(0, &["fits 2 of 3 lines"]);
}

#[test]
fn a_few_names_are_no_kinds_and_a_growing_number_is_one_field() {
    let line = |number: usize| {
        format!("{:10}{:6}\n", ["BOLT", "HINGE", "LATCH"][number % 3], 5 + 13 * number)
    };
    let (scratch, _) =
        learned("in.txt", &format!("NAME       COUNT\n{}", (0..30).map(line).collect::<String>()));
    let ran = scratch.run("convert in.txt --profile p.toml --jq .segments[0]");
    assert_eq!(
        ran.stdout.lines().last(),
        Some(r#"{"tag":"line","field_1":"LATCH","field_2":"382"}"#)
    );
}

#[test]
fn a_later_amount_may_be_larger_or_negative() {
    let line = |number: usize, format: &dyn Fn(f64) -> String| {
        let (name, currency) =
            (["Hinge", "Latch", "Screw"][number % 3], ["EUR", "USD"][number / 2 % 2]);
        format!(
            "{name}   {currency}{}   X\n",
            format(100.0 + (number * number * 3137 % 89_999) as f64 / 100.0)
        )
    };
    let formats: [(&dyn Fn(f64) -> String, _, _); 3] = [
        (&|amount| format!("{amount:10.2}"), " -12345.67 ", -12345.67),
        (&|amount| format!("{amount:10.2}"), "     45.10-", -45.10),
        (&|amount| format!(" {amount:09.2}"), "-000345.67 ", -345.67),
    ];
    for (format, later, expected) in formats {
        let (scratch, profile) =
            learned("a.txt", &(0..30).map(|number| line(number, format)).collect::<String>());
        scratch.put("b.txt", format!("Hinge   EUR{later}  X\n"));
        let record = scratch.run("convert b.txt --profile p.toml --jq .segments[0]").json();
        assert!(
            record.as_object().unwrap().values().any(|value| *value == expected),
            "{record} {profile}"
        );
    }
}

#[test]
fn room_for_a_number_takes_neither_a_long_name_nor_the_next_numbers_sign() {
    let line = |n: usize| {
        let amount = |seed: usize| 100.0 + (n * n * seed % 89_999) as f64 / 100.0;
        format!(
            "{:20}{:8.2}{:8.2}\n",
            ["Nut", "Hinge", "Washer"][n % 3],
            amount(3137),
            amount(7919)
        )
    };
    let (scratch, profile) = learned("a.txt", &(0..30).map(line).collect::<String>());
    scratch.put("b.txt", "Countersunk screw      12.50-1234.67\n");
    let values = scratch.run("convert b.txt --profile p.toml --jq [.segments[0][]]").stdout;
    assert_eq!(values, "[\"line\",\"Countersunk screw\",12.50,-1234.67]\n", "{profile}");
}

#[test]
fn a_later_fraction_in_a_column_of_integers_is_not_taken_for_thousands() {
    let (scratch, _) = learned("a.csv", "CustNo;weight;price\n12;5;4,20\n345;12;1,99\n");
    scratch.put("b.csv", "CustNo;weight;price\n1;1,250;4,20\n0099;2;1,00\n");
    let ran = scratch.run("convert b.csv --profile p.toml --jq .segments[0]|del(.tag)");
    assert_eq!(
        ran.ends(1, &["1,250"]).stdout,
        "{\"CustNo\":\"0099\",\"weight\":2,\"price\":1.00}\n"
    );
}
