//! The names of output files.

use std::path::{Path, PathBuf};

enum Part {
    Text(String),
    Input,
    Index,
    Field(usize),
}

pub struct Template {
    parts: Vec<Part>,
    /// All its files lie in or below this.
    pub folder: PathBuf,
}

impl Template {
    /// Adds the fields that it names to `fields`.
    pub fn new(text: &str, folder: &Path, fields: &mut Vec<String>) -> Result<Self, String> {
        let (fixed, mut rest) = text.split_at(
            text[..text.find('{').unwrap_or(text.len())].rfind('/').map_or(0, |at| at + 1),
        );
        let folder =
            std::path::absolute(folder.join(fixed).join(".")).map_err(|cause| cause.to_string())?;
        let mut parts = vec![Part::Text(folder.join("").to_string_lossy().into())];
        if rest.is_empty() || rest.ends_with('/') {
            return Err(format!("`{text}` names a folder, and no file"));
        }
        while let Some((before, after)) = rest.split_once('{') {
            let name;
            (name, rest) = after
                .split_once('}')
                .ok_or_else(|| format!("a `{{` in `{text}` is never closed"))?;
            parts.extend([
                Part::Text(before.into()),
                match name {
                    "input" => Part::Input,
                    "index" => Part::Index,
                    _ => Part::Field(fields.iter().position(|known| known == name).unwrap_or_else(
                        || {
                            fields.push(name.into());
                            fields.len() - 1
                        },
                    )),
                },
            ]);
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self { parts, folder })
    }

    /// Whether it differs between the deliveries of one input.
    pub fn varies(&self) -> bool {
        self.has_fields() || self.parts.iter().any(|part| matches!(part, Part::Index))
    }

    pub fn has_fields(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Field(_)))
    }

    pub fn name(&self, input: &str, index: &str, fields: &[String]) -> String {
        let stem = || {
            Path::new(input.strip_suffix(".gz").unwrap_or(input))
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
        };
        let part = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Input => harmless(&stem()),
            Part::Index => index.into(),
            Part::Field(at) => harmless(fields.get(*at).map_or("", |value| value.trim())),
        };
        self.parts.iter().map(part).collect()
    }
}

/// A value can neither leave the folder, nor hide its file, nor pass for a flag.
fn harmless(value: &str) -> String {
    let is_harmful = |at: usize, c: char| {
        c.is_control() || "/\\:*?\"<>|".contains(c) || at == 0 && ".-".contains(c)
    };
    let text: String =
        value.char_indices().map(|(at, c)| if is_harmful(at, c) { '_' } else { c }).collect();
    if text.is_empty() { "_".into() } else { text }
}
