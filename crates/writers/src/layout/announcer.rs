//! Fills in the fields that say how many lines stand under their own.

use recordmill_core::Code;

use super::line::{LineError, LineWriter};
use recordmill_definitions::layout::Announcement;

/// A writer holds no more than this while it waits to learn what a line must announce.
const MOST_HELD: usize = 16 << 20;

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
    ) -> Result<(), LineError> {
        let mut announcer = std::mem::take(&mut self.announcer);
        let result = announcer.add(self, depth, node, line, emit);
        self.announcer = announcer;
        result
    }

    /// Gives the record's last lines to `emit`.
    pub fn end_record(&mut self, emit: &mut impl FnMut(usize, &[u8])) -> Result<(), LineError> {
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
    ) -> Result<(), LineError> {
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
    ) -> Result<(), LineError> {
        while let Some(open) = self.open.pop_if(|open| open.depth >= depth) {
            let (node, line) = &mut self.held[open.index];
            // The children of a record's own line may come as records of their own.
            let is_known = open.depth > 0 || open.children > 0;
            for &field in &writer.layout().nodes[*node].announcing {
                let mut reader = writer.reader(line);
                let mut given = Announcement::read(&writer.decoder, &mut reader, *node, field);
                let is_blank = reader.text(&writer.decoder, *node, field).is_empty();
                if is_blank {
                    given.announced = None;
                }
                let due = given.expected(writer.layout(), open.children);
                if is_blank || is_known && given.announced != Some(due) {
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
