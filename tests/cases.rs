//! Runs `convert` on each case in `cases/`.

use std::collections::BTreeMap;

use recordmill::Profile;
use serde::Deserialize;
use serde_json::Value;

use crate::reference::read_every_way;
use crate::support::{Ran, Scratch, project};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(rename = "why")]
    _why: Option<String>,
    file: Option<String>,
    input: String,
    /// How `input` becomes bytes, if not as UTF-8.
    encoding: Option<String>,
    profile: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    exit: i32,
    /// The whole of standard output, or else the number of records.
    output: Option<String>,
    records: Option<usize>,
    warns: Option<bool>,
    /// Each diagnostic's code, and after a blank its line. With `output`, none is the default.
    codes: Option<Vec<String>>,
    #[serde(default)]
    stderr: Vec<String>,
    /// Values and lengths of lists by their path into the records, and values in the report.
    #[serde(default)]
    expect: BTreeMap<String, toml::Value>,
    #[serde(default)]
    lengths: BTreeMap<String, usize>,
    #[serde(default)]
    report: BTreeMap<String, toml::Value>,
}

impl Case {
    fn bytes(&self) -> Vec<u8> {
        match self.encoding.as_deref() {
            None => self.input.clone().into(),
            Some("latin1") => {
                self.input.chars().map(|character| u8::try_from(character).unwrap()).collect()
            }
            Some("utf-16le") => self.input.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some("utf-16be") => self.input.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(label) => encoding_rs::Encoding::for_label(label.as_bytes())
                .unwrap()
                .encode(&self.input)
                .0
                .into(),
        }
    }

    fn faults(&self) -> Vec<String> {
        let (file, profile) =
            (self.file.as_deref().unwrap_or("input"), self.profile.as_deref().unwrap_or_default());
        let scratch = Scratch::new().with(file, self.bytes()).with("profile.toml", profile);
        let mut command = scratch.command("convert --report report.json");
        if !self.args.iter().any(|argument| argument == "--profile") {
            command.args(["--profile", "profile.toml"]);
        }
        let ran = Ran::from(
            command.arg(file).args(["--state", "state"]).args(&self.args).output().unwrap(),
        );
        if ran.status != self.exit {
            return vec![format!("exit {}: {}{}", ran.status, ran.stdout, ran.stderr)];
        }
        let report = if scratch.path("report.json").exists() {
            scratch.json("report.json")
        } else {
            Value::Null
        };
        let diagnostics = report["diagnostics"].as_array().cloned().unwrap_or_default();
        let records: Value = ran
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap_or_default())
            .collect();

        let mut faults = Vec::new();
        let mut check = |holds: bool, found: String| faults.extend((!holds).then_some(found));
        let count = ran.stdout.lines().count();
        match &self.output {
            Some(output) => {
                check(ran.stdout.trim() == output.trim(), format!("output:\n{}", ran.stdout))
            }
            None => check(count == self.records.unwrap_or(0), format!("{count} records")),
        }
        let warned = diagnostics.iter().any(|one| one["severity"] == "warning");
        check(self.warns.is_none_or(|warns| warns == warned), format!("warned: {warned}"));
        if let Some(codes) = self.codes.clone().or(self.output.as_ref().map(|_| Vec::new())) {
            let found: Vec<_> = diagnostics
                .iter()
                .map(|one| format!("{} {}", one["code"].as_str().unwrap(), one["line"]))
                .collect();
            check(found == codes, format!("codes {found:?}\n{}", ran.stderr));
        }
        for word in &self.stderr {
            check(ran.stderr.contains(word), format!("no {word:?} in {}", ran.stderr));
        }
        for (root, expected) in [(&records, &self.expect), (&report, &self.report)] {
            for (path, expected) in expected {
                check(
                    is_same(look_up(root, path), expected),
                    format!("{path} is {:?}", look_up(root, path)),
                );
            }
        }
        for (path, &length) in &self.lengths {
            check(
                look_up(&records, path).and_then(Value::as_array).map(Vec::len) == Some(length),
                format!("length of {path}"),
            );
        }
        if self.exit < 2
            && self.args.is_empty()
            && !["diagnostics", "map", "write", "chunk"].iter().any(|key| profile.contains(key))
        {
            read_every_way(&self.bytes(), &Profile::parse(profile).unwrap(), &[1, 5, 64]).unwrap();
        }
        if let [flag, name] = &self.args[..]
            && flag == "--profile"
        {
            read_every_way(&self.bytes(), &Profile::bundled(name).unwrap(), &[1, 5, 64]).unwrap();
        }
        faults
    }
}

fn look_up<'a>(root: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('/').try_fold(root, |value, step| match (value, step.parse::<isize>()) {
        (Value::Array(values), Ok(index)) => values.get(if index < 0 {
            values.len().checked_add_signed(index)?
        } else {
            index as usize
        }),
        _ => value.get(step),
    })
}

fn is_same(found: Option<&Value>, expected: &toml::Value) -> bool {
    match (found, expected) {
        (None, _) => expected.as_str() == Some("<absent>"),
        (Some(Value::Null), _) => expected.as_str() == Some("<null>"),
        (Some(found), toml::Value::Float(number)) => found.as_f64() == Some(*number),
        (Some(found), _) => *found == serde_json::to_value(expected).unwrap(),
    }
}

fn run(file: &str) {
    let text = std::fs::read_to_string(project(&format!("tests/cases/{file}.toml"))).unwrap();
    let cases = &toml::from_str::<BTreeMap<String, Vec<Case>>>(&text).unwrap()["case"];
    let named = |case: &Case| {
        case.faults()
            .into_iter()
            .map(|fault| format!("{}: {fault}\n", case.name))
            .collect::<String>()
    };
    let faults: String = cases.iter().map(named).collect();
    assert!(faults.is_empty(), "{faults}");
}

macro_rules! files {
    ($($file:ident),*) => {$(
        #[test]
        fn $file() {
            run(stringify!($file));
        }
    )*};
}

files!(
    banks,
    layout_checks,
    grouping,
    loops,
    numbers,
    records,
    field,
    edifact,
    x12,
    idoc,
    csv,
    tables,
    layouts,
    json,
    xml,
    profiles,
    bundled,
    mappings,
    writers
);
