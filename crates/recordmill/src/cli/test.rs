//! `recordmill test`.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{fs, io};

use recordmill_core::{JsonCursor, JsonKind, JsonToken, counted};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::arguments::Test;
use super::destination::Destination;
use super::run::Failure;
use super::terminal::harmless;
use recordmill_engine::{Input, Profile, Reader};
use recordmill_settings::Form;

/// How many differences of one file are shown.
const SHOWN: usize = 20;

/// Says whether all results are as expected.
pub fn run(test: &Test) -> Result<bool, Failure> {
    let (mut folders, mut text, mut count, mut failed) =
        (vec![test.dir.clone()], String::new(), 0, 0);
    while let Some(folder) = folders.pop() {
        let (profile, inputs) = (folder.join("profile.toml"), folder.join("inputs"));
        if !profile.is_file() || !inputs.is_dir() {
            folders.extend(
                entries(&folder)?
                    .into_iter()
                    .filter(|entry| entry.is_dir() && !entry.is_symlink())
                    .rev(),
            );
            continue;
        }
        for input in entries(&inputs)? {
            let differences = check(&profile, &input, &folder.join("expected"), test.update)?;
            let verdict = match (differences.is_empty(), test.update) {
                (true, _) => "ok",
                (false, true) => "updated",
                (false, false) => "FAILED",
            };
            let _ = writeln!(text, "{verdict:<8}{}", input.display());
            differences
                .iter()
                .take(SHOWN)
                .for_each(|line| _ = writeln!(text, "    {}", harmless(line)));
            text.extend(
                (differences.len() > SHOWN)
                    .then(|| format!("    … and {} more\n", differences.len() - SHOWN)),
            );
            (count, failed) = (count + 1, failed + u64::from(verdict == "FAILED"));
        }
    }
    if count == 0 {
        return Err(Failure::Usage(format!(
            "no folder in {} has a profile.toml with files in `inputs` beside it",
            test.dir.display()
        )));
    }
    let _ = writeln!(
        text,
        "{}, {failed} failed{}",
        counted(count, "sample"),
        if failed > 0 { "; --update accepts the new results" } else { "" }
    );
    Destination::stdout().write_with(|out| out.write_all(text.as_bytes())).map(|()| failed == 0)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let listed = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    let mut paths = listed
        .map_err(|cause| Failure::Usage(format!("cannot read {}: {cause}", folder.display())))?;
    paths.retain(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
    paths.sort();
    Ok(paths)
}

fn check(
    profile: &Path,
    input: &Path,
    expected: &Path,
    update: bool,
) -> Result<Vec<String>, Failure> {
    // Control numbers begin at 1 and the clock stands still, so that results repeat.
    let state =
        tempfile::tempdir().map_err(|cause| Failure::writing(&std::env::temp_dir(), &cause))?;
    let mut profile = Profile::load(profile)?.state(state.path());
    profile.now = "2000-01-01T00:00:00Z".parse().ok();
    let form = profile.settings.write.to.filter(|form| form.can_grow()).unwrap_or_default();
    let (mut reader, mut output) =
        (Reader::new([Input::file(input)], &profile.clone().to(form))?, Vec::new());
    reader.write_to(&mut output)?;
    let faults: String = reader
        .report()
        .diagnostics
        .iter()
        .map(|one| format!("{} {}, line {}\n", one.severity, one.code, one.line))
        .collect();
    let name = input.file_name().unwrap_or_default().display();
    let mut differences = Vec::new();
    for (extension, found, is_needed) in
        [(form.to_string(), &output[..], true), ("faults".into(), faults.as_bytes(), false)]
    {
        let path = expected.join(format!("{name}.{extension}"));
        match fs::read(&path) {
            Ok(wanted) if wanted == found => continue,
            Err(_) if !is_needed && found.is_empty() => continue,
            Err(_) if is_needed => differences.push(format!("{} is missing", path.display())),
            wanted => differences.extend(compare(
                &wanted.unwrap_or_default(),
                found,
                is_needed.then_some((form, &profile)),
            )),
        }
        if update {
            let written = if is_needed || !found.is_empty() {
                fs::create_dir_all(expected).and_then(|()| fs::write(&path, found))
            } else {
                fs::remove_file(&path)
            };
            written.map_err(|cause| Failure::writing(&path, &cause))?;
        }
    }
    Ok(differences)
}

/// By record and field where both can be read, and else by line.
fn compare(wanted: &[u8], found: &[u8], written: Option<(Form, &Profile)>) -> Vec<String> {
    let records = written
        .and_then(|(form, profile)| {
            Some((records(wanted, form, profile)?, records(found, form, profile)?))
        })
        .filter(|(a, b)| a != b);
    let lines = |text| {
        String::from_utf8_lossy(text).split_inclusive('\n').map(Into::into).collect::<Vec<String>>()
    };
    let (noun, (wanted, found)) =
        records.map_or_else(|| ("line", (lines(wanted), lines(found))), |both| ("record", both));
    let mut differences = Vec::new();
    for (_, old, new) in capture_diff_slices(Algorithm::Myers, &wanted, &found)
        .iter()
        .map(|change| change.as_tag_tuple())
        .filter(|change| change.0 != DiffTag::Equal)
    {
        for offset in 0..old.len().max(new.len()) {
            let (number, wanted, found) = (
                new.start + offset + 1,
                wanted[old.clone()].get(offset),
                found[new.clone()].get(offset),
            );
            match (wanted, found) {
                (Some(wanted), Some(found)) if noun == "record" => differences.extend(
                    by_field(wanted, found).map(|words| format!("record {number}, {words}")),
                ),
                (Some(wanted), Some(found)) => {
                    differences.push(format!("line {number}: expected {wanted:?}, got {found:?}"))
                }
                (Some(wanted), None) => differences.push(format!(
                    "{noun} {} is missing: {:.200}",
                    old.start + offset + 1,
                    wanted.trim_end()
                )),
                (None, found) => differences.extend(
                    found.map(|found| format!("{noun} {number} is new: {:.200}", found.trim_end())),
                ),
            }
        }
    }
    if differences.is_empty() {
        vec!["the fields are in another order, or the bytes differ".into()]
    } else {
        differences
    }
}

fn records(text: &[u8], form: Form, written: &Profile) -> Option<Vec<String>> {
    let write = &written.settings.write;
    let profile = match (form, &write.layout) {
        (Form::Csv | Form::Fixed, Some(layout)) => Profile::named(layout).ok()?,
        (Form::X12, _) => Profile::new().each("message"),
        (Form::Xml, _) => Profile::new().each(write.element.as_deref().unwrap_or("record")),
        (Form::Text | Form::Isf, _) => return None,
        _ => Profile::new(),
    };
    let (mut reader, mut lines) =
        (Reader::new([Input::bytes(format!("result.{form}"), text)], &profile).ok()?, Vec::new());
    reader.stream().write_lines(&mut lines).ok()?;
    reader
        .report()
        .succeeded()
        .then(|| String::from_utf8_lossy(&lines).lines().map(Into::into).collect())
}

fn by_field(wanted: &str, found: &str) -> impl Iterator<Item = String> {
    let mut fields = BTreeMap::<_, [Option<String>; 2]>::new();
    for (side, json) in [wanted, found].into_iter().enumerate() {
        let mut pull = JsonCursor::new(json.as_bytes());
        if let Some(token) = pull.value() {
            flatten(&mut pull, token, String::new(), &mut |path, value| {
                fields.entry(path).or_default()[side] = Some(value)
            });
        }
    }
    fields.into_iter().filter(|(_, [a, b])| a != b).map(|(path, values)| {
        let [wanted, found] = values.map(|value| value.unwrap_or_else(|| "nothing".into()));
        format!("{}: expected {wanted}, got {found}", path.trim_start_matches('.'))
    })
}

fn flatten(
    pull: &mut JsonCursor<'_>,
    token: JsonToken,
    path: String,
    take: &mut impl FnMut(String, String),
) {
    let text = String::from_utf8_lossy(pull.text(token)).into_owned();
    match token.kind {
        JsonKind::Text => take(path, format!("{text:?}")),
        JsonKind::Null => take(path, "null".into()),
        JsonKind::Number | JsonKind::Bool => take(path, text),
        JsonKind::Object => {
            while let Some((key, value)) = pull.member() {
                let path = format!("{path}.{}", String::from_utf8_lossy(pull.text(key)));
                flatten(pull, value, path, take);
            }
        }
        JsonKind::Array => {
            for index in 0.. {
                let Some(item) = pull.value() else { break };
                flatten(pull, item, format!("{path}[{index}]"), take);
            }
        }
    }
}
