//! Imports a UN/EDIFACT directory. Its columns move between releases, so lines are read by their tokens.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::{self, Cursor, Read};
use std::path::Path;

use recordmill_core::Charset;
use regex::Regex;

use super::{Imported, ImportedSchema, list, quoted, table};

/// Several times any published directory.
const LARGEST: u64 = 200 << 20;

const UNS: &str = "\n[segments.UNS]\nname = \"Section control\"\n01 = { element = \"0081\", name = \"Section identification\", required = true, format = \"a1\", codes = [\"D\", \"S\"] }\n";

fn regex(pattern: &str) -> io::Result<Regex> {
    Regex::new(pattern).map_err(io::Error::other)
}

pub(super) fn import(path: &Path) -> io::Result<Imported> {
    let (mut files, mut left) = (BTreeMap::new(), LARGEST);
    unpack(std::fs::read(path)?, 0, &mut left, &mut files)?;
    let all = |pattern: &str| {
        regex(pattern).map(|name| {
            files
                .iter()
                .filter(|(own, _)| name.is_match(own))
                .map(|(_, text)| text.as_str())
                .collect::<Vec<_>>()
                .join("\n")
        })
    };
    let segments = all(r"^(ED|TR)SD\.")?;
    if segments.is_empty() {
        return Err(io::Error::other("it has no segment directory, EDSD or TRSD"));
    }
    let definitions = format!(
        "standard = \"edifact\"\n{UNS}{}",
        definitions(&segments, &codes(&all(r"^UNCL(-\d)?\.")?)?)?
    );
    let (mut imported, name) = (Imported::default(), regex(r"^([A-Z]{6})_([DS])\.(\d\d[A-Z])$")?);
    for (found, text) in files.iter().filter_map(|(own, text)| Some((name.captures(own)?, text))) {
        // Some releases keep interactive messages among the others.
        if text.contains(" UIH ") && !text.contains(" UNH ") {
            continue;
        }
        let (kind, version) = (&found[1], format!("{}.{}", &found[2], &found[3]));
        if imported.files.is_empty() {
            imported
                .files
                .push(ImportedSchema { name: version.clone(), text: definitions.clone() });
        }
        let head = format!(
            "extends = \"{}.toml\"\ntype = \"{kind}\"\nversions = [\"{version}\"]\n",
            imported.files[0].name
        );
        match structure(text)? {
            Ok(lines) => imported.files.push(ImportedSchema {
                name: format!("{kind}-{version}"),
                text: format!("{head}\nstructure = '''\n{lines}'''\n"),
            }),
            Err(why) => imported.left_out.push(format!("{kind}: {why}")),
        }
    }
    Ok(imported)
}

/// Takes the files of the zip and of those in it, by their names in upper case. Interactive messages are left out.
fn unpack(
    bytes: Vec<u8>,
    depth: usize,
    left: &mut u64,
    files: &mut BTreeMap<String, String>,
) -> io::Result<()> {
    let (mut archive, charset) = (
        zip::ZipArchive::new(Cursor::new(bytes))?,
        Charset::for_label("cp437").unwrap_or(Charset::Latin1),
    );
    for index in 0..archive.len() {
        let (mut file, mut bytes) = (archive.by_index(index)?, Vec::new());
        let path = String::from_utf8_lossy(file.name_raw()).to_uppercase();
        if path.split(['/', '.']).any(|part| part == "IDMD") {
            continue;
        }
        *left = left
            .checked_sub(file.by_ref().take(*left + 1).read_to_end(&mut bytes)? as u64)
            .ok_or_else(|| io::Error::other("it is far too large for a directory"))?;
        if bytes.starts_with(b"PK\x03\x04") && depth < 3 {
            unpack(bytes, depth + 1, left, files)?;
        } else {
            files.insert(
                path.rsplit(['/', '\\']).next().unwrap_or_default().into(),
                charset.decode(&bytes).0.replace('\r', ""),
            );
        }
    }
    Ok(())
}

/// The entries of a file stand between rules.
fn entries(text: &str) -> io::Result<Vec<&str>> {
    Ok(regex(r"(?m)^\s*[-─]{40,}\s*$")?.split(text).collect())
}

fn codes(text: &str) -> io::Result<BTreeMap<String, Vec<String>>> {
    let (head, code, mut lists) = (
        regex(r"(?m)^[ +*#|X-]{0,8}(\d{4}) +\S")?,
        regex(r"^(?:[+*#|X-]{1,3} )? *([A-Z0-9]{1,8}) +\S")?,
        BTreeMap::new(),
    );
    let indent = |line: &str| line.chars().take_while(|c| " +*#|".contains(*c)).count();
    for entry in entries(text)? {
        let (Some(id), Some((_, rest))) = (head.captures(entry), entry.split_once("Repr:")) else {
            continue;
        };
        let lines: Vec<_> = rest.lines().skip(1).filter(|line| !line.trim().is_empty()).collect();
        // A code has its description under it, further in than any note's text.
        let is_described =
            |at: usize| lines.iter().skip(at + 1).take(4).any(|line| indent(line) >= 11);
        let found = lines.iter().enumerate().filter_map(|(at, line)| {
            code.captures(line)?.get(1).filter(|code| code.start() < 10 && is_described(at))
        });
        lists
            .entry(id[1].into())
            .or_insert_with(Vec::new)
            .extend(found.map(|code| code.as_str().to_owned()));
    }
    Ok(lists)
}

fn sentence(name: &str) -> String {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    if name.chars().any(char::is_lowercase) {
        name
    } else {
        name.chars().take(1).chain(name.to_lowercase().chars().skip(1)).collect()
    }
}

fn definitions(text: &str, codes: &BTreeMap<String, Vec<String>>) -> io::Result<String> {
    let head = regex(r"(?m)^[ +*#|X-]{0,8} ([A-Z]{3}) +(\S.*)\n(?:.*\n){0,3}.*Function")?;
    let line = regex(
        r"(?m)^(\d{3})?[ +*#|X-]{1,8}(C\d{3}|\d{4})( +)(\S(?:.*\n){0,2}?.*?) +([MC])(?: +(\d+))?(?: +((?:an|a|n)(?:\.\.)?\d+))?(?: +\d(?:,\d+)*)? *$",
    )?;
    let (mut out, mut elements) = (String::new(), BTreeMap::new());
    for entry in entries(text)? {
        let Some(head) = head.captures(entry).filter(|head| &head[1] != "UNS") else { continue };
        let _ = write!(out, "\n[segments.{}]\nname = {}\n", &head[1], quoted(&sentence(&head[2])));
        let lines: Vec<_> = line.captures_iter(entry).collect();
        let (has_positions, mut element, mut component) =
            (lines.iter().any(|found| found.get(1).is_some()), 0, 0);
        for (at, found) in lines.iter().enumerate() {
            let (id, is_element) = (
                &found[2],
                if has_positions { found.get(1).is_some() } else { found[3].len() < 2 },
            );
            (element, component) =
                if is_element { (element + 1, 0) } else { (element, component + 1) };
            let is_dated = id == "2380"
                && !is_element
                && lines.get(at + 1).is_some_and(|next| &next[2] == "2379");
            let repeats = found
                .get(6)
                .map(|repeats| repeats.as_str())
                .filter(|&repeats| repeats != "1")
                .unwrap_or_default();
            out += &table(
                &if is_element {
                    format!("{element:02}")
                } else {
                    format!("{element:02}_{component}")
                },
                &[
                    ("element", quoted(id)),
                    ("required", (&found[5] == "M").to_string()),
                    ("repeats", repeats.into()),
                    (
                        "dated_by",
                        if is_dated {
                            format!("\"{element:02}_{}\"", component + 1)
                        } else {
                            String::new()
                        },
                    ),
                ],
            );
            elements.entry(id.to_owned()).or_insert_with(|| {
                (sentence(&found[4]), found.get(7).map_or("", |format| format.as_str()).to_owned())
            });
        }
    }
    out += "\n[elements]\n";
    for (id, (name, format)) in elements {
        out += &table(
            &id,
            &[
                ("name", quoted(&name)),
                ("format", quoted(&format)),
                ("codes", list(codes.get(&id).into_iter().flatten().map(String::as_str))),
            ],
        );
    }
    Ok(out)
}

/// At the right edge of the segment table, each corner closes a group.
fn structure(text: &str) -> io::Result<Result<String, String>> {
    let Some(start) = regex(r"(?im)^.{0,12}(segment table\s*$|TAG +NAME)")?.find_iter(text).last()
    else {
        return Ok(Err("it has no segment table".into()));
    };
    let (group, tag) = (
        regex(r"(?i)segment group +(\d+)")?,
        regex(r"^(?:\d{4,5})?[ +*#|X-]{0,9}\b([A-Z]{3}) +\S")?,
    );
    let status = regex(r"[ ─-]([MC]) +(\d+)([ ─┐┘┴│┤|+-]*)$")?;
    let (mut out, mut depth, mut opening, mut pending) = (String::new(), 0usize, None, None);
    for line in text[start.end()..].lines().map(str::trim_end) {
        let label = group.captures(line).map(|group| format!("loop=SG{}", &group[1]));
        if label.is_none()
            && let Some(found) = tag.captures(line)
        {
            pending = Some(found[1].to_owned());
        }
        let Some(status) = status.captures(line) else { continue };
        let words =
            format!("{} {}", if &status[1] == "M" { "required" } else { "optional" }, &status[2]);
        if let Some(label) = label {
            opening = Some(format!("{words} {label}"));
            continue;
        }
        let Some(tag) = pending.take() else { continue };
        if tag == "UNT" {
            return Ok(if depth == 0 { Ok(out) } else { Err("its groups do not close".into()) });
        }
        if tag != "UNH" {
            let _ =
                writeln!(out, "{}{tag} {}", "  ".repeat(depth), opening.as_ref().unwrap_or(&words));
        }
        depth += usize::from(opening.take().is_some());
        let Some(left) = depth.checked_sub(status[3].matches(['+', '┘', '┴']).count()) else {
            return Ok(Err("more groups close than were opened".into()));
        };
        depth = left;
    }
    Ok(Err("its segment table has no UNT".into()))
}
