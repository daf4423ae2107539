//! Reads schema files, each of which may extend another.
//!
//! A `chain` is a file followed by those that it extends. The first file that has a key decides it.

mod error;
mod file;
mod segments;
mod structure;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use recordmill_core::Format;
use recordmill_formats::SCHEMAS;

use super::business_rules::{BusinessRule, LoopPlace};
use super::levels::is_detail;
use super::message::{MAX_CHILDREN, MessageSchema, Schemas, StructureNode, pack_tag};
use super::segment::SegmentSchema;
pub use error::SchemaError;
use file::{FileCache, SchemaFile, bundled_path};
use segments::{CodeListCache, SegmentBuilder};
use structure::{StructureLine, tag_of_key};

#[derive(Default)]
pub struct SchemaLoader {
    pub schemas: Schemas,
    files: FileCache,
    /// The index of each definition so far. A directory's messages share their segments.
    segment_indices: HashMap<SegmentOrigin, usize>,
    code_lists: CodeListCache,
}

/// All that a segment's definition depends on.
#[derive(PartialEq, Eq, Hash)]
struct SegmentOrigin {
    /// The addresses of the files in the chain that define any segment or element.
    files: Vec<usize>,
    key: String,
}

impl SchemaLoader {
    pub fn add_bundled(&mut self) -> Result<(), SchemaError> {
        for (name, _) in SCHEMAS.iter() {
            self.add(&bundled_path(name))?;
        }
        Ok(())
    }

    /// Adds the message of a file. A file that names no type only holds definitions for others.
    pub fn add(&mut self, path: &Path) -> Result<(), SchemaError> {
        let chain = self.files.read_chain(path)?;
        let Some(message_type) = chain.iter().find_map(|file| file.message_type.clone()) else {
            return Ok(());
        };
        let Some(format @ (Format::Edifact | Format::X12)) =
            chain.iter().find_map(|file| file.standard)
        else {
            return Err(SchemaError::UnknownStandard);
        };
        let message = StructureLine { children: structure_of(&chain)?, ..StructureLine::default() };
        let mut nodes = Vec::new();
        self.add_node(&chain, &message, &mut nodes)?;
        let tags = number_tags(&nodes);
        let level_tag = level_tag(format, &nodes);
        index_children(&mut nodes, &tags, level_tag);
        for node in nodes.iter_mut().filter(|node| !node.children.is_empty()) {
            node.is_detail = is_detail(format, self.schemas.segments[node.segment].tag.as_bytes());
        }
        let versions = chain.iter().find_map(|file| file.versions.as_ref());
        self.schemas.messages.push(MessageSchema {
            file: if SCHEMAS.iter().any(|(name, _)| bundled_path(name) == path) {
                None
            } else {
                Some(path.into())
            },
            format,
            message_type,
            versions: versions.map(|versions| versions.to_vec()).unwrap_or_default(),
            level_tag,
            rules: rules_of(&chain, &nodes, &self.schemas.segments)?,
            nodes,
            tags,
        });
        Ok(())
    }

    /// Adds the nodes of a line and of its loop, and returns the index of the first.
    fn add_node(
        &mut self,
        chain: &[Rc<SchemaFile>],
        line: &StructureLine,
        nodes: &mut Vec<StructureNode>,
    ) -> Result<usize, SchemaError> {
        let segment = self.segment_index(chain, &line.key).map_err(|error| {
            SchemaError::InSegment { key: line.key.clone(), source: Box::new(error) }
        })?;
        if line.children.len() > MAX_CHILDREN {
            return Err(SchemaError::TooManyMembers {
                max: MAX_CHILDREN,
                count: line.children.len(),
            });
        }
        let index = nodes.len();
        nodes.push(StructureNode {
            tag: pack_tag(tag_of_key(&line.key).as_bytes()),
            segment,
            key: line.key.clone(),
            loop_name: line.loop_name.clone(),
            required: line.required,
            unused: line.unused,
            max: line.max,
            ..StructureNode::default()
        });
        for child in &line.children {
            let child = self.add_node(chain, child, nodes)?;
            nodes[index].children.push(child);
        }
        Ok(index)
    }

    /// Builds a segment's definition, unless another message has needed the same one.
    fn segment_index(&mut self, chain: &[Rc<SchemaFile>], key: &str) -> Result<usize, SchemaError> {
        let defining =
            chain.iter().filter(|file| !file.segments.is_empty() || !file.elements.is_empty());
        let files = defining.map(|file| Rc::as_ptr(file).addr()).collect();
        let origin = SegmentOrigin { files, key: key.into() };
        if let Some(&index) = self.segment_indices.get(&origin) {
            return Ok(index);
        }
        let segment = SegmentBuilder { chain, code_lists: &mut self.code_lists }.build(key)?;
        let index = self.schemas.segments.len();
        self.schemas.segments.push(segment);
        self.segment_indices.insert(origin, index);
        Ok(index)
    }
}

impl Schemas {
    /// The definition of an envelope's header or trailer, which needs no schema of a message.
    pub fn service(tag: &[u8]) -> Option<&'static SegmentSchema> {
        static SERVICE: LazyLock<Vec<SegmentSchema>> =
            LazyLock::new(|| service_segments().unwrap_or_default());
        SERVICE.iter().find(|segment| segment.tag.as_bytes() == tag)
    }
}

fn service_segments() -> Result<Vec<SegmentSchema>, SchemaError> {
    let chain = [FileCache::default().read(&bundled_path("service"))?];
    let mut builder = SegmentBuilder { chain: &chain, code_lists: &mut CodeListCache::default() };
    chain[0].segments.keys().map(|key| builder.build(key)).collect()
}

/// The structure after each file of the chain has replaced or edited that of its base.
fn structure_of(chain: &[Rc<SchemaFile>]) -> Result<Vec<StructureLine>, SchemaError> {
    let mut lines = Vec::new();
    for file in chain.iter().rev() {
        if let Some(text) = &file.structure {
            lines = structure::parse(text)?;
        }
        for (place, text) in &file.add {
            structure::add(&mut lines, place, text)?;
        }
        for (path, words) in &file.change {
            structure::change(&mut lines, path, words)?;
        }
    }
    if lines.is_empty() {
        return Err(SchemaError::NoStructure);
    }
    Ok(lines)
}

/// The rules of the whole chain. One replaces any of the same code in a file that it extends.
fn rules_of(
    chain: &[Rc<SchemaFile>],
    nodes: &[StructureNode],
    segments: &[SegmentSchema],
) -> Result<Vec<BusinessRule>, SchemaError> {
    let tables = chain.iter().rev().flat_map(|file| file.tables.clone());
    let tables = Arc::new(tables.collect::<BTreeMap<_, _>>());
    let mut rules: Vec<BusinessRule> = Vec::new();
    for file in chain.iter().rev() {
        rules.retain(|rule| file.rules.iter().all(|own| own.code != rule.spec.code));
        for spec in &file.rules {
            let places = match &spec.loop_name {
                Some(name) => LoopPlace::find(name, nodes, segments).map_err(|error| {
                    SchemaError::InRule { code: spec.code.clone(), source: Box::new(error) }
                })?,
                None => Vec::new(),
            };
            rules.push(BusinessRule { spec: spec.clone(), places, tables: tables.clone() });
        }
    }
    Ok(rules)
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

fn number_tags(nodes: &[StructureNode]) -> foldhash::HashMap<u32, usize> {
    let mut tags = foldhash::HashMap::default();
    for node in nodes {
        let next = tags.len();
        tags.entry(node.tag).or_insert(next);
    }
    tags
}

/// Gives each loop the bit sets by which the walker finds its children.
fn index_children(
    nodes: &mut [StructureNode],
    tags: &foldhash::HashMap<u32, usize>,
    level_tag: Option<u32>,
) {
    for parent in 0..nodes.len() {
        let children = nodes[parent].children.clone();
        if children.is_empty() {
            continue;
        }
        nodes[parent].children_by_tag = vec![0; tags.len()];
        let mut run_start = 0;
        for (position, &child) in children.iter().enumerate() {
            let tag = nodes[child].tag;
            nodes[parent].children_by_tag[tags[&tag]] |= 1 << position;
            if Some(tag) == level_tag {
                nodes[parent].level_children |= 1 << position;
            }
            if nodes[child].required {
                nodes[parent].required_children |= 1 << position;
            }
            if nodes[children[run_start]].tag != tag {
                run_start = position;
            }
            nodes[child].run_start = run_start as u8;
        }
    }
}
