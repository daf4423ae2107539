//! Turns a value into one row: a frame of names, then a frame of cells.

use std::collections::HashSet;
use std::sync::Arc;

use recordmill_core::{JsonCursor, JsonKind, JsonToken, PaddedSlice, quoted};
use recordmill_settings::{Arrays, Limits, Write};

use crate::{Encoder, Frames, OutputValue, Refusal};

/// Each name ends with [`PARTING`].
pub const NAMES: u8 = 0;
/// The names of a row that is a list, and so wants no header.
pub const NUMBERS: u8 = 1;
pub const ROW: u8 = 2;
/// No UTF-8 holds it.
pub const PARTING: u8 = 0xFF;

pub trait Cells: Clone + Send + 'static {
    /// Adds a cell. A list or an object comes as its JSON.
    fn add(&self, kind: JsonKind, text: PaddedSlice<'_>, row: &mut Vec<u8>) -> Result<(), Refusal>;
}

#[derive(Clone)]
pub struct Flattener<C> {
    cells: C,
    /// Which containers stand in one cell.
    keeps_arrays: bool,
    keeps_objects: bool,
    chosen: Arc<[String]>,
    most_columns: usize,
    longest: usize,
    path: Vec<u8>,
    row: Vec<u8>,
    count: usize,
    /// The latest names that were all among the chosen.
    allowed: Vec<u8>,
}

impl<C: Cells> Flattener<C> {
    pub fn new(cells: C, write: &Write, limits: &Limits) -> Self {
        Self {
            cells,
            keeps_arrays: write.arrays == Arrays::Json,
            keeps_objects: false,
            chosen: write.columns.to_vec().into(),
            most_columns: limits.columns,
            longest: limits.value_size.0,
            path: Vec::new(),
            row: Vec::new(),
            count: 0,
            allowed: Vec::new(),
        }
    }

    /// With a column for each key at the top, and none for those below.
    pub fn shallow(self) -> Self {
        Self { keeps_arrays: true, keeps_objects: true, ..self }
    }

    #[inline(always)]
    fn cell(
        &mut self,
        kind: JsonKind,
        name: PaddedSlice<'_>,
        text: PaddedSlice<'_>,
        names: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        self.count += 1;
        if self.count > self.most_columns || self.row.len() > self.longest {
            return Err(Refusal::shape(
                "the row is past limits.columns or limits.value_size; map the record to several rows, or cut it with --each",
            ));
        }
        if !self.path.is_empty() {
            names.extend_from_slice(&self.path);
        }
        name.copy_to(names);
        names.push(PARTING);
        self.cells.add(kind, text, &mut self.row)
    }

    #[inline(always)]
    fn members(&mut self, pull: &mut JsonCursor<'_>, names: &mut Vec<u8>) -> Result<(), Refusal> {
        while let Some((key, value)) = pull.member() {
            if value.is_container() {
                let name = pull.text(key).to_vec();
                self.named(pull, &name, value, names)?;
            } else {
                self.cell(value.kind, pull.word(key), pull.word(value), names)?;
            }
            pull.release();
        }
        Ok(())
    }

    fn named(
        &mut self,
        pull: &mut JsonCursor<'_>,
        name: &[u8],
        token: JsonToken,
        names: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        if !token.is_container() {
            return self.cell(token.kind, name.into(), pull.word(token), names);
        }
        if if token.kind == JsonKind::Array { self.keeps_arrays } else { self.keeps_objects } {
            let json = pull.whole(token, self.longest).ok_or_else(|| {
                Refusal::value(format!("{} is past limits.value_size", quoted(name)))
            })?;
            return self.cell(token.kind, name.into(), json.into(), names);
        }
        let above = self.path.len();
        self.path.extend_from_slice(name);
        self.path.push(b'.');
        if token.kind == JsonKind::Object {
            self.members(pull, names)?;
        }
        for index in (0u64..).take_while(|_| token.kind == JsonKind::Array) {
            let Some(item) = pull.value() else { break };
            self.named(pull, index.to_string().as_bytes(), item, names)?;
        }
        self.path.truncate(above);
        Ok(())
    }

    fn check_names(&mut self, names: &[u8]) -> Result<(), Refusal> {
        if self.chosen.is_empty() || self.allowed == names {
            return Ok(());
        }
        let chosen: HashSet<_> = self.chosen.iter().map(String::as_bytes).collect();
        if let Some(name) = each_name(names).find(|name| !chosen.contains(name)) {
            return Err(Refusal::shape(format!("{} is not among write.columns", quoted(name))));
        }
        names.clone_into(&mut self.allowed);
        Ok(())
    }
}

pub fn each_name(names: &[u8]) -> impl Iterator<Item = &[u8]> {
    names.split_inclusive(|&byte| byte == PARTING).map(|name| &name[..name.len() - 1])
}

impl<C: Cells> Encoder for Flattener<C> {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let mut pull = value.pull();
        let Some(token) = pull.value() else { return Ok(()) };
        self.path.clear();
        self.row.clear();
        self.count = 0;
        out.open(if token.kind == JsonKind::Array { NUMBERS } else { NAMES });
        match token.kind {
            JsonKind::Object => self.members(&mut pull, &mut out.bytes)?,
            JsonKind::Array => {
                for index in 0.. {
                    let Some(item) = pull.value() else { break };
                    let name = self
                        .chosen
                        .get(index)
                        .cloned()
                        .unwrap_or_else(|| format!("c{}", index + 1));
                    self.named(&mut pull, name.as_bytes(), item, &mut out.bytes)?;
                }
            }
            _ => self.named(&mut pull, b"value", token, &mut out.bytes)?,
        }
        self.check_names(out.content())?;
        out.close();
        out.frame(ROW, &self.row);
        Ok(())
    }
}
