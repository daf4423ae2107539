//! Reads schema files, each of which may extend another.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::{Charset, Format};
use recordmill_settings::List;
use serde::Deserialize;

use super::structure::Line;
use super::{
    DataType, ElementPosition, ElementSchema, FastCheck, FieldSchema, MOST_CHILDREN, MessageSchema,
    Schemas, SegmentSchema, StructureNode, SyntaxRule, is_detail, pack_tag,
};

const BUNDLED: &str = "bundled";
const MOST_EXTENSIONS: usize = 16;

pub fn is_schema(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    standard: Option<Format>,
    #[serde(rename = "type")]
    kind: Option<String>,
    versions: Option<List<String>>,
    extends: Option<String>,
    structure: Option<String>,
    change: BTreeMap<String, String>,
    add: BTreeMap<String, String>,
    segments: HashMap<String, toml::Table>,
    elements: HashMap<String, Spec>,
}

/// What a file says of an element. What it leaves out, the file that it extends decides.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    element: Option<String>,
    name: Option<String>,
    required: Option<bool>,
    unused: Option<bool>,
    repeats: Option<usize>,
    format: Option<String>,
    codes: Option<Arc<HashSet<String>>>,
    pattern: Option<String>,
    dated_by: Option<String>,
}

impl Spec {
    fn over(self, base: Self) -> Self {
        Self {
            element: self.element.or(base.element),
            name: self.name.or(base.name),
            required: self.required.or(base.required),
            unused: self.unused.or(base.unused),
            repeats: self.repeats.or(base.repeats),
            format: self.format.or(base.format),
            codes: self.codes.or(base.codes),
            pattern: self.pattern.or(base.pattern),
            dated_by: self.dated_by.or(base.dated_by),
        }
    }
}

type Codes = Arc<HashSet<Box<[u8]>, foldhash::fast::RandomState>>;

#[derive(Default)]
pub struct SchemaLoader {
    pub schemas: Schemas,
    files: HashMap<PathBuf, Rc<File>>,
    /// A directory's messages share their segments and code lists.
    segments: HashMap<(Vec<usize>, String), usize>,
    codes: HashMap<usize, (Arc<HashSet<String>>, Codes)>,
}

impl SchemaLoader {
    pub fn add_bundled(&mut self) -> Result<(), String> {
        recordmill_formats::SCHEMAS
            .iter()
            .try_for_each(|(name, _)| self.add(&Path::new(BUNDLED).join(name)))
    }

    pub(super) fn service() -> Result<Vec<SegmentSchema>, String> {
        let mut loader = Self::default();
        let file = loader.read(&Path::new(BUNDLED).join("service"))?;
        file.segments
            .keys()
            .try_for_each(|key| loader.segment(std::slice::from_ref(&file), key).map(drop))?;
        Ok(loader.schemas.segments)
    }

    /// A file that names no type holds only definitions for others.
    pub fn add(&mut self, path: &Path) -> Result<(), String> {
        let (mut chain, mut path) = (vec![self.read(path)?], path.to_owned());
        while let Some(base) = chain.last().and_then(|file| file.extends.clone()) {
            path = match (base.as_str(), chain.iter().find_map(|file| file.kind.as_ref())) {
                (BUNDLED, Some(kind)) => Path::new(BUNDLED).join(kind.to_lowercase()),
                (BUNDLED, None) => {
                    return Err("to extend a bundled schema, it needs its `type`".into());
                }
                ("edifact" | "x12", _) => Path::new(BUNDLED).join(base),
                _ => path.with_file_name(base),
            };
            chain.push(
                self.read(&path).map_err(|why| format!("it extends {}: {why}", path.display()))?,
            );
            if chain.len() > MOST_EXTENSIONS {
                return Err("its `extends` go round in a circle".into());
            }
        }
        let Some(kind) = chain.iter().find_map(|file| file.kind.clone()) else { return Ok(()) };
        let format = chain
            .iter()
            .find_map(|file| file.standard)
            .filter(|format| matches!(format, Format::Edifact | Format::X12))
            .ok_or("`standard` must be \"edifact\" or \"x12\"")?;
        let mut lines = Vec::new();
        for file in chain.iter().rev() {
            if let Some(structure) = &file.structure {
                lines = Line::parse(structure)?;
            }
            file.add.iter().try_for_each(|(after, text)| Line::add(&mut lines, after, text))?;
            file.change
                .iter()
                .try_for_each(|(path, words)| Line::change(&mut lines, path, words))?;
        }
        if lines.is_empty() {
            return Err("it has no `structure`".into());
        }
        let mut nodes = Vec::new();
        self.node(&chain, &Line { children: lines, ..Line::default() }, &mut nodes)?;
        let versions = chain
            .iter()
            .find_map(|file| file.versions.as_ref())
            .map(|versions| versions.to_vec())
            .unwrap_or_default();
        let tags = index(&mut nodes);
        for node in nodes.iter_mut().filter(|node| !node.children.is_empty()) {
            node.is_detail = is_detail(format, self.schemas.segments[node.segment].tag.as_bytes());
        }
        let level_tag = level_tag(format, &nodes);
        self.schemas.messages.push(MessageSchema {
            format,
            kind,
            versions,
            nodes,
            tags,
            level_tag,
        });
        Ok(())
    }

    fn read(&mut self, path: &Path) -> Result<Rc<File>, String> {
        if let Some(file) = self.files.get(path) {
            return Ok(file.clone());
        }
        let name = path.strip_prefix(BUNDLED).ok().filter(|name| name.extension().is_none());
        let text = match name {
            Some(name) => recordmill_formats::SCHEMAS
                .iter()
                .find(|known| Path::new(known.0) == name)
                .ok_or("no such schema is bundled")?
                .1
                .into(),
            None => Charset::decode_file(&std::fs::read(path).map_err(|cause| cause.to_string())?)
                .into_owned(),
        };
        let file = Rc::new(toml::from_str::<File>(&text).map_err(|error| error.to_string())?);
        self.files.insert(path.into(), file.clone());
        Ok(file)
    }

    fn node(
        &mut self,
        chain: &[Rc<File>],
        line: &Line,
        nodes: &mut Vec<StructureNode>,
    ) -> Result<usize, String> {
        let (index, segment) = (
            nodes.len(),
            self.segment(chain, &line.key)
                .map_err(|why| format!("the segment {}: {why}", line.key))?,
        );
        nodes.push(StructureNode {
            tag: pack_tag(line.tag().as_bytes()),
            segment,
            loop_name: line.loop_name.clone(),
            required: line.required,
            unused: line.unused,
            max: line.max,
            children: Vec::new(),
            required_children: 0,
            children_by_tag: Vec::new(),
            run_start: 0,
            is_detail: false,
        });
        if line.children.len() > MOST_CHILDREN {
            return Err(format!(
                "a loop or message may have {MOST_CHILDREN} members, and one has {}",
                line.children.len()
            ));
        }
        nodes[index].children = line
            .children
            .iter()
            .map(|child| self.node(chain, child, nodes))
            .collect::<Result<_, _>>()?;
        Ok(index)
    }

    /// `N1.ST` is defined by its own table, over that of `N1`.
    fn segment(&mut self, chain: &[Rc<File>], key: &str) -> Result<usize, String> {
        let defining =
            chain.iter().filter(|file| !file.segments.is_empty() || !file.elements.is_empty());
        let known = (defining.map(|file| Rc::as_ptr(file).addr()).collect(), key.to_owned());
        if let Some(&index) = self.segments.get(&known) {
            return Ok(index);
        }
        let tag = key.split('.').next().unwrap_or_default();
        let tables: Vec<_> = [key, tag]
            .into_iter()
            .flat_map(|key| chain.iter().filter_map(move |file| file.segments.get(key)))
            .collect();
        let (mut segment, mut specs) = (
            SegmentSchema {
                tag: tag.into(),
                is_open: tables.is_empty(),
                ..SegmentSchema::default()
            },
            BTreeMap::<_, Spec>::new(),
        );
        let position = |text: &str| {
            ElementPosition::parse(text.as_bytes())
                .filter(|at| (1..100).contains(&at.element) && at.component < 64)
                .ok_or_else(|| format!("`{text}` is no position such as 01 or 02_3"))
        };
        for (name, value) in tables.iter().rev().flat_map(|table| table.iter()) {
            let flaw = |error: toml::de::Error| format!("{name}: {}", error.message());
            match name.as_str() {
                "name" => segment.name = value.clone().try_into().map_err(flaw)?,
                "open" => segment.is_open = value.clone().try_into().map_err(flaw)?,
                "qualifier" => {
                    segment.qualifier =
                        Some(position(&value.clone().try_into::<String>().map_err(flaw)?)?)
                }
                "rules" => {
                    segment.rules = value
                        .clone()
                        .try_into::<List<String>>()
                        .map_err(flaw)?
                        .iter()
                        .map(|text| rule(text))
                        .collect::<Result<_, _>>()?
                }
                _ => {
                    let (at, own) =
                        (position(name)?, value.clone().try_into::<Spec>().map_err(flaw)?);
                    let spec = specs
                        .entry((at.element, if name.contains('_') { at.component + 1 } else { 0 }))
                        .or_default();
                    *spec = own.over(std::mem::take(spec));
                }
            }
        }
        let mut field = |at| {
            self.field(chain, specs.get(&at).cloned().unwrap_or_default(), position)
                .map_err(|why| format!("{:02}: {why}", at.0))
        };
        for number in 1..=specs.keys().last().map_or(0, |last| last.0) {
            let count = specs
                .range(..(number + 1, 0))
                .next_back()
                .filter(|(at, _)| at.0 == number)
                .map_or(0, |(at, _)| at.1);
            let (whole, components) = (
                field((number, 0))?,
                (1..=count)
                    .map(|component| field((number, component)))
                    .collect::<Result<Vec<_>, _>>()?,
            );
            segment.required |= u128::from(whole.required && !whole.unused) << number;
            let required = components
                .iter()
                .enumerate()
                .map(|(at, field)| u64::from(field.required && !field.unused) << at)
                .sum();
            segment.elements.push(ElementSchema {
                whole,
                repeats: specs.get(&(number, 0)).and_then(|spec| spec.repeats).unwrap_or(1),
                components,
                required,
            });
        }
        if segment
            .qualifier
            .is_some_and(|at| segment.field(at).is_none_or(|field| field.codes.is_none()))
        {
            return Err("its `qualifier` has no codes".into());
        }
        segment.fast_checks = FastCheck::all(&segment);
        self.schemas.segments.push(segment);
        self.segments.insert(known, self.schemas.segments.len() - 1);
        Ok(self.schemas.segments.len() - 1)
    }

    fn field(
        &mut self,
        chain: &[Rc<File>],
        own: Spec,
        position: impl Fn(&str) -> Result<ElementPosition, String>,
    ) -> Result<FieldSchema, String> {
        let id = own.element.clone().unwrap_or_default();
        let spec =
            chain.iter().filter_map(|file| file.elements.get(&id).cloned()).fold(own, Spec::over);
        let (kind, min, max) =
            spec.format.as_deref().map_or(Ok((DataType::Any, 0, usize::MAX)), |text| {
                format(text)
                    .ok_or_else(|| format!("`{text}` is no format such as an..35, n3 or date8"))
            })?;
        let codes = spec.codes.filter(|codes| !codes.is_empty()).map(|codes| {
            let shared = self.codes.entry(Arc::as_ptr(&codes).addr()).or_insert_with(|| {
                (codes.clone(), Arc::new(codes.iter().map(|code| code.as_bytes().into()).collect()))
            });
            shared.1.clone()
        });
        Ok(FieldSchema {
            id,
            name: spec.name.unwrap_or_default(),
            required: spec.required == Some(true),
            unused: spec.unused == Some(true),
            data_type: kind,
            min,
            max,
            codes,
            pattern: spec
                .pattern
                .map(|pattern| regex::bytes::Regex::new(&pattern))
                .transpose()
                .map_err(|error| error.to_string())?,
            dated_by: spec.dated_by.as_deref().map(position).transpose()?,
        })
    }
}

/// A CPS is a level only where packages stand at the top of the message, and not inside its lines.
fn level_tag(format: Format, nodes: &[StructureNode]) -> Option<u32> {
    if format == Format::X12 {
        return Some(pack_tag(b"HL"));
    }
    let package = pack_tag(b"CPS");
    let is_at_top = nodes[0].children.iter().any(|&child| nodes[child].tag == package);
    let is_only_one = nodes.iter().filter(|node| node.tag == package).count() == 1;
    (is_at_top && is_only_one).then_some(package)
}

/// Numbers the tags, and gives each loop its masks.
fn index(nodes: &mut [StructureNode]) -> foldhash::HashMap<u32, usize> {
    let mut tags = foldhash::HashMap::default();
    for node in &*nodes {
        let next = tags.len();
        tags.entry(node.tag).or_insert(next);
    }
    for parent in 0..nodes.len() {
        let children = nodes[parent].children.clone();
        if !children.is_empty() {
            nodes[parent].children_by_tag = vec![0; tags.len()];
        }
        for (at, &child) in children.iter().enumerate() {
            let (tag, required) = (nodes[child].tag, nodes[child].required);
            nodes[parent].children_by_tag[tags[&tag]] |= 1 << at;
            nodes[parent].required_children |= u128::from(required) << at;
            nodes[child].run_start = (at
                - children[..at].iter().rev().take_while(|&&other| nodes[other].tag == tag).count())
                as u8;
        }
    }
    tags
}

fn format(text: &str) -> Option<(DataType, usize, usize)> {
    let (kind, lengths) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
    let kind = match kind {
        "an" => DataType::Any,
        "a" => DataType::Letters,
        "n" => DataType::Number,
        "i" => DataType::Integer,
        "date" => DataType::Date,
        "time" => DataType::Time,
        _ => return None,
    };
    let (min, max) = lengths.split_once("..").unwrap_or((lengths, lengths));
    Some((kind, if min.is_empty() { 0 } else { min.parse().ok()? }, max.parse().ok()?))
}

fn rule(text: &str) -> Result<SyntaxRule, String> {
    SyntaxRule::parse(text).ok_or_else(|| format!("`{text}` is no rule such as P0304"))
}
