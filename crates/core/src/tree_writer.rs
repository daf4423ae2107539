//! The shape that EDI, IDoc and layout records share: segments inside segments.

use crate::JsonBuffer;

/// Writes the brackets between segments. Whoever writes a segment leaves its object open, so that
/// children can follow.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct TreeWriter {
    depth: usize,
}

impl TreeWriter {
    /// Starts a record. Each member of `envelope` has a comma before it.
    #[inline]
    pub fn open(
        &mut self,
        out: &mut JsonBuffer,
        kind: Option<&[u8]>,
        envelope: Option<&[&JsonBuffer]>,
    ) {
        out.byte(b'{');
        if let Some(kind) = kind {
            out.raw(b"\"type\":");
            out.string(kind);
            out.byte(b',');
        }
        if let Some(parts) = envelope {
            out.raw(b"\"envelope\":{");
            for (index, part) in parts.iter().filter(|part| !part.is_empty()).enumerate() {
                out.raw(&part.as_bytes()[usize::from(index == 0)..]);
            }
            out.raw(b"},");
        }
        out.raw(b"\"segments\":[");
        self.depth = 0;
    }

    /// How many segments are open.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Makes room for a segment that has `ancestors` open segments above it.
    #[inline]
    pub fn enter(&mut self, out: &mut JsonBuffer, ancestors: usize) {
        if ancestors < self.depth {
            self.leave(out, ancestors);
            out.byte(b',');
        } else if self.depth > 0 {
            out.raw(b",\"segments\":[");
        }
        self.depth += 1;
    }

    /// Ends the list of segments, and leaves the record open for further members.
    #[inline]
    pub fn close_segments(&mut self, out: &mut JsonBuffer) {
        self.close_open(out);
        out.byte(b']');
    }

    #[inline]
    pub fn close_open(&mut self, out: &mut JsonBuffer) {
        if self.depth > 0 {
            self.leave(out, 0);
        }
    }

    #[inline]
    pub fn close(&mut self, out: &mut JsonBuffer) {
        self.close_segments(out);
        out.byte(b'}');
    }

    #[inline]
    fn leave(&mut self, out: &mut JsonBuffer, depth: usize) {
        out.byte(b'}');
        for _ in depth + 1..self.depth {
            out.raw(b"]}");
        }
        self.depth = depth;
    }
}
