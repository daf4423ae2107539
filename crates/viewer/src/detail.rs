//! What the page shows of one record: its raw text with the faults in it, beside its tree.

use std::ops::{ControlFlow, Range};

use recordmill_core::{Format, JsonCursor, Span};
use recordmill_engine::labels::Labels;
use recordmill_engine::record::RecordText;
use recordmill_store::Spool;
use serde::Serialize;

use crate::error::ViewerResult;
use crate::excerpt::Excerpt;
use crate::fault_log::StoredFault;
use crate::places::{LoopPlaces, marked_text};
use crate::record_cache::{CachedDocument, CachedRecord};
use crate::session::ViewSession;
use crate::target::{BytePosition, FoundTarget, Highlight, row_at, row_of_fault};
use crate::tree::{RecordShape, TreeRow, add_names, collect_rows, visit_rows};

/// How much of a record is shown: bytes of its raw text, rows of its tree, faults, and bytes of a reason.
const MAX_RAW_LEN: u64 = 128 << 10;
const MAX_ROWS: u64 = 5000;
const MAX_FAULTS: usize = 1000;
const MAX_REASON_LEN: u64 = 64 << 10;
/// How many bytes are shown on each side of a record, and of a position that is in no record.
const RECORD_MARGIN: u64 = 240;
const POSITION_MARGIN: u64 = 8 * RECORD_MARGIN;
/// The values this far from the raw text get their places too, so that the page can go to them.
const MARKED_MARGIN: u64 = 256 << 10;

#[derive(Default, Serialize)]
pub struct RecordDetail {
    index: Option<u64>,
    document: u64,
    /// The document's name, which in an archive is not the file's.
    file: String,
    /// Where the record stands in its document.
    bytes: Range<u64>,
    raw: String,
    /// Where `raw` begins in the document.
    raw_start: u64,
    /// The part of `raw` that is the record.
    own: Span,
    faults: Vec<ShownFault>,
    rows: Vec<TreeRow>,
    /// The row and the raw text that the page was asked to go to.
    chosen: Option<ShownPlace>,
    rejection: Option<String>,
    has_earlier_rows: bool,
    has_later_rows: bool,
    /// Whether `raw` is what a workbook, a query or a program's output was turned into.
    is_derived: bool,
}

/// Where something stands in the tree and in the raw text that is shown.
#[derive(Clone, Serialize)]
struct ShownPlace {
    /// An index into the rows that are shown.
    row: Option<usize>,
    spans: Vec<Span>,
}

#[derive(Serialize)]
struct ShownFault {
    fault: StoredFault,
    #[serde(flatten)]
    place: ShownPlace,
}

pub fn record_detail(session: &ViewSession, target: FoundTarget) -> ViewerResult<RecordDetail> {
    let FoundTarget { index, highlight } = target;
    let record = index.map(|index| session.cache().record(index)).transpose()?;
    // A fault in a member of an archive that has no record is not shown beside another member's.
    let record = record
        .filter(|record| highlight.position().is_none_or(|at| at.document == record.document));
    let document_number = match &record {
        Some(record) => record.document,
        None => highlight.position().unwrap_or_default().document,
    };
    let Ok(document) = session.cache().document(document_number) else {
        return Ok(RecordDetail::default());
    };
    let mut detail = RecordDetail {
        index: index.filter(|_| record.is_some()),
        document: document_number,
        file: document.input.name.clone(),
        is_derived: matches!(
            document.input.format,
            Some(Format::Excel | Format::Database | Format::Custom)
        ),
        ..RecordDetail::default()
    };
    if let Some(record) = &record {
        detail.add_record(session, &document, record, &highlight)?;
    }
    detail.add_raw_text(session, &document, &highlight)?;
    Ok(detail)
}

impl RecordDetail {
    fn add_record(
        &mut self,
        session: &ViewSession,
        document: &CachedDocument,
        record: &CachedRecord,
        highlight: &Highlight,
    ) -> ViewerResult<()> {
        self.bytes = record.bytes.clone();
        if record.is_rejected() {
            let reason = session.cache().text(&record.text, MAX_REASON_LEN)?;
            self.rejection = Some(String::from_utf8_lossy(&reason).into());
            return Ok(());
        }
        if record.loop_number > 0
            && let Some(bytes) = LoopPlaces::of(session, record)?.bytes_of(record.loop_number)
        {
            self.bytes = bytes;
        }
        let wanted = match highlight {
            // Only the marks will show where that row stands.
            Highlight::Row(_) => self.bytes.clone(),
            _ => self.window(highlight.position().map(|position| position.byte)),
        };
        let marked = marked_text(
            session,
            record,
            wanted.start.saturating_sub(MARKED_MARGIN)..wanted.end + MARKED_MARGIN,
        )?;
        let cursor = || record_cursor(session, record, marked.as_ref());
        let shape = RecordShape::of(document);

        let wanted_row = match (highlight, highlight.position()) {
            (Highlight::Row(number), _) => *number,
            (_, Some(position)) => nearest_row(cursor(), shape, position),
            _ => 0,
        };
        // The rows begin at the top, unless the wanted one would be near their end or beyond it.
        let first = if wanted_row < MAX_ROWS * 9 / 10 { 0 } else { wanted_row - MAX_ROWS / 2 };
        let end = first.saturating_add(MAX_ROWS);
        self.rows = collect_rows(cursor(), shape, first..end.saturating_add(1));
        self.has_earlier_rows = first > 0;
        self.has_later_rows = self.rows.pop_if(|row| row.number == end).is_some();
        if first == 0 {
            add_names(&mut self.rows, Labels::new(&document.input.rules, document.input.format));
        }
        Ok(())
    }

    /// The bytes to show: the record's start with its margins, unless `wanted` lies elsewhere.
    fn window(&self, wanted: Option<u64>) -> Range<u64> {
        let Range { start, end } = self.bytes;
        let with_margin =
            |bytes: Range<u64>, margin: u64| bytes.start.saturating_sub(margin)..bytes.end + margin;
        let of_record = with_margin(start..end.clamp(start, start + MAX_RAW_LEN), RECORD_MARGIN);
        // Each margin is even, so that the text begins with a whole unit of UTF-16.
        match wanted {
            None if self.index.is_none() => 0..MAX_RAW_LEN,
            Some(byte)
                if self.index.is_none()
                    || !(of_record.start..of_record.end - RECORD_MARGIN / 2).contains(&byte) =>
            {
                let margin =
                    if self.bytes.contains(&byte) { MAX_RAW_LEN / 2 } else { POSITION_MARGIN };
                with_margin(byte..byte, margin)
            }
            _ => of_record,
        }
    }

    fn add_raw_text(
        &mut self,
        session: &ViewSession,
        document: &CachedDocument,
        highlight: &Highlight,
    ) -> ViewerResult<()> {
        let chosen = self.place_of(highlight);
        let wanted = chosen.as_ref().and_then(|place| place.bytes.first()).map(|bytes| bytes.start);
        let window = self.window(wanted);
        let window = window.start.max(document.input.bom_len)..window.end;

        let mut faults = load_faults(session, self.document, &window)?;
        if let Highlight::Fault(chosen) = highlight
            && faults.iter().all(|fault| fault.number != chosen.number)
        {
            faults.push(*chosen.clone());
        }
        let fault_places: Vec<_> = faults.iter().map(|fault| self.place_of_fault(fault)).collect();

        let others = fault_places.iter().chain(&chosen).flat_map(|place| &place.bytes);
        let places =
            self.rows.iter().flat_map(|row| &row.places).chain(others).chain([&self.bytes]);
        let ends = places.flat_map(|place| [place.start, place.end]);
        let excerpt = Excerpt::read(session, document, window.clone(), ends)?;

        let spans =
            |places: &[Range<u64>]| places.iter().filter_map(|place| excerpt.span(place)).collect();
        let shown =
            |place: DocumentPlace| ShownPlace { row: place.row, spans: spans(&place.bytes) };
        for row in &mut self.rows {
            row.spans = spans(&row.places);
        }
        self.chosen = chosen.map(shown);
        let placed = faults.into_iter().zip(fault_places);
        self.faults =
            placed.map(|(fault, place)| ShownFault { fault, place: shown(place) }).collect();
        let own = if self.index.is_some() { &self.bytes } else { &window };
        self.own = excerpt.span(own).unwrap_or_default();
        self.raw_start = window.start;
        self.raw = excerpt.text;
        Ok(())
    }

    fn place_of(&self, highlight: &Highlight) -> Option<DocumentPlace> {
        match highlight {
            Highlight::Nothing => None,
            Highlight::Bytes { bytes, .. } => Some(DocumentPlace {
                row: row_at(&self.rows, bytes.start),
                bytes: vec![bytes.clone()],
            }),
            Highlight::Row(number) => {
                let index = self.rows.iter().position(|row| row.number == *number)?;
                Some(DocumentPlace { row: Some(index), bytes: self.rows[index].places.clone() })
            }
            Highlight::Fault(fault) => Some(self.place_of_fault(fault)),
        }
    }

    fn place_of_fault(&self, fault: &StoredFault) -> DocumentPlace {
        let row = row_of_fault(&self.rows, fault);
        let byte = fault.position.byte;
        let bytes = match row.map(|index| &self.rows[index].places) {
            Some(places) if !places.is_empty() => places.clone(),
            _ => vec![fault.value.clone().unwrap_or(byte..byte)],
        };
        DocumentPlace { row, bytes }
    }
}

/// Where something stands in the tree and in the document.
struct DocumentPlace {
    /// An index into the rows that are shown.
    row: Option<usize>,
    bytes: Vec<Range<u64>>,
}

fn load_faults(
    session: &ViewSession,
    document: u64,
    window: &Range<u64>,
) -> ViewerResult<Vec<StoredFault>> {
    let cache = session.cache();
    let entries = cache.faults.find(document, window, MAX_FAULTS)?;
    Ok(entries.iter().map(|entry| cache.faults.load(entry)).collect::<Result<_, _>>()?)
}

/// Reads the record with its marks, or else as the cache has it.
fn record_cursor<'a>(
    session: &'a ViewSession,
    record: &CachedRecord,
    marked: Option<&'a Spool>,
) -> JsonCursor<'a> {
    match marked {
        Some(marked) => RecordText::of(marked).cursor(),
        None => JsonCursor::streaming(session.text_reader(record.text.clone())),
    }
}

/// The number of the row that begins last at or before a position, or else 0.
fn nearest_row(cursor: JsonCursor<'_>, shape: RecordShape, position: BytePosition) -> u64 {
    let mut nearest = (0, 0);
    visit_rows(cursor, shape, |row| {
        if let Some(start) = row.start_up_to(position.byte) {
            nearest = nearest.max((start, row.number));
        }
        ControlFlow::Continue(())
    });
    nearest.1
}
