//! EDIFACT against `edifact-parser`.

use edifact_parser::EdifactTokenizer;
use edifact_primitives::EdifactDelimiters;
use proptest::collection::vec;
use proptest::prelude::*;
use recordmill::Profile;
use serde_json::{Value, json};

use crate::reference::read;
use crate::support::{project, seeded};

fn their_segments(text: &str) -> Vec<Value> {
    let tokenizer = EdifactTokenizer::new(EdifactDelimiters::detect(text.as_bytes()).1);
    let release = char::from(tokenizer.delimiters().release);
    let segment = |segment: &str| {
        let tag = &segment[..3];
        let mut object = json!({ "tag": tag });
        for (element, text) in tokenizer.tokenize_elements(segment).enumerate().skip(1) {
            for (component, value) in tokenizer
                .tokenize_components(text)
                .enumerate()
                .filter(|(_, value)| !value.is_empty())
            {
                // The library leaves the release characters in.
                let (mut characters, mut resolved) = (value.chars(), String::new());
                while let Some(character) = characters.next() {
                    resolved.extend(if character == release {
                        characters.next()
                    } else {
                        Some(character)
                    });
                }
                let suffix =
                    if component > 0 { format!("_{}", component + 1) } else { String::new() };
                object[format!("{tag}{element:02}{suffix}")] = resolved.into();
            }
        }
        object
    };
    tokenizer
        .tokenize_segments(text.as_bytes())
        .filter(|text| !text.starts_with("UNA"))
        .map(segment)
        .collect()
}

fn agree(text: &str) {
    let ours = read(text.as_bytes(), &Profile::new().each("interchange")).records();
    assert_eq!(ours, [json!({ "segments": their_segments(text) })]);
}

#[test]
fn the_example_is_read_alike() {
    agree(&std::fs::read_to_string(project("examples/orders.edi")).unwrap());
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn generated_messages_are_read_alike(
        segments in vec("[C-F][A-Z]{2}\\+([a-z0-9*\"é+:]|\\?[?+:']){0,60}", 0..10),
        line_end in "(\r?\n)?",
    ) {
        let body: String = segments.iter().map(|segment| format!("{segment}'{line_end}")).collect();
        agree(&format!("UNA:+.? 'UNB+UNOW:3+A+B+1+1'UNH+1+ORDERS'{body}UNT+{}+1'UNZ+1+1'", segments.len() + 2));
    }
}
