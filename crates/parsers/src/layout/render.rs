//! Writes a line from its fields, which is the reverse of the decoder.

use std::borrow::Cow;
use std::sync::Arc;

use recordmill_core::settings::{Align, Sign, Widths};
use recordmill_core::{Charset, Code, decimal, did_you_mean, quoted, same_name};

use super::decoder::LayoutDecoder;
use super::field::{Field, Kind};
use super::number::NumberFormat;
use super::{Layout, LineReader, Node, Shape};
use crate::Rules;
use crate::table::{Cells, Dialect, Measure};

/// Why a line cannot be written.
pub type Flaw = (Code, String);

/// A field's name, and its value.
type Member<'a> = (&'a [u8], &'a [u8]);

#[derive(Clone)]
pub struct LineWriter {
    pub(super) decoder: Arc<LayoutDecoder>,
    pub(super) charset: Charset,
    /// By node and field: what stands where no value is given.
    defaults: Arc<[Vec<String>]>,
    pub(super) terminator: Option<char>,
    pub(super) record_length: Option<usize>,
    /// For each field of the present line, which member it takes.
    taken: Vec<Option<usize>>,
}

impl LineWriter {
    /// `delimiter` is for a layout without widths.
    pub fn new(rules: &Rules, charset: Charset, delimiter: char) -> Result<Self, String> {
        let layout = rules
            .layout
            .clone()
            .ok_or("it needs a layout: give --layout, or [[node]] in the profile")?;
        if layout.is_binary() {
            return Err(
                "a copybook, or a layout with packed or binary fields, can only be read".into()
            );
        }
        let input = &rules.settings.input;
        let quote = input.quote.map_or(Some(b'"'), |quote| quote.0.map(|sign| sign as u8));
        let shape = if layout.has_widths {
            Shape::Widths(input.widths)
        } else {
            Shape::Cells(Dialect::new(delimiter, quote))
        };
        let defaults = |node: &Node| {
            (0..node.fields.len()).map(|field| default_of(node, field, layout.has_widths)).collect()
        };
        Ok(Self {
            defaults: layout.nodes.iter().map(defaults).collect(),
            decoder: Arc::new(LayoutDecoder {
                layout,
                shape,
                binding: None,
                most_columns: rules.settings.limits.columns,
                has_ids: false,
            }),
            charset,
            terminator: input.terminator.and_then(|sign| sign.0),
            record_length: input.record_length.map(|length| length.get() as usize),
            taken: Vec::new(),
        })
    }

    /// A copy for another thread, which shares no counter of references with this one.
    pub fn apart(&self) -> Self {
        Self {
            decoder: Arc::new(LayoutDecoder {
                layout: self.decoder.layout.clone(),
                binding: None,
                ..*self.decoder
            }),
            ..self.clone()
        }
    }

    pub fn has_widths(&self) -> bool {
        self.decoder.layout.has_widths
    }

    /// The names of the first node's fields, as a line.
    pub fn header(&self) -> Result<Vec<u8>, Flaw> {
        let (mut line, node) = (Vec::new(), &self.decoder.layout.nodes[0]);
        for (index, field) in node.fields.iter().enumerate() {
            self.place(field, index, field.name.as_bytes(), &mut line)?;
        }
        Ok(line)
    }

    /// Adds a line of the node that has this tag, and returns that node. Without a parent, any will do.
    pub fn line(
        &mut self,
        parent: Option<usize>,
        tag: &[u8],
        members: &[Member<'_>],
        out: &mut Vec<u8>,
    ) -> Result<usize, Flaw> {
        let (decoder, start, mut flaw) = (self.decoder.clone(), out.len(), None);
        let nodes = &decoder.layout.nodes;
        let is_named = |&node: &usize| {
            tag.is_empty()
                || nodes[node].tag.as_bytes() == tag
                || nodes[node].name.as_bytes() == tag
        };
        let children = decoder.layout.children(parent);
        let others =
            (0..nodes.len()).filter(|&node| parent.is_none() && nodes[node].parent.is_some());
        for node in children.chain(others).filter(is_named) {
            match self.line_of(node, members, out) {
                Ok(()) => return Ok(node),
                // A value that does not fit tells more than a field that another node of the tag lacks.
                Err(why) if flaw.as_ref().is_none_or(|(code, _)| *code == Code::WriteShape) => {
                    flaw = Some(why)
                }
                Err(_) => {}
            }
            out.truncate(start);
        }
        Err(flaw.unwrap_or_else(|| {
            let (tag, under) = (
                String::from_utf8_lossy(tag),
                parent.map(|parent| format!(" under `{}`", nodes[parent].tag)),
            );
            let nearest = did_you_mean(
                &tag,
                nodes.iter().map(|node| node.tag.as_str()).filter(|other| *other != tag),
            );
            (
                Code::WriteShape,
                format!("the layout has no node `{tag}`{}{nearest}", under.unwrap_or_default()),
            )
        }))
    }

    /// The lines above `node`, outermost first, from an envelope's fields.
    pub fn ancestors(
        &mut self,
        node: usize,
        mut envelope: Vec<Member<'_>>,
    ) -> Result<Vec<(usize, Vec<u8>)>, Flaw> {
        let (layout, mut lines) = (self.decoder.layout.clone(), Vec::new());
        for above in layout.lineage(node).skip(1) {
            let (own, mut line) = (&layout.nodes[above], Vec::new());
            let take = |field: &'_ Field| {
                let full = format!("{}.{}", own.name, field.name);
                let at = [&full, &field.name].iter().find_map(|name| {
                    envelope.iter().position(|member| member.0 == name.as_bytes())
                });
                at.map(|at| envelope.remove(at).1).unwrap_or_default()
            };
            let values = own.fields.iter().map(take);
            let members: Vec<_> =
                own.fields.iter().map(|field| field.name.as_bytes()).zip(values).collect();
            self.line_of(above, &members, &mut line)?;
            lines.insert(0, (above, line));
        }
        match envelope.iter().find(|member| !member.1.is_empty()) {
            Some((name, _)) => Err((
                Code::WriteShape,
                format!(
                    "no node above `{}` has the envelope's field {}",
                    layout.nodes[node].tag,
                    quoted(name)
                ),
            )),
            None => Ok(lines),
        }
    }

    pub fn depth(&self, node: usize) -> usize {
        self.decoder.layout.nodes[node].depth
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.decoder.layout
    }

    pub(super) fn reader<'a>(&self, line: &'a [u8]) -> LineReader<'a> {
        let mut reader = LineReader::new(line, self.charset, self.dialect());
        reader.load(&self.decoder, 0..line.len());
        reader
    }

    pub(super) fn dialect(&self) -> Option<Dialect> {
        match self.decoder.shape {
            Shape::Cells(dialect) => Some(dialect),
            _ => None,
        }
    }

    pub(super) fn line_of(
        &mut self,
        index: usize,
        members: &[Member<'_>],
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        let (node, start) = (&self.decoder.layout.nodes[index], out.len());
        self.taken.clear();
        self.taken.resize(node.fields.len(), None);
        let mut next = 0;
        for (member, &(name, value)) in members.iter().enumerate() {
            let exact = (next..node.fields.len())
                .chain(0..next)
                .find(|&at| node.fields[at].name.as_bytes() == name);
            let alike = || {
                node.fields
                    .iter()
                    .position(|field| same_name(&field.name, &String::from_utf8_lossy(name)))
            };
            match exact.or_else(alike) {
                Some(at) => (self.taken[at], next) = (Some(member), at + 1),
                None if value.is_empty() => {}
                None if node.fields.is_empty() && name == b"data" && !has_break(value) => {
                    out.extend_from_slice(value)
                }
                None => {
                    let nearest = did_you_mean(
                        &String::from_utf8_lossy(name),
                        node.fields.iter().map(|field| field.name.as_str()),
                    );
                    return Err((
                        Code::WriteShape,
                        format!("`{}` has no field {}{nearest}", node.tag, quoted(name)),
                    ));
                }
            }
        }
        for (at, field) in node.fields.iter().enumerate() {
            let given =
                self.taken[at].map(|member| members[member].1).filter(|value| !value.is_empty());
            let text = self.spell(field, given.unwrap_or(self.defaults[index][at].as_bytes()))?;
            self.place(field, at, &text, out)?;
        }
        let line = &out[start..];
        if self.charset != Charset::Utf8
            && let Err(lacking) = self.charset.encode(&String::from_utf8_lossy(line))
        {
            return Err((Code::WriteValue, format!("{} has no `{lacking}`", self.charset.name())));
        }
        if !node.matchers.is_empty() && !self.reader(line).fits(self.decoder.shape, node) {
            return Err((
                Code::WriteShape,
                format!("{} does not fit the `match` of `{}`", quoted(line), node.name),
            ));
        }
        Ok(())
    }

    /// Puts `value` in one field's place, and leaves the rest of the line as it is.
    pub(super) fn replace(
        &self,
        node: usize,
        at: usize,
        value: &[u8],
        line: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        let (field, mut text) = (&self.layout().nodes[node].fields[at], Vec::new());
        self.place(field, 0, &self.spell(field, value)?, &mut text)?;
        let span = if let Some(dialect) = self.dialect() {
            let mut cells = Vec::new();
            Cells::new(line, dialect).split(0..line.len(), |cell| {
                cells.push(cell.span);
                true
            });
            (cells.len()..=at).for_each(|_| line.extend(dialect.delimiter()));
            let span = cells.get(at).cloned().unwrap_or(line.len()..line.len());
            let quotes = usize::from(span.start > 0 && Some(line[span.start - 1]) == dialect.quote);
            span.start - quotes..line.len().min(span.end + quotes)
        } else {
            let (start, lacking, _) = self.measure().take(line, field.start);
            line.resize(line.len() + lacking, b' ');
            start + lacking
                ..start
                    + lacking
                    + self.measure().take(&line[start + lacking..], field.width.unwrap_or(0)).0
        };
        line.splice(span, text);
        Ok(())
    }

    pub(super) fn measure(&self) -> Measure {
        Measure::new(
            match self.decoder.shape {
                Shape::Widths(widths) => widths,
                _ => Widths::Characters,
            },
            self.charset,
        )
    }

    #[inline(always)]
    fn spell<'a>(&self, field: &Field, value: &'a [u8]) -> Result<Cow<'a, [u8]>, Flaw> {
        let spelled = match &field.kind {
            Kind::Text => return Ok(value.into()),
            _ if value.trim_ascii().is_empty() => return Ok(Cow::default()),
            Kind::Number(format) => number(field, format, value),
            Kind::Date(format) => format
                .spell(value.trim_ascii())
                .map(Vec::from)
                .ok_or_else(|| format!("is no date that {} can hold", format.shown)),
        };
        spelled.map(Cow::Owned).map_err(|what| misfit(field, value, &what))
    }

    #[inline(always)]
    fn place(
        &self,
        field: &Field,
        index: usize,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        let Some(dialect) = self.dialect() else { return self.pad(field, text, out) };
        out.extend_from_slice(if index > 0 { dialect.delimiter() } else { b"" });
        let delimits = !field.rest && (0..text.len()).any(|at| dialect.delimits(&text[at..]));
        let has_quote = !field.rest && dialect.quote.is_some_and(|quote| text.contains(&quote));
        match dialect.quote {
            _ if !delimits && !has_quote && !has_break(text) => out.extend_from_slice(text),
            Some(quote) => {
                out.push(quote);
                text.iter().for_each(|&byte| {
                    out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == quote)))
                });
                out.push(quote);
            }
            None => {
                return Err(misfit(
                    field,
                    text,
                    "holds a delimiter or line break, and the layout has no quote",
                ));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn pad(&self, field: &Field, text: &[u8], out: &mut Vec<u8>) -> Result<(), Flaw> {
        let width = field.width.unwrap_or(0);
        let is_plain = text.iter().all(|byte| (b' '..0x80).contains(byte));
        if is_plain
            && text.len() <= width
            && field.pad.is_none()
            && field.align.is_none()
            && matches!(field.kind, Kind::Text)
            && !self.charset.is_utf16()
        {
            out.extend_from_slice(text);
            out.resize(out.len() + width - text.len(), b' ');
            return Ok(());
        }
        let (len, lacking, straddles) = match is_plain && self.measure().counts_ascii_bytes() {
            true => (text.len().min(width), width.saturating_sub(text.len()), false),
            false if has_break(text) => return Err(misfit(field, text, "holds a line break")),
            false => self.measure().take(text, width),
        };
        if straddles || text[len..].iter().any(|&byte| byte != b' ') {
            return Err(misfit(field, text, &format!("is too long for its width of {width}")));
        }
        let is_right = field
            .align
            .map_or(matches!(field.kind, Kind::Number(_)), |align| align == Align::Right);
        out.extend_from_slice(if is_right { b"" } else { &text[..len] });
        match field.pad.filter(|_| !text.is_empty()) {
            None => out.resize(out.len() + lacking, b' '),
            Some(pad) => out.extend(pad.to_string().repeat(lacking).bytes()),
        }
        out.extend_from_slice(if is_right { &text[..len] } else { b"" });
        Ok(())
    }
}

fn has_break(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

fn misfit(field: &Field, value: &[u8], what: &str) -> Flaw {
    (Code::WriteValue, format!("{} in `{}` {what}", quoted(value), field.name))
}

/// The layout's default, or else the match code that stands in the field.
fn default_of(node: &Node, index: usize, has_widths: bool) -> String {
    let field = &node.fields[index];
    let mut parts = node.matchers.first().into_iter().flat_map(|matcher| matcher.parts());
    let code = parts.find_map(|part| match (part.code()?, has_widths) {
        (code, true) => {
            Some(code.chars().skip(field.start.checked_sub(part.at)?).take(field.width?).collect())
                .filter(|own: &String| !own.is_empty())
        }
        (code, false) => (part.at == index).then(|| code.into()),
    });
    field.default.clone().or(code).unwrap_or_default()
}

fn number(field: &Field, format: &NumberFormat, value: &[u8]) -> Result<Vec<u8>, String> {
    let is_digit = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    if matches!(value.trim_ascii().strip_prefix(b"-").unwrap_or(value.trim_ascii()), [b'1'..=b'9', rest @ .., b',', _, _, _] if rest.len() < 3)
    {
        return Err("may have a decimal comma or a thousands separator; make it a number in the mapping, with `dec` for the first".into());
    }
    let mut plain = Cow::Borrowed(value);
    if !value.iter().all(is_digit)
        || value.iter().filter(|&&byte| byte == b'.').count() > 1
        || value == b"."
    {
        plain = decimal::parse_written(value)
            .ok_or("is no number")?
            .to_plain_string()
            .into_bytes()
            .into();
    }
    let (negative, plain) = plain.strip_prefix(b"-").map_or((false, &*plain), |rest| (true, rest));
    let (whole, fraction) = plain
        .iter()
        .position(|&byte| byte == b'.')
        .map_or((plain, &[][..]), |at| (&plain[..at], &plain[at + 1..]));
    let mut digits = Vec::with_capacity(field.width.unwrap_or(value.len()) + 1);
    digits.extend_from_slice(whole);
    if format.integer || format.scale > 0 {
        if fraction.iter().skip(format.scale).any(|&digit| digit != b'0') {
            return Err(format!("has more than {} decimal places", format.scale));
        }
        digits.extend(fraction.iter().chain(std::iter::repeat(&b'0')).take(format.scale));
    } else if !fraction.is_empty() {
        digits.push(format.mark.unwrap_or(b'.'));
        digits.extend_from_slice(fraction);
    }
    let sign: &[u8] = match field.sign {
        Some(Sign::Overpunch) => b"",
        _ if negative => b"-",
        Some(_) => b"+",
        None => b"",
    };
    let width = field
        .width
        .filter(|_| field.pad.is_none() && field.align != Some(Align::Left))
        .unwrap_or(0)
        .saturating_sub(sign.len())
        .max(1);
    let needless =
        digits.windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
    digits.splice(
        ..needless,
        std::iter::repeat_n(b'0', width.saturating_sub(digits.len() - needless)),
    );
    match (field.sign, digits.last_mut()) {
        (Some(Sign::Overpunch), Some(last)) => {
            *last =
                (if negative { b"}JKLMNOPQR" } else { b"{ABCDEFGHI" })[usize::from(*last - b'0')]
        }
        (Some(Sign::Trailing), _) => digits.extend(sign),
        _ => _ = digits.splice(..0, sign.iter().copied()),
    }
    Ok(digits)
}
