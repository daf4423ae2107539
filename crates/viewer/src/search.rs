//! Finds a value in the records, a stretch at a time, so that the page can show what is found and can stop.

use std::io::Read;
use std::ops::Range;
use std::time::{Duration, Instant};

use recordmill_core::{JsonBuffer, JsonCursor, JsonKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use crate::detail;
use crate::detail::Line;
use crate::record_cache::{Card, Viewing};
use crate::{Attempt, lock};

const MOST_HITS: usize = 50;
const STRETCH: Duration = Duration::from_millis(250);
/// A record up to this size is searched in memory. So much of a rejected one is searched.
const WHOLE: u64 = 4 << 20;

#[derive(Serialize)]
pub struct Found {
    hits: Vec<Line>,
    /// The record to go on with.
    next: u64,
}

pub fn search(viewing: &Viewing, wanted: &str, from: u64) -> Attempt<Found> {
    let pattern =
        |text: &str| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
    let mut escaped = JsonBuffer::default();
    escaped.escaped(wanted.as_bytes());
    // JSON input keeps its own escapes.
    let in_text = RegexBuilder::new(&format!(
        r"{}|\\[u/]",
        regex::escape(&String::from_utf8_lossy(escaped.as_bytes()))
    ))
    .case_insensitive(true)
    .build()?;
    let (in_value, began, mut found) =
        (pattern(wanted)?, Instant::now(), Found { hits: Vec::new(), next: from });
    while found.hits.len() < MOST_HITS
        && began.elapsed() < STRETCH
        && found.next < lock(&viewing.shelf).records
    {
        let card = lock(&viewing.shelf).card(found.next)?;
        let is_hit = match card.text.end - card.text.start {
            _ if card.number == 0 => in_value.is_match(&raw(viewing, &card)?),
            ..=WHOLE => {
                let text = lock(&viewing.shelf).text(&card.text, WHOLE)?;
                in_text.is_match(&text) && has_value(JsonCursor::new(&text), &in_value)
            }
            _ => has_value(JsonCursor::streaming(Shelved(viewing, card.text)), &in_value),
        };
        if is_hit {
            found.hits.push(detail::line(&lock(&viewing.shelf), found.next)?);
        }
        found.next += 1;
    }
    Ok(found)
}

fn raw(viewing: &Viewing, card: &Card) -> Attempt<Vec<u8>> {
    let (input, charset) = lock(&viewing.shelf)
        .documents
        .get(&card.document)
        .cloned()
        .ok_or("its input is not known")?;
    let bytes = viewing.source.excerpt(
        &input,
        card.bytes.start..card.bytes.end.min(card.bytes.start + WHOLE),
        &viewing.profile,
    )?;
    Ok(charset
        .unwrap_or_else(|| recordmill_core::Charset::guess(&bytes).0)
        .decode(&bytes)
        .0
        .into_owned()
        .into())
}

/// Keys are no values.
fn has_value(mut pull: JsonCursor<'_>, wanted: &Regex) -> bool {
    let (mut open, mut next) = (Vec::new(), pull.value());
    loop {
        match next {
            Some(token) if token.is_container() => open.push(token.kind),
            Some(token) if wanted.is_match(pull.text(token)) => return true,
            Some(_) => {}
            None => _ = open.pop(),
        }
        pull.release();
        next = match open.last() {
            Some(JsonKind::Object) => pull.member().map(|member| member.1),
            Some(_) => pull.value(),
            None => return false,
        };
    }
}

/// Takes the lock for each read.
struct Shelved<'a>(&'a Viewing, Range<u64>);

impl Read for Shelved<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let len = lock(&self.0.shelf).texts.read(self.1.clone()).read(buffer)?;
        self.1.start += len as u64;
        Ok(len)
    }
}
