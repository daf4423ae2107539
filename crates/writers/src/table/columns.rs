//! The columns of a table, in the order in which they first appear.

use std::collections::{HashMap, HashSet};
use std::io;

use super::flatten::each_name;

#[derive(Default)]
pub struct Columns {
    pub names: Vec<String>,
    by_name: HashMap<Vec<u8>, usize>,
    /// The present row's names, and the column of each.
    latest: Vec<u8>,
    pub places: Vec<usize>,
    /// Whether those are the first columns, in order.
    pub in_order: bool,
    most: usize,
}

impl Columns {
    pub fn new(names: Vec<String>, most: usize) -> Self {
        let by_name =
            names.iter().enumerate().map(|(index, name)| (name.clone().into(), index)).collect();
        Self { names, by_name, most, in_order: true, ..Self::default() }
    }

    /// Takes the names of the next row. A name that it has twice gets a number.
    #[inline]
    pub fn take(&mut self, names: &[u8]) -> io::Result<()> {
        if self.latest == names { Ok(()) } else { self.place(names) }
    }

    fn place(&mut self, names: &[u8]) -> io::Result<()> {
        self.places.clear();
        let mut taken = HashSet::new();
        for name in each_name(names) {
            let mut place = self.place_of(name);
            for repeat in 2.. {
                if taken.insert(place) {
                    break;
                }
                place = self.place_of(&[name, format!("_{repeat}").as_bytes()].concat());
            }
            self.places.push(place);
        }
        self.in_order = self.places.iter().copied().eq(0..self.places.len());
        names.clone_into(&mut self.latest);
        if self.names.len() > self.most {
            Err(io::Error::other(format!(
                "the table has more than {} columns; map the records to plain rows",
                self.most
            )))
        } else {
            Ok(())
        }
    }

    fn place_of(&mut self, name: &[u8]) -> usize {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            self.by_name.insert(name.into(), self.names.len());
            self.names.push(String::from_utf8_lossy(name).into());
            self.names.len() - 1
        })
    }
}
