//! Mappings that need files or a second program, and `recordmill test`.

use serde_json::json;

use crate::support::{Ran, Scratch, orders, project, table};

#[test]
fn results_keep_their_order_on_any_number_of_threads() {
    let scratch = Scratch::new()
        .with("in.csv", table(40_000))
        .with("m.jq", "select($index % 3 > 0) | [$index, $records, .number]");
    let expected: String = (1..=40_000)
        .filter(|index| index % 3 > 0)
        .map(|index| format!("[{index},40000,\"{}\"]\n", index - 1))
        .collect();
    for flags in ["--threads 1", "--threads 4", "--memory 0"] {
        assert!(
            scratch.run(&format!("convert in.csv --map m.jq {flags}")).stdout == expected,
            "{flags}"
        );
    }
}

#[test]
fn a_record_too_large_to_map_says_how_to_cut_it() {
    let scratch = Scratch::new()
        .with("in.edi", orders(1, 1, 30_000) + &orders(2, 1, 1))
        .with("p.toml", "limits.mapping_memory = '1MiB'");
    assert_eq!(
        scratch
            .run("convert in.edi --jq .type --profile p.toml")
            .ends(1, &["map.too-large", "--each"])
            .stdout,
        "\"ORDERS\"\n"
    );
}

#[test]
fn a_table_is_read_as_any_input() {
    let scratch = Scratch::new()
        .with("in.jsonl", "7\n8\n")
        .with("p/units.csv", b"code;name\r\n7;St\xFCck\r\n")
        .with("p/p.toml", "[map]\ntables.units = 'units.csv'\njq = 'lookup(\"units\"; \"name\")'");
    assert_eq!(
        scratch.run("convert in.jsonl --profile p/p.toml").ends(1, &["has no row 8"]).json(),
        "Stück"
    );
    scratch.put("p/units.csv", "code,name\n7,a\n7,b\n");
    scratch.run("convert in.jsonl --profile p/p.toml").ends(2, &["two rows"]);
}

#[test]
fn the_worked_examples_hold() {
    let ran = Ran::from(Scratch::new().command("test").arg(project("examples")).output().unwrap());
    assert!(ran.ends(0, &[]).stdout.contains("4 samples, 0 failed"), "{}", ran.stdout);
}

#[test]
fn a_difference_is_shown_by_record_and_field_until_it_is_accepted() {
    let scratch = Scratch::new()
        .with("t/profile.toml", "write.to = 'csv'")
        .with("t/inputs/a.jsonl", "{\"id\":1,\"n\":2}\n{\"id\":2,\"n\":3}\n");
    assert!(scratch.run("test t").ends(1, &[]).stdout.contains("is missing"));
    scratch.run("test t --update").ends(0, &[]);
    scratch.put("t/inputs/a.jsonl", "{\"id\":1,\"n\":2}\n{\"id\":2,\"n\":4}\n{\n");
    let shown = scratch.run("test t").ends(1, &[]).stdout.clone();
    assert!(
        shown.contains(r#"record 2, n: expected "3", got "4""#) && shown.contains("json.syntax"),
        "{shown}"
    );
    scratch.run("test t --update").ends(0, &[]);
    scratch.run("test t").ends(0, &[]);
}

#[test]
fn the_clock_of_a_mapping_stands_still_in_a_test() {
    let scratch = Scratch::new()
        .with(
            "t/profile.toml",
            r#"map.jq = 'if (now | todate | startswith("2000-01-01")) then . else error end'"#,
        )
        .with("t/inputs/a.jsonl", "{}\n")
        .with("t/expected/a.jsonl.jsonl", "{}\n");
    scratch.run("test t").ends(0, &[]);
}

fn stylesheet(body: &str) -> String {
    format!(
        r#"<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:p="urn:p" exclude-result-prefixes="p">{body}</xsl:stylesheet>"#
    )
}

const ITEMS: &str = r#"<list xmlns:p="urn:p"><title>T</title><p:item>1</p:item><p:item>bad</p:item><p:item>é</p:item></list>"#;

#[test]
fn without_xsltproc_the_message_says_what_to_install() {
    let scratch = Scratch::new().with("in.xml", ITEMS).with("m.xsl", stylesheet(""));
    Ran::from(scratch.command("convert in.xml --map m.xsl").env("PATH", "").output().unwrap())
        .ends(2, &["install the package xsltproc"]);
}

#[test]
#[ignore = "needs xsltproc"]
fn a_stylesheet_fails_one_record_at_a_time() {
    let body = r#"<xsl:template match="/p:item"><xsl:if test=". = 'bad'"><xsl:message terminate="yes">no good</xsl:message></xsl:if><out n="{.}"/></xsl:template>"#;
    let scratch = Scratch::new()
        .with("in.xml", ITEMS)
        .with("a b.xsl", stylesheet(body))
        .with("p.toml", "map.file = 'a b.xsl'");
    assert_eq!(
        scratch
            .run("convert in.xml --each item --profile p.toml --to json")
            .ends(1, &["no good", "byte 56"])
            .json(),
        json!([{"@n": "1"}, {"@n": "é"}])
    );
    assert!(
        scratch
            .run("convert in.xml --each item --profile p.toml --to xml")
            .stdout
            .contains("<records>\n<out n=\"1\"/>\n<out n=\"é\"/>\n</records>")
    );
    scratch.put("m.xsl", stylesheet(r#"<xsl:output method="text"/><xsl:template match="/record"><xsl:value-of select="number"/>;</xsl:template>"#));
    assert!(
        scratch.pipe("convert - --map m.xsl --to text", table(1200).as_bytes()).stdout
            == (0..1200).map(|row| format!("{row};\n")).collect::<String>()
    );
    scratch.put("m.xsl", stylesheet("<xsl:template><xsl:nothing"));
    scratch.run("convert in.xml --map m.xsl").ends(2, &["m.xsl"]);
}

#[test]
#[ignore = "needs xsltproc"]
fn a_stylesheet_writes_no_file() {
    let scratch = Scratch::new().with("in.xml", ITEMS);
    let body = format!(
        r#"<xsl:template match="/"><xsl:document href="{}">x</xsl:document></xsl:template>"#,
        scratch.path("made").display()
    );
    scratch.put("m.xsl", stylesheet(&body));
    scratch.run("convert in.xml --map m.xsl").ends(1, &["map.failed"]);
    assert!(!scratch.path("made").exists());
}

#[test]
#[ignore = "needs xsltproc"]
fn a_windowed_stylesheet_picks_the_same_records() {
    let body = r#"<xsl:param name="beginIndex"/><xsl:param name="endIndex"/><xsl:param name="chunkBegin"/><xsl:template match="/list"><out at="{$chunkBegin}" of="{title}">
        <xsl:for-each select="p:item[position() > $beginIndex and position() &lt;= $endIndex]"><xsl:value-of select="."/></xsl:for-each></out></xsl:template>"#;
    let scratch = Scratch::new().with("in.xml", ITEMS).with("m.xsl", stylesheet(body));
    let expected =
        json!([{"@at": "0", "@of": "T", "#text": "1bad"}, {"@at": "2", "@of": "T", "#text": "é"}]);
    assert_eq!(
        scratch
            .run("convert in.xml --each item --map m.xsl --chunk-size 2 --to json")
            .ends(0, &[])
            .json(),
        expected
    );
}
