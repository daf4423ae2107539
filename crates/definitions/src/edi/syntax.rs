//! An interchange's delimiters, and the plain way to read values by them.

use std::collections::BTreeMap;

use recordmill_core::Charset;

/// One character of the input's own encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Delimiter {
    bytes: [u8; 4],
    len: u8,
}

impl Delimiter {
    pub const fn byte(byte: u8) -> Self {
        Self { bytes: [byte, 0, 0, 0], len: 1 }
    }

    /// The UTF-8 character that `text` starts with, or else its first byte.
    pub fn first_of(text: &[u8]) -> Option<Self> {
        let chunk = text[..text.len().min(4)].utf8_chunks().next()?;
        Some(chunk.valid().chars().next().map_or(Self::byte(text[0]), Self::from))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len()]
    }

    pub fn len(self) -> usize {
        self.len.into()
    }

    pub fn lead(self) -> u8 {
        self.bytes[0]
    }

    #[inline(always)]
    pub fn starts(self, text: &[u8]) -> bool {
        text.first() == Some(&self.lead()) && (self.len == 1 || text.starts_with(self.as_bytes()))
    }

    /// Whether it can be told from the text of tags and references.
    pub fn is_sign(self) -> bool {
        !self.lead().is_ascii_alphanumeric() && self.lead() != b' '
    }

    pub fn text(self) -> String {
        let charset = if self.len == 1 { Charset::Latin1 } else { Charset::Utf8 };
        charset.decode(self.as_bytes()).0.into()
    }
}

impl From<char> for Delimiter {
    fn from(character: char) -> Self {
        let mut bytes = [0; 4];
        let len = character.encode_utf8(&mut bytes).len() as u8;
        Self { bytes, len }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Delimiters {
    pub element: Delimiter,
    pub terminator: Delimiter,
    pub component: Option<Delimiter>,
    pub repetition: Option<Delimiter>,
    pub release: Option<Delimiter>,
}

impl Delimiters {
    pub const EDIFACT: Self = Self {
        element: Delimiter::byte(b'+'),
        terminator: Delimiter::byte(b'\''),
        component: Some(Delimiter::byte(b':')),
        repetition: Some(Delimiter::byte(b'*')),
        release: Some(Delimiter::byte(b'?')),
    };
    pub const INFORMATION_SEPARATORS: Self = Self {
        element: Delimiter::byte(0x1D),
        terminator: Delimiter::byte(0x1C),
        component: Some(Delimiter::byte(0x1F)),
        repetition: Some(Delimiter::byte(0x1E)),
        release: None,
    };

    pub fn all(&self) -> impl Iterator<Item = (ByteClass, Delimiter)> + use<> {
        [
            (ByteClass::Element, Some(self.element)),
            (ByteClass::Terminator, Some(self.terminator)),
            (ByteClass::Component, self.component),
            (ByteClass::Repetition, self.repetition),
            (ByteClass::Release, self.release),
        ]
        .into_iter()
        .filter_map(|(class, delimiter)| Some((class, delimiter?)))
    }

    /// Why nothing can be read with them, if that is so.
    pub fn flaw(&self) -> Option<String> {
        self.all().enumerate().find_map(|(index, (class, delimiter))| {
            let (name, shown) = (class.name(), recordmill_core::quoted(delimiter.text()));
            if !delimiter.is_sign() {
                return Some(format!("{shown} is no {name} character"));
            }
            let (other, _) = self.all().take(index).find(|&(_, other)| other == delimiter)?;
            Some(format!("{shown} is both the {} and the {name} character", other.name()))
        })
    }

    /// Adds `value`, with the release character before each delimiter in it.
    pub fn release_into(&self, value: &[u8], out: &mut Vec<u8>) {
        for at in 0..value.len() {
            if let Some(release) =
                self.release.filter(|_| self.all().any(|(_, one)| one.starts(&value[at..])))
            {
                out.extend(release.as_bytes());
            }
            out.push(value[at]);
        }
    }

    pub fn by_role(&self) -> BTreeMap<String, String> {
        self.all().map(|(class, delimiter)| (class.name().into(), delimiter.text())).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteClass {
    Element,
    Component,
    Repetition,
    Terminator,
    Release,
    /// A line break that is no delimiter.
    Break,
    /// May begin a delimiter of several bytes.
    Lead,
    Text,
}

impl ByteClass {
    fn name(self) -> &'static str {
        match self {
            Self::Element => "element",
            Self::Component => "component",
            Self::Repetition => "repetition",
            Self::Terminator => "terminator",
            _ => "release",
        }
    }
}

#[derive(Clone)]
pub struct Syntax {
    pub delimiters: Delimiters,
    classes: [ByteClass; 256],
}

/// The end of a value.
pub struct Stop {
    /// The end of the text counts as a terminator.
    pub class: ByteClass,
    /// Where the next value begins.
    pub next: usize,
    /// A release character that stood before plain text.
    pub needless_release: Option<usize>,
}

impl Syntax {
    pub fn new(delimiters: Delimiters) -> Self {
        let mut classes = [ByteClass::Text; 256];
        classes[usize::from(b'\r')] = ByteClass::Break;
        classes[usize::from(b'\n')] = ByteClass::Break;
        for (class, delimiter) in delimiters.all() {
            let class = if delimiter.len() == 1 { class } else { ByteClass::Lead };
            classes[usize::from(delimiter.lead())] = class;
        }
        Self { delimiters, classes }
    }

    #[inline(always)]
    pub fn class(&self, byte: u8) -> ByteClass {
        self.classes[usize::from(byte)]
    }

    /// Whether the byte means nothing before a segment.
    #[inline(always)]
    pub fn is_blank(&self, byte: u8) -> bool {
        byte <= b' ' && (is_break(byte) || self.class(byte) == ByteClass::Text)
    }

    /// Where the line breaks end that stand at `at` and are no terminator.
    pub fn skip_breaks(&self, text: &[u8], at: usize) -> usize {
        at + text[at..].iter().take_while(|&&byte| self.class(byte) == ByteClass::Break).count()
    }

    /// Whether an odd run of release characters ends `text`.
    #[inline(always)]
    pub fn releases_next(&self, mut text: &[u8]) -> bool {
        let Some(release) = &self.delimiters.release else { return false };
        let mut released = false;
        while let [before @ .., last] = text {
            text = match self.class(*last) {
                ByteClass::Break => before,
                ByteClass::Release => {
                    released = !released;
                    before
                }
                _ if release.len() > 1 && text.ends_with(release.as_bytes()) => {
                    released = !released;
                    &text[..text.len() - release.len()]
                }
                _ => break,
            };
        }
        released
    }

    /// The end of the segment that begins at `start`, before its terminator.
    pub fn segment_end(&self, text: &[u8], start: usize) -> Option<usize> {
        let terminator = self.delimiters.terminator;
        memchr::memchr_iter(terminator.lead(), &text[start..])
            .map(|offset| start + offset)
            .find(|&at| terminator.starts(&text[at..]) && !self.releases_next(&text[start..at]))
    }

    /// Replaces `value` with the one at `at`, without release characters and line breaks.
    pub fn read_value(&self, text: &[u8], mut at: usize, value: &mut Vec<u8>) -> Stop {
        value.clear();
        let mut needless_release = None;
        loop {
            let plain = text[at..].iter().take_while(|&&byte| self.class(byte) == ByteClass::Text);
            let plain_end = at + plain.count();
            value.extend_from_slice(&text[at..plain_end]);
            at = plain_end;
            if at == text.len() {
                return Stop { class: ByteClass::Terminator, next: at, needless_release };
            }
            let (class, len) = self.classify(&text[at..]);
            match class {
                ByteClass::Break => at += 1,
                ByteClass::Text => {
                    value.push(text[at]);
                    at += 1;
                }
                ByteClass::Release => {
                    let release = at;
                    at = self.skip_breaks(text, at + len);
                    match (at < text.len()).then(|| self.classify(&text[at..])) {
                        None | Some((ByteClass::Text, _)) => needless_release = Some(release),
                        Some((_, len)) => {
                            value.extend_from_slice(&text[at..at + len]);
                            at += len;
                        }
                    }
                }
                _ => return Stop { class, next: at + len, needless_release },
            }
        }
    }

    /// Replaces `value` with a component of an element's first repetition.
    pub fn value(&self, segment: &[u8], element: usize, component: usize, value: &mut Vec<u8>) {
        let (mut position, mut at, wanted) = (
            ElementPosition::default(),
            0,
            ElementPosition { element, repetition: 0, component: component - 1 },
        );
        // What is plain need not be copied in order to be passed.
        for (end, class) in segment.iter().map(|&byte| self.class(byte)).enumerate() {
            match class {
                ByteClass::Text => {}
                ByteClass::Release | ByteClass::Break | ByteClass::Lead => break,
                _ if position == wanted => return segment[at..end].clone_into(value),
                _ if position.advance(class) => at = end + 1,
                _ => return value.clear(),
            }
        }
        while position <= wanted {
            let stop = self.read_value(segment, at, value);
            if position == wanted {
                return;
            }
            if !position.advance(stop.class) {
                break;
            }
            at = stop.next;
        }
        value.clear();
    }

    /// The class and length of what `text` starts with.
    #[inline]
    fn classify(&self, text: &[u8]) -> (ByteClass, usize) {
        match self.class(text[0]) {
            ByteClass::Lead => (self.delimiters.all())
                .find(|(_, delimiter)| delimiter.starts(text))
                .map_or((ByteClass::Text, 1), |(class, delimiter)| (class, delimiter.len())),
            class => (class, 1),
        }
    }
}

/// The widths of an ISA's elements.
pub const ISA_WIDTHS: [usize; 16] = [2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1, 1];

/// A value's place in its segment. The tag is element 0; the others count from 0 too.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ElementPosition {
    pub element: usize,
    pub repetition: usize,
    pub component: usize,
}

impl ElementPosition {
    /// Moves past a delimiter, and says whether the segment goes on.
    #[inline(always)]
    pub fn advance(&mut self, class: ByteClass) -> bool {
        *self = match class {
            ByteClass::Element => Self { element: self.element + 1, repetition: 0, component: 0 },
            ByteClass::Component => Self { component: self.component + 1, ..*self },
            ByteClass::Repetition => {
                Self { repetition: self.repetition + 1, component: 0, ..*self }
            }
            _ => return false,
        };
        true
    }

    /// The reverse of [`ElementPosition::suffix`].
    #[inline(always)]
    pub fn parse(suffix: &[u8]) -> Option<Self> {
        let digit = |byte: u8| usize::from(byte - b'0');
        if let &[tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] = suffix {
            let element = 10 * digit(tens) + digit(ones);
            match *rest {
                [] => return Some(Self { element, ..Self::default() }),
                [b'_', number @ b'1'..=b'9'] => {
                    return Some(Self { element, repetition: 0, component: digit(number) - 1 });
                }
                _ => {}
            }
        }
        let mut parts = str::from_utf8(suffix).ok()?.split('_').peekable();
        let number = |text: &str| text.parse::<u16>().ok().map(usize::from);
        let element = number(parts.next().filter(|digits| digits.len() >= 2)?)?;
        let repetition = parts
            .next_if(|part| part.starts_with('r'))
            .map_or(Some(1), |part| number(&part[1..]))?
            .checked_sub(1)?;
        let component = parts.next().map_or(Some(1), number)?.checked_sub(1)?;
        parts.next().is_none().then_some(Self { element, repetition, component })
    }

    /// What follows the tag in the value's name.
    pub fn suffix(self) -> String {
        let mut suffix = format!("{:02}", self.element);
        if self.repetition > 0 {
            suffix += &format!("_r{}", self.repetition + 1);
        }
        if self.component > 0 {
            suffix += &format!("_{}", self.component + 1);
        }
        suffix
    }
}

#[inline(always)]
pub fn is_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}
