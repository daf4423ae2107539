//! The docs against the product.

use recordmill_core::Code;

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

/// Each block of code, with its language.
fn blocks() -> Vec<(String, String)> {
    let block =
        |text: &str| text.split_once('\n').map(|(language, code)| (language.into(), code.into()));
    pages()
        .iter()
        .flat_map(|name| {
            page(name).split("```").skip(1).step_by(2).filter_map(block).collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn the_commands_on_the_examples_run() {
    let scratch = Scratch::new().with_copy("examples", "examples/");
    let path = format!(
        "{}:{}",
        std::path::Path::new(env!("CARGO_BIN_EXE_recordmill")).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut scripts = Vec::new();
    for (_, code) in
        blocks().iter().filter(|(language, _)| ["sh", "console"].contains(&language.as_str()))
    {
        // The viewer and a watching job never end.
        let is_example = |line: &&str| {
            line.starts_with("$ ")
                || line.starts_with("recordmill")
                    && line.contains("examples/")
                    && !line.contains(" view ")
                    && !line.contains(" run ")
        };
        scripts.extend(code.starts_with("cd examples").then(|| code.clone()).into_iter().chain(
            code.lines().filter(is_example).map(|line| line.trim_start_matches("$ ").into()),
        ));
    }
    assert!(scripts.len() >= 10);
    for script in scripts {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-ec", &script])
            .current_dir(scratch.path(""))
            .env("PATH", &path)
            .env("HOME", scratch.path(""))
            .env_remove("XDG_DATA_HOME");
        assert_eq!(
            Ran::from(shell.output().unwrap()).status,
            i32::from(script.contains("validate examples/faulty")),
            "{script}"
        );
    }
}

#[test]
fn the_profiles_and_schemas_load() {
    for (_, code) in blocks().into_iter().filter(|(language, _)| language == "toml") {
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
fn the_layout_example_gives_what_its_page_shows() {
    let arguments = "convert examples/stock.txt --profile examples/stock.toml";
    let ran =
        Ran::from(Scratch::new().command(arguments).current_dir(project("")).output().unwrap());
    let shown = format!("{arguments} | tail -1\n{}\n", ran.stdout.lines().last().unwrap());
    assert!(page("docs/layouts.md").contains(&shown));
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
fn the_walk_through_shows_its_profile() {
    assert!(page("docs/jobs.md").contains(&page("examples/inbox-to-database/job.toml")));
}
