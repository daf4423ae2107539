//! What later releases must keep: flags, profile keys, JSON shapes and stored state.
//!
//! `RECORDMILL_UPDATE=1` adds what is new to the pinned lists. Nothing is ever taken out of them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Scratch, project};

fn is_updating() -> bool {
    std::env::var_os("RECORDMILL_UPDATE").is_some()
}

#[track_caller]
fn pin(name: &str, present: BTreeSet<String>) {
    let path = project(&format!("tests/promises/{name}.txt"));
    let pinned: BTreeSet<_> =
        std::fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
    assert_eq!(pinned.difference(&present).collect::<Vec<_>>(), [""; 0], "a promise is broken");
    if is_updating() {
        return std::fs::write(
            path,
            present.into_iter().map(|line| line + "\n").collect::<String>(),
        )
        .unwrap();
    }
    assert_eq!(
        present.difference(&pinned).collect::<Vec<_>>(),
        [""; 0],
        "these are not pinned yet"
    );
}

fn flags(command: &str, found: &mut BTreeSet<String>) {
    let help = Scratch::new().run(&format!("{command} -h")).ends(0, &[]).stdout.clone();
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap_or_default()
        .lines()
        .take_while(|line| !line.is_empty());
    for name in commands
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
    {
        flags(&format!("{command} {name}"), found);
    }
    for line in help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"))
    {
        let usage = line.trim().split("  ").next().unwrap();
        let value = if usage.contains('<') { " VALUE" } else { "" };
        found.extend(
            usage
                .split([',', ' '])
                .filter(|word| word.starts_with('-'))
                .map(|flag| format!("recordmill{command} {flag}{value}")),
        );
    }
}

#[test]
fn commands_and_flags() {
    let mut found = BTreeSet::new();
    flags("", &mut found);
    pin("flags", found);
}

#[test]
fn diagnostic_codes() {
    pin(
        "codes",
        recordmill_core::Code::ALL
            .iter()
            .map(|code| format!("{} {:?}", code.name(), code.default_level()))
            .collect(),
    );
}

fn keys(root: &Value, schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    if let Some(target) = schema["$ref"].as_str().filter(|_| !path.ends_with(".and")) {
        keys(root, root.pointer(&target[1..]).unwrap(), path, found);
    }
    let others = ["anyOf", "oneOf", "allOf"]
        .iter()
        .flat_map(|key| schema[key].as_array())
        .flatten()
        .chain(schema.get("items"));
    others.for_each(|other| keys(root, other, path, found));
    found.extend(
        schema["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(schema.get("const"))
            .map(|value| format!("{path} = {value}")),
    );
    for (key, inner) in
        schema["properties"].as_object().into_iter().flatten().filter(|_| path != "diagnostics")
    {
        let path = format!("{path}.{key}").trim_start_matches('.').to_owned();
        keys(root, inner, &path, found);
        found.insert(path);
    }
}

#[test]
fn profile_keys_and_their_json_schema() {
    let (schema, mut found) =
        (recordmill_settings::json_schema::of_profiles().to_value(), BTreeSet::new());
    keys(&schema, &schema, "", &mut found);
    pin("profile-keys", found);
    if is_updating() {
        return std::fs::write(project("formats/profile.schema.json"), format!("{schema:#}\n"))
            .unwrap();
    }
    assert!(
        Scratch::new().run("schema profile").json() == schema,
        "the JSON Schema is out of date"
    );
}

fn shape(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| shape(member, &format!("{path}.{key}"), found))
        }
        Value::Array(items) => {
            items.iter().for_each(|item| shape(item, &format!("{path}[]"), found))
        }
        Value::Null => _ = found.insert(format!("{path} null")),
        _ => {
            _ = found.insert(format!(
                "{path} {}",
                if value.is_string() {
                    "string"
                } else if value.is_number() {
                    "number"
                } else {
                    "boolean"
                }
            ))
        }
    }
}

/// A folder with the jobs and inputs of `promises/state-1`. With `has_state`, it has what the first release stored for them too.
fn jobs(has_state: bool) -> Scratch {
    let scratch = Scratch::new().with_copy("tests/promises/state-1", "");
    if !has_state {
        std::fs::remove_dir_all(scratch.path("state")).unwrap();
    }
    scratch
}

#[test]
fn json_shapes() {
    let (scratch, mut found) = (jobs(false), BTreeSet::new());
    scratch.put("rows.csv", "Title\n\na,b\n1,2\n");
    scratch.put("list.json", r#"{"k":1,"rows":[{"a":1},{"a":2}]}"#);
    let commands = [
        ("report", "inspect --json orders.edi"),
        ("report", "inspect --json rows.csv list.json"),
        ("report", "validate --json orders.edi --schema bundled"),
        ("loop", "convert orders.edi --schema bundled --each LIN"),
        ("chunk", "convert rows.csv --chunk-size 1"),
        ("summary", "run letters.toml orders.edi --json --log json"),
        ("status", "status letters.toml --json"),
        ("trace", "trace kept.jsonl letters.toml --json"),
        ("prune", "prune letters.toml --json"),
    ];
    for (name, command) in commands {
        let ran = scratch.run(command);
        let log = if command.contains("--log") {
            ran.stderr.lines().filter(|line| line.starts_with('{')).collect()
        } else {
            String::new()
        };
        for (name, text) in [(name, ran.stdout), ("log", log)] {
            serde_json::Deserializer::from_str(&text)
                .into_iter()
                .for_each(|value| shape(&value.unwrap(), name, &mut found));
        }
    }
    pin("shapes", found);
}

#[test]
fn the_state_of_the_first_release_opens_whole() {
    let scratch = jobs(true);
    let status = scratch.run("status letters.toml --json").ends(0, &[]).json();
    assert_eq!(
        ["read", "waiting", "rejected"].map(|key| status["totals"][key].as_u64().unwrap()),
        [3, 2, 1]
    );
    assert_eq!(
        (status["rejected"][0]["code"].as_str(), status["dead_letters"].as_array().unwrap().len()),
        (Some("map.failed"), 1)
    );
    assert!(scratch.run("status letters.toml --original 1").stdout.starts_with("UNH+2+ORDERS"));
    assert_eq!(
        scratch.run("trace kept.jsonl letters.toml --record 2 --json").json()[0]["file"],
        "orders.edi"
    );
    assert!(scratch.run("ack orders.edi --state state").stdout.contains("UNZ+1+2'"));

    scratch.put("is-up", "");
    scratch.put("letters.toml", scratch.text("letters.toml").replace("error", "."));
    scratch.run("replay letters.toml").ends(0, &[]);
    assert_eq!(scratch.text("sent"), "\"PO-1\"\n\"PO-3\"\n\"PO-2\"\n");
    scratch.run("replay bucket.toml").ends(0, &[]);
    assert_eq!(scratch.json("batch-1.json"), serde_json::json!(["PO-1", "PO-2", "PO-3"]));
}

#[test]
fn completions_and_man_pages() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.run("--version").stdout,
        format!("recordmill {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(scratch.run("man").stdout.contains(".TH recordmill 1"));
    scratch.run("man --out-dir man").ends(0, &[]);
    assert!(scratch.text("man/recordmill-convert.1").contains(r"\-\-new\-record\-on"));
    scratch.put("script", scratch.run("completions bash").stdout + "\nCOMP_WORDS=(recordmill convert --force); COMP_CWORD=2; _recordmill recordmill --force convert; echo $COMPREPLY");
    assert_eq!(
        std::process::Command::new("bash").arg(scratch.path("script")).output().unwrap().stdout,
        b"--force-single\n"
    );
}
