//! Chooses the framer for a document type. A new type gets an arm in each `match` here.

use std::sync::Arc;

use recordmill_core::{Charset, DocumentType, Format, Framer};
use recordmill_definitions::edi as standards;
use recordmill_settings::InvalidSettings;
use recordmill_store::SwapSpace;

use crate::cargo_imp::CargoImpFramer;
use crate::edi::EdiFramer;
use crate::idoc::{FlatFramer, XmlSegments};
use crate::json::JsonFramer;
use crate::mainframe::MainframeFramer;
use crate::rules::ReadRules;
use crate::sample::Sample;
use crate::table::TableFramer;
use crate::xml::{Elements, XmlFramer};

/// Whether the type's framer takes the input's own bytes, and decodes text itself.
pub fn decodes_text(format: Format) -> bool {
    use DocumentType::*;
    match format.document_type() {
        Edifact | X12 => true,
        Csv | Fixed | Idoc | Json | Xml | Excel | CargoImp | Bwa | Database | Custom => false,
    }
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
    Ok(match format.document_type() {
        DocumentType::Edifact => Box::new(EdiFramer::new(&standards::EDIFACT, rules, charset)?),
        DocumentType::X12 => Box::new(EdiFramer::new(&standards::X12, rules, charset)?),
        DocumentType::Json | DocumentType::Custom => {
            Box::new(JsonFramer::new(format, settings, options, sample))
        }
        DocumentType::CargoImp => Box::new(CargoImpFramer::new(options, sample)),
        DocumentType::Xml => {
            Box::new(XmlFramer::new(Elements::new(settings), settings, options, space))
        }
        DocumentType::Idoc if sample.starts_with(b"<") => {
            Box::new(XmlFramer::new(XmlSegments::default(), settings, options, space))
        }
        DocumentType::Idoc => Box::new(FlatFramer::new(rules, sample)),
        DocumentType::Fixed => match rules.binary_layout() {
            Some(layout) => Box::new(MainframeFramer::new(layout, rules, sample)?),
            None => Box::new(TableFramer::new(format, rules, sample)?),
        },
        DocumentType::Csv | DocumentType::Excel | DocumentType::Bwa | DocumentType::Database => {
            Box::new(TableFramer::new(format, rules, sample)?)
        }
    })
}
