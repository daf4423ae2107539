//! Finds the schema of each message by its header, and begins to walk it.

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Code, Plan, quoted};
use recordmill_definitions::edi::HeaderSpec;
use recordmill_definitions::schema::Schemas;

use super::EnvelopeTracker;
use super::landmarks::LandmarkFinder;
use crate::edi::segment::RawSegment;

/// The elements that hold an X12 version: GS08 and ST03.
const GS_VERSION: usize = 8;
const ST_VERSION: usize = 3;

/// The schema that a message's header has led to.
pub struct SchemaChoice {
    message_type: String,
    version: String,
    schema: Option<usize>,
    /// Whether the schema lacks the loop that `--each` names.
    lacks_each_loop: bool,
}

impl EnvelopeTracker {
    /// Notes a group's version, or finds a message's schema and starts to walk it.
    pub(super) fn select_schema(
        &mut self,
        segment: &RawSegment<'_>,
        header: HeaderSpec,
        plan: &mut Plan,
    ) {
        let Some(schemas) = &self.nesting.schemas else { return };
        match header.level {
            EnvelopeLevel::Group if self.decoder.standard.is_x12() => {
                self.nesting.group_version = self.component_text(segment, GS_VERSION, 1);
            }
            EnvelopeLevel::Interchange | EnvelopeLevel::Group => self.nesting.group_version.clear(),
            EnvelopeLevel::Message => {
                let schemas = schemas.clone();
                self.nesting.choice = Some(self.choose_schema(&schemas, segment, header));
                self.begin_chosen_walk(segment, plan);
            }
        }
    }

    fn choose_schema(
        &mut self,
        schemas: &Schemas,
        segment: &RawSegment<'_>,
        header: HeaderSpec,
    ) -> SchemaChoice {
        let version = self.message_version(segment, header);
        let message_type = self.component_text(segment, header.subject, 1);
        let schema = schemas.find(self.decoder.standard.format, &message_type, &version);
        let lacks_each_loop = match (schema, &self.nesting.each_loop) {
            (Some(schema), Some(name)) => !schemas.messages[schema].has_tag_or_loop(name),
            _ => false,
        };
        SchemaChoice { message_type, version, schema, lacks_each_loop }
    }

    /// The version that a message's header names, such as `D.96A` or `005010X222A1`.
    fn message_version(&mut self, segment: &RawSegment<'_>, header: HeaderSpec) -> String {
        if self.decoder.standard.is_x12() {
            let version = self.component_text(segment, ST_VERSION, 1);
            return if version.starts_with("00") {
                version
            } else {
                self.nesting.group_version.clone()
            };
        }
        let version = self.component_text(segment, header.subject, 2);
        let release = self.component_text(segment, header.subject, 3);
        format!("{version}.{release}")
    }

    /// Starts to walk the message that `header` begins, by the latest choice of a schema.
    #[inline]
    pub(super) fn begin_chosen_walk(&mut self, header: &RawSegment<'_>, plan: &mut Plan) {
        let (Some(schemas), Some(choice)) = (&self.nesting.schemas, &self.nesting.choice) else {
            return;
        };
        let standard = self.decoder.standard;
        let message_type = &choice.message_type;
        if standard.is_x12() && self.audits {
            self.nesting.landmarks = Some(LandmarkFinder::new(message_type));
        }
        let Some(schema) = choice.schema else {
            return self.raise_no_schema(choice, header, plan);
        };
        if choice.lacks_each_loop
            && let Some(name) = &self.nesting.each_loop
        {
            plan.faults.raise(Code::EachUnmatched, &header.span, || {
                let message = format!("the schema of {} has no loop {name}", quoted(message_type));
                self.fault_detail(header, message)
            });
        }
        self.nesting.walker.begin(schemas, schema, self.nesting.max_depth);
        if self.nesting.checks_totals {
            self.nesting.totals.begin(standard.format, message_type);
        }
    }

    fn raise_no_schema(&self, choice: &SchemaChoice, segment: &RawSegment<'_>, plan: &mut Plan) {
        let SchemaChoice { message_type, version, .. } = choice;
        let tables = self.nesting.tables.as_ref();
        if tables.is_some_and(|tables| !tables.has_document(message_type)) {
            // The message is reported as one that has no such table.
            return;
        }
        let mut code = Code::SchemaUnknownMessage;
        let mut message =
            format!("no schema is for {} of version {}", quoted(message_type), quoted(version));
        if let Some(name) = &self.nesting.each_loop {
            code = Code::EachNoSchema;
            message += &format!(", so its {name} loops cannot be found");
        } else if tables.is_some() {
            code = Code::EachNoSchema;
            message += ", so the loops of its tables cannot be found";
        }
        plan.faults.raise(code, &segment.span, || self.fault_detail(segment, message));
    }
}
