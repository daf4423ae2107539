//! The names of output files, such as `out/{input}-{index}.json`.

use std::path::{self, Path, PathBuf};

use crate::disk::without_parent_steps;
use crate::error::JobProfileError;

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
        let first_placeholder = template.find('{').unwrap_or(template.len());
        let folder_len = template[..first_placeholder].rfind('/').map_or(0, |slash| slash + 1);
        let (fixed_folder, mut rest) = template.split_at(folder_len);
        // The `.` keeps the path from being empty, which `absolute` refuses.
        let folder = path::absolute(base.join(fixed_folder).join("."))
            .map_err(JobProfileError::OutputFolder)?;
        if rest.is_empty() || rest.ends_with('/') {
            return Err(JobProfileError::FolderAsFileName { template: template.into() });
        }
        let folder_with_separator = folder.join("");
        let mut parts = vec![NamePart::Text(folder_with_separator.to_string_lossy().into())];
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
        Ok(Self { parts, folder })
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

    /// Fills in the placeholders, and returns an absolute path.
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
