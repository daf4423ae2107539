//! Puts the XML declaration and the root element round the records.

use std::io::{self, Write};

use recordmill_core::Charset;
use serde::{Deserialize, Serialize};

use super::encoder::MARKUP;
use super::prolog::without_doctype;
use super::syntax::{declaration, write_markup};
use crate::frames::FrameKind;
use crate::traits::Document;

/// The whole of it is the saved state, so the serialised names must stay as they are.
#[derive(Serialize, Deserialize)]
pub(super) struct XmlDocument {
    /// Empty if the records stand alone.
    #[serde(rename = "name")]
    pub root_name: Vec<u8>,
    #[serde(rename = "opening")]
    pub root_start_tag: Vec<u8>,
    #[serde(rename = "is_chosen")]
    pub is_root_from_profile: bool,
    pub charset: Charset,
    /// Whether the declaration has been written.
    #[serde(rename = "begun")]
    pub has_begun: bool,
    /// A stylesheet's first result. It is held back, since it needs no root if no other comes.
    #[serde(rename = "held")]
    pub first_markup: Option<Vec<u8>>,
}

impl XmlDocument {
    fn has_root(&self) -> bool {
        !self.root_name.is_empty()
    }

    /// Ends the previous record's line, or writes the document's start if there is none.
    fn begin_line(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.has_begun {
            return write_markup(self.charset, b"\n", out);
        }
        self.has_begun = true;
        write_markup(self.charset, declaration(self.charset).as_bytes(), out)?;
        if self.has_root() {
            write_markup(self.charset, &self.root_start_tag, out)?;
        }
        if let Some(markup) = self.first_markup.take() {
            self.write_stylesheet_result(&markup, out)?;
            write_markup(self.charset, b"\n", out)?;
        }
        Ok(())
    }

    fn write_stylesheet_result(&self, markup: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if self.has_root() {
            // A DOCTYPE cannot stand inside the root element.
            write_markup(self.charset, &without_doctype(markup), out)
        } else {
            write_markup(self.charset, markup, out)
        }
    }
}

impl Document for XmlDocument {
    fn write_frame(
        &mut self,
        kind: FrameKind,
        frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if kind == MARKUP {
            let is_first = !self.has_begun && self.first_markup.is_none();
            if is_first && !self.is_root_from_profile {
                self.first_markup = Some(frame.into());
                return Ok(());
            }
            self.begin_line(out)?;
            return self.write_stylesheet_result(frame, out);
        }
        if kind == FrameKind::VALUE_START {
            self.begin_line(out)?;
        }
        write_markup(self.charset, frame, out)
    }

    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.first_markup.is_some() {
            // No other result came, so this one is the whole document.
            self.root_name.clear();
        }
        self.begin_line(out)?;
        if self.has_root() {
            write_markup(self.charset, &[b"</", &self.root_name[..], b">\n"].concat(), out)?;
        }
        Ok(())
    }
}
