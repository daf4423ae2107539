//! Imports pyx12's maps of the HIPAA guides.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::io;
use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};

use super::{Imported, ImportedSchema, list, quoted, table};

fn read(path: &Path) -> io::Result<String> {
    std::fs::read(path)
        .map(|bytes| String::from_utf8_lossy(&bytes).into())
        .map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))
}

fn parse(text: &str) -> io::Result<Document<'_>> {
    Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..Default::default() })
        .map_err(io::Error::other)
}

/// Some maps have as attributes what others have as children.
fn get<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    node.attribute(name)
        .or_else(|| node.children().find(|child| child.has_tag_name(name))?.text())
        .unwrap_or_default()
        .trim()
}

fn children<'a, 'b>(
    node: Node<'a, 'b>,
    names: &'static [&str],
) -> impl Iterator<Item = Node<'a, 'b>> {
    node.children().filter(|child| names.contains(&child.tag_name().name()))
}

fn codes<'a>(node: Node<'a, '_>) -> Vec<&'a str> {
    node.descendants()
        .filter(|code| code.has_tag_name("code"))
        .filter_map(|code| Some(code.text()?.trim()))
        .collect()
}

pub(super) fn import(source: &Path) -> io::Result<Imported> {
    let folder = if source.is_dir() {
        Some(source.join("map")).filter(|map| map.is_dir()).unwrap_or(source.into())
    } else {
        source.with_file_name("")
    };
    let texts = ["maps.xml", "dataele.xml", "codes.xml"]
        .map(|name| read(&folder.join(name)))
        .into_iter()
        .collect::<io::Result<Vec<_>>>()?;
    let [index, elements, lists] = [parse(&texts[0])?, parse(&texts[1])?, parse(&texts[2])?];
    let format = |element: Node<'_, '_>| {
        let kind = match get(element, "data_type") {
            "DT" => "date",
            "TM" => "time",
            "R" => "n",
            kind if kind.starts_with('N') => "i",
            _ => "an",
        };
        format!("{kind}{}..{}", get(element, "min_len"), get(element, "max_len"))
    };
    let formats = children(elements.root_element(), &["data_ele"])
        .map(|element| (get(element, "ele_num"), format(element)))
        .collect();
    let lists = children(lists.root_element(), &["codeset"])
        .map(|list| (get(list, "id"), codes(list)))
        .collect();
    let mut versions = BTreeMap::<&str, Vec<&str>>::new();
    index.descendants().filter(|map| map.has_tag_name("map")).for_each(|map| {
        versions.entry(map.text().unwrap_or_default().trim()).or_default().push(get(map, "vriic"))
    });
    let (mut imported, only) = (
        Imported::default(),
        source.file_name().and_then(|name| name.to_str()).filter(|_| !source.is_dir()),
    );
    if let Some(name) = only {
        versions = BTreeMap::from([(
            name,
            versions
                .remove(name)
                .or_else(|| versions.remove(name.replace(".v2", "").as_str()))
                .unwrap_or_default(),
        )]);
    }
    // The index names maps that were never published.
    for (name, versions) in versions.iter().filter(|(name, _)| {
        !name.contains(['/', '\\']) && (only.is_some() || folder.join(name).is_file())
    }) {
        let text = read(&folder.join(name))?;
        let map = match parse(&text) {
            Ok(map) => map,
            Err(cause) => {
                imported.left_out.push(format!("{name}: {cause}"));
                continue;
            }
        };
        let Some(header) = map
            .descendants()
            .find(|node| node.has_tag_name("segment") && get(*node, "xid") == "ST")
        else {
            continue;
        };
        let Some(kind) = children(header, &["element"]).next().and_then(|first| codes(first).pop())
        else {
            continue;
        };
        let mut writer = Writer {
            formats: &formats,
            lists: &lists,
            structure: String::new(),
            segments: String::new(),
            keys: HashMap::new(),
        };
        header.parent().into_iter().for_each(|message| writer.members(message, 0, true, 0));
        let head = format!(
            "standard = \"x12\"\ntype = {}\nversions = {}\n",
            quoted(kind),
            list(versions.iter().copied())
        );
        imported.files.push(ImportedSchema {
            name: name.trim_end_matches(".xml").into(),
            text: format!("{head}\nstructure = '''\n{}'''\n{}", writer.structure, writer.segments),
        });
    }
    Ok(imported)
}

struct Writer<'a> {
    formats: &'a HashMap<&'a str, String>,
    lists: &'a HashMap<&'a str, Vec<&'a str>>,
    structure: String,
    segments: String,
    keys: HashMap<String, usize>,
}

impl Writer<'_> {
    /// Writes what a loop holds, but for its first `skipped`. In a wrapper that is optional, nothing is required.
    fn members(
        &mut self,
        parent: Node<'_, '_>,
        mut depth: usize,
        may_require: bool,
        skipped: usize,
    ) {
        let own_depth = depth;
        for node in children(parent, &["loop", "segment"]).skip(skipped) {
            let (id, first) = (get(node, "xid"), children(node, &["loop", "segment"]).next());
            if node.has_tag_name("segment") && matches!(id, "ST" | "SE") {
                continue;
            }
            if get(node, "type") == "wrapper"
                || first.is_some_and(|first| first.has_tag_name("loop"))
            {
                self.members(node, depth, may_require && get(node, "usage") == "R", 0);
                continue;
            }
            let usage = match get(node, "usage") {
                "R" if may_require => "required",
                "N" => "unused",
                _ => "optional",
            };
            let max = get(node, if first.is_some() { "repeat" } else { "max_use" })
                .parse::<u32>()
                .map_or("many".into(), |max| max.max(1).to_string());
            let (key, label) = (
                self.segment(first.unwrap_or(node)),
                first.map(|_| format!(" loop={}", id.replace(' ', "_"))).unwrap_or_default(),
            );
            let _ = writeln!(self.structure, "{}{key} {usage} {max}{label}", "  ".repeat(depth));
            if first.is_some() {
                self.members(node, depth + 1, true, 1);
            }
            // What stands between LS and LE nests under the LS.
            depth = match id {
                "LS" if first.is_none() => depth + 1,
                "LE" => own_depth,
                _ => depth,
            };
        }
    }

    /// Writes the definition, and returns its key.
    fn segment(&mut self, segment: Node<'_, '_>) -> String {
        let (tag, mut lines, mut qualifiers) = (get(segment, "xid"), String::new(), Vec::new());
        let (members, number) =
            (children(segment, &["element", "composite"]).collect::<Vec<_>>(), |node| {
                get(node, "seq").parse::<usize>().unwrap_or(0)
            });
        for &member in &members {
            let own = format!("{:02}", number(member));
            let parts = children(member, &["element"])
                .map(|part| (format!("{own}_{}", number(part)), part));
            let fields: Vec<_> = [(own.clone(), member)].into_iter().chain(parts).collect();
            for (position, node) in &fields {
                let (id, is_element) = (get(*node, "data_ele"), node.has_tag_name("element"));
                let valid = children(*node, &["valid_codes"]).next();
                let own_codes = valid.map(codes).unwrap_or_default();
                let codes = [
                    &own_codes[..],
                    valid
                        .and_then(|valid| self.lists.get(get(valid, "external")))
                        .map_or(&[], Vec::as_slice),
                ]
                .concat();
                if !own_codes.is_empty() && get(*node, "usage") == "R" {
                    qualifiers.push(position.clone());
                }
                let siblings =
                    node.parent().into_iter().flat_map(|parent| children(parent, &["element"]));
                let format = siblings
                    .filter(|other| {
                        id == "1251"
                            && get(*other, "data_ele") == "1250"
                            && number(*other) < number(*node)
                    })
                    .last();
                let dated_by = format.map(|format| {
                    if *node == member {
                        format!("{:02}", number(format))
                    } else {
                        format!("{own}_{}", number(format))
                    }
                });
                let repeats = get(*node, "repeat")
                    .parse::<u32>()
                    .map(|repeats| repeats.to_string())
                    .unwrap_or_default();
                lines += &table(
                    position,
                    &[
                        ("element", quoted(id)),
                        ("name", quoted(get(*node, "name"))),
                        ("required", (get(*node, "usage") == "R").to_string()),
                        ("unused", (get(*node, "usage") == "N").to_string()),
                        ("repeats", repeats),
                        (
                            "format",
                            self.formats
                                .get(id)
                                .filter(|_| is_element)
                                .map(|format| quoted(format))
                                .unwrap_or_default(),
                        ),
                        ("codes", list(codes)),
                        ("pattern", quoted(get(*node, "regex"))),
                        ("dated_by", quoted(&dated_by.unwrap_or_default())),
                    ],
                );
            }
        }
        let wanted: &[&str] = match tag {
            "HL" => &["03"],
            "ENT" => &["02"],
            _ => &["01", "01_1"],
        };
        let qualifier = qualifiers
            .iter()
            .find(|position| wanted.contains(&position.as_str()))
            .map(|position| format!("qualifier = \"{position}\"\n"));
        let rules = list(
            children(segment, &["syntax"])
                .filter_map(|rule| Some(rule.text()?.trim()))
                .filter(|rule| rule.len() >= 5 && rule.len() % 2 == 1),
        );
        let count = self.keys.entry(tag.into()).or_default();
        *count += 1;
        let key = format!("{tag}.{count}");
        let _ = write!(
            self.segments,
            "\n[segments.{}]\nname = {}\n{}rules = {rules}\n{lines}",
            quoted(&key),
            quoted(get(segment, "name")),
            qualifier.unwrap_or_default()
        );
        key
    }
}
