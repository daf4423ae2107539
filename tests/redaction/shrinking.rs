//! `redact --shrink`.

use recordmill::Profile;
use recordmill_tools::redact::{RedactOptions, WantedFault};

use super::{example, faults, nacha, redacted_with, remittance};
use crate::support::{Scratch, orders, table};

/// Shrinks to `code`, which must then be the only fault.
#[track_caller]
fn shrunk(data: &[u8], profile: &Profile, code: &str) -> String {
    let shrink = Some(WantedFault::Code { code: code.into(), from_byte: 0 });
    let (result, _) = redacted_with(data, profile, &RedactOptions { shrink, keep: Vec::new() });
    let text = String::from_utf8_lossy(&result).into_owned();
    let codes: Vec<_> = faults(&result, profile).into_iter().map(|(code, _)| code).collect();
    assert_eq!(codes, [code], "{text}");
    text
}

fn tags(text: &str, terminator: char) -> String {
    let tags = text.split(terminator).filter_map(|segment| segment.trim().split(['*', '+']).next());
    tags.collect::<Vec<_>>().join(" ").trim().into()
}

#[test]
fn one_bad_claim_is_left_with_mended_counts_and_payment() {
    for (messages, claims) in [(1, 5000), (1000, 5)] {
        let text = shrunk(
            remittance(messages, claims, 3333).as_bytes(),
            &Profile::new().schema("bundled"),
            "balance.claim",
        );
        assert_eq!(tags(&text, '~'), "ISA GS ST BPR TRN N1 LX CLP SE GE IEA");
    }
}

#[test]
fn a_wrong_count_stays_wrong_and_a_cut_file_stays_cut() {
    let data = orders(1, 3000, 4);
    let text = shrunk(
        data.replace("UNT+11+2500", "UNT+12+2500").as_bytes(),
        &Profile::new(),
        "edifact.unt-count",
    );
    assert!(
        tags(&text, '\'') == "UNB UNH UNT UNZ"
            && text.contains("UNT+3+")
            && text.contains("UNZ+1+"),
        "{text}"
    );
    let text = shrunk(
        data.rsplit_once("UNZ").unwrap().0.as_bytes(),
        &Profile::new(),
        "edifact.unclosed-envelope",
    );
    assert_eq!(tags(&text, '\''), "UNB");
}

#[test]
fn line_counts_and_an_invoices_total_follow_the_dropped_lines() {
    let lines = |count| "IT1*1*2*EA*1.25~".repeat(count);
    let data = format!(
        "ST*810*0001~BIG*20250314*I1~{}IT1*1*2*EA*1.25~DTM*011*20250231~{}TDS*250250~CTT*1001*2002~SE*1007*0001~",
        lines(600),
        lines(400)
    );
    let mut profile = Profile::parse("diagnostics.'x12.no-envelope' = 'off'").unwrap();
    profile = profile.schema("bundled");
    let text = shrunk(data.as_bytes(), &profile, "schema.date");
    assert!(text.matches("IT1").count() <= 1, "{text}");
}

#[test]
fn a_layouts_trailers_are_mended() {
    let mut data = nacha(30, 40);
    data[(1 + 17 * 42 + 20) * 95 + 11] ^= 1;
    let text = shrunk(&data, &Profile::new(), "field.check-digit");
    assert_eq!(text.lines().map(|line| &line[..1]).collect::<String>(), "15689");
}

#[test]
fn rows_elements_and_segments_are_dropped() {
    let csv = format!("{}1,2,3\n{}", table(9000), &table(9000)["number,hash\n".len()..]);
    assert_eq!(shrunk(csv.as_bytes(), &Profile::new(), "csv.long-row").lines().count(), 2);

    let items = "<order id='1'><line>a</line></order>\n".repeat(3000);
    let xml =
        format!("<orders>{items}<order><id>2</id><line>A &nbsp; B</line></order>{items}</orders>");
    let text = shrunk(xml.as_bytes(), &Profile::new(), "xml.entity");
    assert!(
        text.starts_with("<orders><order><line>") && text.ends_with("</line></order></orders>"),
        "{text}"
    );

    let idoc = String::from_utf8(example("idoc-to-invoic/inputs/invoice.idoc")).unwrap();
    let broken = idoc.replace("000010000008", "000010000077");
    let text = shrunk(
        format!("{}{broken}{idoc}", idoc.repeat(200)).as_bytes(),
        &Profile::new(),
        "idoc.parent-missing",
    );
    assert_eq!(text.lines().count(), 2);
}

#[test]
fn a_mappings_failure_is_left_with_what_causes_it() {
    let orders = r#"{"id":"A","lines":[{"price":"1.5"},{"price":"2"}],"to":"Ada"},"#.repeat(2000);
    let bad =
        r#"{"id":"B","lines":[{"price":"1"},{"price":"n/a","sku":7},{"price":"3"}],"to":"Ben"}"#;
    let scratch = Scratch::new().with("in.json", format!("[{orders}{bad},{orders}{{}}]"));
    let flags = "--jq .lines[]?.price|dec";
    scratch
        .run(&format!("redact in.json --shrink --keep price -o out.json {flags}"))
        .ends(0, &["show map.failed"]);
    assert_eq!(scratch.text("out.json"), r#"[{"lines":[{"price":"n/a"}]}]"#);
    scratch
        .run(&format!("redact in.json --shrink -o out.json {flags}"))
        .ends(0, &["the same fault"]);
    scratch.run(&format!("convert out.json {flags}")).ends(1, &["map.failed"]);
    scratch
        .run(&format!("redact in.json --shrink json.syntax {flags}"))
        .ends(1, &["only map.failed"]);
}
