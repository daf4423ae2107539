//! A JSON record's envelope: the members of its ancestors that stand before it.

use std::collections::HashMap;

use recordmill_core::JsonBuffer;
use serde::{Deserialize, Serialize};

/// A member that precedes the records in one of their ancestors.
#[derive(Serialize, Deserialize)]
pub struct PrecedingMember {
    /// How many containers were open.
    pub depth: usize,
    pub key: String,
    /// The key with its ancestors' keys before it.
    pub name: String,
    pub value: JsonBuffer,
}

/// The members as one object. Where a key repeats, the innermost member keeps it, and the others
/// get their full names.
pub fn envelope_object(members: &[PrecedingMember]) -> JsonBuffer {
    let deepest: HashMap<_, _> = members.iter().map(|member| (&member.key, member.depth)).collect();
    let mut out = JsonBuffer::default();
    out.byte(b'{');
    for (index, member) in members.iter().enumerate() {
        if index > 0 {
            out.byte(b',');
        }
        if deepest[&member.key] <= member.depth {
            out.key(member.key.as_bytes());
        } else if member.name == member.key {
            out.key(format!("$.{}", member.key).as_bytes());
        } else {
            out.key(member.name.as_bytes());
        }
        out.raw(member.value.as_bytes());
    }
    out.byte(b'}');
    out
}
