//! Framing on several threads must give what one thread gives.

use recordmill::{Error, Input, Profile, Reader};

use super::{Outcome, essence, try_read};

/// Checks each size of window, and returns the least share of the input that forks have framed.
pub fn check(input: &[u8], profile: &Profile, windows: &[usize]) -> Result<f64, Error> {
    let plain = try_read(input, &profile.clone().threads(1))?;
    let mut least_share: f64 = 1.0;
    for &window in windows {
        let profile = profile.clone().window_size(window).threads(4);
        let mut reader = Reader::new([Input::bytes("input", input)], &profile)?;
        let mut text = Vec::new();
        reader.write_to(&mut text)?;
        let forked = Outcome { text: String::from_utf8(text).unwrap(), report: reader.report() };
        let lines = || forked.text.lines().zip(plain.text.lines());
        assert_eq!(lines().find(|(forked, plain)| forked != plain), None, "windows of {window}");
        assert_eq!(forked.text.len(), plain.text.len(), "windows of {window}");
        assert_eq!(essence(&forked.report), essence(&plain.report), "windows of {window}");
        let forked_bytes = reader.stream().effort().forked_bytes;
        least_share = least_share.min(forked_bytes as f64 / input.len() as f64);
    }
    Ok(least_share)
}
