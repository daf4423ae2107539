//! Finds the keys of XML or JSON records that hold lists.

use std::collections::BTreeSet;

use serde_json::Value;

#[derive(Default)]
pub struct ArrayKeys {
    /// The keys that hold a list somewhere.
    pub lists: BTreeSet<String>,
    /// The keys that hold one value somewhere.
    singles: BTreeSet<String>,
}

impl ArrayKeys {
    pub fn add_record(&mut self, json: &str) {
        if let Ok(value) = serde_json::from_str(json) {
            self.add(&value);
        }
    }

    /// The keys that hold a list in one place, and one value in another.
    pub fn mixed(&self) -> Vec<String> {
        self.lists.intersection(&self.singles).cloned().collect()
    }

    fn add(&mut self, value: &Value) {
        for item in value.as_array().into_iter().flatten() {
            self.add(item);
        }
        for (key, member) in value.as_object().into_iter().flatten() {
            let keys = if member.is_array() { &mut self.lists } else { &mut self.singles };
            if !member.is_null() && !keys.contains(key) {
                keys.insert(key.clone());
            }
            self.add(member);
        }
    }
}
