//! What a JSON column needs to know of a value.

use serde_json::value::RawValue;

/// Whether `text` holds an object, a list or a string. Text such as `12` could mean itself.
pub fn is_document(text: &str) -> bool {
    text.trim_ascii_start().starts_with(['{', '[', '"'])
        && serde_json::from_str::<&RawValue>(text).is_ok()
}

/// Finds a key that stands twice in one object of `json`, which must be valid.
pub fn repeated_key(json: &str) -> Option<String> {
    let mut open_objects: Vec<Vec<&str>> = Vec::new();
    let mut last_string = "";
    let mut bytes = json.bytes().enumerate();
    while let Some((start, byte)) = bytes.next() {
        match byte {
            b'"' => {
                while let Some((end, byte)) = bytes.next() {
                    if byte == b'\\' {
                        bytes.next();
                    } else if byte == b'"' {
                        last_string = &json[start..=end];
                        break;
                    }
                }
            }
            b'{' => open_objects.push(Vec::new()),
            b':' => open_objects.last_mut()?.push(last_string),
            b'}' => {
                if let Some(key) = first_repeated(open_objects.pop()?) {
                    return Some(key);
                }
            }
            _ => {}
        }
    }
    None
}

/// Takes keys with their quotes and escapes.
fn first_repeated(mut keys: Vec<&str>) -> Option<String> {
    if keys.iter().any(|key| key.contains('\\')) {
        let mut decoded: Vec<String> =
            keys.iter().filter_map(|key| serde_json::from_str(key).ok()).collect();
        decoded.sort_unstable();
        let pair = decoded.windows(2).find(|pair| pair[0] == pair[1])?;
        return Some(format!("{:?}", pair[0]));
    }
    keys.sort_unstable();
    keys.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0].into())
}
