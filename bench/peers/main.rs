//! `peer NAME FILE` writes the records of a generated input as recordmill does. It checks nothing.

mod edi;
mod xml;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

type Outcome = Result<(), Box<dyn std::error::Error>>;
type Out = BufWriter<io::StdoutLock<'static>>;

fn main() -> Outcome {
    let [_, name, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a peer's name and a file".into());
    };
    let (mut out, input) = (
        BufWriter::with_capacity(1 << 18, io::stdout().lock()),
        BufReader::with_capacity(1 << 18, File::open(path)?),
    );
    match name.as_str() {
        "edifact-parser" => edi::edifact(&std::fs::read(path)?, &mut out)?,
        "x12-stream-parser" => edi::x12(&std::fs::read(path)?, &mut out)?,
        "quick-xml" => xml::records(input, &mut out)?,
        "csv" => table(input, &mut out)?,
        "std" => idoc(input, &mut out)?,
        "serde_json" => {
            for value in serde_json::Deserializer::from_str(&std::fs::read_to_string(path)?)
                .into_iter::<&serde_json::value::RawValue>()
            {
                out.write_all(value?.get().as_bytes())?;
                out.write_all(b"\n")?;
            }
        }
        _ => return Err("no peer has this name".into()),
    }
    Ok(out.flush()?)
}

fn string(before: &[u8], text: &str, out: &mut impl Write) -> Outcome {
    out.write_all(before)?;
    Ok(serde_json::to_writer(out, text)?)
}

fn table(input: impl BufRead, out: &mut Out) -> Outcome {
    let (mut reader, mut row) = (csv::Reader::from_reader(input), csv::StringRecord::new());
    let keys: Vec<_> = reader
        .headers()?
        .iter()
        .enumerate()
        .map(|(at, name)| format!("{}{name:?}:", if at == 0 { '{' } else { ',' }))
        .collect();
    while reader.read_record(&mut row)? {
        keys.iter().zip(&row).try_for_each(|(key, cell)| string(key.as_bytes(), cell, out))?;
        out.write_all(b"}\n")?;
    }
    Ok(())
}

/// Each IDoc has one segment at its top, and at least one under that.
fn idoc(mut input: impl BufRead, out: &mut Out) -> Outcome {
    const CONTROL: [(&str, usize); 12] = [
        ("TABNAM", 10),
        ("MANDT", 3),
        ("DOCNUM", 16),
        ("DOCREL", 4),
        ("STATUS", 2),
        ("DIRECT", 1),
        ("OUTMOD", 1),
        ("EXPRSS", 1),
        ("TEST", 1),
        ("IDOCTYP", 30),
        ("CIMTYP", 30),
        ("MESTYP", 30),
    ];
    let (mut line, mut closing, mut before) = (String::new(), "", "");
    while input.read_line(&mut line)? > 0 {
        if line.starts_with("EDI_DC40") {
            out.write_all(std::mem::replace(&mut closing, "}]}]}\n").as_bytes())?;
            string(b"{\"type\":", line[39..69].trim_end(), out)?;
            let (mut rest, mut opening) = (line.as_str(), ",\"envelope\":{");
            for (name, width) in CONTROL {
                let value;
                (value, rest) = rest.split_at(width.min(rest.len()));
                if !value.trim_end().is_empty() {
                    string(std::mem::replace(&mut opening, ",").as_bytes(), name, out)?;
                    string(b":", value.trim_end(), out)?;
                }
            }
            before = "},\"segments\":[{\"tag\":";
        } else {
            string(before.as_bytes(), line[..30].trim_end(), out)?;
            string(b",\"data\":", line[63..].trim_end(), out)?;
            before = if &line[61..63] == "02" { ",\"segments\":[{\"tag\":" } else { "},{\"tag\":" };
        }
        line.clear();
    }
    Ok(out.write_all(closing.as_bytes())?)
}
