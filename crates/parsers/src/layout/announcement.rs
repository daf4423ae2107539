//! Fields that say how many lines stand under their own, or whether any does.

use recordmill_core::Code;
use recordmill_core::settings::Announces;
use serde::{Deserialize, Serialize};

use super::decoder::{LayoutDecoder, LineReader};
use super::{Flaw, Layout, LineWriter};

/// A writer holds no more than this while it waits to learn what a line must announce.
const MOST_HELD: usize = 16 << 20;

/// What a field of an open line says.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    pub node: usize,
    pub field: usize,
    /// Blank counts as 0. It is absent if the field holds no number.
    said: Option<u64>,
}

impl Announcement {
    pub fn read(
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
        field: usize,
    ) -> Self {
        let said = match reader.text(decoder, node, field) {
            b"" => Some(0),
            text => str::from_utf8(text).ok().and_then(|text| text.parse().ok()),
        };
        Self { node, field, said }
    }

    /// What the field must say of so many lines.
    fn due(&self, layout: &Layout, children: u64) -> u64 {
        match layout.nodes[self.node].fields[self.field].announces {
            Some(Announces::Any) => children.min(1),
            Some(Announces::Least) => self.said.map_or(children, |said| said.min(children)),
            _ => children,
        }
    }

    /// Words what is wrong, if the field does not fit so many lines.
    pub fn mismatch(&self, layout: &Layout, children: u64) -> Option<String> {
        if self.said == Some(self.due(layout, children)) {
            return None;
        }
        let node = &layout.nodes[self.node];
        let said = self.said.map_or("holds no number".into(), |said| format!("says {said}"));
        Some(format!(
            "`{}` of the last `{}` {said}, but it has {} under it",
            node.fields[self.field].name,
            node.tag,
            recordmill_core::counted(children, "line"),
        ))
    }
}

/// Holds back a writer's lines until it is known what they must announce.
#[derive(Clone, Default)]
pub struct Announcer {
    /// Each line with its node.
    held: Vec<(usize, Vec<u8>)>,
    held_bytes: usize,
    /// The announcing lines that may still get children, outermost first.
    open: Vec<OpenLine>,
}

#[derive(Clone)]
struct OpenLine {
    /// Its place in `held`.
    index: usize,
    depth: usize,
    children: u64,
}

impl LineWriter {
    /// Takes a line that stands at `depth` in its record. Lines go to `emit`, in order, once it is
    /// known what they must announce.
    pub fn submit(
        &mut self,
        depth: usize,
        node: usize,
        line: &[u8],
        emit: &mut impl FnMut(usize, &[u8]),
    ) -> Result<(), Flaw> {
        let mut announcer = std::mem::take(&mut self.announcer);
        let result = announcer.add(self, depth, node, line, emit);
        self.announcer = announcer;
        result
    }

    /// Gives the record's last lines to `emit`.
    pub fn end_record(&mut self, emit: &mut impl FnMut(usize, &[u8])) -> Result<(), Flaw> {
        std::mem::take(&mut self.announcer).close(self, 0, emit)
    }
}

impl Announcer {
    pub fn clear(&mut self) {
        self.held.clear();
        self.held_bytes = 0;
        self.open.clear();
    }

    fn add(
        &mut self,
        writer: &LineWriter,
        depth: usize,
        node: usize,
        line: &[u8],
        emit: &mut impl FnMut(usize, &[u8]),
    ) -> Result<(), Flaw> {
        self.close(writer, depth, emit)?;
        if let Some(parent) = self.open.last_mut().filter(|open| open.depth + 1 == depth) {
            parent.children += 1;
        }
        if !writer.layout().nodes[node].announcing.is_empty() {
            self.open.push(OpenLine { index: self.held.len(), depth, children: 0 });
        }
        if self.open.is_empty() {
            emit(node, line);
            return Ok(());
        }
        self.held.push((node, line.into()));
        self.held_bytes += line.len() + size_of::<(usize, Vec<u8>)>();
        if self.held_bytes > MOST_HELD {
            let tag = &writer.layout().nodes[self.held[0].0].tag;
            let message = format!("more than {} MiB stand under one `{tag}`", MOST_HELD >> 20);
            return Err((Code::WriteValue, message));
        }
        Ok(())
    }

    /// Finishes the lines from `depth` inward.
    fn close(
        &mut self,
        writer: &LineWriter,
        depth: usize,
        emit: &mut impl FnMut(usize, &[u8]),
    ) -> Result<(), Flaw> {
        while let Some(open) = self.open.pop_if(|open| open.depth >= depth) {
            let (node, line) = &mut self.held[open.index];
            // The children of a record's own line may come as records of their own.
            let is_known = open.depth > 0 || open.children > 0;
            for &field in &writer.layout().nodes[*node].announcing {
                let mut reader = writer.reader(line);
                let mut given = Announcement::read(&writer.decoder, &mut reader, *node, field);
                let is_blank = reader.text(&writer.decoder, *node, field).is_empty();
                if is_blank {
                    given.said = None;
                }
                let due = given.due(writer.layout(), open.children);
                if is_blank || is_known && given.said != Some(due) {
                    writer.replace(*node, field, due.to_string().as_bytes(), line)?;
                }
            }
        }
        if self.open.is_empty() {
            for (node, line) in self.held.drain(..) {
                emit(node, &line);
            }
            self.held_bytes = 0;
        }
        Ok(())
    }
}
