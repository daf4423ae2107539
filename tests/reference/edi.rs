//! EDIFACT and X12, one character at a time.

use recordmill::Profile;
use serde_json::{Map, Value};

use super::{Outcome, read_every_way};

#[derive(Clone, Copy, Debug)]
pub struct Signs {
    pub component: char,
    pub element: char,
    pub repetition: char,
    pub terminator: char,
    /// X12 has none.
    pub release: Option<char>,
}

pub const SIGNS: [Signs; 6] = [
    Signs { component: ':', element: '+', repetition: '*', terminator: '\'', release: Some('?') },
    Signs {
        component: '"',
        element: '\x1D',
        repetition: '\t',
        terminator: '\n',
        release: Some('\\'),
    },
    Signs {
        component: '¦', element: '•', repetition: '§', terminator: '…', release: Some('¿')
    },
    Signs { component: ':', element: '*', repetition: '^', terminator: '~', release: None },
    Signs { component: '\\', element: '|', repetition: '"', terminator: '\n', release: None },
    Signs { component: '>', element: '¦', repetition: '^', terminator: '…', release: None },
];

impl Signs {
    /// An interchange of one message, with `count` segments in its `body`.
    pub fn enclose(self, body: &str, count: usize) -> String {
        let Self { component: c, element: e, repetition: r, terminator: t, release } = self;
        let count = count + 2;
        let (head, tail) = match release {
            Some(release) => (
                format!(
                    "UNA{c}{e}.{release}{r}{t}UNB{e}UNOW{c}4{e}A{e}B{e}1{e}1{t}UNH{e}1{e}ORDERS{t}"
                ),
                format!("UNT{e}{count}{e}1{t}UNZ{e}1{e}1{t}"),
            ),
            None => {
                let isa = format!(
                    "ISA,00,{0:10},00,{0:10},ZZ,{1:15},ZZ,{1:15},250314,0930,{r},00501,000000001,0,P,{c}",
                    "", "A"
                );
                let head = format!("{isa}{t}GS,PO,A,B,20250314,0930,1{t}ST,850,0001{t}");
                let tail = format!("SE,{count},0001{t}GE,1,1{t}IEA,1,000000001{t}");
                (head.replace(',', &e.to_string()), tail.replace(',', &e.to_string()))
            }
        };
        format!("{head}{body}{tail}")
    }

    pub fn segments(self, body: &str) -> Vec<Value> {
        let (mut segments, mut segment) = (Vec::new(), Map::new());
        let (mut tag, mut value, mut place, mut begun) =
            (String::new(), String::new(), [0, 1, 1], false);
        let mut characters =
            body.chars().filter(|&c| c == self.terminator || !matches!(c, '\r' | '\n'));
        let signs = [self.element, self.repetition, self.component, self.terminator];
        while let Some(character) = characters.next() {
            let sign = signs.iter().position(|&sign| sign == character);
            if !begun && (character == self.terminator || character <= ' ' && sign.is_none()) {
                continue;
            }
            begun = true;
            let Some(sign) = sign else {
                value.extend(if Some(character) == self.release {
                    characters.next()
                } else {
                    Some(character)
                });
                continue;
            };
            let [element, repetition, component] = place;
            if place == [0, 1, 1] {
                tag = value.trim_ascii().into();
                segment.insert("tag".into(), tag.clone().into());
            } else if !value.is_empty() {
                let repetition =
                    if repetition > 1 { format!("_r{repetition}") } else { String::new() };
                let component = if component > 1 { format!("_{component}") } else { String::new() };
                segment.insert(
                    format!("{tag}{element:02}{repetition}{component}"),
                    value.clone().into(),
                );
            }
            value.clear();
            place = [
                [element + 1, 1, 1],
                [element, repetition + 1, 1],
                [element, repetition, component + 1],
                [0, 1, 1],
            ][sign];
            if character == self.terminator {
                segments.push(std::mem::take(&mut segment).into());
                begun = false;
            }
        }
        segments
    }
}

/// If the message is delivered, its segments are those of the reference.
pub fn check(signs: Signs, body: &str, windows: &[usize]) -> Outcome {
    let body = format!("{body}{}", signs.terminator);
    let expected = signs.segments(&body);
    let input = signs.enclose(&body, expected.len());
    let outcome =
        read_every_way(input.as_bytes(), &Profile::new().each("message"), windows).unwrap();
    let unwrapped = body.replace(['\r', '\n'], "").replace(signs.release.unwrap_or('\n'), "");
    let service = ["UN", "UI", "ISA", "IEA", "GS", "GE", "ST", "SE", "BIN", "BDS"];
    if outcome.report.succeeded() && !service.iter().any(|tag| unwrapped.contains(tag)) {
        let records = outcome.records();
        let segments = records[0]["segments"].as_array().unwrap();
        assert_eq!(segments[1..segments.len() - 1], expected);
        assert!(!outcome.report.codes.keys().any(|code| code.ends_with("-count")));
    }
    outcome
}

/// Validation finds the same faults with and without its fast paths. A low limit of columns and a
/// small window turn those off.
pub fn check_validation(input: &[u8], schema: &std::path::Path) {
    let faults = |keys: &str, window| {
        let profile = Profile::parse(keys).unwrap().schema(schema).window_size(window);
        let report =
            recordmill::validate([recordmill::Input::bytes("in", input)], &profile).ok()?;
        let faults = report.diagnostics.into_iter();
        let faults = faults.map(|one| (one.byte, one.code, one.position, one.message));
        Some(faults.collect::<std::collections::BTreeSet<_>>())
    };
    let fast = faults("", 1 << 18);
    let careful = faults("limits.columns = 999", 50);
    let is_past_limit = careful.iter().flatten().any(|(_, code, ..)| *code == "limit.columns");
    assert!(is_past_limit || fast == careful, "{fast:?}\n{careful:?}\n{}", input.escape_ascii());
}
