//! The path that `--each` names, and what stands on the way to it.

use recordmill_core::JsonBuffer;

/// Keys between dots or slashes. A key may hold either itself.
pub struct Path(String);

impl Path {
    pub fn new(written: Option<&str>) -> Self {
        let path = written.unwrap_or_default().replace("[*]", "").replace("[]", "");
        let rootless =
            path.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with('.'));
        Self(rootless.unwrap_or(&path).trim_matches(['.', '/']).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn ends_at(&self, offset: usize) -> bool {
        offset >= self.0.len()
    }

    /// The offset after `key`, if the path goes on with it at `offset`.
    pub fn after(&self, offset: usize, key: &str) -> Option<usize> {
        let rest = self.0[offset..].strip_prefix(key)?;
        (rest.is_empty() || rest.starts_with(['.', '/']))
            .then(|| self.0.len().min(offset + key.len() + 1))
    }

    /// The whole name of a member beside the path.
    pub fn name_of(&self, offset: usize, key: &str) -> String {
        format!("{}{key}", &self.0[..offset])
    }
}

/// A member that precedes the records under one of their ancestors.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Preceding {
    /// How many containers were open.
    pub depth: usize,
    pub key: String,
    /// With its ancestors' keys, for when an inner member has the same key.
    pub name: String,
    pub value: JsonBuffer,
}

pub fn envelope(members: &[Preceding]) -> JsonBuffer {
    let deepest: std::collections::HashMap<_, _> =
        members.iter().map(|one| (&one.key, one.depth)).collect();
    let mut out = JsonBuffer::default();
    out.byte(b'{');
    for member in members {
        if out.len() > 1 {
            out.byte(b',');
        }
        match deepest[&member.key] > member.depth {
            true if member.name == member.key => out.key(format!("$.{}", member.key).as_bytes()),
            true => out.key(member.name.as_bytes()),
            false => out.key(member.key.as_bytes()),
        }
        out.raw(member.value.as_bytes());
    }
    out.byte(b'}');
    out
}
