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
mod rules;
mod schemas;
mod table;
mod xml;

use std::sync::Arc;

pub use detect::{Sample, detect, suggest_each};
pub use edi::{Declared, ISA_WIDTHS, Position, schema};
pub use idoc::{CONTROL_FIELDS, DATA_LEN, Definitions, PREFIX_LEN, Placement};
pub use layout::{Books, Completer, DateFormat, Flaw, LineWriter};
use recordmill_core::settings::Invalid;
use recordmill_core::{Charset, Format, Framer};
use recordmill_store::Space;
pub use rules::Rules;
pub use table::typed::TypedRow;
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
    rules: &Rules,
    sample: &Sample<'_>,
    charset: Option<Charset>,
    space: &Arc<Space>,
) -> Result<Box<dyn Framer>, Invalid> {
    rules.check(format)?;
    let settings = &rules.settings;
    if let Some(layout) = rules.binary_layout().filter(|_| format == Format::Fixed) {
        return Ok(Box::new(mainframe::MainframeFramer::new(layout, rules, sample)?));
    }
    Ok(match format {
        Format::Edifact => Box::new(edi::EdiFramer::new(&edi::EDIFACT, rules, charset)?),
        Format::X12 => Box::new(edi::EdiFramer::new(&edi::X12, rules, charset)?),
        Format::Json | Format::Custom => Box::new(json::JsonFramer::new(format, settings, sample)),
        Format::CargoImp => Box::new(cargo_imp::CargoImpFramer::new(settings, sample)),

        Format::Xml => Box::new(xml::XmlFramer::new(xml::Elements::new(settings), settings, space)),
        Format::Idoc if sample.starts_with(b"<") => {
            Box::new(xml::XmlFramer::new(idoc::XmlSegments::default(), settings, space))
        }
        Format::Idoc => Box::new(idoc::FlatFramer::new(rules, sample)),
        _ => Box::new(table::TableFramer::new(format, rules, sample)?),
    })
}
