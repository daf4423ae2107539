//! Chooses how a file is taken apart, by what the reader makes of it.

use std::io::Read;
use std::sync::Arc;

use recordmill_core::{Charset, Format};
use recordmill_definitions::edi::{EDIFACT, X12};
use recordmill_engine::read::FrameScan;
use recordmill_engine::{Profile, validation};
use recordmill_parsers::{ReadRules, Sample};
use recordmill_store::SwapSpace;

use super::checker::Findings;
use super::document::{StoredFile, Transcoding};
use super::edi::Edi;
use super::error::RedactError;
use super::file_type::{FileType, UnknownText};
use super::idoc::FlatIdoc;
use super::json::Json;
use super::replace::has_binary_bytes;
use super::table::Table;
use super::xml::Xml;
use crate::text::BYTE_ORDER_MARK;

/// What has been found out about a file's type and its character set.
pub struct Reading {
    pub file_type: Box<dyn FileType>,
    pub transcoding: Transcoding,
    pub charset: Charset,
    /// A bundled layout or schema that fits, where the user has named none. It knows the totals.
    pub bundled_profile: Option<Profile>,
}

impl Reading {
    pub fn of(
        file: &StoredFile,
        findings: &Findings,
        profile: &Profile,
        rules: &Arc<ReadRules>,
        space: &Arc<SwapSpace>,
    ) -> Result<Self, RedactError> {
        let (scan, opened) = FrameScan::begin(file.input()?, rules, space);
        let format = opened.as_ref().and_then(|opened| opened.format);
        let fitting_profile = opened.as_ref().and_then(|opened| opened.fitting_profile);
        let mut rules = opened.map_or(rules.clone(), |opened| opened.rules);
        let mut bundled_profile = None;
        match (format, fitting_profile) {
            (Some(Format::Edifact | Format::X12), _) if rules.edi_schemas().is_none() => {
                let mut bundled = validation::strict(profile).schema("bundled");
                bundled.settings.write = Default::default();
                bundled_profile = Some(bundled);
            }
            (Some(Format::Csv | Format::Fixed), Some(name)) if !rules.has_layout() => {
                let bundled = Profile::bundled(name)?;
                rules = bundled.rules()?.into();
                bundled_profile = Some(bundled);
            }
            _ => {}
        }
        let input = findings.report.inputs.first().cloned().unwrap_or_default();
        // The set may be decided only by a later byte than the scan has seen.
        let decoded_from = scan.charset().filter(|&charset| charset != Charset::Utf8);
        let charset =
            decoded_from.or(input.encoding.and_then(Charset::for_label)).unwrap_or(Charset::Utf8);
        let is_decoded = scan.charset().is_some() && charset != Charset::Utf8;
        let transcoding = if is_decoded { Transcoding::From(charset) } else { Transcoding::None };
        drop(scan);

        let mut head = Vec::new();
        transcoding.text(file)?.take(Sample::SIZE as u64).read_to_end(&mut head)?;
        let name = file.name.clone();
        let file_type: Box<dyn FileType> = match format {
            Some(Format::Edifact) => Box::new(Edi::new(&EDIFACT, &rules)),
            Some(Format::X12) => Box::new(Edi::new(&X12, &rules)),
            Some(Format::Json) => Box::new(Json),
            Some(Format::Idoc) if !starts_with_markup(&head) => {
                Box::new(FlatIdoc { definitions: rules.idoc_definitions() })
            }
            Some(format @ (Format::Idoc | Format::Xml)) => Box::new(Xml { format }),
            Some(format @ (Format::Csv | Format::Fixed)) => Box::new(Table {
                format: rules.format().unwrap_or(format),
                rules,
                profile: profile.clone(),
                file_name: name,
                charset,
                columns: input.columns,
            }),
            Some(format) => return Err(RedactError::OtherType { name, format }),
            None if has_binary_bytes(&head) || Charset::seems_ebcdic(&head) => {
                return Err(RedactError::Binary(name));
            }
            None => Box::new(UnknownText),
        };
        Ok(Self { file_type, transcoding, charset, bundled_profile })
    }
}

fn starts_with_markup(text: &[u8]) -> bool {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii_start().starts_with(b"<")
}
