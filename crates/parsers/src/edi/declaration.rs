//! Where delimiters come from: UNA, ISA, the standard's defaults, or the profile.

use recordmill_core::Span;
use recordmill_settings as settings;
use recordmill_settings::Character;

use recordmill_definitions::edi::syntax::{Delimiter, Delimiters, ISA_WIDTHS, Syntax, is_break};

/// No sound UNA, UNB or ISA is longer, however it is wrapped.
pub const LONGEST: usize = 600;

const LINE_FEED: Delimiter = Delimiter::byte(b'\n');

/// Why a declaration cannot be used.
pub type Flaw = String;

/// Reads the characters of a header that may be wrapped anywhere.
struct Characters<'a> {
    text: &'a [u8],
    at: usize,
}

impl Characters<'_> {
    fn next(&mut self) -> Result<Delimiter, Flaw> {
        self.at += self.text[self.at..].iter().take_while(|&&byte| is_break(byte)).count();
        let next = Delimiter::first_of(&self.text[self.at..]).ok_or("it breaks off")?;
        self.at += next.len();
        Ok(next)
    }

    fn skip_tag(&mut self) -> Result<(), Flaw> {
        (0..3).try_for_each(|_| self.next().map(drop))
    }

    /// A line break is the terminator, unless it only wraps the line before the real one.
    fn terminator(&mut self) -> Result<Delimiter, Flaw> {
        let rest = &self.text[self.at..];
        let gap = &rest[..rest.iter().take_while(|byte| b" \r\n".contains(byte)).count()];
        let sign_follows = Delimiter::first_of(&rest[gap.len()..]).is_some_and(Delimiter::is_sign);
        if !gap.iter().copied().any(is_break) || sign_follows && !gap.contains(&b' ') {
            return self.next();
        }
        self.at += gap.len();
        Ok(if gap.contains(&b'\n') { LINE_FEED } else { Delimiter::byte(b'\r') })
    }
}

pub struct Advice {
    pub delimiters: Delimiters,
    pub len: usize,
    /// Whether the blank before the terminator has been lost.
    pub short: bool,
}

pub fn una(text: &[u8]) -> Result<Advice, Flaw> {
    let mut characters = Characters { text, at: 0 };
    characters.skip_tag()?;
    let (component, element) = (characters.next()?, characters.next()?);
    let (_decimal_mark, release) = (characters.next()?, characters.next()?);
    let repetition = characters.next()?;
    let after_five = characters.at;
    let tag_follows = text[after_five..].trim_ascii_start().starts_with(b"U");
    let wrapped = text.get(after_five).is_some_and(|&byte| is_break(byte));
    let short = tag_follows && repetition.is_sign() && (!wrapped || repetition.lead() == b'\'');
    let terminator = if short { repetition } else { characters.terminator()? };
    let named = |delimiter: Delimiter| Some(delimiter).filter(|named| named.lead() != b' ');
    let mut delimiters = Delimiters {
        element,
        terminator,
        component: Some(component),
        repetition: None,
        release: named(release),
    };
    delimiters.flaw().map_or(Ok(()), Err)?;
    // Before version 4 the place is reserved, and senders fill it with anything.
    let repeating = Delimiters { repetition: named(repetition), ..delimiters };
    if repeating.flaw().is_none() {
        delimiters = repeating;
    }
    Ok(Advice { delimiters, len: characters.at, short })
}

pub struct Isa {
    pub delimiters: Delimiters,
    pub elements: Vec<Vec<u8>>,
    /// Without and with the terminator.
    pub ends: Span,
}

pub fn isa(text: &[u8]) -> Result<Isa, Flaw> {
    let mut characters = Characters { text, at: 0 };
    characters.skip_tag()?;
    let element = characters.next()?;
    let mut elements = vec![Vec::new(); ISA_WIDTHS.len()];
    for value in &mut elements[..15] {
        loop {
            match characters.next().map_err(|_| "it has fewer than 16 elements")? {
                next if next == element => break,
                next => value.extend_from_slice(next.as_bytes()),
            }
        }
    }
    let component = characters.next()?;
    elements[15] = component.as_bytes().into();
    let end = characters.at;
    let terminator = characters.terminator()?;
    let mut delimiters = Delimiters {
        element,
        terminator,
        component: Some(component),
        repetition: None,
        release: None,
    };
    delimiters.flaw().map_or(Ok(()), Err)?;

    let version = str::from_utf8(&elements[11]).ok().and_then(|text| text.trim().parse().ok());
    let repetition =
        Delimiter::first_of(&elements[10]).filter(|one| one.len() == elements[10].len());
    let repeating = Delimiters { repetition, ..delimiters };
    if version.is_some_and(|version: u32| version >= 402) && repeating.flaw().is_none() {
        delimiters = repeating;
    }
    Ok(Isa { delimiters, elements, ends: end..characters.at })
}

/// The delimiters of an EDIFACT header that has no UNA. `separator` follows its tag.
pub fn edifact_defaults(separator: Delimiter, profile: &settings::Delimiters) -> Delimiters {
    let control = Delimiters::INFORMATION_SEPARATORS;
    with_profile(if separator == control.element { control } else { Delimiters::EDIFACT }, profile)
}

/// The delimiters of an X12 group or message that has no ISA. Nothing shows a component
/// separator, so values stay whole unless the profile names one.
pub fn x12_inferred(text: &[u8], element: Delimiter, profile: &settings::Delimiters) -> Delimiters {
    let in_header = |byte: &u8| {
        byte.is_ascii_alphanumeric()
            || b" -_./@".contains(byte)
            || element.as_bytes().contains(byte)
    };
    let mut characters = Characters { text, at: text.iter().take_while(|b| in_header(b)).count() };
    let terminator = characters.terminator().unwrap_or(Delimiter::byte(b'~'));
    let seen = Delimiters { element, terminator, component: None, repetition: None, release: None };
    with_profile(seen, profile)
}

/// Whether the UNB that `text` starts with ends at its line's end, with no terminator.
pub fn ends_with_its_line(text: &[u8], delimiters: Delimiters) -> Option<Delimiter> {
    let line_end = text.iter().position(|&byte| is_break(byte))?;
    let next = text[line_end..].trim_ascii_start();
    let after_tag = next.strip_prefix(b"UNH").or(next.strip_prefix(b"UNG"))?;
    let unterminated = Syntax::new(delimiters).segment_end(&text[..line_end], 0).is_none();
    let line_break = Characters { text, at: line_end }.terminator().ok()?;
    (unterminated && delimiters.element.starts(after_tag)).then_some(line_break)
}

fn with_profile(defaults: Delimiters, profile: &settings::Delimiters) -> Delimiters {
    let pick = |chosen: Option<Character>, default: Option<Delimiter>| {
        chosen.map_or(default, |chosen| chosen.0.map(Delimiter::from))
    };
    let mut delimiters = Delimiters {
        element: pick(profile.element, None).unwrap_or(defaults.element),
        terminator: pick(profile.terminator, None).unwrap_or(defaults.terminator),
        component: pick(profile.component, defaults.component),
        repetition: pick(profile.repetition, None),
        release: pick(profile.release, defaults.release),
    };
    let repeating = Delimiters { repetition: defaults.repetition, ..delimiters };
    if profile.repetition.is_none() && repeating.flaw().is_none() {
        delimiters = repeating;
    }
    delimiters
}
