//! Headers and trailers, completed from the profile and from what follows of the message.

use std::collections::BTreeMap;

use recordmill_core::quoted;
use recordmill_parsers::{ISA_WIDTHS, Position};

use super::syntax::{Syntax, flaw, position_of};
use super::{GROUP, INTERCHANGE, MESSAGE, Style, blank};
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

/// GS01 by transaction set.
const GROUPS: [(&str, &str); 31] = [
    ("204", "SM"),
    ("210", "IM"),
    ("214", "QM"),
    ("270", "HS"),
    ("271", "HB"),
    ("276", "HR"),
    ("277", "HN"),
    ("278", "HI"),
    ("810", "IN"),
    ("812", "CD"),
    ("820", "RA"),
    ("824", "AG"),
    ("830", "PS"),
    ("832", "SC"),
    ("834", "BE"),
    ("835", "HP"),
    ("837", "HC"),
    ("846", "IB"),
    ("850", "PO"),
    ("852", "PD"),
    ("855", "PR"),
    ("856", "SH"),
    ("860", "PC"),
    ("862", "SS"),
    ("864", "TX"),
    ("865", "CA"),
    ("940", "OW"),
    ("945", "SW"),
    ("990", "GF"),
    ("997", "FA"),
    ("999", "FA"),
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
pub struct Values {
    pair: &'static Pair,
    values: BTreeMap<Position, Vec<u8>>,
}

fn at(element: usize, component: usize) -> Position {
    Position { element, repetition: 0, component: component - 1 }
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
        Self { pair, values: own.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, element: usize, component: usize) -> &[u8] {
        self.values.get(&at(element, component)).map_or(&[], Vec::as_slice)
    }

    /// Sets a value that is not given.
    pub fn fill(&mut self, element: usize, component: usize, value: impl Into<Vec<u8>>) {
        self.values.entry(at(element, component)).or_insert_with(|| value.into());
    }

    pub fn fill_from_profile(&mut self, style: &Style) {
        let defaults = Self::new(
            self.pair,
            self.pair.header,
            style.defaults.iter().map(|(name, value)| (&name[..], &value[..])),
        );
        defaults
            .values
            .into_iter()
            .for_each(|(position, value)| _ = self.values.entry(position).or_insert(value));
    }

    /// Fills what has a usual value. `above` is the interchange's header, and `kind` the message's type.
    pub fn complete(
        &mut self,
        style: &Style,
        above: Option<&Values>,
        kind: &[u8],
    ) -> Result<(), Refusal> {
        let moment = std::cell::LazyCell::new(|| style.now.unwrap_or_else(jiff::Timestamp::now));
        let now = |format: &str| moment.strftime(format).to_string();
        let above =
            |element, component| above.map_or(&[][..], |above| above.get(element, component));
        let needed: &[(usize, usize)] = match self.pair.header {
            b"UNB" if self.get(4, 1).is_empty() || self.get(1, 1).is_empty() => {
                self.fill(1, 1, "UNOC");
                self.fill(1, 2, "3");
                self.fill(4, 1, now(if self.get(1, 2) >= &b"4"[..] { "%Y%m%d" } else { "%y%m%d" }));
                self.fill(4, 2, now("%H%M"));
                &[(2, 1), (3, 1)]
            }
            b"UNG" if self.get(4, 1).is_empty() => {
                for (element, component) in [(2, 1), (3, 1), (4, 1), (4, 2)] {
                    self.fill(element, component, above(element, component));
                }
                self.fill(1, 1, kind);
                &[]
            }
            b"ISA" => {
                self.fill(12, 1, "00401");
                let repetition = if self.get(12, 1) >= &b"00402"[..] { "^" } else { "U" };
                for (element, value) in [
                    (1, "00"),
                    (3, "00"),
                    (5, "ZZ"),
                    (7, "ZZ"),
                    (9, &now("%y%m%d")),
                    (10, &now("%H%M")),
                    (11, repetition),
                    (14, "0"),
                    (15, "P"),
                    (16, ">"),
                ] {
                    self.fill(element, 1, value);
                }
                &[(6, 1), (8, 1)]
            }
            b"GS" if [1, 4, 8].iter().any(|&element| self.get(element, 1).is_empty()) => {
                self.fill(
                    1,
                    1,
                    GROUPS
                        .iter()
                        .find(|(set, _)| set.as_bytes() == kind)
                        .map_or("", |(_, group)| group),
                );
                for (element, value) in [
                    (2, above(6, 1)),
                    (3, above(8, 1)),
                    (4, now("%Y%m%d").as_bytes()),
                    (5, now("%H%M").as_bytes()),
                    (7, b"X"),
                    (8, &[above(12, 1), b"0"].concat()),
                ] {
                    self.fill(element, 1, value);
                }
                &[(1, 1), (2, 1), (3, 1)]
            }
            _ => &[],
        };
        self.require(needed)
    }

    pub fn require(&self, needed: &[(usize, usize)]) -> Result<(), Refusal> {
        needed.iter().find(|&&(element, component)| self.get(element, component).is_empty()).map_or(Ok(()), |&(element, component)| {
            let name = format!("{}{}", String::from_utf8_lossy(self.pair.header), at(element, component).suffix());
            Err(Refusal::shape(format!("{name} is missing; give it in the record, or under [write.envelope] in the profile")))
        })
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
            sign(11).filter(|&sign| sign != component && self.get(12, 1) >= &b"00402"[..]),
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
            if style.renumber && tier < MESSAGE { std::mem::take(&mut given) } else { Vec::new() };
        if header == b"ISA" && !given.is_empty() {
            given.splice(..0, b"0".repeat(9usize.saturating_sub(given.len())));
            if given.len() > 9 {
                return Err(flaw(header, at(13, 1), &given, "is longer than 9"));
            }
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
        let mut trailer = Self { pair: self.pair, values: BTreeMap::new() };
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
        if let Some(position) = self.values.keys().find(|position| {
            !(1..=16).contains(&position.element) || **position != at(position.element, 1)
        }) {
            return Err(Refusal::shape(format!("an ISA has no ISA{}", position.suffix())));
        }
        out.extend(b"ISA");
        for (element, width) in (1..).zip(ISA_WIDTHS) {
            out.push(syntax.element);
            let value = self.get(element, 1);
            match (element, syntax.repetition, syntax.component) {
                (13, ..) => out.push(blank::REFERENCE),
                (11, Some(sign), _) | (16, _, Some(sign)) => out.push(sign),
                _ => {
                    let lacking = width.checked_sub(String::from_utf8_lossy(value).chars().count());
                    let lacking = lacking.ok_or_else(|| {
                        flaw(b"ISA", at(element, 1), value, &format!("is longer than {width}"))
                    })?;
                    if let Some(sign) = value.iter().find(|sign| {
                        [syntax.element, syntax.terminator, b'\n', b'\r'].contains(sign)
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
