//! Plants marked values all over sound and broken files.

use proptest::prelude::*;
use recordmill::Profile;
use regex::bytes::Regex;

use super::{example, nacha, redacted, remittance};
use crate::support::{orders, project, seeded};

/// None has the form of a code, a count or a name.
const MARKS: [&str; 3] = ["Qzx40713Wvk", "KWYJIBO902173648", "73519246801"];

const XML: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE orders [<!ENTITY shop "Larkfield &amp; Sons"> <!-- by Ada -->]>
<?audit by="Ada"?>
<orders xmlns="urn:larkfield:orders" xmlns:x="http://www.w3.org/2001/XMLSchema" shop='&shop;'>
  <order id="A-1"><note><![CDATA[Leave <it> at the door]]></note>mixed M&#252;ller text<line/></order>
  <order id="A-2"><born>1980-02-29</born></order>
</orders>"#;
const JSON: &str = r#"{"id":"A-1","name":"M\u00fcller \"Ada\"","sum":-12.5e3,"lines":[1,true,null,{"sku":"007"}]}
{"id":"A-2","name":"Okafor","sum":0.25,"lines":[]}
"#;
const BINARY: &str = "ST*275*0001~BIN*14*Ada~Okafor*\n12~REF*EJ*K1~SE*4*0001~";

#[derive(Clone, Copy, PartialEq, Debug)]
enum Planting {
    Insert,
    /// Fixed-length text keeps its columns.
    Overwrite,
}

fn samples() -> Vec<(Vec<u8>, Profile, Planting)> {
    let bundled = || Profile::new().schema("bundled");
    let plain = |data: &[u8]| (data.to_vec(), Profile::new(), Planting::Insert);
    vec![
        (remittance(2, 1, 1).into(), bundled(), Planting::Insert),
        (example("claims.837"), bundled(), Planting::Insert),
        (example("faulty.edi"), bundled(), Planting::Insert),
        plain(format!("Dear Ada,\n{}\nRegards", orders(7, 2, 2)).as_bytes()),
        plain(BINARY.as_bytes()),
        plain(b"Orders of Larkfield\nid;name;born\n1;\"Okafor; Ada\";1980-02-29\n2;Lee;01.02.1975;x\n"),
        plain(JSON.as_bytes()),
        plain(XML.as_bytes()),
        plain(&example("idoc-to-invoic/inputs/invoice.xml")),
        (example("statement.bai"), Profile::bundled("bai2").unwrap(), Planting::Insert),
        (example("idoc-to-invoic/inputs/invoice.idoc"), Profile::new(), Planting::Overwrite),
        (example("stock.txt"), Profile::load(project("examples/stock.toml")).unwrap(), Planting::Overwrite),
        (nacha(1, 2), Profile::bundled("nacha").unwrap(), Planting::Overwrite),
    ]
}

fn plant(data: &mut Vec<u8>, place: std::ops::Range<usize>, mark: &str, planting: Planting) {
    if planting == Planting::Insert {
        data.splice(place, mark.bytes());
    } else {
        let line = data[place.start..].iter_mut().take_while(|byte| **byte != b'\n');
        line.zip(mark.bytes()).for_each(|(byte, marked)| *byte = marked);
    }
}

fn has_piece_of_mark(result: &[u8]) -> bool {
    let mut pieces = MARKS.iter().flat_map(|mark| mark.as_bytes().windows(8));
    pieces.any(|piece| result.windows(8).any(|window| window == piece))
}

/// A mark may overlap structure that stays, such as an IDoc's segment number, and a replaced digit
/// beside that may complete a piece by chance. What is not replaced stays under every key.
#[track_caller]
fn assert_marks_are_replaced(data: &[u8], profile: &Profile) {
    const KEYS: usize = 8;
    let is_replaced = (0..KEYS).any(|_| !has_piece_of_mark(&redacted(data, profile)));
    assert!(is_replaced, "{}", String::from_utf8_lossy(&redacted(data, profile)));
}

/// The first words stay, since they decide the type.
#[test]
fn a_mark_in_the_place_of_any_word_is_replaced() {
    const STRIDE: usize = 29;
    let word = Regex::new("[0-9A-Za-z]+").unwrap();
    for (sample, profile, planting) in samples() {
        let places: Vec<_> = word.find_iter(&sample).skip(2).map(|found| found.range()).collect();
        for first in 0..STRIDE.min(places.len()) {
            let mut data = sample.clone();
            for place in places.iter().skip(first).step_by(STRIDE).rev() {
                plant(&mut data, place.clone(), MARKS[place.start % MARKS.len()], planting);
            }
            assert_marks_are_replaced(&data, &profile);
        }
    }
}

#[test]
fn a_mark_at_any_byte_of_a_cut_file_is_replaced() {
    let samples = samples();
    let places = prop::collection::vec((any::<prop::sample::Index>(), 0..MARKS.len()), 1..4);
    proptest!(seeded(250), |(sample in 0..samples.len(), places in places, cut in 0..60_usize)| {
        let (sample, profile, planting) = &samples[sample];
        let mut data = sample.clone();
        for (index, mark) in places {
            let at = 12 + index.index(data.len() - 12);
            plant(&mut data, at..at, MARKS[mark], *planting);
        }
        data.truncate(data.len() - cut.saturating_sub(30));
        assert_marks_are_replaced(&data, profile);
    });
}

#[test]
fn text_in_the_place_of_structure_is_replaced() {
    let isa = &remittance(1, 1, 9)[..107];
    for (data, secret) in [
        (orders(7, 1, 1).replace("'QTY", "'NAD+BY+++O'DAY+Main'QTY"), "'DAY"),
        (orders(7, 1, 1).replace("'QTY", "'NAD+Lee'QTY"), "Lee"),
        (isa.replace("BLUEHERON", "BLUE~HERO"), "ELMCLINIC"),
        ("Ada,Okafor,Leeds\nBen,Lee,York\n".into(), "Okafor"),
        ("Ada,Okafor,19800229\nBen,Lee,19750201\n".into(), "Okafor"),
        ("Okafor,Ada,NULL\nLee,Ben,19750101\n".into(), "Okafor"),
        ("Okafor,Ada,Elm Street,HIV\nLee,Ben,12 Oak Rd,E119\n".into(), "Okafor"),
        ("Ada Okafor,Statement\n2025-01-01,12.50\n".into(), "Okafor"),
        (remittance(1, 1, 9).replace("*OKAFOR*", "*O~LEE*"), "~LEE*"),
        (remittance(1, 1, 9).replace("LX*1~", "HI*B20*F32~"), "B20"),
        (orders(7, 1, 1).replace("'QTY", "'NAD+BY+++O'ZOE'QTY"), "'ZOE"),
        (r#"{"Patient Okafor":1}"#.into(), "Okafor"),
        (r#"{"Okafor,Ada":1}"#.into(), "Okafor"),
        (r#"{"AB-123-456-789":1}"#.into(), "123-456"),
        (r#"{"Ada Okafor":{"ada@example.org":1}}"#.into(), "Okafor"),
        ("<to>Write to <Okafor Ada> today</to>".into(), "Okafor"),
        (r#"<to xmlns="urn:iso:std:iso:20022 Ada Okafor, Leeds" id="1"/>"#.into(), "Okafor"),
        (r#"<to xmlns="urn:gs1:gln:4012345000009"/>"#.into(), "4012345000009"),
        (
            String::from_utf8(example("idoc-to-invoic/inputs/invoice.idoc")).unwrap() + "OKAFOR\n",
            "OKAFOR",
        ),
        (
            String::from_utf8(example("idoc-to-invoic/inputs/invoice.idoc")).unwrap()
                + "Z1234567\n",
            "Z1234567",
        ),
    ] {
        let result = redacted(data.as_bytes(), &Profile::new());
        assert!(!String::from_utf8_lossy(&result).contains(secret), "{data}");
    }
}

#[test]
fn a_binary_payload_is_overwritten() {
    let data = b"ST*275*0001~BIN*8*\x89P~G\x00\x01<>~SE*3*0001~";
    let result = redacted(data, &Profile::new());
    assert_eq!(&result[11..27], b"~BIN*8*\xFA\xFA\xFA\xFA\xFA\xFA\xFA\xFA~");
}
