//! Puts together again the X12 elements that are no composites, and yet hold a separator.
//!
//! X12 has no release character, and partners do send `SCALE 1:18` while ISA16 is a colon. A record
//! has that as two components, of which a table would take only the first.

use std::sync::LazyLock;

use foldhash::HashSet;
use recordmill_core::{JsonCursor, JsonToken};

use crate::program::{NameId, name_id};

/// The elements that are composites in version 4010 or 5010.
const COMPOSITES: &str = "\
    AK401 ASO06 ATR05 ATV06 AWD01 BCS12 CBS03 CDI02 CFT02 CLM05 CLM11 COM03 CRT02 CRT03 CSC04 \
    CSC05 CSC09 CSF01 CSS02 CST03 CSU10 CTB07 CTP05 CTX01 CTX05 CTX06 DMG05 EA02 EB13 EB14 ENM04 \
    EQ02 EQ05 EXI01 FAA07 GDP02 HI01 HI02 HI03 HI04 HI05 HI06 HI07 HI08 HI09 HI10 HI11 HI12 III06 \
    IK401 INC02 INS06 INX02 ISI04 JID04 K303 LN209 LOC11 LOC13 LOC15 LOC17 LOC19 LOC21 LRQ10 LTR04 \
    LUC03 MEA04 MIC07 MII14 MIR07 MLA07 N1202 N907 NCA05 OPS05 PAM03 PAY07 PAY09 PD03 PDE03 PDS03 \
    PEX08 PL02 PLB03 PLB05 PLB07 PLB09 PLB11 PLB13 POC05 PRC12 PRV05 PSC07 PSC12 PSD04 PTF04 PWK08 \
    QTY03 RAT01 RAT07 RAT09 RCD03 RCD05 RCD07 RCD10 RCD13 RCD16 RCD19 RDM04 RDM05 REA01 REA09 \
    REC10 REF04 RLT09 RPA04 S1A02 S1A09 S1S06 S1S07 S2A02 S2A09 S2S06 S2S07 S3A03 S3A10 S3A11 \
    S3S07 S3S08 S3S09 S4A03 S4A10 S4A11 S4S07 S4S08 S4S09 SII04 SIN06 SLN05 SPS05 STA03 STC01 \
    STC10 STC11 SV101 SV107 SV202 SV301 SV304 SV311 SV402 SV501 SV601 SV605 SVA03 SVC01 SVC06 \
    SVD03 TBA01 TED05 TED06 TIA01 TIA05 TOO03 TRF02 TRF04 TXN10 UCS08 UIT01 UM04 UM05 USD05 USD10 \
    VDI02";

static COMPOSITE_IDS: LazyLock<HashSet<NameId>> =
    LazyLock::new(|| COMPOSITES.split(' ').map(|key| name_id(key.as_bytes())).collect());

/// A member such as `PID05_2` or `PID05_r2`.
struct Part {
    /// The index among the segment's fields of the element that it belongs to.
    element: usize,
    repetition: usize,
    component: usize,
    value: JsonToken,
}

#[derive(Default)]
pub(crate) struct SimpleElements {
    /// ISA16. It is empty unless the message is X12.
    component_separator: Vec<u8>,
    /// ISA11.
    repetition_separator: Vec<u8>,
    /// Those of the segment that is being read.
    parts: Vec<Part>,
}

impl SimpleElements {
    /// Begins a message whose envelope has these fields.
    pub fn begin(&mut self, cursor: &JsonCursor<'_>, envelope: &[(NameId, JsonToken)]) {
        let text_of = |key: &[u8]| {
            let field = envelope.iter().find(|(id, _)| *id == name_id(key));
            field.map_or(&b""[..], |&(_, value)| cursor.text(value))
        };
        text_of(b"ISA16").clone_into(&mut self.component_separator);
        text_of(b"ISA11").clone_into(&mut self.repetition_separator);
    }

    /// Takes each member of a segment, before it is added to `fields`.
    #[inline(always)]
    pub fn note(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: JsonToken,
        value: JsonToken,
        fields: &mut Vec<(NameId, JsonToken)>,
    ) {
        // Most keys are too short to have a suffix.
        if cursor.text(key).len() > "PID05".len() && !self.component_separator.is_empty() {
            self.note_part(cursor, key, value, fields);
        }
    }

    fn note_part(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: JsonToken,
        value: JsonToken,
        fields: &mut Vec<(NameId, JsonToken)>,
    ) {
        let Some((id, repetition, component)) = parse_key_of_part(cursor.text(key)) else { return };
        let latest = self.parts.last().map(|part| part.element);
        let candidates = [latest, fields.len().checked_sub(1)];
        let known = candidates.into_iter().flatten().find(|&element| fields[element].0 == id);
        let element = known.unwrap_or_else(|| {
            // A text that begins with the separator has no first component.
            fields.push((id, cursor.with_text(value, b"")));
            fields.len() - 1
        });
        self.parts.push(Part { element, repetition, component, value });
    }

    /// Gives each element of the segment its whole text.
    #[inline]
    pub fn join(&mut self, cursor: &mut JsonCursor<'_>, fields: &mut [(NameId, JsonToken)]) {
        for parts in self.parts.chunk_by(|a, b| a.element == b.element) {
            let (_, first) = &mut fields[parts[0].element];
            let text = self.whole_text(cursor, *first, parts);
            *first = cursor.with_text(*first, &text);
        }
        self.parts.clear();
    }

    fn whole_text(&self, cursor: &JsonCursor<'_>, first: JsonToken, parts: &[Part]) -> Vec<u8> {
        let mut text = cursor.text(first).to_vec();
        let mut repetition = 1;
        let mut component = 1;
        for part in parts {
            while repetition < part.repetition {
                text.extend(&self.repetition_separator);
                repetition += 1;
                component = 1;
            }
            while component < part.component {
                text.extend(&self.component_separator);
                component += 1;
            }
            text.extend(cursor.text(part.value));
        }
        text
    }
}

/// The element, repetition and component that a key names, unless that element is a composite.
fn parse_key_of_part(key: &[u8]) -> Option<(NameId, usize, usize)> {
    let (name, suffixes) = str::from_utf8(key).ok()?.split_once('_')?;
    let id = name_id(name.as_bytes());
    if COMPOSITE_IDS.contains(&id) {
        return None;
    }
    let (repetition, component) = match suffixes.strip_prefix('r') {
        Some(numbers) => numbers.split_once('_').unwrap_or((numbers, "1")),
        None => ("1", suffixes),
    };
    Some((id, repetition.parse().ok()?, component.parse().ok()?))
}
