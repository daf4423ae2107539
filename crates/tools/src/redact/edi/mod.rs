//! EDIFACT and X12.

mod claims;
mod cut;
mod elements;
mod invoices;
mod outline;
mod segments;
mod sums;
mod totals;
mod values;

use std::io::Read;
use std::ops::Range;

use recordmill_core::Charset;
use recordmill_definitions::edi::Standard;
use recordmill_parsers::{EdiPiece, EdiScanner, ReadRules};
use recordmill_settings::Delimiters;

use self::cut::EdiCut;
use self::elements::KnownElements;
use self::outline::EdiOutline;
use self::segments::EdiRedaction;
use self::values::SegmentValues;
use super::error::RedactError;
use super::file_type::{FileType, PartStart};
use super::redactor::Redactor;
use super::windows::for_each_window;

pub struct Edi {
    standard: &'static Standard,
    profile_delimiters: Delimiters,
    known: KnownElements,
}

impl Edi {
    pub fn new(standard: &'static Standard, rules: &ReadRules) -> Self {
        let known = KnownElements::new(standard, rules.edi_schemas().map(AsRef::as_ref));
        Self { standard, profile_delimiters: rules.settings.input.delimiters, known }
    }

    fn scanner(&self) -> EdiScanner {
        EdiScanner::new(self.standard, self.profile_delimiters)
    }
}

impl FileType for Edi {
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError> {
        let mut scanner = self.scanner();
        let mut redaction = EdiRedaction::new(&self.known);
        redactor.rewrite(text, |redactor, window, out| {
            Ok(scanner.scan(window.for_parser(Charset::Utf8), &mut |piece| {
                redaction.take(piece, window, out, redactor)
            }))
        })?;
        redaction.end_message(redactor);
        Ok(())
    }

    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError> {
        let mut scanner = self.scanner();
        let mut outline = EdiOutline::default();
        for_each_window(text, |window| {
            Ok(scanner.scan(window.for_parser(Charset::Utf8), &mut |piece| match piece {
                EdiPiece::Segment(segment) => {
                    let values = SegmentValues { text: window.bytes, segment: &segment };
                    visit(outline.segment(values, window.offset_of(segment.span.start)));
                }
                EdiPiece::Advice(span) | EdiPiece::Text(span) => {
                    visit(outline.other_part(window.offset_of(span.start)))
                }
                EdiPiece::Object(_) => {}
            }))
        })
    }

    fn cut(&self, text: &mut dyn Read, dropped: &[Range<u64>]) -> Result<Vec<u8>, RedactError> {
        let mut scanner = self.scanner();
        let mut cut = EdiCut::new(dropped);
        for_each_window(text, |window| {
            let len = scanner.scan(window.for_parser(Charset::Utf8), &mut |piece| {
                if let EdiPiece::Segment(segment) = piece {
                    cut.take(&segment, window);
                }
            });
            cut.end_window(window, len);
            Ok(len)
        })?;
        Ok(cut.finish())
    }
}
