//! `recordmill formats`: lists the bundled profiles, or prints one.

use recordmill_engine::Profile;
use recordmill_formats::PROFILES;

use super::destination::print_text;
use super::exit::{CommandResult, ExitStatus};

pub fn run(name: Option<&str>) -> CommandResult {
    if let Some(name) = name {
        // For an unknown name, loading gives the error that suggests the nearest one.
        Profile::bundled(name)?;
        print_text(recordmill_formats::profile(name).unwrap_or_default())?;
        return Ok(ExitStatus::Success);
    }
    let mut list = String::new();
    for (name, _) in PROFILES {
        let description = Profile::bundled(name)?.settings.description;
        list += &format!("{name:<9}{description}\n");
    }
    print_text(&list)?;
    Ok(ExitStatus::Success)
}
