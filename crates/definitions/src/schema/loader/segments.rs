//! Builds a segment's definition from the tables that a chain of files has for it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_settings::List;
use regex::bytes::Regex;
use serde::de::DeserializeOwned;

use super::error::SchemaError;
use super::file::{ElementSpec, SchemaFile};
use super::structure::tag_of_key;
use crate::edi::ElementPosition;
use crate::schema::rules::SyntaxRule;
use crate::schema::segment::{
    CodeList, DataType, ElementSchema, FastCheck, FieldSchema, SegmentSchema,
};

/// What the files say of one element of a segment.
#[derive(Default)]
struct ElementSpecs {
    whole: ElementSpec,
    components: Vec<ElementSpec>,
}

/// Converts each list of codes once, since many segments share the long ones.
#[derive(Default)]
pub(super) struct CodeListCache(HashMap<usize, CachedCodes>);

struct CachedCodes {
    /// The cache is keyed by this list's address, so the list must stay alive.
    _written: Arc<HashSet<String>>,
    list: CodeList,
}

impl CodeListCache {
    fn convert(&mut self, written: Arc<HashSet<String>>) -> CodeList {
        let cached = self.0.entry(Arc::as_ptr(&written).addr()).or_insert_with(|| CachedCodes {
            list: Arc::new(written.iter().map(|code| code.as_bytes().into()).collect()),
            _written: written,
        });
        cached.list.clone()
    }
}

pub(super) struct SegmentBuilder<'a> {
    /// A file, then those that it extends.
    pub chain: &'a [Rc<SchemaFile>],
    pub code_lists: &'a mut CodeListCache,
}

impl SegmentBuilder<'_> {
    /// A variant such as `N1.ST` is defined by its own tables, over those of `N1`.
    pub fn build(&mut self, key: &str) -> Result<SegmentSchema, SchemaError> {
        let tag = tag_of_key(key);
        let mut tables = Vec::new();
        for name in [key, tag] {
            tables.extend(self.chain.iter().filter_map(|file| file.segments.get(name)));
        }
        let mut segment = SegmentSchema {
            tag: tag.into(),
            is_open: tables.is_empty(),
            ..SegmentSchema::default()
        };
        let mut specs = BTreeMap::new();
        // The most general table comes first, so that the others override it.
        for table in tables.into_iter().rev() {
            apply_table(table, &mut segment, &mut specs)?;
        }

        let element_count = specs.keys().next_back().copied().unwrap_or(0);
        for number in 1..=element_count {
            let element = self
                .element(specs.remove(&number).unwrap_or_default())
                .map_err(|error| SchemaError::InElement { number, source: Box::new(error) })?;
            if is_required(&element.whole) {
                segment.required |= 1 << number;
            }
            segment.elements.push(element);
        }
        if let Some(qualifier) = segment.qualifier
            && segment.field(qualifier).is_none_or(|field| field.codes.is_none())
        {
            return Err(SchemaError::QualifierWithoutCodes);
        }
        segment.fast_checks = FastCheck::all(&segment);
        Ok(segment)
    }

    fn element(&mut self, specs: ElementSpecs) -> Result<ElementSchema, SchemaError> {
        let repeats = specs.whole.repeats.unwrap_or(1);
        let whole = self.field(specs.whole)?;
        let mut components = Vec::new();
        let mut required = 0;
        for (index, spec) in specs.components.into_iter().enumerate() {
            let component = self.field(spec)?;
            if is_required(&component) {
                required |= 1 << index;
            }
            components.push(component);
        }
        Ok(ElementSchema { whole, repeats, components, required })
    }

    /// What `spec` leaves out, the dictionary of data elements decides.
    fn field(&mut self, mut spec: ElementSpec) -> Result<FieldSchema, SchemaError> {
        let id = spec.element.clone().unwrap_or_default();
        for entry in self.chain.iter().filter_map(|file| file.elements.get(&id)) {
            spec = spec.or(entry.clone());
        }
        let format = match spec.format {
            Some(text) => ElementFormat::parse(&text).ok_or(SchemaError::BadFormat(text))?,
            None => ElementFormat::ANY,
        };
        let codes = spec.codes.filter(|codes| !codes.is_empty());
        Ok(FieldSchema {
            id,
            name: spec.name.unwrap_or_default(),
            required: spec.required == Some(true),
            unused: spec.unused == Some(true),
            data_type: format.data_type,
            min: format.min,
            max: format.max,
            codes: codes.map(|codes| self.code_lists.convert(codes)),
            pattern: spec.pattern.as_deref().map(Regex::new).transpose()?,
            dated_by: spec.dated_by.as_deref().map(parse_position).transpose()?,
        })
    }
}

fn is_required(field: &FieldSchema) -> bool {
    field.required && !field.unused
}

/// Applies one `[segments.X]` table. `specs` gathers what it says of each element, by number.
fn apply_table(
    table: &toml::Table,
    segment: &mut SegmentSchema,
    specs: &mut BTreeMap<usize, ElementSpecs>,
) -> Result<(), SchemaError> {
    for (key, value) in table {
        match key.as_str() {
            "name" => segment.name = convert(key, value)?,
            "open" => segment.is_open = convert(key, value)?,
            "qualifier" => {
                segment.qualifier = Some(parse_position(&convert::<String>(key, value)?)?)
            }
            "rules" => {
                let rules: List<String> = convert(key, value)?;
                segment.rules =
                    rules.iter().map(|rule| parse_rule(rule)).collect::<Result<_, _>>()?;
            }
            _ => {
                let position = parse_position(key)?;
                let written: ElementSpec = convert(key, value)?;
                let ElementSpecs { whole, components } = specs.entry(position.element).or_default();
                // `02` is the element as a whole, and `02_1` its first component.
                let spec = if key.contains('_') {
                    let len = components.len().max(position.component + 1);
                    components.resize_with(len, ElementSpec::default);
                    &mut components[position.component]
                } else {
                    whole
                };
                *spec = written.or(mem::take(spec));
            }
        }
    }
    Ok(())
}

fn convert<T: DeserializeOwned>(key: &str, value: &toml::Value) -> Result<T, SchemaError> {
    let converted = value.clone().try_into();
    converted.map_err(|error| SchemaError::BadValue { key: key.into(), source: Box::new(error) })
}

/// The bounds keep each element and component within the bit sets of its definition.
fn parse_position(text: &str) -> Result<ElementPosition, SchemaError> {
    match ElementPosition::parse(text.as_bytes()) {
        Some(position) if (1..100).contains(&position.element) && position.component < 64 => {
            Ok(position)
        }
        _ => Err(SchemaError::BadPosition(text.into())),
    }
}

fn parse_rule(text: &str) -> Result<SyntaxRule, SchemaError> {
    SyntaxRule::parse(text).ok_or_else(|| SchemaError::BadRule(text.into()))
}

/// A type and the bounds of a length, such as `an..35`.
struct ElementFormat {
    data_type: DataType,
    min: usize,
    max: usize,
}

impl ElementFormat {
    const ANY: Self = Self { data_type: DataType::Any, min: 0, max: usize::MAX };

    fn parse(text: &str) -> Option<Self> {
        let (letters, lengths) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
        let data_type = match letters {
            "an" => DataType::Any,
            "a" => DataType::Letters,
            "n" => DataType::Number,
            "i" => DataType::Integer,
            "date" => DataType::Date,
            "time" => DataType::Time,
            _ => return None,
        };
        let (min, max) = lengths.split_once("..").unwrap_or((lengths, lengths));
        let min = if min.is_empty() { 0 } else { min.parse().ok()? };
        Some(Self { data_type, min, max: max.parse().ok()? })
    }
}
