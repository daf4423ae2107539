//! Removes the parts of a stylesheet's result that may not stand inside another element.

/// The markup without an XML declaration at its start.
pub(super) fn without_declaration(markup: &[u8]) -> &[u8] {
    // Without the white space it is a processing instruction, such as `<?xml-stylesheet`.
    let after_name = markup.strip_prefix(b"<?xml").and_then(<[u8]>::first);
    if !after_name.is_some_and(u8::is_ascii_whitespace) {
        return markup;
    }
    match len_through(markup, b"?>") {
        Some(len) => markup[len..].trim_ascii_start(),
        None => markup,
    }
}

/// The markup without its DOCTYPE. Comments and processing instructions stay.
pub(super) fn without_doctype(markup: &[u8]) -> Vec<u8> {
    let mut rest = markup;
    while let Some(len) = comment_or_instruction_len(rest) {
        rest = rest[len..].trim_ascii_start();
    }
    let Some(len) = doctype_len(rest) else { return markup.into() };
    let before = &markup[..markup.len() - rest.len()];
    let after = rest[len..].trim_ascii_start();
    [before, after].concat()
}

/// The length of the comment or processing instruction that `text` begins with.
fn comment_or_instruction_len(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"<!--") {
        len_through(text, b"-->")
    } else if text.starts_with(b"<?") {
        len_through(text, b"?>")
    } else {
        None
    }
}

/// The length of the DOCTYPE that `text` begins with. A `>` in quotes, in a comment or in the
/// internal subset does not end it.
fn doctype_len(text: &[u8]) -> Option<usize> {
    if !text.starts_with(b"<!DOCTYPE") {
        return None;
    }
    let mut in_subset = false;
    let mut offset = 0;
    loop {
        match *text.get(offset)? {
            quote @ (b'"' | b'\'') => offset += len_through(&text[offset + 1..], &[quote])?,
            b'[' => in_subset = true,
            b']' => in_subset = false,
            b'>' if !in_subset => return Some(offset + 1),
            _ => {}
        }
        offset += comment_or_instruction_len(&text[offset..]).unwrap_or(1);
    }
}

/// The length of `text` up to and including the first `closing`.
fn len_through(text: &[u8], closing: &[u8]) -> Option<usize> {
    Some(memchr::memmem::find(text, closing)? + closing.len())
}
