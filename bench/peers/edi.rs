//! EDIFACT and X12, with a record for each message.

use std::io::Write;

use crate::{Out, Outcome, string};

#[derive(Default)]
struct Messages {
    headers: [Vec<u8>; 2],
    members: Vec<u8>,
}

impl Messages {
    fn value(&mut self, tag: &str, element: usize, component: usize, text: &str) -> Outcome {
        if text.is_empty() {
            return Ok(());
        }
        self.members.extend(b",\"");
        self.members.extend(tag.as_bytes());
        self.members.extend([b'0' + element as u8 / 10, b'0' + element as u8 % 10]);
        if component > 0 {
            self.members.extend([b'_', b'1' + component as u8]);
        }
        string(b"\":", text, &mut self.members)
    }

    fn end_segment(&mut self, tag: &str, kind: &str, out: &mut Out) -> Outcome {
        match tag {
            "UNB" | "ISA" | "GS" => {
                self.headers[usize::from(tag == "GS")].clone_from(&self.members)
            }
            "UNZ" | "GE" | "IEA" => {}
            _ => {
                let is_header = matches!(tag, "UNH" | "ST");
                if is_header {
                    string(b"{\"type\":", kind, out)?;
                    [b",\"envelope\":{", &self.headers[0][1..], &self.headers[1]]
                        .iter()
                        .try_for_each(|part| out.write_all(part))?;
                }
                string(
                    if is_header { b"},\"segments\":[{\"tag\":" } else { b",{\"tag\":" },
                    tag,
                    out,
                )?;
                out.write_all(&self.members)?;
                out.write_all(if matches!(tag, "UNT" | "SE") { b"}]}\n" } else { b"}" })?;
            }
        }
        self.members.clear();
        Ok(())
    }
}

pub fn edifact(input: &[u8], out: &mut Out) -> Outcome {
    let tokenizer = edifact_parser::EdifactTokenizer::new(
        edifact_primitives::EdifactDelimiters::detect(input).1,
    );
    let mut messages = Messages::default();
    for segment in tokenizer.tokenize_segments(input).filter(|segment| !segment.starts_with("UNA"))
    {
        let (tag, mut kind) = (&segment[..3], "");
        for (element, text) in tokenizer.tokenize_elements(segment).enumerate().skip(1) {
            for (component, value) in tokenizer.tokenize_components(text).enumerate() {
                if (element, component) == (2, 0) {
                    kind = value;
                }
                // The library leaves the release characters in.
                if value.contains('?') {
                    messages.value(
                        tag,
                        element,
                        component,
                        &value
                            .split("??")
                            .map(|part| part.replace('?', ""))
                            .collect::<Vec<_>>()
                            .join("?"),
                    )?;
                } else {
                    messages.value(tag, element, component, value)?;
                }
            }
        }
        messages.end_segment(tag, kind, out)?;
    }
    Ok(())
}

pub fn x12(input: &[u8], out: &mut Out) -> Outcome {
    let mut messages = Messages::default();
    for segment in x12_stream_parser::Parser::new(
        input,
        x12_stream_parser::Delimiters::new(input[105], input[3], input[104]),
    ) {
        let segment = segment?;
        let (tag, mut kind) = (str::from_utf8(segment.id())?, "");
        for (at, element) in segment.elements().enumerate() {
            let text = str::from_utf8(element)?;
            if at == 0 {
                kind = text;
            }
            match tag {
                "ISA" => messages.value(tag, at + 1, 0, text.trim_end())?,
                _ => text.split(char::from(input[104])).enumerate().try_for_each(
                    |(component, value)| messages.value(tag, at + 1, component, value),
                )?,
            }
        }
        messages.end_segment(tag, kind, out)?;
    }
    Ok(())
}
