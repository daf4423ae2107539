//! The text outside the records that still matters. A new framer that is given it stands where this one does.

/// Stands for one record or several.
pub const RECORDS: u8 = 0;
const LONGEST: usize = 256 << 10;

pub struct Primer {
    /// Absent once it would be too long.
    text: Option<Vec<u8>>,
    /// Where each open element begins, and whether it holds a record.
    open: Vec<(usize, bool)>,
    /// Whether elements beside the records are wanted later.
    keeps_siblings: bool,
}

impl Primer {
    pub fn new(is_wanted: bool, keeps_siblings: bool) -> Self {
        Self { text: is_wanted.then(Vec::new), open: Vec::new(), keeps_siblings }
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.text.as_ref()?).ok()
    }

    /// Takes a token, after which `depth` elements are open.
    #[inline]
    pub fn add(&mut self, token: &[u8], depth: usize) {
        self.text.take_if(|text| text.len() + token.len() > LONGEST || token.contains(&RECORDS));
        let Some(text) = &mut self.text else { return };
        if token.trim_ascii().is_empty() && self.open.last().is_some_and(|open| open.1) {
            return;
        }
        if depth > self.open.len() {
            self.open.push((text.len(), false));
        }
        text.extend_from_slice(token);
        while self.open.len() > depth
            && let Some((start, held_records)) = self.open.pop()
        {
            if held_records || !self.keeps_siblings {
                text.truncate(start);
            }
            if held_records && text.last() != Some(&RECORDS) {
                text.push(RECORDS);
            }
        }
    }

    #[inline]
    pub fn add_record(&mut self) {
        if let Some(text) = self.text.as_mut().filter(|text| text.last() != Some(&RECORDS)) {
            text.push(RECORDS);
            self.open.iter_mut().for_each(|open| open.1 = true);
        }
    }
}
