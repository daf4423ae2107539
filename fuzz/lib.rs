//! What the fuzz targets share. The checks themselves are those of the property tests.

#[path = "../tests/reference/mod.rs"]
pub mod reference;

use recordmill::{Format, Profile};
use recordmill_tools::schema_import::import_schemas;
use reference::edi::SIGNS;

/// The input's length picks the read size, so that seeds stay plain files.
pub fn windows(data: &[u8]) -> [usize; 1] {
    [[1, 2, 3, 7, 64, 100, 333][data.len() % 7]]
}

/// Reads `data` in every way, by the profile that its length picks.
pub fn with_one_of(data: &[u8], format: Format, profiles: &[&str]) {
    let profile = Profile::parse(profiles[data.len() / 7 % profiles.len()]).unwrap();
    let profile = profile.format(format).keep_envelopes(data.len() % 3 == 1);
    // A profile that does not fit the data is refused, which is no fault.
    _ = reference::read_every_way(data, &profile, &windows(data));
}

/// Reads `data` as a file, and then as the body of a sound message.
pub fn edi(data: &[u8], format: Format) {
    let tiers = ["message", "group", "interchange"].map(|tier| format!("records.each = '{tier}'"));
    with_one_of(data, format, &tiers.each_ref().map(String::as_str));
    if let Ok(body) = str::from_utf8(data) {
        let signs = SIGNS[data.len() % 3 + if format == Format::X12 { 3 } else { 0 }];
        reference::edi::check(signs, &format!("FTX{}{body}", signs.element), &windows(data));
    }
}

/// The data as text that the references can read, which know nothing of zip or SQLite.
pub fn text(data: &[u8]) -> Option<&str> {
    str::from_utf8(data).ok().filter(|text| !text.starts_with("PK") && !text.starts_with("SQLite"))
}

/// Imports `data` as a file of this name. Whatever the import keeps must load.
pub fn import(name: &str, data: &[u8]) {
    let scratch = tempfile::tempdir().unwrap();
    let source = scratch.path().join(name);
    let folder = scratch.path().join("imported");
    std::fs::write(&source, data).unwrap();
    // Most data is refused, which is no fault.
    let Ok(summary) = import_schemas(&source, &[], &folder) else { return };
    Profile::new().schema(&folder).rules().unwrap();
    for layout in summary.layouts {
        Profile::load(layout).unwrap();
    }
}
