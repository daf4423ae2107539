//! The hashes that name inputs, profiles and deliveries: XXH3 with 128 bits, in hexadecimal.
//!
//! Journals store these values, and partners see them as idempotency keys. They never change.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3Default;

const READ_BUFFER_BYTES: usize = 128 << 10;

/// Hashes each part after its length, so that `["ab", "c"]` differs from `["a", "bc"]`.
pub fn hash_parts<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Xxh3Default::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    to_hex(&hasher)
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Xxh3Default::new();
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    loop {
        let len = file.read(&mut buffer)?;
        if len == 0 {
            return Ok(to_hex(&hasher));
        }
        hasher.update(&buffer[..len]);
    }
}

fn to_hex(hasher: &Xxh3Default) -> String {
    format!("{:032x}", hasher.digest128())
}
