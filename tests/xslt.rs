//! Stylesheets lose no content in silence.

use serde_json::json;

use crate::support::{Ran, Scratch};

const ORDERS: &str = r#"<list><o id="1">a</o><o id="2">b</o><o id="3">c</o></list>"#;

fn stylesheet(version: &str, body: &str) -> String {
    format!(
        r#"<xsl:stylesheet version="{version}" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{body}</xsl:stylesheet>"#
    )
}

fn template(content: &str) -> String {
    format!(r#"<xsl:template match="o"><out>{content}</out></xsl:template>"#)
}

fn scratch(body: &str) -> Scratch {
    Scratch::new().with("in.xml", ORDERS).with("m.xsl", stylesheet("2.0", body))
}

fn convert(scratch: &Scratch, form: &str) -> Ran {
    scratch.run(&format!("convert in.xml --each o --map m.xsl --to {form}"))
}

#[test]
#[ignore = "needs xsltproc"]
fn later_features_are_refused() {
    for (body, named) in [
        (template(r#"<xsl:for-each-group select="*" group-by="."/>"#), "xsl:for-each-group"),
        (template(r#"<xsl:if test="0"><xsl:sequence select="."/></xsl:if>"#), "xsl:sequence"),
        (template(r#"<xsl:attribute name="k" select="@id"/>"#), "`select` of xsl:attribute"),
        (template(r#"<xsl:value-of select="*" separator=","/>"#), "`separator` of xsl:value-of"),
        (template(r#"<a xsl:expand-text="yes">{.}</a>"#), "xsl:expand-text"),
        (template("<xsl:document><a/></xsl:document>"), "xsl:document"),
        (r#"<xsl:mode on-no-match="shallow-copy"/>"#.into(), "xsl:mode"),
        (r##"<xsl:template match="o" mode="#all"/>"##.into(), "#all"),
        (r#"<xsl:output method="json"/>"#.into(), "method=\"json\""),
    ] {
        convert(&scratch(&body), "xml").ends(2, &["m.xsl", "line 1", named, "XSLT 1.0"]);
    }
}

#[test]
#[ignore = "needs xsltproc"]
fn imports_and_includes_are_checked_too() {
    let scratch = scratch(r#"<xsl:import href="a.xsl"/>"#)
        .with("a.xsl", stylesheet("1.0", r#"<xsl:include href="b.xsl"/>"#))
        .with("b.xsl", stylesheet("3.0", &template("\n<xsl:sequence select='.'/>")));
    convert(&scratch, "xml").ends(2, &["b.xsl, line 2", "xsl:sequence"]);
    scratch.put("b.xsl", stylesheet("1.0", r#"<xsl:include href="a.xsl"/>"#));
    convert(&scratch, "xml").ends(2, &["recursion"]);
}

#[test]
#[ignore = "needs xsltproc"]
fn a_later_version_number_alone_is_no_flaw() {
    let guarded = r#"<xsl:sequence select="."><xsl:fallback><xsl:value-of select="."/></xsl:fallback></xsl:sequence>"#;
    for content in [r#"<xsl:value-of select="."/>"#, guarded] {
        let ran = convert(&scratch(&template(content)), "text");
        assert_eq!(ran.ends(0, &[]).stdout, "<out>a</out>\n<out>b</out>\n<out>c</out>\n");
    }
}

#[test]
#[ignore = "needs xsltproc"]
fn a_document_that_cannot_be_loaded_rejects_its_record() {
    let look_up = r#"<xsl:value-of select="document(concat('codes', @id, '.xml'))"/>"#;
    let scratch =
        scratch(&template(look_up)).with("codes2.xml", "<c>two</c>").with("codes3.xml", "<c>");
    let ran = convert(&scratch, "text");
    assert_eq!(ran.ends(1, &["map.failed", "codes1.xml", "codes3.xml"]).stdout, "<out>two</out>\n");

    let global = r#"<xsl:variable name="codes" select="document('codes.xml')"/>"#;
    scratch.put("m.xsl", stylesheet("1.0", &(global.to_owned() + &template("x"))));
    assert_eq!(convert(&scratch, "text").ends(1, &["codes.xml"]).stdout, "");

    scratch.put("m.xsl", stylesheet("1.0", &global.replace("codes.xml", "my codes.xml")));
    convert(&scratch, "text").ends(2, &["my codes.xml", "%20"]);
}

#[test]
#[ignore = "needs xsltproc"]
fn a_message_that_does_not_terminate_rejects_nothing() {
    let messages =
        ["runtime error", "no result for 0.xml", "unable to parse it", "warning: failed to load"];
    let content = messages.map(|text| format!("<xsl:message>{text}</xsl:message>")).concat();
    let ran = convert(&scratch(&template(&content)), "text");
    assert_eq!(ran.ends(0, &[]).stdout, "<out/>\n".repeat(3));
}

#[test]
#[ignore = "needs xsltproc"]
fn global_variables_see_only_records() {
    let guard = r#"<xsl:variable name="id"><xsl:if test="not(/o/@id != 2)"><xsl:message terminate="yes">no id</xsl:message></xsl:if><xsl:value-of select="/o/@id"/></xsl:variable>"#;
    let ran = convert(
        &scratch(&(guard.to_owned() + &template(r#"<xsl:value-of select="$id"/>"#))),
        "text",
    );
    assert_eq!(ran.ends(1, &["no id"]).stdout, "<out>1</out>\n<out>3</out>\n");
}

#[test]
#[ignore = "needs xsltproc"]
fn a_doctype_stands_only_before_a_whole_document() {
    let body = r#"<xsl:output doctype-system="c>.dtd"/><xsl:template match="o"><out n="{@id}"/></xsl:template>"#;
    let scratch = scratch(body);
    let several = convert(&scratch, "xml");
    let document = roxmltree::Document::parse(&several.ends(0, &[]).stdout).unwrap();
    assert_eq!(document.descendants().filter(|node| node.has_tag_name("out")).count(), 3);
    assert_eq!(convert(&scratch, "json").json()[2], json!({"@n": "3"}));
    roxmltree::Document::parse(&convert(&scratch, "isf").ends(0, &[]).stdout).unwrap();

    scratch.put("in.xml", r#"<list><o id="1"/></list>"#);
    let one = convert(&scratch, "xml").stdout;
    assert!(one.ends_with("?>\n<!DOCTYPE out SYSTEM \"c>.dtd\">\n<out n=\"1\"/>\n"), "{one}");
}

#[test]
#[ignore = "needs xsltproc"]
fn text_keeps_its_leading_line_break() {
    let body = r#"<xsl:output method="text"/><xsl:template match="o"><xsl:value-of select="concat('&#10;', .)"/></xsl:template>"#;
    assert_eq!(convert(&scratch(body), "json").json(), json!(["\na", "\nb", "\nc"]));
}

#[test]
#[ignore = "needs xsltproc"]
fn a_text_may_be_longer_than_ten_megabytes() {
    let scratch = scratch(&template(r#"<xsl:value-of select="string-length()"/>"#));
    scratch.put("in.xml", format!("<list><o>{}</o></list>", "x".repeat(11_000_000)));
    let ran = scratch.run("convert in.xml --each o --map m.xsl --to text --memory 2GiB");
    assert_eq!(ran.ends(0, &[]).stdout, "<out>11000000</out>\n");
}

const SHOWS_KEY: &str = r#"<xsl:strip-space elements="*"/><xsl:param name="key"/>
    <xsl:template match="o"><out key="{$key}"/></xsl:template>"#;

fn with_key(key: &str) -> Scratch {
    scratch(SHOWS_KEY).with("p.toml", format!("map.parameters.key = {}", json!(key)))
}

#[test]
#[ignore = "needs xsltproc"]
fn a_parameter_arrives_as_it_is() {
    for key in ["", " \t\r\n ", r#"<a b='c'>"&amp;"</a>"#, "é€ 007"] {
        let ran = convert(&with_key(key), "jsonl --profile p.toml");
        let first = ran.ends(0, &[]).stdout.lines().next().unwrap();
        assert_eq!(first, json!({"@key": key}).to_string());
    }
    convert(&with_key("a\u{1}"), "jsonl --profile p.toml").ends(2, &["key", "control character"]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs xsltproc"]
fn other_users_see_no_parameter_and_no_record() {
    use std::os::unix::fs::PermissionsExt;

    // This script stands before the real program, and notes what others could see of it.
    let script = "#!/bin/sh\necho \"$(ls -ld . | cut -c1-10) $*\" >> \"$SEEN\"\n\
                  PATH=${PATH#*:} exec xsltproc \"$@\"\n";
    let scratch = with_key("swordfish").with("bin/xsltproc", script);
    std::fs::set_permissions(scratch.path("bin/xsltproc"), PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
    let mut command = scratch.command("convert in.xml --each o --map m.xsl --profile p.toml");
    command.env("PATH", path).env("SEEN", scratch.path("seen"));
    let ran = Ran::from(command.output().unwrap());

    assert!(ran.ends(0, &[]).stdout.contains("swordfish"));
    let seen = scratch.text("seen");
    assert!(seen.contains("--param key") && !seen.contains("swordfish"), "{seen}");
    assert!(seen.lines().all(|line| line.starts_with("drwx------")), "{seen}");
}

#[test]
#[ignore = "needs xsltproc"]
fn each_element_at_the_top_of_a_result_is_a_value() {
    let body = r#"<xsl:template match="o"><xsl:if test="@id = 2"><r n="1"><r>x</r></r><xsl:comment>c</xsl:comment><r n="2"/></xsl:if></xsl:template>"#;
    let scratch = scratch(body);
    assert_eq!(
        convert(&scratch, "json").ends(0, &[]).json(),
        json!([{"@n": "1", "r": "x"}, {"@n": "2"}])
    );
    let xml = convert(&scratch, "xml").stdout;
    assert!(
        xml.ends_with("<records>\n<r n=\"1\"><r>x</r></r>\n<!--c-->\n<r n=\"2\"/>\n</records>\n"),
        "{xml}"
    );
    assert!(convert(&scratch, "text").stdout.contains("</r><!--c-->"));

    let outputs = "[[output]]\nfile = 'out.json'\n[[output]]\nfile = 'out.txt'\nto = 'text'";
    scratch.put("job.toml", format!("records.each = 'o'\nmap.file = 'm.xsl'\n{outputs}"));
    scratch.run("run job.toml in.xml").ends(0, &[]);
    assert_eq!(scratch.json("out.json"), json!([{"@n": "1", "r": "x"}, {"@n": "2"}]));
}
