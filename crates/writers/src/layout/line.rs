//! Writes a line from its fields, which is the reverse of the decoder.

use std::borrow::Cow;
use std::sync::Arc;

use recordmill_core::{Charset, Code, counted, decimal, did_you_mean, quoted, same_name};
use recordmill_settings::{Align, Sign, Widths};

use super::announcer::Announcer;
use crate::Template;
use recordmill_core::number::NumberFormat;
use recordmill_definitions::layout::ColumnSurvey;
use recordmill_definitions::layout::LayoutDecoder;
use recordmill_definitions::layout::VariantContext;
use recordmill_definitions::layout::{Formula, check_digit};
use recordmill_definitions::layout::{Layout, LayoutNode, LineReader, LineShape, Matcher};
use recordmill_definitions::layout::{LayoutField, ValueType};
use recordmill_definitions::table::{Cells, CsvDialect, WidthUnit};

/// Why a line cannot be written.
pub type LineError = (Code, String);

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
    /// How many cells the present line's field with `repeat` was given.
    taken_cells: usize,
    /// Which variants the lines of the present record call for.
    context: VariantContext,
    pub(super) announcer: Announcer,
}

impl LineWriter {
    /// `delimiter` is for a layout without widths.
    pub fn new(rules: Template<'_>, charset: Charset, delimiter: char) -> Result<Self, String> {
        let layout = rules
            .layout
            .cloned()
            .ok_or("it needs a layout: give --layout, or [[node]] in the profile")?;
        if layout.is_binary() {
            return Err(
                "a copybook, or a layout with packed or binary fields, can only be read".into()
            );
        }
        let input = &rules.settings.input;
        let quote = input.quote.map_or(Some(b'"'), |quote| quote.0.map(|sign| sign as u8));
        let shape = if layout.has_widths {
            LineShape::Widths(input.widths)
        } else {
            LineShape::Cells(CsvDialect::new(delimiter, quote))
        };
        let defaults = |node: &LayoutNode| {
            (0..node.fields.len()).map(|field| default_of(&layout, node, field)).collect()
        };
        Ok(Self {
            defaults: layout.nodes.iter().map(defaults).collect(),
            decoder: Arc::new(LayoutDecoder {
                survey: Arc::new(ColumnSurvey::for_written_lines(&layout)),
                layout,
                shape,
                binding: None,
                max_columns: rules.settings.limits.columns,
                has_ids: false,
            }),
            charset,
            terminator: input.terminator.and_then(|sign| sign.0),
            record_length: input.record_length.map(|length| length.get() as usize),
            taken: Vec::new(),
            taken_cells: 0,
            context: VariantContext::default(),
            announcer: Announcer::default(),
        })
    }

    /// A copy for another thread, which shares no counter of references with this one.
    pub fn apart(&self) -> Self {
        Self {
            decoder: Arc::new(LayoutDecoder {
                layout: self.decoder.layout.clone(),
                binding: None,
                survey: self.decoder.survey.clone(),
                ..*self.decoder
            }),
            ..self.clone()
        }
    }

    pub fn has_widths(&self) -> bool {
        self.decoder.layout.has_widths
    }

    /// The names of the first node's fields, as a line.
    pub fn header(&self) -> Result<Vec<u8>, LineError> {
        let (mut line, node) = (Vec::new(), &self.decoder.layout.nodes[0]);
        for (index, field) in node.fields.iter().enumerate() {
            self.place(field, index, field.name.as_bytes(), &mut line)?;
        }
        Ok(line)
    }

    /// Forgets the lines of the record before.
    pub fn begin_record(&mut self) {
        self.context.clear();
        self.announcer.clear();
    }

    /// Adds a line of the node that has this tag, and returns that node. Without a parent, any will do.
    pub fn line(
        &mut self,
        parent: Option<usize>,
        tag: &[u8],
        members: &[Member<'_>],
        out: &mut Vec<u8>,
    ) -> Result<usize, LineError> {
        let decoder = self.decoder.clone();
        let parent = parent.map(|parent| decoder.layout.base(parent));
        let mut flaw = None;
        let nodes = &decoder.layout.nodes;
        let is_named = |&node: &usize| {
            tag.is_empty()
                || nodes[node].tag.as_bytes() == tag
                || nodes[node].name.as_bytes() == tag
        };
        let children = decoder.layout.children(parent);
        let is_nested = |node: &LayoutNode| node.parent.is_some() && node.variant_of.is_none();
        let others = (0..nodes.len()).filter(|&node| parent.is_none() && is_nested(&nodes[node]));
        for node in children.chain(others).filter(is_named) {
            match self.line_of_any_variant(node, members, out) {
                Ok(variant) => return Ok(variant),
                Err(why) => keep_most_telling(&mut flaw, why),
            }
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

    /// Adds a line of `node`, by the variant that a reader would give it to, and returns that.
    pub fn line_of_any_variant(
        &mut self,
        node: usize,
        members: &[Member<'_>],
        out: &mut Vec<u8>,
    ) -> Result<usize, LineError> {
        let decoder = self.decoder.clone();
        let layout = &*decoder.layout;
        let node = layout.base(node);
        let variants = || layout.nodes[node].variants.iter().copied();
        let start = out.len();
        let mut flaw = None;
        // A variant whose `when` depends on an earlier record is the last resort.
        let allowed = variants().chain([node]).map(|one| (one, Some(true)));
        for (candidate, wanted) in allowed.chain(variants().map(|one| (one, None))) {
            if self.context.allows(layout, candidate) != wanted {
                continue;
            }
            let made = self.line_of(candidate, members, out);
            match made.and_then(|()| self.check_line(candidate, &out[start..])) {
                Ok(()) => return Ok(candidate),
                Err(why) => keep_most_telling(&mut flaw, why),
            }
            out.truncate(start);
            if wanted.is_some() && layout.nodes[candidate].matchers.is_empty() && candidate != node
            {
                // This variant takes every line here, so no other could be read back.
                break;
            }
        }
        Err(flaw.unwrap_or((Code::WriteShape, "no variant fits".into())))
    }

    /// Checks that a reader would take the line as it is meant, and notes it in the context.
    fn check_line(&mut self, index: usize, line: &[u8]) -> Result<(), LineError> {
        let decoder = &*self.decoder;
        let layout = &*decoder.layout;
        let node = &layout.nodes[index];
        let base = layout.base(index);
        let mut reader = self.reader(line);
        if !reader.fits(decoder.shape, node) || !reader.fits(decoder.shape, &layout.nodes[base]) {
            let message = format!("{} does not fit the `match` of `{}`", quoted(line), node.name);
            return Err((Code::WriteShape, message));
        }
        let mut earlier = layout.children(node.parent).take_while(|&other| other < base);
        let rival = earlier.find(|&other| {
            let other = &layout.nodes[other];
            other.tag == node.tag && !other.matchers.is_empty() && reader.fits(decoder.shape, other)
        });
        let taker = rival.unwrap_or_else(|| self.context.choose(decoder, &mut reader, base));
        let is_undecided = rival.is_none() && self.context.allows(layout, index).is_none();
        if taker != index && !is_undecided {
            let taker = &layout.nodes[taker].name;
            let message = format!("{} is a `{taker}`, but lacks the fields of one", quoted(line));
            return Err((Code::WriteShape, message));
        }
        if let Some(field) = node.repeating {
            let given = self.taken_cells;
            let due = reader.repeated_cells(decoder, index);
            if due != Some(given) {
                let (name, cells) = (&node.fields[field].name, counted(given as u64, "cell"));
                return Err((
                    Code::WriteValue,
                    format!("`{name}` has {cells}, which does not fit its count"),
                ));
            }
        }
        for &total in &node.total_roles.holds {
            let total = &layout.totals[total];
            let Formula::CheckDigit(weights) = &total.formula else { continue };
            let of = total.sources[0].field;
            let due = check_digit(reader.text(decoder, index, of), weights);
            let given = reader.text(decoder, index, total.field);
            if !given.is_empty() && given != [b'0' + due] {
                let what =
                    format!("does not fit `{}`, whose check digit is {due}", node.fields[of].name);
                return Err(misfit(&node.fields[total.field], given, &what));
            }
        }
        self.context.note(decoder, &mut reader, index);
        Ok(())
    }

    /// The lines above `node`, outermost first, from an envelope's fields.
    pub fn ancestors(
        &mut self,
        node: usize,
        mut envelope: Vec<Member<'_>>,
    ) -> Result<Vec<(usize, Vec<u8>)>, LineError> {
        let layout = self.decoder.layout.clone();
        // Inner nodes take their fields first, since a bare name means the innermost.
        let mut shares = Vec::new();
        for above in layout.lineage(node).skip(1) {
            let mut members: Vec<Member<'_>> = Vec::new();
            for field in layout.with_variants(above).flat_map(|one| &layout.nodes[one].fields) {
                if members.iter().any(|member| member.0 == field.name.as_bytes()) {
                    continue;
                }
                let full = format!("{}.{}", layout.nodes[above].name, field.name);
                let at = [&full, &field.name].iter().find_map(|name| {
                    envelope.iter().position(|member| member.0 == name.as_bytes())
                });
                if let Some(at) = at {
                    members.push((field.name.as_bytes(), envelope.remove(at).1));
                }
            }
            shares.push((above, members));
        }
        let mut lines = Vec::new();
        for (above, members) in shares.iter().rev() {
            let mut line = Vec::new();
            let variant = self.line_of_any_variant(*above, members, &mut line)?;
            lines.push((variant, line));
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

    /// Whether earlier lines can decide which fields a line has.
    pub fn depends_on_context(&self) -> bool {
        self.layout().nodes.iter().any(|node| node.has_when)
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

    pub(super) fn dialect(&self) -> Option<CsvDialect> {
        match self.decoder.shape {
            LineShape::Cells(dialect) => Some(dialect),
            _ => None,
        }
    }

    pub(super) fn line_of(
        &mut self,
        index: usize,
        members: &[Member<'_>],
        out: &mut Vec<u8>,
    ) -> Result<(), LineError> {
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
            if let Some(pattern) = field.pattern.as_ref().filter(|regex| !regex.is_match(&text)) {
                return Err(misfit(field, &text, &format!("does not fit the pattern `{pattern}`")));
            }
            if let (Some(_), Some(dialect)) = (field.repeat, self.dialect()) {
                if text.is_empty() {
                    self.taken_cells = 0;
                    continue;
                }
                self.taken_cells =
                    1 + memchr::memmem::find_iter(&text, dialect.delimiter()).count();
            }
            self.place(field, at, &text, out)?;
        }
        let line = &out[start..];
        if self.charset != Charset::Utf8
            && let Err(lacking) = self.charset.encode(&String::from_utf8_lossy(line))
        {
            return Err((Code::WriteValue, format!("{} has no `{lacking}`", self.charset.name())));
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
    ) -> Result<(), LineError> {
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

    pub(super) fn measure(&self) -> WidthUnit {
        WidthUnit::new(
            match self.decoder.shape {
                LineShape::Widths(widths) => widths,
                _ => Widths::Characters,
            },
            self.charset,
        )
    }

    #[inline(always)]
    fn spell<'a>(&self, field: &LayoutField, value: &'a [u8]) -> Result<Cow<'a, [u8]>, LineError> {
        let spelled = match &field.value_type {
            ValueType::Text => return Ok(value.into()),
            _ if value.trim_ascii().is_empty() => return Ok(Cow::default()),
            ValueType::Number(format) => number(field, format, value),
            ValueType::Date(format) => format
                .spell(value.trim_ascii())
                .map(Vec::from)
                .ok_or_else(|| format!("is no date that {} can hold", format.shown)),
        };
        spelled.map(Cow::Owned).map_err(|what| misfit(field, value, &what))
    }

    #[inline(always)]
    fn place(
        &self,
        field: &LayoutField,
        index: usize,
        text: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), LineError> {
        let Some(dialect) = self.dialect() else { return self.pad(field, text, out) };
        out.extend_from_slice(if index > 0 { dialect.delimiter() } else { b"" });
        let spans_cells = field.rest || field.repeat.is_some();
        let delimits = !spans_cells && (0..text.len()).any(|at| dialect.delimits(&text[at..]));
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
    fn pad(&self, field: &LayoutField, text: &[u8], out: &mut Vec<u8>) -> Result<(), LineError> {
        let width = field.width.unwrap_or(0);
        let is_plain = text.iter().all(|byte| (b' '..0x80).contains(byte));
        if is_plain
            && text.len() <= width
            && field.pad.is_none()
            && field.align.is_none()
            && matches!(field.value_type, ValueType::Text)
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
        let is_right =
            field.align.map_or(matches!(field.value_type, ValueType::Number(_)), |align| {
                align == Align::Right
            });
        out.extend_from_slice(if is_right { b"" } else { &text[..len] });
        match field.pad.filter(|_| !text.is_empty()) {
            None => out.resize(out.len() + lacking, b' '),
            Some(pad) => out.extend(pad.to_string().repeat(lacking).bytes()),
        }
        out.extend_from_slice(if is_right { &text[..len] } else { b"" });
        Ok(())
    }
}

/// A value that does not fit tells more than a field that another node of the tag lacks. Of two
/// alike the later is kept, since the most general node comes last.
fn keep_most_telling(kept: &mut Option<LineError>, flaw: LineError) {
    if flaw.0 != Code::WriteShape || kept.as_ref().is_none_or(|kept| kept.0 == Code::WriteShape) {
        *kept = Some(flaw);
    }
}

fn has_break(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

fn misfit(field: &LayoutField, value: &[u8], what: &str) -> LineError {
    (Code::WriteValue, format!("{} in `{}` {what}", quoted(value), field.name))
}

/// The layout's default, or else the match code that stands in the field.
fn default_of(layout: &Layout, node: &LayoutNode, index: usize) -> String {
    let field = &node.fields[index];
    let inherited = node.variant_of.and_then(|base| layout.nodes[base].matchers.first());
    let mut parts = node.matchers.first().into_iter().chain(inherited).flat_map(Matcher::parts);
    let code = parts.find_map(|part| match (part.code()?, layout.has_widths) {
        (code, true) => {
            Some(code.chars().skip(field.start.checked_sub(part.at)?).take(field.width?).collect())
                .filter(|own: &String| !own.is_empty())
        }
        (code, false) => (part.at == index).then(|| code.into()),
    });
    field.default.clone().or(code).unwrap_or_default()
}

fn number(field: &LayoutField, format: &NumberFormat, value: &[u8]) -> Result<Vec<u8>, String> {
    let is_digit = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    let unsigned = match value.trim_ascii() {
        [b'+' | b'-', rest @ ..] | [rest @ .., b'-'] | rest => rest,
    };
    if matches!(unsigned, [b'1'..=b'9', rest @ .., b',', _, _, _] if rest.len() < 3) {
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
        Some(Sign::None) if negative => return Err("is negative, and the field has no sign".into()),
        Some(Sign::Overpunch | Sign::None) => b"",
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
