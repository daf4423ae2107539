//! Writes the shape that EDI, IDoc and layout records share: segments inside segments.
//!
//! ```json
//! {"type":"ORDERS","envelope":{…},"segments":[{"tag":"LIN","segments":[{"tag":"QTY"}]}]}
//! ```

use serde::{Deserialize, Serialize};

use crate::json::JsonBuffer;

/// Writes the brackets between segments. Whoever writes a segment leaves its object open, so that
/// children can follow.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TreeWriter {
    depth: usize,
}

impl TreeWriter {
    /// Starts a record. The parts of `envelope` are JSON members, each with a comma before it.
    #[inline(always)]
    pub fn open(
        &mut self,
        out: &mut JsonBuffer,
        record_type: Option<&[u8]>,
        envelope: Option<&[&JsonBuffer]>,
    ) {
        out.byte(b'{');
        if let Some(record_type) = record_type {
            out.raw(b"\"type\":");
            out.string(record_type);
            out.byte(b',');
        }
        if let Some(parts) = envelope {
            out.raw(b"\"envelope\":{");
            for (index, part) in parts.iter().filter(|part| !part.is_empty()).enumerate() {
                let members = part.as_bytes();
                // The very first member must lose its comma.
                out.raw(if index == 0 { &members[1..] } else { members });
            }
            out.raw(b"},");
        }
        out.raw(b"\"segments\":[");
        self.depth = 0;
    }

    /// How many segments are open.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Writes what must precede a segment that has `ancestors` open segments above it.
    #[inline(always)]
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
    #[inline(always)]
    pub fn close_segments(&mut self, out: &mut JsonBuffer) {
        self.close_open(out);
        out.byte(b']');
    }

    /// Closes every open segment, and leaves the list of segments open.
    #[inline(always)]
    pub fn close_open(&mut self, out: &mut JsonBuffer) {
        if self.depth > 0 {
            self.leave(out, 0);
        }
    }

    /// Ends the record.
    #[inline(always)]
    pub fn close(&mut self, out: &mut JsonBuffer) {
        self.close_segments(out);
        out.byte(b'}');
    }

    /// Closes segments until `depth` are open.
    #[inline(always)]
    fn leave(&mut self, out: &mut JsonBuffer, depth: usize) {
        out.byte(b'}');
        for _ in depth + 1..self.depth {
            out.raw(b"]}");
        }
        self.depth = depth;
    }
}
