//! The language of mappings: what jq 1.7.1 gives, except that arithmetic is exact.

use recordmill::Profile;

use crate::reference::read;
use crate::support::Scratch;

/// Each case is a program that runs on `{}`, and its results with blanks between them.
#[track_caller]
fn assert_results(cases: &[(&str, &str)]) {
    for (code, expected) in cases {
        let profile = Profile::parse(&format!("map.jq = '''{code}'''")).unwrap();
        let outcome = read(b"{}", &profile);
        assert!(outcome.is_clean(), "{code}: {:?}", outcome.report.diagnostics);
        assert_eq!(outcome.text.trim_end().replace('\n', " "), *expected, "{code}");
    }
}

#[test]
fn arithmetic_is_exact() {
    assert_results(&[
        ("19.99 * 100, 0.1 + 0.2, 1.10 - 0.1, -(0.50)", "1999 0.3 1 -0.5"),
        ("[0.1, 0.2, 0.3] | add", "0.6"),
        ("1 / 8, 1.21 / 1.1, 1 / 3", "0.125 1.1 0.3333333333333333"),
        ("9007199254740993 + 2", "9007199254740995"),
        (
            "99999999999999999999.99 * 99999999999999999999",
            "9999999999999999999899000000000000000000.01",
        ),
        ("0.1 + 0.2 == 0.3, 9007199254740993 > 9007199254740992", "true true"),
        (r#""12.50" | tonumber * 100 | tostring"#, r#""1250""#),
        (r#""\(4 / 2)", ([2.5 * 2] | @csv, join(""), tojson)"#, r#""2" "5" "5" "[5]""#),
        ("12.5 % 5, -7 % 3, (2.5 | round, floor)", "2 -1 3 2"),
        (r#""1.50" | dec | dec_mul(2), . * 2"#, "3.00 3"),
    ]);
}

#[test]
fn paths_and_updates() {
    assert_results(&[
        ("{id: 1, secret: 2, name: 3, qty: 4} | del(.secret)", r#"{"id":1,"name":3,"qty":4}"#),
        ("[10, 20, 30, 40] | del(.[0, 1]), delpaths([[0], [2]])", "[30,40] [20,40]"),
        ("[1, 2, 3, 4] | (.[] | select(. % 2 == 0)) |= empty", "[1,3]"),
        (".x.y[1] = 1", r#"{"x":{"y":[null,1]}}"#),
        (".a += 1 | .b //= 2", r#"{"a":1,"b":2}"#),
        ("null | .[1:], .a, ltrimstr(\"a\")", "null null null"),
        ("[1, 2, 3] | .[length / 2], .[-1:], (.[1:] = [9])", "2 [3] [1,9]"),
        ("{a: [1]} | [paths], [tostream]", r#"[["a"],["a",0]] [[["a",0],1],[["a",0]],[["a"]]]"#),
        (r#"try {"1": "x"}[1] catch "no", try {(null): 1} catch "no""#, r#""no" "no""#),
    ]);
}

#[test]
fn streams_and_bindings() {
    assert_results(&[
        ("[(1, 2) + (10, 20)]", "[11,12,21,22]"),
        ("{a: (1, 2), b: (3, 4)} | [.a, .b]", "[1,3] [1,4] [2,3] [2,4]"),
        ("reduce (10, 20, 30) as $x (0; select($x > 10) | . + $x)", "50"),
        ("[foreach (1, 2, 3) as $x (0; . + $x)]", "[1,3,6]"),
        ("[[1], {a: 2}][] as [$x] ?// {a: $x} | $x", "1 2"),
        ("[label $out | 1, 2, break $out, 3]", "[1,2]"),
        ("def f: 1; def g: f; def f: 2; g, f", "1 2"),
        (
            "def fact: if . < 2 then 1 else . * (. - 1 | fact) end; 25 | fact",
            "15511210043330985984000000",
        ),
        ("0 | until(. == 100000; . + 1)", "100000"),
        (r#"[{name: "a", value: 1}, {Key: "b", Value: 2}] | from_entries"#, r#"{"a":1,"b":2}"#),
        ("[] | flatten(1)", "[]"),
        ("[3, 1, 2] | group_by(. % 2)", "[[2],[3,1]]"),
    ]);
}

#[test]
fn regular_expressions_know_unicode() {
    assert_results(&[
        (
            r#""Müller" | gsub("\\W"; ""), test("MÜLLER"; "i"), test("^\\p{L}+$")"#,
            r#""Müller" true true"#,
        ),
        (r#""a\u00a0b" | gsub("\\s"; "")"#, r#""ab""#),
        (r#""12" | scan("(-)?(\\d+)")"#, r#"[null,"12"]"#),
        (r#""é1x" | match("\\d(?=x)").offset"#, "1"),
        (r#""a-b" | sub("(?<x>\\w)-(?<y>\\w)"; "\(.y)-\(.x)")"#, r#""b-a""#),
    ]);
}

#[test]
fn time() {
    assert_results(&[
        (r#""14.03.2025" | strptime("%d.%m.%Y") | todate"#, r#""2025-03-14T00:00:00Z""#),
        ("1741943700.75 | todate", r#""2025-03-14T09:15:00Z""#),
        (r#""2025-03-14T09:15:00Z" | fromdate"#, "1741943700"),
    ]);
}

#[test]
fn a_failure_names_the_place_in_the_mapping_and_in_the_input() {
    let scratch = Scratch::new()
        .with("in.edi", "UNH+1+ORDERS:D:96A:UN'LIN+1'QTY+21:4O'UNT+4+1'")
        .with("in.csv", "sku,price\nA,n/a\n")
        .with("lines.jq", "loops(\"LIN\")\n| {quantity: (seg(\"QTY\").QTY01_2 | dec)}")
        .with("prices.jq", "{price: (.price | tonumber)}");
    let ran = scratch.run("convert in.edi --map lines.jq");
    ran.ends(1, &["lines.jq, line 2, column 36", "\"4O\" stands in QTY01_2"]);
    let ran = scratch.run("convert in.csv --map prices.jq");
    ran.ends(1, &["in.csv:2", "prices.jq, line 1, column 19", "\"n/a\" stands in price"]);
}

#[test]
fn long_numbers_keep_their_order_and_remainder() {
    let near_a_third = "0.333333333333333300 + . * 37 % 29 * 0.000000000000000001";
    let sorted = format!("[range(30) | if . % 3 == 0 then 1 / 3 else {near_a_third} end] | sort");
    assert_results(&[
        (&format!("{sorted} | [range(29) as $i | .[$i] <= .[$i + 1]] | all"), "true"),
        ("123456789012345678901234 % 100000000000000000000", "56789012345678901234"),
        ("-7 % 100000000000000000000", "-7"),
    ]);
}

#[test]
fn a_match_never_begins_before_the_one_before_it_ends() {
    assert_results(&[(r#""abab" | gsub("(?<=\\Kab)"; "x") | type"#, r#""string""#)]);
}

#[test]
fn classes_of_characters_and_weeks_are_those_of_jq() {
    assert_results(&[
        (r#""Mü\u0007 ß" | gsub("[[:^print:]]"; ""), gsub("[^[:graph:]]"; "")"#, r#""Mü ß" "Müß""#),
        (r#""a€–.b" | gsub("[[:punct:]]"; "")"#, r#""ab""#),
        (r#""a.b-c d" | gsub("[\\w-.]"; "x")"#, r#""xxxxx x""#),
        (r#""x" | test("[\\\\d-z]")"#, "true"),
        (r#""2025 11 5" | strptime("%Y %W %u") | todate"#, r#""2025-03-21T00:00:00Z""#),
    ]);
}

#[test]
fn write_date_knows_the_usual_pictures() {
    let write = |picture: &str| {
        format!(r#""2025-03-14T09:15:30.250+01:00" | try write_date("{picture}") catch "refused""#)
    };
    assert_results(&[
        (&write("DD.MM.YYYY H:MM"), r#""14.03.2025 09:15""#),
        (&write("YYYYMMDDHH24MISS"), r#""20250314091530""#),
        (&write("DD Month YYYY"), r#""14 March 2025""#),
        (&write("HH:MM:SS.SSS"), r#""09:15:30.250""#),
        (&write("%FT%T%:z"), r#""2025-03-14T09:15:30+01:00""#),
        (&write("%FT%TZ"), r#""refused""#),
        (&write("999"), r#""refused""#),
    ]);
}

#[test]
fn no_part_of_a_date_is_made_up() {
    for program in [
        r#""2025-03-14" | write_date("TT.MM.JJJJ")"#,
        r#""2025-03-14" | write_date("RD6")"#,
        r#""2025-03-14" | write_date("TM")"#,
        r#""2025-03-14T09:15:00+01:00" | write_date("%F %T UTC")"#,
        r#""14.03.25 09:15 +0100" | read_date("%d.%m.%Y %H:%M %z")"#,
    ] {
        assert_results(&[(&format!("try ({program}) catch 0"), "0")]);
    }
}
