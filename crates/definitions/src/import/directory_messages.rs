//! Reads the segment table of a message in a UN/EDIFACT directory.
//!
//! The table draws its groups with lines at its right edge, where each corner closes a group:
//!
//! ```text
//! 0090   ----- Segment group 1  ------------------ C   10----------+
//! 0100   RFF Reference                             M   1           |
//! 0110   DTM Date/time/period                      C   5-----------+
//! ```

use thiserror::Error;

use super::pattern::{Pattern, pattern};

static TABLE_START: Pattern = pattern!(r"(?im)^.{0,12}(segment table\s*$|TAG +NAME)");
static GROUP: Pattern = pattern!(r"(?i)segment group +(\d+)");
static TAG: Pattern = pattern!(r"^(?:\d{4,5})?[ +*#|X-]{0,9}\b([A-Z]{3}) +\S");
/// The end of a row: mandatory or conditional, the repetitions, and the lines of the groups.
static STATUS: Pattern = pattern!(r"[ ─-]([MC]) +(\d+)([ ─┐┘┴│┤|+-]*)$");

#[derive(Debug, Error)]
pub(super) enum SegmentTableError {
    #[error("it has no segment table")]
    Missing,
    #[error("its segment table has no UNT")]
    NoTrailer,
    #[error("its groups do not close")]
    UnclosedGroup,
    #[error("more groups close than were opened")]
    UnopenedGroup,
}

/// The lines of the schema's `structure`.
pub(super) fn structure(text: &str) -> Result<String, SegmentTableError> {
    let start = TABLE_START.find_iter(text).last().ok_or(SegmentTableError::Missing)?;
    let mut out = String::new();
    let mut depth: usize = 0;
    // A group's status and name go to its first segment.
    let mut group_words = None;
    // A long name puts a segment's status on a later line than its tag.
    let mut pending_tag = None;
    for line in text[start.end()..].lines().map(str::trim_end) {
        let group = GROUP.captures(line);
        if group.is_none()
            && let Some(found) = TAG.captures(line)
        {
            pending_tag = Some(found[1].to_owned());
        }
        let Some(status) = STATUS.captures(line) else { continue };
        let usage = if &status[1] == "M" { "required" } else { "optional" };
        let words = format!("{usage} {}", &status[2]);
        if let Some(group) = group {
            group_words = Some(format!("{words} loop=SG{}", &group[1]));
            continue;
        }

        let Some(tag) = pending_tag.take() else { continue };
        if tag == "UNT" {
            return if depth == 0 { Ok(out) } else { Err(SegmentTableError::UnclosedGroup) };
        }
        if tag != "UNH" {
            let indent = "  ".repeat(depth);
            out += &format!("{indent}{tag} {}\n", group_words.as_ref().unwrap_or(&words));
        }
        if group_words.take().is_some() {
            depth += 1;
        }
        let corners = status[3].matches(['+', '┘', '┴']).count();
        depth = depth.checked_sub(corners).ok_or(SegmentTableError::UnopenedGroup)?;
    }
    Err(SegmentTableError::NoTrailer)
}
