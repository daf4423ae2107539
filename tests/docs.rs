//! The docs against the product.

use recordmill_core::Code;

use crate::support::{Ran, Scratch, project};

fn page(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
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
