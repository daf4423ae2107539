//! Imports pyx12's maps of the HIPAA guides.
//!
//! Each map is the XML of one guide. Beside the maps, `maps.xml` gives their versions, and
//! `dataele.xml` and `codes.xml` give the data elements and the code lists that they share.

use std::collections::{BTreeMap, HashMap};

use roxmltree::{Document, Node};

use super::outcome::{ImportError, Imported, ImportedFile};
use super::pyx12_segments::Dictionary;
use super::source::{Selection, Source, file_name, folder_of};
use super::toml_text::{self, list, string};
use super::xml::{self, children, codes, property};

/// The versions of each map, under its file's name.
type MapVersions<'a> = BTreeMap<&'a str, Vec<&'a str>>;

const INDEX: &str = "maps.xml";

/// The path of the folder of maps in a source, with a final `/` unless it is empty.
pub(super) fn find_folder(source: &Source) -> Option<String> {
    if source.is_single_file() {
        let is_xml = source.paths().iter().all(|path| path.to_lowercase().ends_with(".xml"));
        return (is_xml && source.has(INDEX)).then(String::new);
    }
    let index = source.paths().iter().find(|path| file_name(path) == INDEX)?;
    Some(folder_of(index).into())
}

pub(super) fn import(
    source: &Source,
    folder: &str,
    only: &Selection,
) -> Result<Imported, ImportError> {
    let read = |name: &str| match source.read(&format!("{folder}{name}")) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(source) => Err(ImportError::ReadMap { name: name.into(), source }),
    };
    let index = read(INDEX)?;
    let elements = read("dataele.xml")?;
    let code_lists = read("codes.xml")?;
    let index = xml::parse(&index)?;
    let elements = xml::parse(&elements)?;
    let code_lists = xml::parse(&code_lists)?;
    let dictionary = Dictionary::new(&elements, &code_lists);

    let mut imported = Imported::default();
    for (name, versions) in chosen_maps(source, folder, &index) {
        if !only.includes(name) {
            continue;
        }
        let text = read(name)?;
        match xml::parse(&text) {
            Ok(map) => {
                if let Some(text) = schema_text(&map, &versions, &dictionary) {
                    let name = name.trim_end_matches(".xml").into();
                    imported.files.push(ImportedFile::schema(name, text));
                }
            }
            Err(error) => imported.left_out.push(format!("{name}: {error}")),
        }
    }
    Ok(imported)
}

/// The one map that `source` is, or else all in the index.
fn chosen_maps<'a>(source: &'a Source, folder: &str, index: &'a Document<'_>) -> MapVersions<'a> {
    let mut maps = MapVersions::new();
    for map in index.descendants().filter(|node| node.has_tag_name("map")) {
        let name = map.text().unwrap_or_default().trim();
        maps.entry(name).or_default().push(property(map, "vriic"));
    }
    match source.paths() {
        [name] if source.is_single_file() => {
            // The index lists a second edition under the name of the first.
            let first_edition = name.replace(".v2", "");
            let versions = maps.get(name.as_str()).or_else(|| maps.get(first_edition.as_str()));
            maps = MapVersions::from([(name.as_str(), versions.cloned().unwrap_or_default())]);
        }
        // The index names maps that were never published.
        _ => maps.retain(|name, _| !is_path(name) && source.has(&format!("{folder}{name}"))),
    }
    maps.retain(|name, _| !is_path(name));
    maps
}

/// Whether a name could lead out of the folder.
fn is_path(name: &str) -> bool {
    name.contains(['/', '\\'])
}

/// Returns `None` for a map that describes no transaction set.
fn schema_text(
    map: &Document<'_>,
    versions: &[&str],
    dictionary: &Dictionary<'_>,
) -> Option<String> {
    let is_header =
        |node: &Node<'_, '_>| node.has_tag_name("segment") && property(*node, "xid") == "ST";
    let header = map.descendants().find(is_header)?;
    let message_type = codes(children(header, &["element"]).next()?).pop()?;
    let mut writer = MapWriter {
        dictionary,
        structure: String::new(),
        definitions: String::new(),
        tag_counts: HashMap::new(),
    };
    writer.write_members(members_of(header.parent()?), 0, Requirements::AsStated);
    Some(format!(
        "standard = \"x12\"\ntype = {}\nversions = {}\n{}{}",
        string(message_type),
        list(versions.iter().copied()),
        toml_text::structure(&writer.structure),
        writer.definitions,
    ))
}

/// The segments and loops directly in a loop. A segment has none.
fn members_of<'a, 'b>(node: Node<'a, 'b>) -> Vec<Node<'a, 'b>> {
    children(node, &["loop", "segment"]).collect()
}

/// Whether the members of a loop can be required.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Requirements {
    AsStated,
    /// They stand in an optional wrapper, which has no segment of its own to show that it has begun.
    Waived,
}

struct MapWriter<'a> {
    dictionary: &'a Dictionary<'a>,
    structure: String,
    definitions: String,
    /// How many definitions each tag has so far.
    tag_counts: HashMap<String, usize>,
}

impl MapWriter<'_> {
    fn write_members(
        &mut self,
        members: Vec<Node<'_, '_>>,
        loop_depth: usize,
        requirements: Requirements,
    ) {
        let mut depth = loop_depth;
        for node in members {
            let id = property(node, "xid");
            if node.has_tag_name("segment") && matches!(id, "ST" | "SE") {
                continue;
            }
            let mut inner = members_of(node);
            let is_required =
                requirements == Requirements::AsStated && property(node, "usage") == "R";
            // A wrapper only groups other loops, so its members stand in its place.
            let is_wrapper = property(node, "type") == "wrapper"
                || inner.first().is_some_and(|first| first.has_tag_name("loop"));
            if is_wrapper {
                let requirements =
                    if is_required { Requirements::AsStated } else { Requirements::Waived };
                self.write_members(inner, depth, requirements);
                continue;
            }

            let usage = if is_required {
                "required"
            } else if property(node, "usage") == "N" {
                "unused"
            } else {
                "optional"
            };
            let indent = "  ".repeat(depth);
            let is_loop = !inner.is_empty();
            if is_loop {
                let key = self.define(inner.remove(0));
                let max = max_count(property(node, "repeat"));
                let name = id.replace(' ', "_");
                self.structure += &format!("{indent}{key} {usage} {max} loop={name}\n");
                self.write_members(inner, depth + 1, Requirements::AsStated);
            } else {
                let key = self.define(node);
                let max = max_count(property(node, "max_use"));
                self.structure += &format!("{indent}{key} {usage} {max}\n");
            }
            // What stands between LS and LE nests under the LS.
            match id {
                "LS" if !is_loop => depth += 1,
                "LE" => depth = loop_depth,
                _ => {}
            }
        }
    }

    /// Writes a segment's definition, and returns its key, such as `NM1.3`.
    fn define(&mut self, segment: Node<'_, '_>) -> String {
        let tag = property(segment, "xid");
        let count = self.tag_counts.entry(tag.into()).or_default();
        *count += 1;
        let key = format!("{tag}.{count}");
        self.definitions += &self.dictionary.definition(&key, segment);
        key
    }
}

/// Maps write `>1` where there is no bound.
fn max_count(written: &str) -> String {
    written.parse::<u32>().map_or("many".into(), |max| max.max(1).to_string())
}
