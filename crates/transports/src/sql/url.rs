//! A PostgreSQL URL. The driver parses it; this module takes out the TLS options, which the driver
//! does not know, and refuses a URL in which the password's end is in doubt.
//!
//! No error repeats text that could be part of a password.

use std::collections::BTreeMap;
use std::error::Error;

use percent_encoding::percent_decode_str;
use postgres::Config;

/// The options that the module `tls` reads. Each has a variable too: `PG` and its name in capitals.
const TLS_OPTIONS: [&str; 5] = ["sslmode", "sslrootcert", "sslcrl", "sslcert", "sslkey"];

#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("the URL must begin with sqlite: or postgres://")]
    Scheme,
    #[error(
        "it is not clear where the URL's password ends: write @ as %40, / as %2F, ? as %3F and \
         & as %26 in a password or a name, or set PGPASSWORD"
    )]
    Ambiguous,
    #[error("the URL has a `password=` that is no option of its own: put ? or & before it")]
    StrayPassword,
    #[error(
        "option {0} of the URL is unknown or has a wrong value; in a password, write @ as %40, \
         / as %2F and & as %26"
    )]
    HiddenOption(usize),
    #[error("the URL's option `{0}` is unknown or has a wrong value")]
    Option(String),
    #[error("the URL is not of the form postgres://user:password@host:port/name: {0}")]
    Malformed(String),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    /// The URL without its TLS options.
    for_driver: String,
    /// The hosts, the ports and the database's name.
    place: String,
    tls_options: BTreeMap<String, String>,
}

impl Url {
    /// Parses what follows `postgres://`.
    pub(crate) fn parse(text: &str) -> Result<Self, UrlError> {
        let (user_part, rest) = split_user_part(text)?;
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        if place.contains('@') {
            return Err(UrlError::Ambiguous);
        }
        if mentions_password(place) {
            return Err(UrlError::StrayPassword);
        }

        let mut tls_options = BTreeMap::new();
        let mut driver_options = Vec::new();
        let mut may_be_password = query.contains('@');
        for (index, option) in query.split('&').filter(|option| !option.is_empty()).enumerate() {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            let key = decode(key);
            if !is_option(option) {
                return Err(if may_be_password || mentions_password(option) {
                    UrlError::HiddenOption(index + 1)
                } else {
                    UrlError::Option(key)
                });
            }
            if key == "password" {
                may_be_password = true;
            } else if mentions_password(value) {
                return Err(UrlError::StrayPassword);
            }
            if TLS_OPTIONS.contains(&key.as_str()) {
                // A second `sslmode` could be the end of a password that holds `&`.
                if tls_options.insert(key, decode(value)).is_some() && may_be_password {
                    return Err(UrlError::Ambiguous);
                }
            } else {
                driver_options.push(escape_at_signs(option));
            }
        }

        let for_driver = format!("postgres://{user_part}{place}?{}", driver_options.join("&"));
        let url = Self { for_driver, place: place.into(), tls_options };
        url.config()?;
        Ok(url)
    }

    pub(crate) fn config(&self) -> Result<Config, UrlError> {
        self.for_driver.parse().map_err(|error: postgres::Error| {
            // All options are known by now, so the driver names a part and never its text.
            UrlError::Malformed(error.source().map(ToString::to_string).unwrap_or_default())
        })
    }

    pub(crate) fn place(&self) -> &str {
        &self.place
    }

    pub(crate) fn tls_option(&self, key: &str) -> Option<&str> {
        self.tls_options.get(key).map(String::as_str)
    }
}

/// Splits after `user:password@`. As in libpq, that part comes first and may hold `?` and `#`.
fn split_user_part(text: &str) -> Result<(&str, &str), UrlError> {
    let Some(at_sign) = text.find('@') else { return Ok(("", text)) };
    let before = &text[..at_sign];
    if let Some((hosts, _)) = before.split_once('/')
        && is_list_of_hosts(hosts)
    {
        // The `@` stands in the database's name or in an option.
        return Ok(("", text));
    }
    // Read as a password, the options of `host:5432?sslmode=require&user=a@b` would be lost.
    let options = before.split_once('?').map_or("", |(_, options)| options);
    let user = before.split(':').next().unwrap_or_default();
    if options.split('&').any(is_option) || user.contains(['?', '/']) {
        return Err(UrlError::Ambiguous);
    }
    Ok(text.split_at(at_sign + 1))
}

fn is_list_of_hosts(text: &str) -> bool {
    !text.contains('?') && format!("postgres://{text}").parse::<Config>().is_ok()
}

/// Whether `option` is a `key=value` that we or the driver can take.
fn is_option(option: &str) -> bool {
    let Some((key, _)) = option.split_once('=') else { return false };
    TLS_OPTIONS.contains(&decode(key).as_str())
        || format!("postgres://?{}", escape_at_signs(option)).parse::<Config>().is_ok()
}

/// The driver would take the first `@` for the end of a password, wherever it stands.
fn escape_at_signs(option: &str) -> String {
    option.replace('@', "%40")
}

pub(crate) fn mentions_password(text: &str) -> bool {
    text.to_ascii_lowercase().contains("password=")
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
