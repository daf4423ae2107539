//! Fills in the fields by which a line announces how many lines stand under it.
//!
//! That number is known only after those lines, so they are all held back until then.

use recordmill_definitions::layout::Announcement;

use super::line::{LineWriter, NodeLine};
use crate::error::Refusal;

/// A record with more than this under one announcing line is refused.
const MAX_HELD_BYTES: usize = 16 << 20;

/// Passes a record's lines on in order, each once it is known what it must announce.
#[derive(Default)]
pub(super) struct Announcer {
    held: Vec<NodeLine>,
    held_bytes: usize,
    /// The announcing lines that may still get children, outermost first.
    open: Vec<AnnouncingLine>,
}

struct AnnouncingLine {
    index_in_held: usize,
    depth: usize,
    children: u64,
}

impl Announcer {
    pub fn clear(&mut self) {
        self.held.clear();
        self.held_bytes = 0;
        self.open.clear();
    }

    /// Takes a line that stands at `depth` in its record. `emit` gets each finished line, with its
    /// node.
    pub fn add_line(
        &mut self,
        writer: &LineWriter,
        depth: usize,
        node: usize,
        line: &[u8],
        emit: &mut impl FnMut(usize, &[u8]),
    ) -> Result<(), Refusal> {
        self.close_from(writer, depth, emit)?;
        if let Some(parent) = self.open.last_mut()
            && parent.depth + 1 == depth
        {
            parent.children += 1;
        }
        let nodes = &writer.layout().nodes;
        if !nodes[node].announcing.is_empty() {
            self.open.push(AnnouncingLine { index_in_held: self.held.len(), depth, children: 0 });
        }
        if self.open.is_empty() {
            emit(node, line);
            return Ok(());
        }
        self.held.push(NodeLine { node, text: line.into() });
        self.held_bytes += line.len() + size_of::<NodeLine>();
        if self.held_bytes > MAX_HELD_BYTES {
            let tag = &nodes[self.held[0].node].tag;
            let mebibytes = MAX_HELD_BYTES >> 20;
            return Err(Refusal::value(format!(
                "more than {mebibytes} MiB stand under one `{tag}`"
            )));
        }
        Ok(())
    }

    /// Finishes the open lines from `depth` inward. Depth 0 ends the record.
    pub fn close_from(
        &mut self,
        writer: &LineWriter,
        depth: usize,
        emit: &mut impl FnMut(usize, &[u8]),
    ) -> Result<(), Refusal> {
        while let Some(closed) = self.open.pop_if(|open| open.depth >= depth) {
            correct_announcements(writer, &closed, &mut self.held[closed.index_in_held])?;
        }
        if self.open.is_empty() {
            for line in self.held.drain(..) {
                emit(line.node, &line.text);
            }
            self.held_bytes = 0;
        }
        Ok(())
    }
}

/// Fills the announcing fields of `line` that are blank, and corrects those that are wrong.
fn correct_announcements(
    writer: &LineWriter,
    closed: &AnnouncingLine,
    line: &mut NodeLine,
) -> Result<(), Refusal> {
    // The children of a record's own line may come as records of their own.
    let is_count_certain = closed.depth > 0 || closed.children > 0;
    for &field in &writer.layout().nodes[line.node].announcing {
        let mut reader = writer.reader(&line.text);
        let mut announcement = Announcement::read(&writer.decoder, &mut reader, line.node, field);
        let is_blank = reader.text(&writer.decoder, line.node, field).is_empty();
        if is_blank {
            announcement.announced = None;
        }
        let expected = announcement.expected(writer.layout(), closed.children);
        if is_blank || (is_count_certain && announcement.announced != Some(expected)) {
            writer.replace_field(
                line.node,
                field,
                expected.to_string().as_bytes(),
                &mut line.text,
            )?;
        }
    }
    Ok(())
}
