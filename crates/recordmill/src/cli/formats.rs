//! `recordmill formats`: lists the bundled profiles and tables, or prints one.

use recordmill_engine::{Error, Profile};
use recordmill_formats::{PROFILES, TABLES};

use super::destination::print_text;
use super::exit::{CommandResult, ExitStatus};

pub fn run(name: Option<&str>) -> CommandResult {
    if let Some(name) = name {
        // For an unknown name, loading gives the error that suggests the nearest one.
        Profile::bundled(name)?;
        print_text(recordmill_formats::profile(name).unwrap_or_default())?;
        return Ok(ExitStatus::Success);
    }
    print_text(&format!("{}\nTables, for --table:\n{}", list(PROFILES, 9)?, list(TABLES, 13)?))?;
    Ok(ExitStatus::Success)
}

fn list(profiles: &[(&str, &str)], name_width: usize) -> Result<String, Error> {
    let mut list = String::new();
    for (name, _) in profiles {
        let description = Profile::bundled(name)?.settings.description;
        list += &format!("{name:<name_width$}{description}\n");
    }
    Ok(list)
}
