//! Builds the same tree from an `IDOC` element as from a flat IDoc.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use memchr::memmem;
use recordmill_core::{Code, InputFacts, JsonBuffer, quoted};
use recordmill_store::SwapSpace;

use crate::xml::{Builder, Held, Problem, local_name};

#[derive(Default)]
struct Open {
    has_children: bool,
    /// Fields that came after a child, and so are written after all of them.
    late: Held,
    /// Hashes of its fields' names.
    fields: Vec<u64>,
}

#[derive(Default)]
pub struct XmlSegments {
    /// Open elements, `IDOC` included.
    depth: usize,
    /// The innermost element's name, while it may be a field or a segment.
    name: Vec<u8>,
    undecided: bool,
    text: Held,
    filled: bool,
    /// The record itself, then its open segments.
    open: Vec<Open>,
    in_control: bool,
    envelope: Held,
    kind: JsonBuffer,
    ignored: JsonBuffer,
}

impl XmlSegments {
    const MOST_FIELDS: usize = 2000;

    fn begin_record(&mut self, held: &mut Held) {
        let out = &mut held.json;
        out.byte(b'{');
        if !self.kind.is_empty() {
            out.raw(b"\"type\":\"");
            out.raw(self.kind.as_bytes());
            out.raw(b"\",");
        }
        out.raw(b"\"envelope\":{");
        held.take_from(&mut self.envelope);
        held.json.raw(b"},\"segments\":[");
        self.open = vec![Open::default()];
    }

    fn begin_segment(&mut self, out: &mut JsonBuffer) -> Result<(), Problem> {
        let is_top = self.open.len() == 1;
        let Some(parent) = self.open.last_mut().filter(|_| !self.in_control) else {
            return Err(Problem::new(Code::IdocBadSegment, "the control record holds a segment"));
        };
        match std::mem::replace(&mut parent.has_children, true) {
            true => out.byte(b','),
            false if is_top => {}
            false => out.raw(b",\"segments\":["),
        }
        out.raw(b"{\"tag\":");
        out.string(&self.name);
        self.open.push(Open::default());
        self.undecided = false;
        Ok(())
    }

    fn write_field(&mut self, out: &mut Held) -> Result<(), Problem> {
        let Some(open) = self.open.last_mut().filter(|_| self.filled) else { return Ok(()) };
        let mut hasher = DefaultHasher::new();
        self.name.hash(&mut hasher);
        let taken = open.fields.contains(&hasher.finish())
            || matches!(&self.name[..], b"tag" | b"segments");
        if taken || open.fields.len() >= Self::MOST_FIELDS {
            let what = if taken { "is there twice" } else { "is one more than a segment can have" };
            return Err(Problem::new(
                Code::IdocBadSegment,
                format!("the field {} {what}", quoted(&self.name)),
            ));
        }
        open.fields.push(hasher.finish());
        let out = match () {
            _ if self.in_control => &mut self.envelope,
            _ if open.has_children => &mut open.late,
            _ => out,
        };
        if self.in_control && self.name == b"IDOCTYP" {
            self.kind.raw(self.text.json.as_bytes().trim_ascii());
        }
        out.json.prefix(b",", usize::from(!self.in_control || open.fields.len() > 1));
        out.json.key(&self.name);
        out.json.byte(b'"');
        out.take_from(&mut self.text);
        out.json.byte(b'"');
        Ok(())
    }

    /// Text can stand only in a field.
    fn take_text(&mut self) -> Result<(), Problem> {
        if std::mem::take(&mut self.filled) {
            let message =
                format!("the text {} stands in no field", quoted(self.text.json.as_bytes()));
            return Err(Problem::new(Code::IdocBadSegment, message));
        }
        self.text.clear();
        Ok(())
    }
}

impl Builder for XmlSegments {
    const RECORD: Option<&'static str> = Some("IDOC");

    fn fresh(&self) -> Self {
        Self::default()
    }

    fn reset(&mut self) {
        *self = Self::default();
    }

    fn open(&mut self, name: &[u8], out: &mut Held) -> Result<(), Problem> {
        self.take_text()?;
        if self.undecided {
            self.begin_segment(&mut out.json)?;
        }
        self.depth += 1;
        local_name(name).clone_into(&mut self.name);
        match self.depth {
            1 => Ok(()),
            2 if self.open.is_empty() && self.name.starts_with(b"EDI_DC") => {
                (self.in_control, self.open) = (true, vec![Open::default()]);
                Ok(())
            }
            2 if self.open.is_empty() => {
                let message =
                    format!("the IDOC begins with {}, not with its control record", quoted(name));
                Err(Problem::new(Code::IdocNoControl, message))
            }
            2 => self.begin_segment(&mut out.json),
            _ => {
                self.undecided = true;
                Ok(())
            }
        }
    }

    fn attribute(&mut self, name: &[u8], out: &mut Held) -> Result<&mut JsonBuffer, Problem> {
        if name == b"SEGMENT" && self.undecided {
            self.begin_segment(&mut out.json)?;
        }
        self.ignored.clear();
        Ok(&mut self.ignored)
    }

    fn end_attribute(&mut self) {}

    fn text(&mut self, blank: bool) -> &mut JsonBuffer {
        self.filled |= !blank;
        &mut self.text.json
    }

    fn close(&mut self, out: &mut Held) -> Result<(), Problem> {
        self.depth -= 1;
        if std::mem::take(&mut self.undecided) {
            self.write_field(out)?;
            self.filled = false;
            return self.take_text();
        }
        self.take_text()?;
        if std::mem::take(&mut self.in_control) {
            self.begin_record(out);
            return Ok(());
        }
        let mut open = self
            .open
            .pop()
            .ok_or_else(|| Problem::new(Code::IdocNoControl, "the IDOC is empty"))?;
        if open.has_children || self.depth == 0 {
            out.json.byte(b']');
        }
        out.take_from(&mut open.late);
        out.json.byte(b'}');
        Ok(())
    }

    fn spill(&mut self, space: &Arc<SwapSpace>) {
        let late = self.open.iter_mut().map(|open| &mut open.late);
        late.chain([&mut self.text, &mut self.envelope]).for_each(|held| held.spill(space));
    }

    fn count(start: &[u8], facts: &mut InputFacts) {
        let field = |name: &str| {
            let rest = memmem::find(start, name.as_bytes())
                .map_or(&[][..], |at| &start[at + name.len()..]);
            String::from_utf8_lossy(
                rest.split(|&byte| byte == b'<').next().unwrap_or_default().trim_ascii(),
            )
        };
        facts.types.add(&field("<IDOCTYP>"), 1);
        facts.add_partners(&field("<SNDPRN>"), &field("<RCVPRN>"));
    }
}
