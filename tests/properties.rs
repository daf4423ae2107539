//! Each fast parser against its plain reference, on generated input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use recordmill::{Format, Profile};

use crate::reference::edi::{SIGNS, Signs};
use crate::reference::{edi, idoc, json, read_every_way, table, xml};
use crate::support::seeded;

fn windows() -> impl Strategy<Value = [usize; 2]> {
    (1..40usize, 1..300usize).prop_map(Into::into)
}

/// Text in which the signs that matter are common.
fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

const TEXT: &str = "[a-c0-9 :+*'?^~,;\"\\\\<>&\té€😀]{0,12}|[a-z ]{30,80}";

fn edi_body(signs: Signs, segments: &[(String, Vec<(usize, String)>)]) -> String {
    let all = [signs.element, signs.component, signs.repetition, signs.terminator];
    let escaped = |c: char| match signs.release {
        _ if !all.contains(&c) && Some(c) != signs.release => c.to_string(),
        Some(release) => format!("{release}{c}"),
        None => String::new(),
    };
    let segment = |(tag, values): &(String, Vec<(usize, String)>)| {
        let value = |(sign, text): &(usize, String)| {
            format!("{}{}", all[*sign], text.chars().map(escaped).collect::<String>())
        };
        format!("{tag}{}{}", signs.element, values.iter().map(value).collect::<String>())
    };
    segments.iter().map(segment).collect::<Vec<_>>().join(&signs.terminator.to_string())
}

fn json_text() -> impl Strategy<Value = String> {
    let string = TEXT.prop_map(|text| serde_json::to_string(&text).unwrap());
    let scalar = prop_oneof![
        string,
        "-?(0|[1-9][0-9]{0,25})(\\.[0-9]{1,4})?([eE][-+]?[0-9])?|true|false|null|\"\\\\ud83d\\\\/\""
    ];
    scalar.prop_recursive(4, 40, 6, |inner| {
        (vec(("[a-c\\]]{0,2}", inner), 0..6), any::<bool>(), "[ \n\r\t]{0,2}").prop_map(
            |(items, is_object, blank)| {
                let item = |(key, value): (String, String)| {
                    if is_object { format!("\"{key}\"{blank}:{blank}{value}") } else { value }
                };
                let items = items
                    .into_iter()
                    .map(item)
                    .collect::<Vec<_>>()
                    .join(&format!("{blank},{blank}"));
                if is_object { format!("{{{blank}{items}}}") } else { format!("[{items}{blank}]") }
            },
        )
    })
}

/// Elements that hold either text or children, as most do.
fn ordinary_xml() -> impl Strategy<Value = String> {
    const TEXTS: &[&str] = &[
        " ",
        "\n\t",
        "x",
        "é\"\\>",
        "&quot;",
        "&#10;&#228;",
        "a text that is longer than a block",
    ];
    const ATTRIBUTES: &[&str] = &["", "", " ", " a=\"\"", " a=\"'&lt;\\>\"\n b=\"/>\" "];
    let content = soup(TEXTS, 3).prop_recursive(4, 40, 5, |inner| {
        let name = "a|a|b|é-1|a.name_that_is_longer_than_one_block";
        let element = (name, select(ATTRIBUTES), inner, select(&["", "\r\n "][..]));
        let element = element.prop_map(|(name, attributes, content, after)| match content.len() {
            1 => format!("<{name}{attributes}/>{after}"),
            _ => format!("<{name}{attributes}>{content}</{name}>{after}"),
        });
        vec(element, 0..4).prop_map(|elements| elements.concat())
    });
    vec(content, 1..4)
        .prop_map(|records| format!("<root><r>{}</r></root>", records.join("</r><r>")))
}

fn xml_text() -> impl Strategy<Value = String> {
    const TEXTS: &[&str] = &[
        " ",
        "\n  ",
        "\r\n",
        "x",
        "é\"\\",
        "&amp;",
        "&#32;",
        "&#x1F600;",
        "<![CDATA[</r> ]]>",
        "<!-- <r> -->",
        "<?r <r>?>",
        "r>",
    ];
    const ATTRIBUTES: &[&str] =
        &["", "", " a=\"1\"", " a='\"&lt;\t>' b = \"/>\"", " xmlns:p=\"u\""];
    let content = soup(TEXTS, 3).prop_recursive(4, 50, 6, |inner| {
        let element = ("r|rr|p:r|a|b|c[0-9]{2}", select(ATTRIBUTES), inner, soup(TEXTS, 2));
        let write =
            |(name, attributes, content, after): (String, &str, String, String)| match content
                .is_empty()
            {
                true => format!("<{name}{attributes}/>{after}"),
                false => format!("<{name}{attributes}>{content}</{name} >{after}"),
            };
        vec(element.prop_map(write), 0..6).prop_map(|elements| elements.concat())
    });
    content.prop_map(|content| format!("<root xmlns:p=\"u\">{content}</root>"))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn sound_edi_is_read_without_a_fault(
        signs in select(&SIGNS[..]),
        segments in vec(("[C-F][A-D][A-D0-9]", vec((0..3usize, TEXT), 0..40)), 1..8),
        wrap in prop::option::of(1..90usize),
        windows in windows(),
    ) {
        let mut body = edi_body(signs, &segments);
        if let Some(width) = wrap.filter(|_| signs.terminator != '\n') {
            body = body.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\r\n");
        }
        let outcome = edi::check(signs, &body, &windows);
        prop_assert!(outcome.is_clean(), "{:?}", outcome.report.diagnostics);
    }

    #[test]
    fn any_edi_body_is_read_as_the_reference_does(
        signs in select(&SIGNS[..]),
        body in soup(&["'FTX+", "~FTX*", "\nFTX|", "…FTX•", "?", "\\", "¿", ":", "+", "*", "\n", "\r", " ", "é", "A", "\"", "¦"], 14),
        windows in windows(),
    ) {
        edi::check(signs, &format!("FTX{}{body}", signs.element), &windows);
    }

    #[test]
    fn what_the_csv_crate_writes_is_read_back(
        rows in vec(vec(prop_oneof![TEXT, "[a\r\n]{0,3}"], 1..80), 0..6),
        delimiter in select(&b",;\t|"[..]),
        always in any::<bool>(),
        windows in windows(),
    ) {
        let style = if always { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).flexible(true).quote_style(style).from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row.iter().map(|cell| cell.replace(' ', "_"))).unwrap());
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        prop_assert!(table::check_csv(&text, delimiter, &windows).is_clean());
    }

    #[test]
    fn any_csv_is_read_as_the_csv_crate_does(text in soup(&["a", "é", ",", ",", "\"", "\"\"", "\n", "\r", " ", "\\"], 20), windows in windows()) {
        table::check_csv(&text, b',', &windows);
    }

    /// Only a table with a header takes the fast paths, and only where enough input follows a row.
    #[test]
    fn quoted_cells_are_the_same_on_the_fast_paths(
        rows in vec(vec(r#""(""|[a,]|[aé,\\\t]){0,6}"|"(""|[ab,]){24,34}"|[a"\\]{0,3}|"a"b|"a\n""#, 3), 1..8),
        windows in windows(),
    ) {
        let rows: String = rows.iter().map(|row| row.join(",") + "\n").collect();
        let text = format!("c1,c2,c3\n{rows}{0},{0},{0}\n", "long".repeat(20));
        let profile = Profile::parse("input.escape = ''").unwrap().format(Format::Csv).delimiter(',');
        let with_header = read_every_way(text.as_bytes(), &profile.header(true), &windows).unwrap();
        let without = table::check_csv(&text, b',', &windows);
        if with_header.is_clean() && without.is_clean() {
            prop_assert_eq!(with_header.records(), &without.records()[1..]);
        }
    }

    #[test]
    fn fixed_fields_are_cut_by_characters(
        lines in vec("[a-c \"é😀\u{A0}\0]{0,30}|[a  ]{0,150}", 0..8),
        widths in vec(prop_oneof![1..8usize, 60..70usize], 1..5),
        windows in windows(),
    ) {
        table::check_fixed(&lines.join("\r\n"), &widths, &windows);
    }

    #[test]
    fn json_is_read_as_serde_json_does(text in json_text(), windows in windows()) {
        json::check(&text, &windows);
    }

    #[test]
    fn damaged_json_is_never_passed(
        text in json_text(),
        (at, piece) in (any::<prop::sample::Index>(), "[\\[\\]{}\",:\\\\0e\n]?"),
        windows in windows(),
    ) {
        let mut characters: Vec<_> = text.chars().collect();
        let at = at.index(characters.len());
        characters.splice(at..=at, piece.chars());
        json::check(&String::from_iter(characters), &windows);
    }

    #[test]
    fn xml_is_read_as_quick_xml_does(text in xml_text(), each in prop::option::of(Just("r")), windows in windows()) {
        xml::check(&text, each, &windows);
    }

    #[test]
    fn xml_on_the_fast_path_is_the_same(text in ordinary_xml(), has_arrays: bool, windows in windows()) {
        let profile = Profile::parse(if has_arrays { "input.arrays = ['a']" } else { "" }).unwrap().each("r");
        let read = |text: &str| read_every_way(text.as_bytes(), &profile, &windows).unwrap().text;
        prop_assert_eq!(read(&format!("<!DOCTYPE root [<!ENTITY e 'x'>]>{text}")), read(&text));
        xml::check(&text, Some("r"), &windows);
    }

    /// A declared entity sends every record down the path that large ones take.
    #[test]
    fn xml_read_in_series_is_the_same(text in xml_text(), windows in windows()) {
        let read = |text: &str| read_every_way(text.as_bytes(), &Profile::new().each("r"), &windows).unwrap().text;
        prop_assert_eq!(read(&format!("<!DOCTYPE root [<!ENTITY e 'x'>]>{text}")), read(&text));
    }

    #[test]
    fn idoc_control_fields_lose_only_their_padding(
        values in vec(r#"[a-c ]{0,70}|[a "\\é]{0,3}"#, 3),
        windows in windows(),
    ) {
        let fields = [("CIMTYP", 69, 30), ("STD", 135, 1), ("SNDLAD", 193, 70)];
        let mut control = format!("{:13}{:016}{:10}ZPARCEL01", "EDI_DC40", 7, "");
        let mut expected = Vec::new();
        for ((name, start, width), value) in fields.into_iter().zip(values) {
            let value = format!("{value:.width$}");
            control = format!("{control:start$}{value}");
            expected.push((name, value.trim().to_owned()));
        }
        let segment = format!("{:33}{:016}00000100000002a", "Z1BOX", 7);

        let records = idoc::check(&format!("{control}\n{segment}\n"), &windows).records();
        for (name, value) in expected {
            let found = records[0]["envelope"][name].as_str();
            prop_assert_eq!(found, Some(value.as_str()).filter(|value| !value.is_empty()));
        }
    }

    #[test]
    fn idoc_trees_follow_the_latest_earlier_parent(
        segments in vec((prop::option::weighted(0.2, 0..9usize), 0..5usize, r#"[ab é]{0,40}|[a "]{0,3}|[a-z "\\]{25,70}"#, 0..5usize), 0..30),
        docnum in select(&["", "0000000000000007"][..]),
        windows in windows(),
    ) {
        let control = format!("{:13}{docnum:26}ZPARCEL01", "EDI_DC40");
        let mut lines = vec![control.clone()];
        for (number, parent, data, kind) in segments {
            let next = lines.iter().rev().take_while(|line| **line != control).count() + 1;
            lines.push(if kind == 0 { control.clone() } else { format!("{:33}{docnum:16}{:06}{:06}02{data}", "Z1BOX", number.unwrap_or(next), next.saturating_sub(parent)) });
        }
        // Without a line end, a last line that is short by chance could look cut off.
        let outcome = idoc::check(&(lines.join("\n") + "\n"), &windows);
        prop_assert!(outcome.report.succeeded());

        let padded: Vec<_> = lines.iter().map(|line| format!("{line:0$}", if *line == control { 524 } else { 1063 })).collect();
        for other in [padded.join("\r\n"), padded.concat()] {
            prop_assert_eq!(&read_every_way(other.as_bytes(), &Profile::new(), &windows).unwrap().text, &outcome.text);
        }
    }
}

#[test]
fn an_idoc_whose_escapes_fill_the_fast_paths_room_stays_whole() {
    let control = format!("{:13}{:016}{:10}ZPARCEL01\n", "EDI_DC40", 7, "");
    let line = |number: usize, quotes: usize| {
        format!("{:33}{:016}{number:06}00000002{:1000}\n", "Z1BOX", 7, "\"".repeat(quotes))
    };
    // The text passes 64 KiB in the last line: in its padding, or else in its quotes.
    for quotes in (0..1000).step_by(100) {
        let lines: String = (1..=32).map(|number| line(number, 1000)).collect();
        let outcome = idoc::check(&format!("{control}{lines}{}", line(33, quotes)), &[]);
        assert!(outcome.report.succeeded());
    }
}
