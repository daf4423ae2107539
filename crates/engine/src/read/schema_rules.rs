//! Checks a message against its schema's own rules, which are jq conditions over its loops.

use std::io::{self, Read};
use std::sync::Arc;

use bytesize::ByteSize;
use recordmill_core::projection::Projection;
use recordmill_core::{Code, FaultDetail, Format, JsonCursor, JsonKind, NameCounts, quoted};
use recordmill_definitions::schema::{BusinessRule, Schemas};
use recordmill_map::jq::{Batch, Program, RecordInput, Runner};
use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;
use recordmill_value::Value;
use recordmill_value::budget::Budget;

use super::loop_records::LoopRecords;
use super::loops::{LoopSelector, RULE_POSITION_MEMBER, cut_loops};
use super::opened_input::OpenedInput;
use crate::error::Error;
use crate::labels::find_message;
use crate::record::RecordText;

/// A message may break a rule in each of millions of loops. Those past this many are not looked for.
const MAX_FAULTS: usize = 1000;

/// Compiles the jq program of a rule.
pub(crate) type RuleCompiler<'a> = &'a dyn Fn(&BusinessRule) -> Result<Arc<Program>, Error>;

pub(crate) struct SchemaRules {
    schemas: Arc<Schemas>,
    /// For each message's schema, a program for each of its rules.
    programs: Vec<Vec<Arc<Program>>>,
}

impl SchemaRules {
    /// Returns nothing if the reading checks no rules.
    pub fn compile(rules: &ReadRules, compile: RuleCompiler<'_>) -> Result<Option<Self>, Error> {
        let Some(schemas) = rules.edi_schemas().filter(|_| rules.checks_business_rules()) else {
            return Ok(None);
        };
        let mut programs = Vec::new();
        for message in &schemas.messages {
            programs.push(message.rules.iter().map(compile).collect::<Result<_, _>>()?);
        }
        Ok(Some(Self { schemas: schemas.clone(), programs }))
    }

    /// Returns a fault for each loop that breaks a rule.
    pub fn check(
        &self,
        message: RecordText<'_>,
        input: &OpenedInput,
        space: &Arc<SwapSpace>,
    ) -> io::Result<Vec<(Code, FaultDetail)>> {
        let mut faults = Vec::new();
        let Some(format @ (Format::Edifact | Format::X12)) = input.format else {
            return Ok(faults);
        };
        let Some(schema) = self.find_schema(format, message.cursor()) else { return Ok(faults) };
        let limits = &input.rules.settings.limits;
        for (rule, program) in
            self.schemas.messages[schema].rules.iter().zip(&self.programs[schema])
        {
            let budget = Budget {
                time: limits.mapping_time.0,
                memory: limits.mapping_memory.0,
                stop: Arc::default(),
            };
            Runner::new(program.clone(), budget).with_batch(|batch| {
                let mut check = RuleCheck { rule, batch, input, faults: &mut faults };
                if rule.places.is_empty() {
                    return check.run(message);
                }
                let selector = LoopSelector::for_rule(format, &rule.places);
                let everything = Projection::default();
                let mut left_out = NameCounts::default();
                let mut loops = LoopRecords::new(space);
                cut_loops(message.cursor(), &selector, &everything, &mut left_out, &mut loops)?;
                loops.finish()?;
                while loops.count > 0 && check.faults.len() < MAX_FAULTS {
                    loops.advance()?;
                    if let Ok(text) = loops.latest() {
                        check.run(text)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(faults)
    }

    fn find_schema(&self, format: Format, mut record: JsonCursor<'_>) -> Option<usize> {
        // The envelope and the header are the first two objects in a message's record.
        let mut fields: Vec<(Vec<u8>, String)> = Vec::new();
        record.value();
        while let Some((_, value)) = record.member() {
            if value.kind == JsonKind::Array {
                record.value();
            }
            while value.is_container()
                && let Some((key, field)) = record.member()
            {
                fields.push((
                    record.text(key).into(),
                    String::from_utf8_lossy(record.text(field)).into(),
                ));
            }
            if value.kind == JsonKind::Array {
                break;
            }
        }
        let field = |wanted: &str| {
            let found = fields.iter().find(|(key, _)| key == wanted.as_bytes());
            found.map_or("", |(_, value)| value.as_str())
        };
        find_message(&self.schemas, format, field)
    }
}

struct RuleCheck<'a, 'b> {
    rule: &'a BusinessRule,
    batch: &'a mut Batch<'b>,
    input: &'a OpenedInput,
    faults: &'a mut Vec<(Code, FaultDetail)>,
}

impl RuleCheck<'_, '_> {
    /// Checks one loop, or the whole message. A rule that cannot be checked counts as broken.
    fn run(&mut self, text: RecordText<'_>) -> io::Result<()> {
        let max_len = self.input.rules.settings.limits.mapping_memory.0 / 4;
        let mut json = Vec::new();
        text.reader().take(max_len as u64 + 1).read_to_end(&mut json)?;
        let spec = &self.rule.spec;
        let outcome = if json.len() > max_len {
            let limit = ByteSize(max_len as u64);
            Err(format!("its loop is larger than {limit}; raise limits.mapping_memory"))
        } else {
            self.holds(&String::from_utf8_lossy(&json))
        };
        let message = match outcome {
            Ok(true) => return Ok(()),
            Ok(false) => format!("rule {}: {}", spec.code, spec.message),
            Err(cause) => format!("rule {} cannot be checked: {cause}", spec.code),
        };
        let detail = match locate_loop(&json).filter(|_| spec.loop_name.is_some()) {
            Some(LoopStart { tag, first_value, position }) => {
                let name = String::from_utf8_lossy(&tag);
                let message =
                    format!("{message} ({name} {} at segment {position})", quoted(first_value));
                FaultDetail::from(message).segment(&tag, Some(position))
            }
            None => FaultDetail::from(message),
        };
        self.faults.push((Code::SchemaRule, detail));
        Ok(())
    }

    /// A condition holds unless one of its results is false or null.
    fn holds(&mut self, json: &str) -> Result<bool, String> {
        let input = RecordInput {
            padded_json: json,
            json_len: json.len(),
            file: &self.input.name,
            marks: self.input.decimal_marks(),
            ..RecordInput::default()
        };
        let is_true = |value: &Value<'_>| match value {
            Value::Null | Value::Bool(false) => Err(()),
            _ => Ok(()),
        };
        let outcome = self.batch.run(&input, |value, _| is_true(value));
        let outcome = outcome.map_err(|error| error.to_string())?;
        Ok(outcome.is_ok())
    }
}

struct LoopStart {
    tag: Vec<u8>,
    first_value: Vec<u8>,
    position: u64,
}

/// Reads the first segment of a loop's record, and the position that the record ends with.
fn locate_loop(json: &[u8]) -> Option<LoopStart> {
    let start = memchr::memmem::rfind(json, RULE_POSITION_MEMBER)? + RULE_POSITION_MEMBER.len();
    let position = str::from_utf8(json[start..].strip_suffix(b"}")?).ok()?.parse().ok()?;
    let mut cursor = JsonCursor::new(json);
    cursor.value();
    while let Some((_, value)) = cursor.member().filter(|(_, value)| value.kind != JsonKind::Array)
    {
        if value.is_container() {
            cursor.read_container(value, usize::MAX);
        }
    }
    cursor.value();
    let (_, tag) = cursor.member()?;
    let first = cursor.member().filter(|(_, value)| !value.is_container());
    let first_value = first.map(|(_, value)| cursor.text(value).into()).unwrap_or_default();
    Some(LoopStart { tag: cursor.text(tag).into(), first_value, position })
}
