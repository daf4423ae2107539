//! One parser for each document type, and the detection that chooses among them.
//!
//! Internal to `recordmill`, with no stable API.

mod cargo_imp;
mod detect;
mod edi;
#[cfg(feature = "excel")]
pub mod excel;
mod idoc;
mod json;
mod layout;
mod mainframe;
mod options;
mod rules;
mod table;
mod xml;

use std::sync::Arc;

pub use detect::{Sample, detect, suggest_each};
pub use options::{Purpose, ReadOptions, ValidationLevel};
use recordmill_core::{Charset, Format, Framer};
use recordmill_definitions::edi::{EDIFACT, X12};
use recordmill_settings::InvalidSettings;
use recordmill_store::SwapSpace;
pub use rules::ReadRules;
pub use xml::declared_encoding;

/// It stands inside an input too, where files have been joined.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// A record up to this size goes to a worker in one piece. A larger one is read as it comes.
const SMALL_RECORD: usize = 1 << 20;

/// Whether the type's framer takes the input's own bytes, and decodes text itself.
pub fn decodes_text(format: Format) -> bool {
    matches!(format, Format::Edifact | Format::X12)
}

/// The framer for one input. `charset` overrules what a type that [`decodes_text`] declares.
pub fn framer(
    format: Format,
    rules: &ReadRules,
    sample: &Sample<'_>,
    charset: Option<Charset>,
    space: &Arc<SwapSpace>,
) -> Result<Box<dyn Framer>, InvalidSettings> {
    rules.check(format)?;
    let ReadRules { settings, options, .. } = rules;
    if let Some(layout) = rules.binary_layout().filter(|_| format == Format::Fixed) {
        return Ok(Box::new(mainframe::MainframeFramer::new(layout, rules, sample)?));
    }
    Ok(match format {
        Format::Edifact => Box::new(edi::EdiFramer::new(&EDIFACT, rules, charset)?),
        Format::X12 => Box::new(edi::EdiFramer::new(&X12, rules, charset)?),
        Format::Json | Format::Custom => {
            Box::new(json::JsonFramer::new(format, settings, options, sample))
        }
        Format::CargoImp => Box::new(cargo_imp::CargoImpFramer::new(options, sample)),

        Format::Xml => {
            Box::new(xml::XmlFramer::new(xml::Elements::new(settings), settings, options, space))
        }
        Format::Idoc if sample.starts_with(b"<") => {
            Box::new(xml::XmlFramer::new(idoc::XmlSegments::default(), settings, options, space))
        }
        Format::Idoc => Box::new(idoc::FlatFramer::new(rules, sample)),
        _ => Box::new(table::TableFramer::new(format, rules, sample)?),
    })
}
