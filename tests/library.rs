//! The library's API.

use std::io::{self, Read};
use std::sync::mpsc;

use recordmill::{ErrorKind, Input, Profile, Reader};
use serde_json::{Value, json};

use crate::reference::read;
use crate::support::{project, table};

fn reader(input: impl Into<Vec<u8>>, profile: &Profile) -> Reader {
    Reader::new([Input::bytes("input", input)], profile).unwrap()
}

#[test]
fn records_one_by_one_are_those_written_at_once() {
    let (text, profile) = (table(3000), Profile::new().window_size(999));
    let (mut reader, mut lines) = (reader(text.clone(), &profile), Vec::new());
    for _ in 0..1234 {
        reader.next_record().unwrap().unwrap().write_to(&mut lines).unwrap();
        lines.push(b'\n');
    }
    reader.write_to(&mut lines).unwrap();
    assert_eq!(String::from_utf8(lines).unwrap(), read(text.as_bytes(), &profile).text);
    assert_eq!(reader.report().records, 3000);
    assert!(reader.next_record().unwrap().is_none());
}

#[test]
fn a_record_knows_its_place_in_the_input_s_own_bytes() {
    let utf16: Vec<_> =
        "\u{FEFF}a,b\né,😀\n3,4\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (input, places) in [(utf16, [10, 20]), (b"a,b\n\xE9t\xE9,2\n3,4\n".into(), [4, 10])] {
        let mut reader = reader(input, &Profile::new().window_size(3));
        assert_eq!(places.map(|_| reader.next_record().unwrap().unwrap().byte()), places);
    }
}

#[test]
fn a_record_parses_into_the_caller_s_type() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Item {
        count: u32,
    }
    let mut reader =
        reader(r#"[{"count":4},{"count":"many"}]"#, &Profile::new().memory(0).window_size(2));
    assert_eq!(reader.next_record().unwrap().unwrap().parse::<Item>().unwrap(), Item { count: 4 });
    assert_eq!(
        reader.next_record().unwrap().unwrap().parse::<Item>().unwrap_err().kind(),
        ErrorKind::Parse
    );
}

#[test]
fn envelopes_hold_what_precedes_a_record_but_no_other_record() {
    let envelopes = |input: &str, each: &str| {
        let mut reader = reader(input, &Profile::new().each(each).keep_envelopes(true));
        let next = || {
            reader
                .next_record()
                .unwrap()
                .map(|record| serde_json::from_str::<Value>(record.envelope().unwrap()).unwrap())
        };
        std::iter::from_fn(next).collect::<Value>()
    };
    let input =
        r#"{"id":1,"orders":[{"id":2,"lines":[0,0],"after":0},{"to":"x","lines":[0]}],"end":0}"#;
    assert_eq!(
        envelopes(input, "orders.lines"),
        json!([{"$.id": 1, "id": 2}, {"$.id": 1, "id": 2}, {"id": 1, "to": "x"}])
    );
    let input = "<a id='1'><h><k>x</k></h><g id='2'><n>p</n><o/></g><g><o/><n>q</n></g></a>";
    assert_eq!(
        envelopes(input, "o"),
        json!([{"a.@id": "1", "h": {"k": "x"}, "@id": "2", "n": "p"}, {"@id": "1", "h": {"k": "x"}}])
    );
}

/// Gives one byte a read, is interrupted before each, and may fail at its end.
struct Trickle(std::vec::IntoIter<u8>, bool, Option<io::ErrorKind>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        match if self.1 { return Err(io::ErrorKind::Interrupted.into()) } else { self.0.next() } {
            Some(byte) => [byte].as_slice().read(buffer),
            None => self.2.map_or(Ok(0), |kind| Err(kind.into())),
        }
    }
}

#[test]
fn the_size_of_a_read_changes_nothing() {
    let legacy = [table(4000).as_bytes(), b"M\xFCller,K\xF6ln\n", table(1000).as_bytes()].concat();
    for input in [legacy, std::fs::read(project("examples/orders.edi")).unwrap().repeat(200)] {
        let (stream, mut lines) = (Trickle(input.clone().into_iter(), false, None), Vec::new());
        let mut reader =
            Reader::new([Input::stream("input", stream)], &Profile::new().threads(1)).unwrap();
        reader.write_to(&mut lines).unwrap();
        assert!(reader.report().succeeded());
        assert_eq!(String::from_utf8(lines).unwrap(), read(&input, &Profile::new()).text);
    }
}

#[test]
fn a_failing_stream_gives_its_whole_records_and_an_error() {
    let stream = Trickle(
        b"a,b\n1,2\n3,45".to_vec().into_iter(),
        false,
        Some(io::ErrorKind::ConnectionReset),
    );
    let mut reader = Reader::new([Input::stream("input", stream)], &Profile::new()).unwrap();
    let ((sender, heard), mut lines) = (mpsc::channel(), Vec::new());
    reader.on_diagnostic(move |diagnostic| sender.send(diagnostic.code).unwrap());
    reader.write_to(&mut lines).unwrap();
    assert_eq!(lines, b"{\"a\":\"1\",\"b\":\"2\"}\n");
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), ["input.unreadable"]);
    assert!(reader.report().incomplete);
}

#[test]
#[should_panic(expected = "the stream's own")]
fn a_panic_on_a_worker_reaches_the_caller() {
    struct Panics;
    impl Read for Panics {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("the stream's own");
        }
    }
    let stream = io::Cursor::new(table(100_000)).chain(Panics);
    let _ = Reader::new([Input::stream("input", stream)], &Profile::new().threads(2))
        .unwrap()
        .write_to(io::sink());
}
