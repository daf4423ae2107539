//! SAP IDocs, flat and as XML.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::{Charset, PaddedSlice, quoted};
use recordmill_definitions::idoc::{CONTROL_FIELDS, DATA_LEN, IdocDefinitions, PREFIX_LEN};

use crate::tree::{Fields, Visitor, Walker, Walking, refuse_rest};
use crate::{
    Document, DocumentStart, Encoder, Frames, Refusal, Writer, WriterOptions, check_charset, xml,
};

const TEXT: u8 = 0;
/// The name of the root that the next IDoc needs.
const ROOT: u8 = 1;

#[derive(Clone)]
pub struct Idoc {
    is_xml: bool,
    definitions: Option<Arc<IdocDefinitions>>,
    defaults: Vec<(Vec<u8>, Vec<u8>)>,
    charset: Charset,
    line_end: Vec<u8>,
}

impl Idoc {
    pub fn new(is_xml: bool, options: &WriterOptions<'_>) -> Self {
        let defaults = options
            .write
            .envelope
            .iter()
            .map(|(name, value)| (name.clone().into(), value.text.clone().into()))
            .collect();
        Self {
            is_xml,
            definitions: options.definitions.and_then(|template| template.idoc.cloned()),
            defaults,
            charset: options.charset(),
            line_end: options.line_end("\n"),
        }
    }

    /// The record's own fields, then those of the profile, then those that follow from its type.
    fn control<'a>(&'a self, kind: &'a [u8], envelope: Fields<'a>) -> Vec<(&'a [u8], &'a [u8])> {
        let mut fields: Vec<_> = envelope.iter().filter(|(_, value)| !value.is_empty()).collect();
        let defaults = self.defaults.iter().map(|(name, value)| (&name[..], &value[..]));
        for (name, value) in [(&b"IDOCTYP"[..], kind)]
            .into_iter()
            .chain(defaults)
            .chain([(&b"TABNAM"[..], &b"EDI_DC40"[..])])
        {
            if !value.is_empty() && fields.iter().all(|own| own.0 != name) {
                fields.push((name, value));
            }
        }
        fields
    }
}

impl Writer for Idoc {
    fn encoder(&self) -> Box<dyn Encoder> {
        match self.is_xml {
            true => Box::new(Walking(
                Walker::default(),
                Elements { idoc: Arc::new(self.clone()), names: Vec::new(), open: Vec::new() },
            )),
            false => Box::new(Walking(
                Walker::default(),
                Lines {
                    idoc: self.clone(),
                    key: Vec::new(),
                    kind: Vec::new(),
                    open: Vec::new(),
                    count: 0,
                },
            )),
        }
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        if self.is_xml {
            start.refuse_after()?;
        }
        Ok(Box::new(File {
            is_xml: self.is_xml,
            charset: self.charset,
            root: start.saved()?.flatten(),
        }))
    }
}

struct Lines {
    idoc: Idoc,
    /// MANDT and DOCNUM, which each data record repeats.
    key: Vec<u8>,
    kind: Vec<u8>,
    /// The numbers of the open segments.
    open: Vec<usize>,
    count: usize,
}

impl Lines {
    fn end_line(&self, start: usize, out: &mut Frames) -> Result<(), Refusal> {
        check_charset(self.idoc.charset, &out.bytes[start..])?;
        out.bytes.extend_from_slice(&self.idoc.line_end);
        out.pause(TEXT);
        Ok(())
    }
}

impl Visitor for Lines {
    fn begin(
        &mut self,
        kind: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let fields = self.idoc.control(kind, envelope);
        let (mut values, mut next) = ([&[][..]; CONTROL_FIELDS.len()], 0);
        for (name, value) in fields {
            let at = (next..values.len())
                .chain(0..next)
                .find(|&at| CONTROL_FIELDS[at].0.as_bytes() == name);
            next = at.ok_or_else(|| no_control_field(name))? + 1;
            values[next - 1] = value;
        }
        out.open(TEXT);
        let start = out.bytes.len();
        self.key.clear();
        for ((name, width), value) in CONTROL_FIELDS.into_iter().zip(values) {
            pad(name.as_bytes(), value, width, &mut out.bytes)?;
            match name {
                "TABNAM" if !matches!(value, b"EDI_DC40" | b"EDI_DC40_U") => {
                    return Err(Refusal::value(format!(
                        "TABNAM is {}, not EDI_DC40",
                        quoted(value)
                    )));
                }
                "MANDT" | "DOCNUM" => pad(b"", value, width, &mut self.key)?,
                "IDOCTYP" => value.clone_into(&mut self.kind),
                _ => {}
            }
        }
        self.count = 0;
        self.end_line(start, out)
    }

    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.count += 1;
        if tag.is_empty()
            || !tag.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_/".contains(byte))
        {
            return Err(Refusal::shape(format!("{} is no name of a segment", quoted(tag))));
        } else if self.count > 999_999 || depth >= 99 {
            return Err(Refusal::value("a flat IDoc has at most 999999 segments and 99 levels"));
        }
        let line = out.bytes.len();
        let known = self.idoc.definitions.as_deref().and_then(|all| Some((all, all.find(tag)?)));
        let position = known.and_then(|(all, index)| {
            all.placements(&self.kind).iter().find(|position| position.segment == index)
        });
        self.open.truncate(depth);
        pad(b"tag", tag, 30, &mut out.bytes)?;
        out.bytes.extend_from_slice(&self.key);
        digits::<6>(self.count, &mut out.bytes);
        digits::<6>(self.open.last().copied().unwrap_or(0), &mut out.bytes);
        digits::<2>(position.map_or(depth + 1, |position| position.level), &mut out.bytes);
        self.open.push(self.count);

        let (mut data, mut taken) = (&[][..], 0);
        let defined = known.map_or(&[][..], |(all, index)| &all.segments[index].fields);
        let mut values = vec![&[][..]; defined.len()];
        for (name, value) in fields.iter() {
            match defined.iter().position(|field| field.name.as_bytes() == name) {
                Some(at) => values[at] = value,
                None if name == b"data" => data = value,
                None if known.is_none() => {
                    return Err(Refusal::shape(format!(
                        "the place of {} in {} is not known; give the WE60 export with --schema",
                        quoted(name),
                        quoted(tag)
                    )));
                }
                None => {
                    return Err(Refusal::shape(format!(
                        "{} has no field {}",
                        quoted(tag),
                        quoted(name)
                    )));
                }
            }
        }
        if values.iter().any(|value| !value.is_empty()) {
            for (field, value) in defined.iter().zip(values) {
                out.bytes.resize(out.bytes.len() + field.start - taken, b' ');
                pad(field.name.as_bytes(), value, field.end - field.start, &mut out.bytes)?;
                taken = field.end;
            }
        }
        pad(b"data", data, (DATA_LEN - PREFIX_LEN).saturating_sub(taken), &mut out.bytes)?;
        self.end_line(line, out)
    }

    fn end(&mut self, rest: &[(Vec<u8>, Vec<u8>)], out: &mut Frames) -> Result<(), Refusal> {
        out.close();
        refuse_rest(rest)
    }
}

fn digits<const N: usize>(mut number: usize, out: &mut Vec<u8>) {
    let mut digits = [b'0'; N];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    out.extend_from_slice(&digits);
}

#[inline(always)]
fn pad(name: &[u8], value: &[u8], width: usize, out: &mut Vec<u8>) -> Result<(), Refusal> {
    let is_plain = value.iter().fold(true, |all, byte| all & (b' '..0x80).contains(byte));
    let len = if is_plain {
        value.len()
    } else {
        value.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
    };
    if len > width || !is_plain && memchr::memchr2(b'\n', b'\r', value).is_some() {
        let what = if len > width {
            format!("is too long for its width of {width}")
        } else {
            "holds a line break".into()
        };
        return Err(Refusal::value(format!(
            "{} in `{}` {what}",
            quoted(value),
            String::from_utf8_lossy(name)
        )));
    }
    out.extend_from_slice(value);
    out.resize(out.len() + width - len, b' ');
    Ok(())
}

struct Elements {
    idoc: Arc<Idoc>,
    /// The names of the open segments, and where each begins.
    names: Vec<u8>,
    open: Vec<usize>,
}

impl Elements {
    fn open<'a>(
        &mut self,
        tag: &[u8],
        fields: impl Iterator<Item = (PaddedSlice<'a>, PaddedSlice<'a>)>,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let start = self.names.len();
        xml_name(tag, &mut self.names);
        self.open.push(start);
        out.push(b'<');
        out.extend_from_slice(&self.names[start..]);
        out.extend_from_slice(b" SEGMENT=\"1\">");
        for (name, value) in fields.filter(|(_, value)| !value.bytes().is_empty()) {
            let mut valid = Vec::new();
            let name = if xml::is_plain(name) {
                name
            } else {
                xml_name(name.bytes(), &mut valid);
                valid[..].into()
            };
            xml::leaf(name, value, out)?;
        }
        Ok(())
    }

    fn close(&mut self, depth: usize, out: &mut Vec<u8>) {
        for start in self.open.drain(depth..).rev() {
            out.extend_from_slice(b"</");
            out.extend_from_slice(&self.names[start..]);
            self.names.truncate(start);
            out.push(b'>');
        }
        out.push(b'\n');
    }
}

fn no_control_field(name: &[u8]) -> Refusal {
    Refusal::shape(format!("a control record has no field {}", quoted(name)))
}

/// The number of the field `name`. One that is not defined comes after all others.
fn place_among<'a>(mut defined: impl Iterator<Item = &'a str>, name: &[u8]) -> usize {
    defined.position(|field| field.as_bytes() == name).unwrap_or(usize::MAX)
}

/// SAP spells the slashes of a namespace so.
fn xml_name(name: &[u8], out: &mut Vec<u8>) {
    if name.contains(&b'/') {
        xml::plain_name(String::from_utf8_lossy(name).replace('/', "_-").as_bytes(), out)
    } else {
        xml::plain_name(name, out)
    }
}

impl Visitor for Elements {
    fn begin(
        &mut self,
        kind: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let idoc = self.idoc.clone();
        let mut fields = idoc.control(kind, envelope);
        // SAP's schemas make each segment a sequence, so the order of its fields matters.
        fields.sort_by_cached_key(|(name, _)| {
            place_among(CONTROL_FIELDS.iter().map(|field| field.0), name)
        });
        if let Some((name, _)) = fields.last()
            && CONTROL_FIELDS.iter().all(|field| field.0.as_bytes() != *name)
        {
            return Err(no_control_field(name));
        }
        let root = [&b"CIMTYP"[..], b"IDOCTYP"]
            .into_iter()
            .find_map(|name| fields.iter().find(|own| own.0 == name));
        out.open(ROOT);
        xml_name(root.map_or(b"IDOCS", |own| own.1), &mut out.bytes);
        out.close();
        out.open(TEXT);
        out.bytes.extend_from_slice(b"<IDOC BEGIN=\"1\">\n");
        self.open.clear();
        self.names.clear();
        self.open(
            b"EDI_DC40",
            fields.into_iter().map(|(name, value)| (name.into(), value.into())),
            &mut out.bytes,
        )
    }

    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.close(depth, &mut out.bytes);
        out.pause(TEXT);
        if out.remark.is_none() && fields.iter().any(|(name, _)| name == b"data") {
            out.remark = Some(format!(
                "{} has no named fields, so its text stands in <data>; read it with --schema",
                quoted(tag)
            ));
        }
        let definitions = self.idoc.definitions.clone();
        let Some(definition) =
            definitions.as_deref().and_then(|all| Some(&all.segments[all.find(tag)?]))
        else {
            return self.open(tag, fields.words(), &mut out.bytes);
        };
        let mut fields: Vec<_> = fields.words().collect();
        fields.sort_by_cached_key(|(name, _)| {
            place_among(definition.fields.iter().map(|field| &field.name[..]), name.bytes())
        });
        self.open(definition.segment_type.as_bytes(), fields.into_iter(), &mut out.bytes)
    }

    fn end(&mut self, rest: &[(Vec<u8>, Vec<u8>)], out: &mut Frames) -> Result<(), Refusal> {
        self.close(0, &mut out.bytes);
        out.bytes.extend_from_slice(b"</IDOC>\n");
        out.close();
        refuse_rest(rest)
    }
}

struct File {
    is_xml: bool,
    charset: Charset,
    root: Option<String>,
}

impl Document for File {
    fn take(&mut self, kind: u8, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if kind == TEXT {
            return xml::put(self.charset, frame, out);
        }
        if self.root.is_some() {
            return Ok(());
        }
        let root = self.root.insert(String::from_utf8_lossy(frame).into());
        xml::put(
            self.charset,
            format!("{}<{root}>\n", xml::declaration(self.charset)).as_bytes(),
            out,
        )
    }

    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(serde_json::to_string(&self.root)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if !self.is_xml {
            return Ok(());
        }
        self.take(ROOT, b"IDOCS", out)?;
        xml::put(
            self.charset,
            format!("</{}>\n", self.root.as_deref().unwrap_or_default()).as_bytes(),
            out,
        )
    }
}
