//! The kinds of character. Each is replaced by another of its kind, which has as many bytes.

use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::rc::Rc;

use foldhash::HashMap;
use recordmill_core::Charset;

use super::cipher::Cipher;

/// Scripts that are not cut into blocks, since a block would show a character's radical or sound.
const LARGE_SCRIPTS: [RangeInclusive<u32>; 2] = [0x4E00..=0x9FFF, 0xAC00..=0xD7A3];
const BLOCK_LEN: u32 = 128;
/// From here on, signs are emoji and the like.
const FIRST_PICTURE: char = '\u{1F000}';

/// A character, or a byte that is part of none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Symbol {
    Character(char),
    Byte(u8),
}

impl Symbol {
    pub fn len(self) -> usize {
        match self {
            Self::Character(character) => character.len_utf8(),
            Self::Byte(_) => 1,
        }
    }

    #[inline]
    pub fn write(self, out: &mut [u8]) {
        match self {
            Self::Character(character) => _ = character.encode_utf8(out),
            Self::Byte(byte) => out[0] = byte,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SymbolKind {
    Capital,
    Small,
    OtherLetter,
    Digit,
    Picture,
    /// What stands in no text.
    Binary,
}

/// The symbols of one kind, in a secret order.
pub type Alphabet = Rc<[Symbol]>;

/// A symbol's alphabet, and its index there.
pub type Membership = (Alphabet, u32);

pub struct Alphabets {
    /// The set that the file is in.
    charset: Charset,
    ascii: Vec<Option<Membership>>,
    /// The other symbols, as far as the file has had one of their kind.
    others: HashMap<Symbol, Option<Membership>>,
}

impl Alphabets {
    pub fn new(charset: Charset, cipher: &Cipher) -> Self {
        let mut alphabets = Self { charset, ascii: Vec::new(), others: HashMap::default() };
        for byte in 0..128 {
            let membership = alphabets.find_other(Symbol::Character(char::from(byte)), cipher);
            alphabets.ascii.push(membership);
        }
        alphabets
    }

    /// Returns nothing for a blank or a sign, which stays as it is.
    #[inline]
    pub fn find(&mut self, symbol: Symbol, cipher: &Cipher) -> Option<Membership> {
        match symbol {
            Symbol::Character(ascii @ ..='\x7F') => self.ascii[ascii as usize].clone(),
            _ => self.find_other(symbol, cipher),
        }
    }

    fn find_other(&mut self, symbol: Symbol, cipher: &Cipher) -> Option<Membership> {
        if let Entry::Vacant(entry) = self.others.entry(symbol) {
            entry.insert(None);
            self.add_alphabet_of(symbol, cipher);
        }
        self.others.get(&symbol)?.clone()
    }

    fn add_alphabet_of(&mut self, symbol: Symbol, cipher: &Cipher) {
        let Some(kind) = self.kind_of(symbol) else { return };
        let stored_len = self.stored_len(symbol);
        let mut members = neighbours(symbol);
        members.retain(|&other| {
            self.kind_of(other) == Some(kind) && self.stored_len(other) == stored_len
        });
        // Capitals and small letters get the same order, so a word's case does not change its replacement.
        let mut ranked: Vec<(u64, Symbol)> = (0..).zip(members).collect();
        let count = ranked.len() as u64;
        ranked.sort_by_cached_key(|&(rank, _)| cipher.hash(count, rank));
        let alphabet: Alphabet = ranked.into_iter().map(|(_, member)| member).collect();
        for (index, &member) in (0..).zip(alphabet.iter()) {
            self.others.insert(member, Some((alphabet.clone(), index)));
        }
    }

    fn kind_of(&self, symbol: Symbol) -> Option<SymbolKind> {
        let character = match symbol {
            Symbol::Character(character) => character,
            // A byte that may begin a character of UTF-8 must stay one that may.
            Symbol::Byte(..0xC0) if !self.charset.is_single_byte() => {
                return Some(SymbolKind::Binary);
            }
            Symbol::Byte(byte) if !self.charset.is_single_byte() => char::from(byte),
            Symbol::Byte(byte) => self.charset.decode(&[byte]).0.chars().next()?,
        };
        match character {
            // These controls pad, end lines or delimit EDI.
            '\0' | '\t'..='\r' | '\x1A'..='\x1F' => None,
            ..' ' => Some(SymbolKind::Binary),
            _ if character.is_uppercase() => Some(SymbolKind::Capital),
            _ if character.is_lowercase() => Some(SymbolKind::Small),
            _ if character.is_alphabetic() => Some(SymbolKind::OtherLetter),
            _ if character.is_numeric() => Some(SymbolKind::Digit),
            FIRST_PICTURE.. => Some(SymbolKind::Picture),
            _ => None,
        }
    }

    /// How many bytes it has in the file's set, unless that lacks it.
    fn stored_len(&self, symbol: Symbol) -> Option<usize> {
        let Symbol::Character(character) = symbol else { return Some(1) };
        self.charset.encode(character.encode_utf8(&mut [0; 4])).ok().map(|bytes| bytes.len())
    }
}

/// The symbols of the same script, roughly. All have the same length.
fn neighbours(symbol: Symbol) -> Vec<Symbol> {
    let Symbol::Character(character) = symbol else {
        return (128..=255).map(Symbol::Byte).collect();
    };
    let code = u32::from(character);
    let block_start = code - code % BLOCK_LEN;
    let script = LARGE_SCRIPTS.into_iter().find(|script| script.contains(&code));
    let codes = script.unwrap_or(block_start..=block_start + BLOCK_LEN - 1);
    codes.filter_map(char::from_u32).map(Symbol::Character).collect()
}
