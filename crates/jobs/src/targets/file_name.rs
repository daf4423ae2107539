//! The names of output files, such as `out/{input}-{index}.json`.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};

use recordmill_core::quoted;

use crate::disk::without_parent_steps;
use crate::error::{JobError, JobProfileError, JobResult};

enum NamePart {
    Text(String),
    /// `{input}`: the input's name, without its folder and extension.
    Input,
    /// `{index}`: the number of the record, chunk or run.
    Index,
    /// Any other placeholder, by its position among the fields of all file names.
    Field(usize),
}

pub struct FileNameTemplate {
    parts: Vec<NamePart>,
    /// An absolute path. All files of the template lie in or below it.
    pub folder: PathBuf,
}

impl FileNameTemplate {
    /// Reads a template whose path counts from `base`, and adds the fields that it names to
    /// `fields`.
    pub fn parse(
        template: &str,
        base: &Path,
        fields: &mut Vec<String>,
    ) -> Result<Self, JobProfileError> {
        let (fixed_folder, _) = split_fixed_folder(template);
        // The `.` keeps the path from being empty, which `absolute` refuses.
        let folder = path::absolute(base.join(fixed_folder).join("."))
            .map_err(JobProfileError::OutputFolder)?;
        let mut parsed = Self::parse_name(template, fields)?;
        parsed.parts[0] = NamePart::Text(folder.join("").to_string_lossy().into());
        Ok(Self { folder, ..parsed })
    }

    /// The same for the names of remote files. They count from the template's fixed folder, which is left out.
    pub fn parse_name(template: &str, fields: &mut Vec<String>) -> Result<Self, JobProfileError> {
        let (_, mut rest) = split_fixed_folder(template);
        if rest.is_empty() || rest.ends_with('/') {
            return Err(JobProfileError::FolderAsFileName { template: template.into() });
        }
        let mut parts = vec![NamePart::Text(String::new())];
        while let Some((text, placeholder)) = rest.split_once('{') {
            let Some((name, after)) = placeholder.split_once('}') else {
                return Err(JobProfileError::UnclosedPlaceholder { template: template.into() });
            };
            parts.push(NamePart::Text(text.into()));
            parts.push(match name {
                "input" => NamePart::Input,
                "index" => NamePart::Index,
                _ => NamePart::Field(find_or_add(fields, name)),
            });
            rest = after;
        }
        parts.push(NamePart::Text(rest.into()));
        Ok(Self { parts, folder: PathBuf::new() })
    }

    /// Spells the folder as the profiles of other routes would, since the journal knows a file by its path.
    pub fn resolve_folder(&mut self) -> Result<(), JobProfileError> {
        self.folder = without_parent_steps(&self.folder).map_err(JobProfileError::OutputFolder)?;
        self.parts[0] = NamePart::Text(self.folder.join("").to_string_lossy().into());
        Ok(())
    }

    /// Whether the name can differ between the deliveries of one input.
    pub fn varies_within_run(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, NamePart::Index | NamePart::Field(_)))
    }

    pub fn has_input(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, NamePart::Input))
    }

    pub fn has_fields(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, NamePart::Field(_)))
    }

    /// The values of the template's own fields, among those of all file names.
    pub fn own_values<'a>(&self, fields: &'a [String]) -> Vec<&'a str> {
        let value_of = |part: &NamePart| match part {
            NamePart::Field(position) => fields.get(*position).map(|value| value.trim()),
            _ => None,
        };
        self.parts.iter().filter_map(value_of).collect()
    }

    /// Fills in the placeholders.
    pub fn render(&self, input: &str, index: &str, fields: &[String]) -> String {
        let mut path = String::new();
        for part in &self.parts {
            match part {
                NamePart::Text(text) => path.push_str(text),
                NamePart::Input => {
                    let uncompressed = Path::new(input.strip_suffix(".gz").unwrap_or(input));
                    let stem = uncompressed.file_stem().unwrap_or_default();
                    push_sanitized(&mut path, &stem.to_string_lossy());
                }
                NamePart::Index => path.push_str(index),
                NamePart::Field(position) => {
                    push_sanitized(
                        &mut path,
                        fields.get(*position).map_or("", |value| value.trim()),
                    );
                }
            }
        }
        path
    }
}

/// The field values behind the file names of one run, by path.
#[derive(Default)]
pub struct ValuesByPath(HashMap<String, Vec<String>>);

impl ValuesByPath {
    /// Further names are not remembered, so that memory stays bounded.
    const MAX_NAMES: usize = 10_000;

    /// Fails if other values have had this path, as `A/1` and `A_1` both have `A_1`.
    pub fn check(&mut self, path: &str, values: Vec<&str>) -> JobResult<()> {
        let Self(values_by_path) = self;
        match values_by_path.get(path) {
            Some(earlier) if *earlier != values => Err(JobError::MergedFileName {
                path: path.into(),
                first: quoted(earlier.join(", ")),
                second: quoted(values.join(", ")),
            }),
            None if values_by_path.len() < Self::MAX_NAMES => {
                values_by_path.insert(path.into(), values.into_iter().map(String::from).collect());
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Divides a template after the last slash that comes before any placeholder.
pub fn split_fixed_folder(template: &str) -> (&str, &str) {
    let first_placeholder = template.find('{').unwrap_or(template.len());
    template.split_at(template[..first_placeholder].rfind('/').map_or(0, |slash| slash + 1))
}

/// Turns `a.json` into `a.replay-7.json`. Returns `None` if the path has that mark already.
pub fn replay_path(path: &str, replay_id: u64) -> Option<String> {
    let mark = format!("replay-{replay_id}");
    let path = Path::new(path);
    let ends_in_mark = |name: &Path| name.extension().is_some_and(|ending| *ending == *mark);
    if ends_in_mark(path) || ends_in_mark(&path.with_extension("")) {
        return None;
    }
    let extension = path.extension().unwrap_or_default().display();
    let marked = path.with_extension(format!("{mark}.{extension}"));
    Some(marked.to_string_lossy().trim_end_matches('.').into())
}

fn find_or_add(fields: &mut Vec<String>, name: &str) -> usize {
    if let Some(position) = fields.iter().position(|field| field == name) {
        return position;
    }
    fields.push(name.into());
    fields.len() - 1
}

/// Adds a value so that it can neither leave the folder, nor hide its file, nor pass for a flag.
fn push_sanitized(path: &mut String, value: &str) {
    if value.is_empty() {
        path.push('_');
    }
    for (offset, character) in value.char_indices() {
        let is_harmful = character.is_control()
            || "/\\:*?\"<>|".contains(character)
            || offset == 0 && ".-".contains(character);
        path.push(if is_harmful { '_' } else { character });
    }
}
