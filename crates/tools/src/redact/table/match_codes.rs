//! Keeps what decides the node of a line.

use recordmill_core::Span;
use recordmill_definitions::layout::{LineReader, LineShape, Matcher};

use super::line::Line;
use crate::redact::redactor::Redactor;

/// No more than this of a value stays for the sake of a pattern.
const MAX_CODE_LEN: usize = 8;
const MAX_TRIES: usize = 20;

/// Where the line has a text that a matcher of its node asks for.
pub fn literal_codes(
    line: Line<'_>,
    reader: &LineReader<'_>,
    redactor: &mut Redactor,
) -> Vec<Span> {
    let Some(node) = line.node else { return Vec::new() };
    let layout = &line.decoder.layout;
    let matchers =
        layout.nodes[node].matchers.iter().chain(&layout.nodes[layout.base(node)].matchers);
    let mut spans = Vec::new();
    for matcher in matchers.flat_map(Matcher::parts) {
        let Some(code) = matcher.code() else { continue };
        let place = reader.span_at(line.decoder.shape, matcher.at, code.chars().count());
        let (start, written) = match line.decoder.shape {
            LineShape::Cells(_) => {
                (place.end - line.text[place].trim_ascii_start().len(), code.as_bytes().into())
            }
            LineShape::Widths(_) => (place.start, code.as_bytes().into()),
            LineShape::Bytes(charset, _) => (place.start, charset.encode(code).unwrap_or_default()),
        };
        if line.text[start..].starts_with(&written) {
            redactor.kept.note_code(&layout.nodes[node].name, code.as_bytes());
            spans.push(start..start + written.len());
        }
    }
    spans
}

/// Which of the layout's nodes a text fits.
fn fitting_nodes(line: Line<'_>, text: &[u8]) -> Vec<bool> {
    let mut reader = Line { text, node: None, ..line }.reader();
    line.decoder.layout.nodes.iter().map(|node| reader.fits(line.decoder.shape, node)).collect()
}

/// Makes the redacted line fit the same nodes as the original. `pieces` are what was replaced.
pub fn restore_match(line: Line<'_>, pieces: &[Span], out: &mut [u8], redactor: &mut Redactor) {
    let wanted = fitting_nodes(line, line.text);
    let fits = |text: &[u8]| fitting_nodes(line, text) == wanted;
    if fits(out) {
        return;
    }
    // The pieces are changed one after the other, to find the one that matters.
    let mut trial = line.text.to_vec();
    for piece in pieces {
        let original = &line.text[piece.clone()];
        trial[piece.clone()].copy_from_slice(&out[piece.clone()]);
        let is_text = !matches!(line.decoder.shape, LineShape::Bytes(..));
        for _ in 0..MAX_TRIES {
            if is_text && !fits(&trial) {
                redactor.replacer.replace_words(&mut trial[piece.clone()]);
            }
        }
        if fits(&trial) && trial[piece.clone()] != *original {
            out[piece.clone()].copy_from_slice(&trial[piece.clone()]);
            continue;
        }
        trial[piece.clone()].copy_from_slice(&out[piece.clone()]);
        let padding = original.len() - original.trim_ascii_start().len();
        let code_len = (0..=original.len().min(padding + MAX_CODE_LEN)).find(|&len| {
            trial[piece.start..][..len].copy_from_slice(&original[..len]);
            fits(&trial)
        });
        match code_len {
            Some(0) => {}
            Some(len) => {
                out[piece.start..][..len].copy_from_slice(&original[..len]);
                redactor.kept.note_code("match codes", original[..len].trim_ascii());
            }
            // The line will go to another node, and the check of the result says so.
            None => return,
        }
    }
}
