//! `recordmill formats`.

use recordmill_formats::PROFILES;

use super::arguments::Formats;
use super::destination::Destination;
use super::run::Failure;
use recordmill_engine::Profile;

pub fn run(formats: &Formats) -> Result<bool, Failure> {
    let mut text = String::new();
    if let Some(name) = &formats.name {
        Profile::bundled(name)?;
        text += recordmill_formats::profile(name).unwrap_or_default();
    } else {
        for (name, _) in PROFILES {
            text += &format!("{name:<9}{}\n", Profile::bundled(name)?.settings.description);
        }
    }
    Destination::stdout().write_with(|out| out.write_all(text.as_bytes())).map(|()| true)
}
