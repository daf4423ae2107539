//! The values of headers and trailers, and how they are written.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use recordmill_core::quoted;
use recordmill_definitions::edi::{ElementPosition, ISA_WIDTHS};

use super::syntax::{Syntax, flaw, position_of};
use super::usual::{self, MessageKind};
use super::{GROUP, INTERCHANGE, MESSAGE, Style, blank, limits};
use crate::Refusal;

/// An envelope's two service segments. Numbers are elements.
pub struct Pair {
    pub header: &'static [u8],
    pub trailer: &'static [u8],
    pub tier: usize,
    reference: usize,
    partners: [usize; 2],
    count: usize,
}

const fn pair(
    header: &'static [u8],
    trailer: &'static [u8],
    tier: usize,
    [reference, sender, recipient, count]: [usize; 4],
) -> Pair {
    Pair { header, trailer, tier, reference, partners: [sender, recipient], count }
}

pub static EDIFACT: [Pair; 5] = [
    pair(b"UNB", b"UNZ", INTERCHANGE, [5, 2, 3, 1]),
    pair(b"UNG", b"UNE", GROUP, [5, 2, 3, 1]),
    pair(b"UNH", b"UNT", MESSAGE, [1, 0, 0, 1]),
    pair(b"UIB", b"UIZ", INTERCHANGE, [2, 6, 7, 2]),
    pair(b"UIH", b"UIT", MESSAGE, [2, 0, 0, 2]),
];
pub static X12: [Pair; 3] = [
    pair(b"ISA", b"IEA", INTERCHANGE, [13, 6, 8, 1]),
    pair(b"GS", b"GE", GROUP, [6, 2, 3, 1]),
    pair(b"ST", b"SE", MESSAGE, [2, 0, 0, 1]),
];

/// A header, as a frame holds it.
pub struct Head<'a> {
    /// Empty if the document is to number it.
    pub reference: &'a [u8],
    /// Names the counter.
    pub partners: &'a [u8],
    /// UNB01.
    pub charset: &'a [u8],
    pub text: &'a [u8],
    pub trailer: &'a [u8],
}

impl<'a> Head<'a> {
    pub fn of(frame: &'a [u8]) -> Self {
        let mut parts = frame.split(|&byte| byte == blank::PARTING);
        let [reference, partners, charset, text, trailer] =
            std::array::from_fn(|_| parts.next().unwrap_or_default());
        Self { reference, partners, charset, text, trailer }
    }
}

/// A service segment's values.
#[derive(Clone)]
pub struct Values {
    pair: &'static Pair,
    values: BTreeMap<ElementPosition, Vec<u8>>,
    /// Whether this header passes through as it was sent: unmapped, and with its own control number.
    pub is_from_sender: bool,
}

/// Both numbers count from 1.
pub fn at(element: usize, component: usize) -> ElementPosition {
    ElementPosition { element, repetition: 0, component: component - 1 }
}

impl Values {
    /// Takes those of `fields` that belong to `tag`.
    pub fn new<'a>(
        pair: &'static Pair,
        tag: &[u8],
        fields: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Self {
        let own = fields
            .filter(|(_, value)| !value.is_empty())
            .filter_map(|(name, value)| Some((position_of(tag, name)?, value.into())));
        Self { pair, values: own.collect(), is_from_sender: false }
    }

    pub fn tag(&self) -> &'static [u8] {
        self.pair.header
    }

    pub fn iter(&self) -> impl Iterator<Item = (ElementPosition, &[u8])> {
        self.values.iter().map(|(&position, value)| (position, &value[..]))
    }

    /// Whether a counter replaces this header's control number.
    pub fn is_renumbered(&self, style: &Style) -> bool {
        style.renumber && self.pair.tier < MESSAGE
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, element: usize, component: usize) -> &[u8] {
        self.values.get(&at(element, component)).map_or(&[], Vec::as_slice)
    }

    /// Sets a value that is not given.
    pub fn fill(&mut self, element: usize, component: usize, value: impl Into<Vec<u8>>) {
        if let Entry::Vacant(entry) = self.values.entry(at(element, component)) {
            let value = value.into();
            if !value.is_empty() {
                entry.insert(value);
            }
        }
    }

    /// Takes those of `fields` that belong to this header and are not given.
    pub fn fill_from<'a>(&mut self, fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) {
        for (position, value) in Self::new(self.pair, self.pair.header, fields).values {
            self.values.entry(position).or_insert(value);
        }
    }

    /// Adds the profile's values. Call it once, when the record's own are all there.
    pub fn fill_from_profile(&mut self, style: &Style) {
        self.is_from_sender = !style.is_mapped && !self.get(self.pair.reference, 1).is_empty();
        self.fill_from(style.defaults.iter().map(|(name, value)| (&name[..], &value[..])));
    }

    /// Fills what has a usual value, and refuses a header that is then unfit to be sent.
    pub fn complete(
        &mut self,
        style: &Style,
        interchange: Option<&Values>,
        kind: &MessageKind,
    ) -> Result<(), Refusal> {
        usual::fill(self, style, interchange, kind);
        limits::check(self, style, interchange)
    }

    /// The delimiters of the interchange that this header opens.
    pub fn syntax(&self, style: &Style) -> Result<Syntax, Refusal> {
        if !style.is_x12 {
            return Syntax::new(style, Some(b':'), (self.get(1, 2) >= &b"4"[..]).then_some(b'*'));
        }
        let sign = |element| match *self.get(element, 1) {
            [sign] if !sign.is_ascii_alphanumeric() && sign != b' ' => Some(sign),
            _ => None,
        };
        let component = sign(16).unwrap_or(b'>');
        Syntax::new(
            style,
            Some(component),
            sign(11).filter(|&sign| sign != component && usual::has_repetitions(self)),
        )
    }

    /// Adds the content of a frame for this header.
    pub fn write_head(
        &mut self,
        style: &Style,
        syntax: &Syntax,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let Pair { header, tier, reference, partners, .. } = *self.pair;
        let is_interactive = header.starts_with(b"UI");
        let mut given =
            self.values.insert(at(reference, 1), vec![blank::REFERENCE]).unwrap_or_default();
        let replaced =
            if self.is_renumbered(style) { std::mem::take(&mut given) } else { Vec::new() };
        if header == b"ISA" && !given.is_empty() {
            given.splice(..0, b"0".repeat(9usize.saturating_sub(given.len())));
        }
        if is_interactive && given.is_empty() {
            self.values.remove(&at(reference, 1));
        }
        syntax.release(header, at(reference, 1), &given, out)?;
        out.push(blank::PARTING);
        if tier < MESSAGE {
            out.extend([header, self.get(partners[0], 1), self.get(partners[1], 1)].join(&b'\t'));
        }
        out.push(blank::PARTING);
        if tier == INTERCHANGE && !style.is_x12 {
            out.extend(self.values.insert(at(1, 1), vec![blank::CHARSET]).unwrap_or_default());
        }
        out.push(blank::PARTING);
        if header == b"ISA" {
            self.write_isa(syntax, out)?;
        } else {
            if tier == INTERCHANGE {
                out.extend(syntax.advice());
            }
            self.write(header, syntax, out)?;
        }
        out.push(blank::PARTING);
        let mut trailer = Self::new(self.pair, b"", std::iter::empty());
        if tier < MESSAGE {
            trailer.fill(self.pair.count, 1, [blank::COUNT]);
            trailer.write_trailer(None, syntax, out)?;
        }
        // Envelopes that differ only in their old numbers stay apart.
        out.push(blank::PARTING);
        out.extend(replaced);
        Ok(())
    }

    /// Adds this trailer, with its count made right. An interactive one keeps its blanks.
    pub fn write_trailer(
        &mut self,
        count: Option<u64>,
        syntax: &Syntax,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        // Some partners write their counts with leading zeros.
        let width = Some(self.get(self.pair.count, 1))
            .filter(|given| given.starts_with(b"0"))
            .map_or(1, |given| given.len().min(20));
        let count =
            count.map_or(vec![blank::COUNT; width], |count| format!("{count:0width$}").into());
        for (element, value) in
            [(self.pair.count, count), (3 - self.pair.count, vec![blank::REFERENCE])]
        {
            if !self.get(element, 1).is_empty() || !self.pair.header.starts_with(b"UI") {
                self.values.insert(at(element, 1), value);
            }
        }
        self.write(self.pair.trailer, syntax, out)
    }

    fn write(&self, tag: &[u8], syntax: &Syntax, out: &mut Vec<u8>) -> Result<(), Refusal> {
        syntax.open_segment(
            tag,
            self.values.iter().map(|(&position, value)| (position, value[..].into())),
            out,
        )?;
        syntax.end_segment(out);
        Ok(())
    }

    fn write_isa(&self, syntax: &Syntax, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let is_element =
            |it: &ElementPosition| (1..=16).contains(&it.element) && *it == at(it.element, 1);
        if let Some(position) = self.values.keys().find(|position| !is_element(position)) {
            return Err(Refusal::shape(format!("an ISA has no ISA{}", position.suffix())));
        }
        out.extend(b"ISA");
        for (element, width) in (1..).zip(ISA_WIDTHS) {
            out.push(syntax.element());
            let value = self.get(element, 1);
            match (element, syntax.repetition(), syntax.component()) {
                (13, ..) => out.push(blank::REFERENCE),
                (11, Some(sign), _) | (16, _, Some(sign)) => out.push(sign),
                _ => {
                    let lacking = width.checked_sub(String::from_utf8_lossy(value).chars().count());
                    let lacking = lacking.ok_or_else(|| {
                        flaw(b"ISA", at(element, 1), value, &format!("is longer than {width}"))
                    })?;
                    if let Some(sign) = value.iter().find(|sign| {
                        [syntax.element(), syntax.terminator(), b'\n', b'\r'].contains(sign)
                    }) {
                        return Err(flaw(
                            b"ISA",
                            at(element, 1),
                            value,
                            &format!("holds the delimiter {}", quoted([*sign])),
                        ));
                    }
                    out.extend(value.iter().chain(std::iter::repeat_n(&b' ', lacking)));
                }
            }
        }
        syntax.end_segment(out);
        Ok(())
    }
}
