//! Turns a record's segments into frames.

use std::sync::Arc;

use base64::Engine;
use recordmill_core::quoted;
use recordmill_definitions::edi::ElementPosition;

use super::decimal::{Demand, Usage};
use super::header::{self, Pair, Values};
use super::repertoire::{self, Repertoires};
use super::syntax::{Syntax, position_of};
use super::usual::{MessageKind, SyntaxVersion};
use super::{GROUP, INTERCHANGE, MESSAGE, Style, kind};
use crate::frames::Amendable;
use crate::tree::{Fields, Visitor, refuse_rest};
use crate::{Frames, Refusal, check_charset};

/// What a record's envelope comes to. Most records have that of the one before them.
#[derive(Clone)]
struct Enclosure {
    syntax: Syntax,
    heads: [Option<Vec<u8>>; 2],
    /// The interchange's header, which the headers in it are completed from.
    interchange: Option<Values>,
    is_exact: bool,
}

pub struct Segments {
    style: Arc<Style>,
    pairs: &'static [Pair],
    /// The present record's type and envelope, and what they were for the last enclosure.
    kind: MessageKind,
    envelope: Vec<u8>,
    latest: Option<(MessageKind, Vec<u8>, Arc<Enclosure>)>,
    /// What the record's envelope has for the message's header.
    message_fields: Vec<u8>,
    /// The decimal mark of the record's numbers so far. Absent if no UNA is written.
    numbers: Option<Usage>,
    /// The frame before the record that announces `numbers`.
    numbers_frame: Option<Amendable>,
    /// Set once the record's first segment has come.
    enclosure: Option<Arc<Enclosure>>,
    has_segments: bool,
    /// Which envelopes the record itself has opened.
    own: [bool; 2],
    /// The open message's header, and its segments so far.
    message: Option<(&'static Pair, u64)>,
    /// Waits for the object that stands before it.
    package_trailer: Vec<u8>,
    repertoires: Repertoires,
    mask: u32,
    scratch: Vec<u8>,
}

impl Segments {
    pub fn new(style: Arc<Style>) -> Self {
        Self {
            pairs: if style.is_x12 { &header::X12 } else { &header::EDIFACT },
            style,
            kind: MessageKind::default(),
            envelope: Vec::new(),
            latest: None,
            message_fields: Vec::new(),
            numbers: None,
            numbers_frame: None,
            enclosure: None,
            has_segments: false,
            own: [false; 2],
            message: None,
            package_trailer: Vec::new(),
            repertoires: Repertoires::default(),
            mask: repertoire::ALL,
            scratch: Vec::new(),
        }
    }

    fn enclose(&mut self) -> Result<Arc<Enclosure>, Refusal> {
        if let Some((_, _, enclosure)) =
            self.latest.as_ref().filter(|latest| latest.0 == self.kind && latest.1 == self.envelope)
        {
            return Ok(enclosure.clone());
        }
        let (style, outer) =
            (&*self.style, || self.pairs.iter().filter(|pair| pair.tier < MESSAGE));
        if let Some((name, _)) = fields_of(&self.envelope)
            .find(|(name, _)| outer().all(|pair| position_of(pair.header, name).is_none()))
        {
            return Err(Refusal::shape(format!(
                "the envelope's key {} is no element of a header",
                quoted(name)
            )));
        }
        let mut headers = [None, None];
        for pair in outer() {
            let mut values = Values::new(pair, pair.header, fields_of(&self.envelope));
            values.fill_from_profile(style);
            // A group is needed round an X12 message, unless the record shows that it had none.
            let is_needed = style.is_x12
                && pair.tier == GROUP
                && headers[0].is_some()
                && !self.kind.name.is_empty()
                && self.kind.name != b"TA1";
            if !values.is_empty() || is_needed {
                values.complete(style, headers[0].as_ref(), &self.kind)?;
                headers[pair.tier] = Some(values);
            }
        }
        let enclosure = Arc::new(self.enclosure_of(headers)?);
        self.latest = Some((self.kind.clone(), self.envelope.clone(), enclosure.clone()));
        Ok(enclosure)
    }

    fn enclosure_of(&self, mut headers: [Option<Values>; 2]) -> Result<Enclosure, Refusal> {
        let style = &*self.style;
        let bare = || {
            Syntax::new(
                style,
                (!style.is_x12).then_some(b':'),
                style.delimiters.repetition.map(|_| b'*'),
            )
        };
        let syntax = headers[0].as_ref().map_or_else(bare, |header| header.syntax(style))?;
        let is_exact = style.is_exact
            && headers[0]
                .as_ref()
                .is_some_and(|header| matches!(header.get(1, 1), b"UNOA" | b"UNOB"));
        let interchange = headers[INTERCHANGE].clone();
        let mut heads = [None, None];
        for (head, header) in heads.iter_mut().zip(&mut headers) {
            if let Some(header) = header {
                header.write_head(style, &syntax, head.insert(Vec::new()))?;
            }
        }
        Ok(Enclosure { syntax, heads, interchange, is_exact })
    }

    /// Notes what characters `text` needs.
    #[inline]
    fn survey(&mut self, text: &[u8]) -> Result<(), Refusal> {
        let Some(enclosure) = &self.enclosure else { return Ok(()) };
        if !self.style.is_x12 && enclosure.heads[INTERCHANGE].is_some() {
            self.mask &= self.repertoires.mask(text, enclosure.is_exact);
            return Ok(());
        }
        if self.style.charset == recordmill_core::Charset::Utf8 {
            return Ok(());
        }
        text.utf8_chunks()
            .try_for_each(|chunk| check_charset(self.style.charset, chunk.valid().as_bytes()))
    }

    /// Puts a frame between the segments.
    fn insert(&mut self, kind: u8, frame: &[u8], out: &mut Frames) -> Result<(), Refusal> {
        self.end_text(out)?;
        if kind >= kind::OPEN {
            self.survey(frame)?;
        }
        out.frame(kind, frame);
        out.open(kind::TEXT);
        Ok(())
    }

    fn end_text(&mut self, out: &mut Frames) -> Result<(), Refusal> {
        out.bytes.append(&mut self.package_trailer);
        self.survey(out.content())?;
        out.close();
        if self.mask != repertoire::ALL {
            out.frame(
                kind::FITS,
                &std::mem::replace(&mut self.mask, repertoire::ALL).to_le_bytes(),
            );
        }
        Ok(())
    }

    /// Opens what the record stands in, above `tier`.
    fn begin_envelopes(
        &mut self,
        tier: usize,
        out: &mut Frames,
    ) -> Result<Arc<Enclosure>, Refusal> {
        let enclosure = self.enclose()?;
        self.enclosure = Some(enclosure.clone());
        for (above, head) in enclosure.heads.iter().enumerate().take(tier) {
            let kind = if head.is_some() { kind::SHARE } else { kind::CLOSE };
            self.insert(kind + above as u8, head.as_deref().unwrap_or_default(), out)?;
            if above == INTERCHANGE {
                self.begin_numbers(&enclosure, out)?;
            }
        }
        if enclosure.heads[INTERCHANGE].is_none() {
            out.remark = Some("neither the record nor write.envelope has an interchange header, so it is written without one".into());
        }
        Ok(enclosure)
    }

    /// Puts a frame before the record for its decimal mark, which is filled in once it is known.
    fn begin_numbers(&mut self, enclosure: &Enclosure, out: &mut Frames) -> Result<(), Refusal> {
        if self.style.is_x12 || enclosure.interchange.is_none() {
            return Ok(());
        }
        let demand = match SyntaxVersion::of(enclosure.interchange.as_ref()) {
            SyntaxVersion::Four => Demand::Free,
            _ => Demand::Hint,
        };
        let numbers = Usage { mark: None, demand };
        self.end_text(out)?;
        self.numbers = Some(numbers);
        self.numbers_frame = Some(out.amendable_frame(kind::MARK_AHEAD, &numbers.to_frame()));
        out.open(kind::TEXT);
        Ok(())
    }

    /// Tells the document if this segment is the first to show the record's decimal mark.
    #[inline]
    fn survey_numbers(
        &mut self,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let (Some(numbers), Some(enclosure)) = (&mut self.numbers, &self.enclosure) else {
            return Ok(());
        };
        let before = *numbers;
        numbers.add(tag, fields, &enclosure.syntax)?;
        if *numbers == before {
            return Ok(());
        }
        let content = numbers.to_frame();
        if self.numbers_frame.is_some_and(|frame| out.amend(frame, &content)) {
            return Ok(());
        }
        self.insert(kind::MARK, &content, out)
    }

    /// Lets the groups that are still to be opened follow this message's header.
    fn learn_kind(&mut self, header: &Values) {
        if self.kind.name.is_empty() && self.enclosure.is_none() {
            let element = if header.tag() == b"UNH" { 2 } else { 1 };
            self.kind.name = header.get(element, 1).into();
        }
        if header.tag() == b"UNH" {
            header.get(2, 2).clone_into(&mut self.kind.version);
            header.get(2, 3).clone_into(&mut self.kind.release);
            header.get(2, 4).clone_into(&mut self.kind.agency);
        }
    }

    /// Adds what the record's envelope and the profile have for a message's header.
    fn fill_message_header(&mut self, header: &mut Values) {
        header.fill_from(fields_of(&self.message_fields));
        header.fill_from_profile(&self.style);
        self.learn_kind(header);
    }

    fn header(
        &mut self,
        pair: &'static Pair,
        mut values: Values,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.end_message(None, out)?;
        if pair.tier == MESSAGE {
            self.fill_message_header(&mut values);
        } else {
            values.fill_from_profile(&self.style);
        }
        if pair.tier == INTERCHANGE {
            values.complete(&self.style, None, &self.kind)?;
            let enclosure = Arc::new(self.enclosure_of([Some(values), None])?);
            (self.own, self.enclosure) = ([true, false], Some(enclosure.clone()));
            self.insert(kind::OPEN, enclosure.heads[0].as_deref().unwrap_or_default(), out)?;
            return self.begin_numbers(&enclosure, out);
        }
        if pair.header == b"UNG" {
            // The group's first UNH is still to come, so only what is given for all of them counts.
            self.fill_message_header(&mut self.empty_message_header());
        }
        let enclosure =
            self.enclosure.clone().map_or_else(|| self.begin_envelopes(pair.tier, out), Ok)?;
        values.complete(&self.style, enclosure.interchange.as_ref(), &self.kind)?;
        if pair.tier == MESSAGE {
            self.message = Some((pair, 1));
        } else {
            self.own[GROUP] = true;
        }
        let mut head = std::mem::take(&mut self.scratch);
        head.clear();
        values.write_head(&self.style, &enclosure.syntax, &mut head)?;
        self.insert(kind::OPEN + pair.tier as u8, &head, out)?;
        self.scratch = head;
        Ok(())
    }

    fn empty_message_header(&self) -> Values {
        Values::new(&self.pairs[MESSAGE], b"", std::iter::empty())
    }

    /// Makes the header of a message that has none.
    fn begin_message(&mut self, out: &mut Frames) -> Result<(), Refusal> {
        let mut values = self.empty_message_header();
        values.fill_from(fields_of(&self.message_fields));
        values.fill(if self.style.is_x12 { 1 } else { 2 }, 1, &self.kind.name[..]);
        self.header(&self.pairs[MESSAGE], values, out)
    }

    fn end_message(&mut self, trailer: Option<Values>, out: &mut Frames) -> Result<(), Refusal> {
        let (Some((pair, count)), Some(enclosure)) = (self.message.take(), &self.enclosure) else {
            return Ok(());
        };
        let (mut trailer, mut text) = (
            trailer.unwrap_or_else(|| Values::new(pair, b"", std::iter::empty())),
            Vec::with_capacity(32),
        );
        trailer.write_trailer(Some(count + 1), &enclosure.syntax, &mut text)?;
        self.insert(kind::CLOSE + MESSAGE as u8, &text, out)
    }

    #[inline(never)]
    fn service(
        &mut self,
        pair: &'static Pair,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        fields.iter().try_for_each(|(name, _)| position(tag, name).map(drop))?;
        let mut values = Values::new(pair, tag, fields.iter());
        if tag == pair.header {
            return self.header(pair, values, out);
        }
        if pair.tier == MESSAGE {
            return self.end_message(Some(values), out);
        }
        self.end_message(None, out)?;
        let (Some(enclosure), mut text) = (&self.enclosure, Vec::new()) else { return Ok(()) };
        values.write_trailer(None, &enclosure.syntax, &mut text)?;
        self.own[pair.tier..].fill(false);
        self.insert(kind::CLOSE + pair.tier as u8, &text, out)
    }

    /// A segment with keys out of order, a payload or a flaw.
    #[cold]
    fn rare(
        &mut self,
        syntax: &Syntax,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let element = match tag {
            b"BIN" if self.style.is_x12 => 2,
            b"BDS" if self.style.is_x12 => 3,
            _ => 0,
        };
        let own = if element > 0 {
            format!("{}0{element}", String::from_utf8_lossy(tag))
        } else {
            "data".into()
        };
        let (mut values, mut object) = (Vec::new(), None);
        for (name, value) in fields.iter() {
            match payload(own.as_bytes(), name, value).filter(|_| element > 0 || !self.style.is_x12)
            {
                Some(bytes) => object = Some(bytes?),
                None => values.push((position(tag, name)?, value)),
            }
        }
        let length = object.as_ref().map_or(0, Vec::len).to_string();
        if element > 0 {
            values.retain(|(position, _)| position.element < element - 1);
            values.push((
                ElementPosition { element: element - 1, ..ElementPosition::default() },
                length.as_bytes(),
            ));
        }
        values.sort_by_key(|value| value.0);
        syntax.open_segment(
            tag,
            values.into_iter().map(|(position, value)| (position, value.into())),
            &mut out.bytes,
        )?;
        match (&object, element) {
            (Some(object), 1..) => {
                out.bytes.push(syntax.element());
                self.insert(kind::RAW, object, out)?;
                syntax.end_segment(&mut out.bytes);
            }
            (Some(object), 0) => {
                out.bytes.push(syntax.terminator());
                self.insert(kind::RAW, object, out)?;
            }
            (None, _) => syntax.end_segment(&mut out.bytes),
        }
        Ok(())
    }

    /// Takes a segment that stands in no message.
    #[cold]
    fn outside(&mut self, tag: &[u8], out: &mut Frames) -> Result<(), Refusal> {
        let stands_alone = matches!(
            tag,
            b"TA1"
                | b"TA3"
                | b"ISB"
                | b"ISE"
                | b"ISX"
                | b"SVA"
                | b"UNO"
                | b"UNP"
                | b"UIR"
                | [b'U', b'S', _]
                | [b'S', b'1' | b'3', b'A' | b'E' | b'S']
        );
        if !stands_alone || self.kind.name.len() > 3 && self.enclosure.is_none() {
            return self.begin_message(out);
        }
        if self.enclosure.is_none() {
            self.begin_envelopes(MESSAGE, out)?;
        }
        if tag == b"UNO" {
            self.insert(kind::PACKAGE, b"", out)?;
        }
        Ok(())
    }
}

/// The names and values that [`Segments::begin`] has put in one buffer.
fn fields_of(buffer: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut parts = buffer.split(|&byte| byte == super::blank::PARTING);
    std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
}

fn position(tag: &[u8], name: &[u8]) -> Result<ElementPosition, Refusal> {
    position_of(tag, name).ok_or_else(|| {
        let tag = String::from_utf8_lossy(tag);
        Refusal::shape(format!(
            "{} is no key of {tag}, whose keys are such as {tag}01 and {tag}01_2",
            quoted(name)
        ))
    })
}

/// The bytes of the member, if it is the payload `own`.
fn payload(own: &[u8], name: &[u8], value: &[u8]) -> Option<Result<Vec<u8>, Refusal>> {
    match name.strip_prefix(own)? {
        b"" => Some(Ok(value.into())),
        b"_base64" => Some(
            base64::engine::general_purpose::STANDARD
                .decode(value)
                .map_err(|_| Refusal::value(format!("{} holds no Base64", quoted(name)))),
        ),
        _ => None,
    }
}

impl Visitor for Segments {
    fn begin(
        &mut self,
        kind: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        kind.clone_into(&mut self.kind.name);
        self.kind.version.clear();
        self.kind.release.clear();
        self.kind.agency.clear();
        self.envelope.clear();
        self.message_fields.clear();
        for (name, value) in envelope.iter() {
            let buffer = match position_of(self.pairs[MESSAGE].header, name) {
                Some(_) => &mut self.message_fields,
                None => &mut self.envelope,
            };
            for text in [name, value] {
                buffer.extend_from_slice(text);
                buffer.push(super::blank::PARTING);
            }
        }
        self.numbers = None;
        self.has_segments = false;
        self.package_trailer.clear();
        (self.enclosure, self.message, self.own, self.mask) =
            (None, None, [false; 2], repertoire::ALL);
        out.open(kind::TEXT);
        Ok(())
    }

    #[inline]
    fn segment(
        &mut self,
        _: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let is_tag = tag.len() <= 8
            && tag.first().is_some_and(u8::is_ascii_uppercase)
            && tag.iter().all(|byte| byte.is_ascii_uppercase() | byte.is_ascii_digit());
        if !is_tag || tag == b"UNA" {
            return Err(Refusal::shape(format!("{} is no tag of a segment", quoted(tag))));
        }
        self.has_segments = true;
        if matches!(tag[0], b'U' | b'I' | b'G' | b'S')
            && let Some(pair) =
                self.pairs.iter().find(|pair| pair.header == tag || pair.trailer == tag)
        {
            return self.service(pair, tag, fields, out);
        }
        if self.message.is_none() {
            self.outside(tag, out)?;
        }
        self.message.iter_mut().for_each(|(_, count)| *count += 1);
        if out.content().len() >= 64 << 10 || !self.package_trailer.is_empty() {
            self.end_text(out)?;
            out.open(kind::TEXT);
        }
        self.survey_numbers(tag, fields, out)?;
        let (Some(enclosure), start) = (&self.enclosure, out.bytes.len()) else { return Ok(()) };
        let mut is_plain = !matches!(tag, b"BIN" | b"BDS");
        let values = fields.words().map_while(|(name, value)| {
            let position = position_of(tag, name.bytes());
            is_plain &= position.is_some();
            Some((position?, value))
        });
        if enclosure.syntax.open_segment(tag, values, &mut out.bytes).is_ok() && is_plain {
            enclosure.syntax.end_segment(&mut out.bytes);
        } else {
            out.bytes.truncate(start);
            self.rare(&enclosure.clone().syntax, tag, fields, out)?;
        }
        if tag == b"UNP" && self.kind.name == b"UNO" {
            self.package_trailer = out.bytes.split_off(start.min(out.bytes.len()));
        }
        Ok(())
    }

    fn end(&mut self, rest: &[(Vec<u8>, Vec<u8>)], out: &mut Frames) -> Result<(), Refusal> {
        if !self.has_segments {
            let cause = if self.style.is_mapped { "the mapping yields" } else { "this is" };
            return Err(Refusal::shape(format!("{cause} a message with no segments")));
        }
        match rest {
            [(name, value)] if !self.package_trailer.is_empty() => {
                let object = payload(b"data", name, value)
                    .ok_or_else(|| Refusal::shape("a package has only `data` or `data_base64`"))?;
                let trailer = std::mem::take(&mut self.package_trailer);
                if out.content().ends_with(&self.style.line_end) {
                    out.bytes.truncate(out.bytes.len() - self.style.line_end.len());
                }
                self.insert(kind::RAW, &object?, out)?;
                out.bytes.extend(trailer);
            }
            _ => refuse_rest(rest)?,
        }
        self.end_message(None, out)?;
        if let Some(tier) = self.own.iter().position(|&is_open| is_open) {
            self.insert(kind::CLOSE + tier as u8, b"", out)?;
        }
        self.end_text(out)
    }
}
