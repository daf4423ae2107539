//! `recordmill init`.

use std::collections::BTreeMap;

use recordmill_core::Format;
use serde_json::value::RawValue;

use super::arguments::Init;
use super::destination::Destination;
use super::run::{Failure, Run};
use super::terminal::harmless;
use recordmill_engine::{InputReport, Profile};

/// Records that the guesses rest on.
const SAMPLED: usize = 500;
const MOST_NODES: usize = 12;

type Row = BTreeMap<String, Box<RawValue>>;

pub fn run(init: &Init) -> Result<bool, Failure> {
    if let Some(path) = init.output.as_ref().filter(|path| path.is_file()) {
        return Err(Failure::Usage(format!(
            "{} is there already; name a new file",
            path.display()
        )));
    }
    let profile = init.reading.profile()?;
    let (mut run, mut rows) = (Run::new(&init.reading, &profile, false)?, Vec::<Row>::new());
    while rows.len() < SAMPLED
        && let Some(entry) = run.reader.stream().next_entry()?
    {
        if !entry.input.format.is_some_and(Format::is_table) || entry.input.rules.has_layout() {
            break;
        }
        rows.extend(
            entry.text.ok().and_then(|text| serde_json::from_str(&text.to_str().ok()?).ok()),
        );
    }
    run.reader.write_to(std::io::sink())?;
    let report = run.finish(false)?;
    let Some((input, format)) = report.inputs.iter().find_map(|input| Some((input, input.format?)))
    else {
        let why = report.diagnostics.first().map_or("the input is empty", |first| &first.message);
        return Err(Failure::Run(format!("no profile can be made: {why}")));
    };

    let mut text =
        format!("# A profile for files like {}. Use it with --profile.\n", harmless(&input.file));
    match input.profile.and_then(recordmill_formats::profile) {
        Some(bundled) => text += bundled,
        None => {
            text +=
                &(input_table(input, format, &profile) + &records_table(input, format, &profile))
        }
    }
    if !report.codes.is_empty() {
        text += "\n[diagnostics]\n# The sample has these faults. Each can be \"error\", \"warning\" or \"off\".\n";
        text.extend(report.codes.keys().map(|code| format!("# {} = \"warning\"\n", string(code))));
    }
    match format {
        _ if rows.is_empty() => {}
        Format::Fixed => text += &fixed_layout(&rows),
        _ => text += &table_layout(input, &rows),
    }
    let mut destination = match &init.output {
        Some(path) => Destination::create(path, &init.reading.files)?,
        None => Destination::stdout(),
    };
    destination.write_with(|out| out.write_all(text.as_bytes()))?;
    destination.commit().map(|()| true)
}

/// As TOML.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7F}', "\\u007F")
}

fn input_table(input: &InputReport, format: Format, profile: &Profile) -> String {
    let stated = &profile.settings.input;
    let mut text = format!("\n[input]\nformat = \"{format}\"\n");
    let mut key = |is_set: bool, line: String, comment: &str| {
        text += &format!("# {comment}\n{}{line}\n", if is_set { "" } else { "# " });
    };
    if let Some(encoding) =
        input.encoding.filter(|_| !matches!(format, Format::Excel | Format::Database))
    {
        key(
            stated.encoding.is_some(),
            format!("encoding = \"{encoding}\""),
            "Without it, what a file declares or shows.",
        );
    }
    if let Some(delimiter) = input.delimiters.get("cell") {
        key(
            true,
            format!("delimiter = {}", string(delimiter)),
            "Without it, it is detected for each file.",
        );
    }
    if format == Format::Excel {
        let sheet = stated.sheet.as_ref().map(|sheet| string(&sheet.text.replace("${", "$${")));
        key(
            sheet.is_some(),
            format!("sheet = {}", sheet.as_deref().unwrap_or("1")),
            "By name, or by number.",
        );
    }
    if let Some(query) = &stated.query {
        key(
            true,
            format!("query = {}", string(query)),
            "Set `url` too, with its password as ${NAME} from the environment.",
        );
    }
    if let Some(schema) = &stated.schema {
        key(
            true,
            format!("schema = {}", string(&schema.to_string_lossy())),
            "The path counts from this file's folder.",
        );
    }
    if format.is_table() && format != Format::Fixed {
        key(
            true,
            format!("header = {}", !input.columns.is_empty()),
            "Whether the first row names the columns.",
        );
    }
    if format.is_table() && format != Format::Database {
        key(
            stated.skip_rows > 0,
            format!("skip_rows = {}", stated.skip_rows),
            "Lines above the table.",
        );
    }
    key(stated.strict, "strict = true".into(), "Make every warning an error.");
    text
}

fn records_table(input: &InputReport, format: Format, profile: &Profile) -> String {
    let stated = &profile.settings.records;
    let (usual, comment) = match format {
        Format::Edifact | Format::X12 => {
            (Some("message"), "One record is a message, a group or an interchange.")
        }
        Format::Json => (
            input.suggested_each.first().map(String::as_str),
            "The path of the array whose values are the records.",
        ),
        Format::Xml => {
            (input.suggested_each.first().map(String::as_str), "The element that is one record.")
        }
        _ if format.is_table() => (Some("row"), "With a layout, also a node's name."),
        _ => (None, ""),
    };
    let mut text = "\n[records]\n".to_owned();
    if let Some(each) = stated.each.as_deref().or(usual) {
        text += &format!("# {comment}\neach = {}\n", string(each));
    }
    let list =
        |fields: &[String]| fields.iter().map(|field| string(field)).collect::<Vec<_>>().join(", ");
    if !stated.new_record_on.is_empty() {
        text += "# Gather records until all these fields change.\n";
        return text + &format!("new_record_on = [{}]\n", list(&stated.new_record_on));
    }
    text += "# Gather records until any of these fields changes.\n";
    if stated.group_by.is_empty() {
        let first_column = &input.columns[..input.columns.len().min(1)];
        return text + &format!("# group_by = [{}]\n", list(first_column));
    }
    text + &format!("group_by = [{}]\n", list(&stated.group_by))
}

fn cell(value: &RawValue) -> String {
    serde_json::from_str::<Option<String>>(value.get())
        .map_or_else(|_| value.get().into(), Option::unwrap_or_default)
}

/// The keys of a field that all these values would fit.
fn type_of(values: &[String]) -> &'static str {
    let shape = |value: &String| {
        value.trim().trim_start_matches('-').replace(|c: char| c.is_ascii_digit(), "9")
    };
    let shapes: Vec<_> = values.iter().map(shape).filter(|shape| !shape.is_empty()).collect();
    let all =
        |fits: &dyn Fn(&str) -> bool| !shapes.is_empty() && shapes.iter().all(|shape| fits(shape));
    let is_code =
        values.iter().any(|value| matches!(value.trim().as_bytes(), [b'0', b'0'..=b'9', ..]));
    match () {
        _ if all(&|shape| ["9999-99-99", "99.99.9999"].contains(&shape)) => ", type = \"date\"",
        _ if !is_code && all(&|shape| shape.len() < 10 && shape.trim_matches('9').is_empty()) => {
            ", type = \"integer\""
        }
        _ if !is_code
            && all(&|shape| {
                shape.len() < 13 && ["", ".", ","].contains(&shape.trim_matches('9'))
            }) =>
        {
            ", type = \"decimal\""
        }
        _ => "",
    }
}

fn table_layout(input: &InputReport, rows: &[Row]) -> String {
    let numbered = || {
        (1..=rows.iter().map(Row::len).max().unwrap_or(0))
            .map(|number| format!("c{number}"))
            .collect()
    };
    let names: Vec<String> =
        if input.columns.is_empty() { numbered() } else { input.columns.clone() };
    let mut text = "\n# A layout gives the values types. These are guessed from the first rows.\n# [[node]]\n# name = \"row\"\n# fields = [\n".to_owned();
    for name in names.iter().filter(|name| !name.is_empty()) {
        let values: Vec<_> = rows.iter().filter_map(|row| Some(cell(row.get(name)?))).collect();
        text += &format!("#   {{ name = {}{} }},\n", string(name), type_of(&values));
    }
    text + "# ]\n"
}

/// A node for each first character, if there are few, and a field wherever all its lines have a blank.
fn fixed_layout(rows: &[Row]) -> String {
    let lines: Vec<Vec<char>> =
        rows.iter().filter_map(|row| Some(cell(row.get("data")?).chars().collect())).collect();
    let mut kinds = Vec::new();
    for first in lines.iter().flat_map(|line| line.first()) {
        if !kinds.contains(first) {
            kinds.push(*first);
        }
    }
    let has_kinds = (2..=MOST_NODES).contains(&kinds.len()) && 2 * kinds.len() <= lines.len() + 1;
    let mut text = "\n# The fields are guessed from the blanks in the first lines. Mend their names and widths.\n".to_owned();
    for kind in if has_kinds { kinds.into_iter().map(Some).collect() } else { vec![None] } {
        let own: Vec<_> =
            lines.iter().filter(|line| kind.is_none_or(|kind| line.starts_with(&[kind]))).collect();
        let width = own.iter().map(|line| line.len()).max().unwrap_or(0).max(1);
        let is_blank = |at: usize| own.iter().all(|line| line.get(at).is_none_or(|&c| c == ' '));
        let starts =
            (1..width).filter(|&at| is_blank(at - 1) && !is_blank(at) || at == 1 && kind.is_some());
        let bounds: Vec<_> = [0].into_iter().chain(starts).chain([width]).collect();
        text += &match kind.map(|kind| (string(&format!("line_{kind}")), string(&kind.to_string())))
        {
            Some((name, code)) => {
                format!("[[node]]\nname = {name}\nmatch = {{ starts = {code} }}\nfields = [\n")
            }
            None => "[[node]]\nname = \"line\"\nfields = [\n".into(),
        };
        for (index, pair) in bounds.windows(2).enumerate() {
            let example: String = own[0].iter().take(pair[1]).skip(pair[0]).collect();
            let (number, width) = (index + 1, pair[1] - pair[0]);
            text += &format!(
                "  {{ name = \"field_{number}\", width = {width} }}, # {}\n",
                harmless(example.trim())
            );
        }
        text += "]\n\n";
    }
    text
}
