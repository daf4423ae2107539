//! The docs against the product.

use std::path::Path;
use std::process::Command;

use recordmill_core::Code;
use regex::Regex;

use crate::support::{Ran, Scratch, project};

fn page(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

fn pages() -> Vec<String> {
    let of = |folder: &str| {
        std::fs::read_dir(project(folder))
            .unwrap()
            .map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
            .collect::<Vec<_>>()
    };
    [of("docs"), of("docs/formats"), vec!["./README.md".into()]]
        .concat()
        .into_iter()
        .filter(|name| name.ends_with(".md"))
        .collect()
}

/// The page's blocks of code in one language.
fn blocks(name: &str, language: &str) -> Vec<String> {
    let text = page(name);
    let fenced = text.split("```").skip(1).step_by(2);
    let code = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    code.map(String::from).collect()
}

/// Runs `script` with the command under test on the `PATH`.
fn shell(script: &str, folder: &Path, home: &Path) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_recordmill")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(folder);
    shell.env("PATH", path).env("HOME", home).env_remove("XDG_DATA_HOME");
    shell.output().unwrap().into()
}

/// A `…` in what a page shows stands for text that varies, such as the time.
fn matches_shown(shown: &str, printed: &str) -> bool {
    let trimmed = |text: &str| text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    let pattern = regex::escape(&trimmed(shown)).replace('…', ".*");
    Regex::new(&format!("^{pattern}$")).unwrap().is_match(&trimmed(printed))
}

#[test]
fn each_command_prints_what_its_page_shows() {
    let mut checked = 0;
    for name in pages() {
        let scratch = Scratch::new().with_copy("examples", "examples/");
        let mut folder = scratch.path("");
        for code in blocks(&name, "console") {
            for step in format!("\n{code}").split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                if let Some(target) = command.strip_prefix("cd ") {
                    folder.push(target);
                    continue;
                }
                let printed = shell(&format!("exec 2>&1; {command}"), &folder, &scratch.path(""));
                let printed = printed.stdout;
                assert!(matches_shown(shown, &printed), "{name}: `{command}` prints\n{printed}");
                checked += 1;
            }
        }
    }
    assert!(checked >= 60);
}

#[test]
fn the_commands_without_a_shown_output_succeed() {
    let scratch = Scratch::new().with_copy("examples", "examples/");
    let home = scratch.path("");
    let mut scripts = Vec::new();
    for code in pages().iter().flat_map(|name| blocks(name, "sh")) {
        if code.starts_with("cd examples") {
            scripts.push(code.clone());
        }
        for line in code.lines() {
            let never_ends = line.contains(" view ") || line.contains(" run ");
            if line.starts_with("recordmill") && line.contains("examples/") && !never_ends {
                scripts.push(line.into());
            }
        }
    }
    assert!(scripts.len() >= 4);
    for script in scripts {
        assert_eq!(shell(&script, &home, &home).status, 0, "{script}");
    }
}

#[test]
fn the_profiles_and_schemas_load() {
    for code in pages().iter().flat_map(|name| blocks(name, "toml")) {
        if code.contains("\ntype = ") && !code.contains("[[node]]") {
            Scratch::new()
                .with("schema.toml", &code)
                .pipe("convert - --schema schema.toml", b"")
                .ends(0, &[]);
        } else {
            recordmill::Profile::parse(&code.replace("${", "$${")).unwrap();
        }
    }
}

#[test]
fn the_links_lead_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|sign: char| !sign.is_alphanumeric() && !"-_".contains(sign), "")
    };
    for name in pages() {
        for link in page(&name)
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() {
                project(&name)
            } else {
                project(&name).with_file_name("").join(file)
            };
            let has_anchor = || {
                std::fs::read_to_string(&path)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            assert!(path.exists() && (wanted.is_empty() || has_anchor()), "{name} links to {link}");
        }
    }
}

#[test]
fn every_code_is_listed_with_its_level() {
    let page = page("docs/diagnostics.md");
    for code in Code::ALL {
        let level = format!("| {:?} |", code.default_level()).to_lowercase();
        let name = format!("`{}`", code.name());
        assert!(page.lines().any(|row| row.contains(&name) && row.contains(&level)), "{name}");
    }
}

#[test]
fn each_function_gives_what_its_example_shows() {
    let page = page("docs/mappings.md").replace("\\|", "|");
    let examples = page[page.find("### Numbers").unwrap()..]
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.strip_suffix("` |")?.split_once("` | `"));
    let (programs, results): (Vec<_>, Vec<_>) = examples.unzip();
    let ran = Scratch::new()
        .with("m.jq", format!("({})", programs.join("), (")))
        .pipe("convert - --map m.jq", b"{}");
    assert!(results.len() >= 15);
    assert_eq!(ran.ends(0, &[]).stdout.lines().collect::<Vec<_>>(), results);
}

#[test]
fn the_walk_throughs_show_their_profiles() {
    assert!(page("docs/partners.md").contains(&page("examples/supplier/receive.toml")));
    assert!(page("docs/jobs.md").contains(&page("examples/inbox-to-database/job.toml")));
}
