//! Input past a limit is refused by that limit's name, and read once the profile raises it.

use std::io::{self, Read};

use recordmill::{Format, Input, Profile, Reader};

use crate::containers::{gzip, zip};
use crate::support::Scratch;

#[track_caller]
fn holds(key: &str, low: &str, high: &str, name: &str, input: impl AsRef<[u8]>) {
    let run = |value: &str| {
        let scratch =
            Scratch::new().with(name, &input).with("p", format!("limits.{key} = {value}"));
        scratch.run(&format!("convert {name} --profile p -o out"))
    };
    run(low).ends(1, &[&format!("limits.{key}")]);
    run(high).ends(0, &[]);
}

#[test]
fn the_size_of_a_value() {
    let long = "x".repeat(1_200_000);
    for (name, input) in [
        ("in", format!("UNH+1+ORDERS'FTX+{long}'UNT+3+1'")),
        ("in", format!("ST*850*0001~BIN*1200000*{long}~SE*3*0001~")),
        ("in.csv", format!("a,b\n1,\"{long}\"\n")),
        ("in", format!("[\"{long}\"]")),
        ("in", format!("<a>{long}</a>")),
        ("in", format!("<a b='{long}'/>")),
    ] {
        holds("value_size", "'1MB'", "'2MB'", name, input);
    }
}

#[test]
fn nesting() {
    let segments: String =
        (1..=40).map(|n| format!("{:49}{n:06}{:06}02x\n", "Z1BOX", n - 1)).collect();
    for input in [
        format!("{{\"a\":{}{}}}", "[".repeat(40), "]".repeat(40)),
        "<a>".repeat(40) + &"</a>".repeat(40),
        format!("{:39}ZPARCEL01\n{segments}", "EDI_DC40"),
    ] {
        holds("depth", "30", "50", "in", input);
    }
}

#[test]
fn the_number_of_columns() {
    let many = |each: fn(usize) -> String| (0..300).map(each).collect::<String>();
    for (name, input) in [
        ("in.csv", format!("a{}\n", many(|n| format!(",c{n}x")))),
        ("in", format!("<a{}/>", many(|n| format!(" c{n}='1'")))),
        ("in", format!("<a>{}</a>", many(|n| format!("<c{n}/>")))),
        ("in", format!("UNH+1+ORDERS'FTX{}'UNT+3+1'", many(|_| "+a".into()))),
    ] {
        holds("columns", "100", "400", name, input);
    }
}

fn laughs(levels: usize) -> String {
    let entity = |n: usize| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10));
    let entities: String = (1..=levels).map(entity).collect();
    format!("<!DOCTYPE a [<!ENTITY e0 'laugh'>{entities}]><a>&e{levels};</a>")
}

#[test]
fn entity_expansion() {
    holds("entity_expansion", "'10KB'", "'1MB'", "in", laughs(4));
    Scratch::new().pipe("convert -", laughs(12).as_bytes()).ends(1, &["limits.entity_expansion"]);
}

#[test]
fn the_decompression_ratio() {
    let text = format!("[1{}]", " ".repeat(40 << 20));
    for packed in [gzip(text.as_bytes()), zip(&[("a.json", text.as_bytes())])] {
        holds("decompression_ratio", "100", "5000", "in", packed);
    }
}

#[test]
fn xml_never_opens_what_the_input_names() {
    let scratch = Scratch::new().with("secret", "hidden").with("outer.dtd", "<!ENTITY e 'hidden'>");
    for doctype in [
        "[<!ENTITY e SYSTEM 'secret'>]",
        "SYSTEM 'outer.dtd'",
        "[<!ENTITY % p SYSTEM 'outer.dtd'> %p;]",
    ] {
        let ran = scratch.pipe("convert -", format!("<!DOCTYPE a {doctype}><a>&e;</a>").as_bytes());
        assert_eq!(ran.ends(1, &["xml.entity"]).stdout, "");
    }
}

/// The input never ends, so only a refusal lets this test end.
#[test]
fn a_missing_quote_or_terminator_in_endless_input_is_refused() {
    let profile = Profile::parse("limits.value_size = '2MiB'").unwrap();
    for (format, start) in [
        (Format::Csv, "a,b\n1,\"".to_owned()),
        (Format::Fixed, "a\n".into()),
        (Format::Edifact, "UNH+1+ORDERS'FTX+".into()),
        (Format::X12, "ST*850*0001~MSG*".into()),
        (Format::Idoc, format!("{:39}ZPARCEL01\nZ1BOX", "EDI_DC40")),
        (Format::Json, "[1,\"".into()),
        (Format::Xml, "<a><!-- ".into()),
        (Format::Xml, "<a b=\"".into()),
        (Format::Xml, "<!DOCTYPE a [<!ENTITY e '".into()),
    ] {
        let input = Input::stream("endless", io::Cursor::new(start).chain(io::repeat(b'x')));
        let mut reader = Reader::new([input], &profile.clone().format(format)).unwrap();
        reader.write_to(io::sink()).unwrap();
        assert!(reader.report().codes.contains_key("limit.value-size"), "{format}");
    }
}

#[test]
fn a_large_xml_record_without_indentation_keeps_its_children_of_the_same_name() {
    let children = format!("<item>\n<text>{}</text>\n</item>\n", "x".repeat(1000)).repeat(1100);
    let input = format!("<r>\n<item>1</item>\n<item>\n{children}</item>\n<item>3</item>\n</r>\n");
    let ran = Scratch::new().with("in.xml", input).run("convert in.xml --each item");
    assert_eq!(ran.ends(0, &[]).stdout.lines().count(), 3);
}
