//! The bundled profiles and definitions, which are plain data.
//!
//! Internal to `recordmill`, with no stable API.

macro_rules! files {
    ($folder:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!($folder, "/", $name, ".toml")))),*]
    };
}

/// Each with its name.
pub const PROFILES: &[(&str, &str)] =
    files!("profiles": "bai2" "camt" "cnab240" "cnab400" "nacha" "onix" "pain" "ubl");

pub const SCHEMAS: &[(&str, &str)] = files!("schemas": "contrl" "desadv" "invoic" "orders" "ordrsp" "810" "834" "835" "837" "850" "855" "856" "997" "999" "edifact" "x12" "service");

/// Each is a profile that defines the table of its name.
pub const TABLES: &[(&str, &str)] = files!("tables":
    "payments" "claims" "services" "adjustments" "diagnoses" "members" "coverages" "orders" "invoices"
    "shipments" "packages" "lines" "parties" "charges" "results" "errors" "entries");

/// Made from the settings by a test, which keeps it current.
pub const PROFILE_SCHEMA: &str = include_str!("profile.schema.json");

pub const CARGO_IMP: &str = include_str!("cargo-imp.toml");

pub fn profile(name: &str) -> Option<&'static str> {
    let mut profiles = PROFILES.iter().chain(TABLES);
    profiles.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, text)| *text)
}
