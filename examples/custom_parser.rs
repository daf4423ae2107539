//! A parser of one's own, for meter readings in blocks of `key: value` lines.
//!
//! Run it with `cargo run --example custom_parser`. The engine gathers the readings of each meter.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use recordmill::{Input, Parser, Profile, Reader, Records};

const READINGS: &str = "\
meter: M-17
kwh: 4012

meter: M-17
kwh: 4190

meter: M-18
kwh: 88
";

struct Blocks;

impl Parser for Blocks {
    fn parse(&self, input: &mut dyn BufRead, records: &mut Records<'_>) -> io::Result<()> {
        let (mut block, mut fault) = (BTreeMap::new(), None);
        for (index, line) in input.lines().chain([Ok(String::new())]).enumerate() {
            let line = line?;
            if let Some((key, value)) = line.split_once(':') {
                block.insert(key.trim().to_owned(), value.trim().to_owned());
            } else if !line.trim().is_empty() {
                fault = Some(format!("line {} has no colon", index + 1));
            } else if let Some(why) = fault.take() {
                block.clear();
                records.reject(&why)?;
            } else if !block.is_empty() {
                records.push(&std::mem::take(&mut block))?;
            }
        }
        Ok(())
    }
}

fn main() -> Result<(), recordmill::Error> {
    let profile = Profile::new().parser(Blocks).new_record_on(["meter"]);
    let mut reader = Reader::new([Input::bytes("readings", READINGS)], &profile)?;
    reader.on_diagnostic(|diagnostic| eprintln!("{diagnostic}"));
    reader.write_to(io::stdout())
}
