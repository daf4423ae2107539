//! Maps one record with what the user is typing.

use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Duration;

use recordmill_core::JsonBuffer;
use recordmill_map::jq::{RecordVariables, Runner};

use crate::record_cache::Viewing;
use crate::{Attempt, lock};
use recordmill_engine::transform::Mapping;

const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST: u64 = 4 << 20;
const MOST_VALUES: usize = 500;

/// jaq counts in a loop of its own, in which nothing else would notice an interruption.
const INTERRUPTIBLE: &str = "def _range(a; b; c): range(a; b; c); def range(a; b; c): _range(a; b; c) | . as $n | $n; \
    def range(a; b): range(a; b; 1); def range(b): range(0; b; 1); ";

/// The JSON of each value that the mapping yields.
pub fn preview(viewing: &Viewing, index: u64, code: &str) -> Attempt<Vec<String>> {
    let compile = |code: &str| Mapping::jq("the mapping", code, &viewing.profile.settings);
    let mut mapping = compile(code).and_then(|_| compile(&format!("{INTERRUPTIBLE}{code}")))?;
    let shelf = lock(&viewing.shelf);
    let (card, records) = (shelf.card(index)?, shelf.records - shelf.rejected);
    if card.number == 0 {
        return Err("this record is rejected, and so is not mapped".into());
    }
    if card.text.end - card.text.start > LONGEST {
        return Err("this record is too large to map; cut it smaller".into());
    }
    let (text, envelope) = (
        shelf.text(&card.text, LONGEST)?,
        String::from_utf8(shelf.text(&card.envelope, u64::MAX)?)?,
    );
    let document = shelf.documents.get(&card.document).map(|(opened, _)| opened.clone());
    drop(shelf);
    let mut marks = Default::default();
    if let Some(opened) = document {
        mapping.read_by(&opened.rules);
        marks = opened.decimal_marks();
    }
    let Mapping::Jq(program) = mapping else { return Ok(Vec::new()) };
    let input = viewing
        .source
        .name
        .rsplit(['/', std::path::MAIN_SEPARATOR])
        .next()
        .unwrap_or_default()
        .to_owned();
    let (own, (sender, result)) = (program.clone(), mpsc::channel());
    std::thread::Builder::new().spawn(move || {
        let setting = RecordVariables {
            index: card.number,
            records,
            input: &input,
            marks,
            envelope: Some(envelope.as_str()).filter(|envelope| !envelope.is_empty()),
        };
        let (mut values, mut ends) = (JsonBuffer::default(), Vec::new());
        let ran = recordmill_map::jq::with_stack(|| {
            Runner::new(own).run(&text, &setting, &mut values, &mut ends)
        });
        sender.send(ran.map(|()| (values, ends)))
    })?;
    let ran = result.recv_timeout(PATIENCE);
    program.is_interrupted.store(true, Ordering::Relaxed);
    let (values, ends) = ran.map_err(|_| {
        format!("the mapping has not ended within {} seconds", PATIENCE.as_secs())
    })??;
    let spans = std::iter::once(&0).chain(&ends).zip(&ends).take(MOST_VALUES);
    let rest =
        ends.len().checked_sub(MOST_VALUES + 1).map(|more| format!("… and {} more", more + 1));
    Ok(spans
        .map(|(&start, &end)| String::from_utf8_lossy(&values.as_bytes()[start..end]).into())
        .chain(rest)
        .collect())
}
