//! XML, with a record for each child of the root. It takes for granted that only `item` repeats, and stands last.

use std::io::{BufRead, Write};

use quick_xml::events::Event;

use crate::{Out, Outcome, string};

pub fn records(input: impl BufRead, out: &mut Out) -> Outcome {
    let (mut reader, mut buffer, mut text) =
        (quick_xml::Reader::from_reader(input), Vec::new(), String::new());
    let (mut depth, mut items, mut before) = (0, 0, &b","[..]);
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(start) => {
                depth += 1;
                text.clear();
                match (depth, start.name().as_ref()) {
                    (1, _) => {}
                    (2, _) => {
                        for attribute in start.attributes() {
                            string(b"{\"@number\":", &attribute?.value, out)?;
                        }
                    }
                    (_, "item") => {
                        out.write_all(if items == 0 { b",\"item\":[" } else { b"," })?;
                        (items, before) = (items + 1, b"{");
                    }
                    (_, name) => string(std::mem::replace(&mut before, b","), name, out)?,
                }
            }
            Event::Text(piece) => text.push_str(&piece),
            Event::GeneralRef(name) => {
                text.push_str(quick_xml::escape::resolve_xml_entity(&name).unwrap_or_default())
            }
            Event::End(end) => {
                match (depth, end.name().as_ref()) {
                    (1, _) => {}
                    (2, _) => {
                        out.write_all(b"]}\n")?;
                        items = 0;
                    }
                    (_, "item") => out.write_all(b"}")?,
                    _ => string(b":", &text, out)?,
                }
                depth -= 1;
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}
