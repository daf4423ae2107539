//! What a stylesheet's result has before its first element, and may not have inside another.

/// The markup without an XML declaration at its start.
pub fn without_declaration(markup: &[u8]) -> &[u8] {
    let is_declaration =
        markup.strip_prefix(b"<?xml").and_then(<[u8]>::first).is_some_and(u8::is_ascii_whitespace);
    if !is_declaration {
        return markup;
    }
    match end_of(markup, b"?>") {
        Some(end) => markup[end..].trim_ascii_start(),
        None => markup,
    }
}

/// The markup without its DOCTYPE. Comments and processing instructions stay.
pub fn without_doctype(markup: &[u8]) -> Vec<u8> {
    let mut rest = markup;
    while let Some(len) = remark_len(rest) {
        rest = rest[len..].trim_ascii_start();
    }
    match doctype_len(rest) {
        Some(len) => {
            [&markup[..markup.len() - rest.len()], rest[len..].trim_ascii_start()].concat()
        }
        None => markup.into(),
    }
}

/// The length of the comment or processing instruction that `text` begins with.
fn remark_len(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"<!--") {
        end_of(text, b"-->")
    } else if text.starts_with(b"<?") {
        end_of(text, b"?>")
    } else {
        None
    }
}

fn doctype_len(text: &[u8]) -> Option<usize> {
    if !text.starts_with(b"<!DOCTYPE") {
        return None;
    }
    let mut in_subset = false;
    let mut at = 0;
    loop {
        match *text.get(at)? {
            quote @ (b'"' | b'\'') => at += end_of(&text[at + 1..], &[quote])?,
            b'[' => in_subset = true,
            b']' => in_subset = false,
            b'>' if !in_subset => return Some(at + 1),
            _ => {}
        }
        at += remark_len(&text[at..]).unwrap_or(1);
    }
}

fn end_of(text: &[u8], closing: &[u8]) -> Option<usize> {
    Some(text.windows(closing.len()).position(|window| window == closing)? + closing.len())
}
