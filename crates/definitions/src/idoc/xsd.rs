//! Reads the XML Schema of an IDoc type, as SAP's transaction WE60 and its middleware export it.
//!
//! `IDOC` holds the control record and the segments. An element with members is a segment, and any
//! other is a field. Fields follow each other without gaps, so their lengths give their places.

use thiserror::Error;

use super::definitions::{BasicType, FieldError, IdocDefinitions, Placement, SegmentDefinition};
use crate::xsd::{self, Member, XmlNode, Xsd, XsdError};

const CONTROL_RECORD: &str = "EDI_DC40";
/// This is several times the depth of any of SAP's own types.
const MAX_LEVELS: usize = 32;
/// Types that name each other several times could otherwise unfold without bound.
const MAX_SEGMENTS: usize = 5000;

#[derive(Debug, Error)]
pub enum IdocXsdError {
    #[error(transparent)]
    Xsd(#[from] XsdError),
    #[error("it has no element IDOC with segments; export it with WE60, as XML Schema")]
    NoIdoc,
    #[error("line {line}: the field `{name}` has no maxLength, so its width is unknown")]
    NoWidth { line: usize, name: String },
    #[error("line {line}: {source}")]
    Field { line: usize, source: FieldError },
    #[error("line {line}: an IDoc type may have {MAX_SEGMENTS} segments")]
    TooManySegments { line: usize },
}

impl IdocDefinitions {
    pub(crate) fn is_xsd(text: &str) -> bool {
        let names_control_record = text.contains("=\"EDI_DC40") || text.contains("='EDI_DC40");
        names_control_record && text.trim_start().starts_with('<') && text.contains("XMLSchema")
    }

    /// Adds what one XML Schema defines, and returns the name of its type.
    pub(crate) fn add_xsd(&mut self, text: &str) -> Result<String, IdocXsdError> {
        let document = xsd::parse(text)?;
        let xsd = Xsd::new(&document)?;
        for root in xsd.elements() {
            let members = xsd.content(root, &[])?.members;
            let Some(idoc) = members.iter().find(|member| member.name == "IDOC") else { continue };
            let mut reader = TypeReader { xsd: &xsd, definitions: self, placements: Vec::new() };
            let mut name = xsd::name(root);
            for member in xsd.content(idoc.declaration, &[])?.members {
                if member.name == CONTROL_RECORD {
                    name = stated_type(&xsd, member.declaration)?.unwrap_or(name);
                } else if member.name != "EDI_DS40" {
                    reader.add_segment(member, None, 1)?;
                }
            }
            let placements = reader.placements;
            if placements.is_empty() {
                break;
            }
            let name = with_slashes(name);
            self.basic_types.push(BasicType { name: name.clone(), placements });
            return Ok(name);
        }
        Err(IdocXsdError::NoIdoc)
    }
}

/// The value that the control record's IDOCTYP is fixed to. Records have it as their `type`.
fn stated_type<'a>(xsd: &Xsd<'a>, control: XmlNode<'a>) -> Result<Option<&'a str>, XsdError> {
    let fields = xsd.content(control, &[])?.members;
    let field = fields.iter().find(|field| field.name == "IDOCTYP");
    Ok(field.and_then(|field| field.declaration.attribute("fixed")))
}

/// XML writes the slashes of a namespace such as `/ABC/` as `_-`.
fn with_slashes(name: &str) -> String {
    name.replace("_-", "/")
}

struct TypeReader<'a, 'b> {
    xsd: &'b Xsd<'a>,
    definitions: &'b mut IdocDefinitions,
    placements: Vec<Placement>,
}

impl<'a> TypeReader<'a, '_> {
    fn add_segment(
        &mut self,
        element: Member<'a>,
        parent: Option<usize>,
        level: usize,
    ) -> Result<(), IdocXsdError> {
        if level > MAX_LEVELS {
            return Err(xsd::circular(element.declaration).into());
        }
        if self.placements.len() >= MAX_SEGMENTS {
            return Err(IdocXsdError::TooManySegments { line: xsd::line(element.place) });
        }
        let mut definition = SegmentDefinition {
            name: element.name.into(),
            segment_type: with_slashes(element.name),
            fields: Vec::new(),
        };
        let mut children = Vec::new();
        for member in self.xsd.content(element.declaration, &[])?.members {
            if self.xsd.content(member.declaration, &[])?.members.is_empty() {
                self.add_field(member, &mut definition)?;
            } else {
                children.push(member);
            }
        }
        let segment = self.definitions.define(definition);
        let Member { min, max, .. } = element;
        self.placements.push(Placement { segment, parent, level, min, max });
        for child in children {
            self.add_segment(child, Some(segment), level + 1)?;
        }
        Ok(())
    }

    fn add_field(
        &self,
        field: Member<'a>,
        segment: &mut SegmentDefinition,
    ) -> Result<(), IdocXsdError> {
        let line = || xsd::line(field.place);
        let Some(width) = self.xsd.facets(field.declaration)?.max_len else {
            return Err(IdocXsdError::NoWidth { line: line(), name: field.name.into() });
        };
        let text = xsd::documentation(field.declaration).unwrap_or_default();
        segment
            .add_field(field.name, text, width)
            .map_err(|source| IdocXsdError::Field { line: line(), source })
    }
}
