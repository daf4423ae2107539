//! `recordmill convert`.

use std::io::{self, IsTerminal};

use crate::Output;

use super::arguments::{Convert, Form};
use super::destination::Destination;
use super::run::{Failure, Run};

/// Extensions that promise something other than JSON.
const OTHER_FORMS: [&str; 12] =
    ["csv", "tsv", "xml", "xlsx", "xls", "parquet", "edi", "edifact", "x12", "idoc", "gz", "zip"];

/// Says whether every record was delivered.
pub fn run(convert: &Convert) -> Result<bool, Failure> {
    let output = output_of(convert)?;
    if convert.output.is_some() && convert.output == convert.reading.report {
        return Err(Failure::Usage("--output and --report name the same file".into()));
    }
    let mut run = Run::new(
        &convert.reading,
        &convert.reading.profile()?,
        convert.output.is_none() && io::stdout().is_terminal(),
    )?;
    let mut destination = match &convert.output {
        Some(path) => Destination::create(path, &convert.reading.files)?,
        None => Destination::stdout(),
    };
    let terminal = run.terminal.clone();
    run.reader.on_diagnostic(terminal.diagnostic_printer());

    let mut written = run.reader.write_to(destination.writer(), output).map_err(Failure::from);
    // An input that could not be read at all must not replace an earlier result with nothing.
    let so_far = run.reader.report();
    if written.is_ok() && (so_far.records > 0 || !so_far.incomplete) {
        written = destination.commit();
    }
    let report = run.finish(written.is_err())?;
    written?;
    terminal.summarise(&report);
    Ok(report.succeeded())
}

fn output_of(convert: &Convert) -> Result<Output, Failure> {
    let extension = convert
        .output
        .as_ref()
        .and_then(|path| Some(path.extension()?.to_str()?.to_ascii_lowercase()));
    match (convert.to, extension.as_deref()) {
        (Some(Form::Json), _) | (None, Some("json")) => Ok(Output::Json),
        (None, Some(other)) if OTHER_FORMS.contains(&other) => Err(Failure::Usage(format!(
            "cannot write .{other}; name a .jsonl or .json file, or give --to"
        ))),
        _ => Ok(Output::JsonLines),
    }
}
