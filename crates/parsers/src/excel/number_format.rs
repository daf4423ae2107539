//! What a number format, such as `00000-0000` or `0.00 kg`, means for a cell's value.

use calamine::DataRef;

/// A format that changes how a number is read. Most formats do not.
#[derive(Debug, PartialEq)]
pub enum NumberFormat {
    /// An amount whose unit has letters that could be taken for a date's.
    Amount,
    /// A code with leading zeros. The first pattern whose condition holds is used.
    Padded(Vec<Pattern>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    /// `0`, which shows a digit or a zero.
    Zero,
    /// `#` or `?`, which shows a digit if there is one.
    Digit,
    /// A sign that is not quoted, and so may have a meaning.
    Bare(char),
    Literal(char),
}

#[derive(Default)]
struct Section {
    tokens: Vec<Token>,
    /// As in `[<=99999]`: the comparison, and its bound.
    condition: Option<(String, f64)>,
}

#[derive(Debug, PartialEq)]
pub struct Pattern {
    /// What stands before the decimal point.
    whole: Vec<Token>,
    decimals: usize,
    condition: Option<(String, f64)>,
}

impl NumberFormat {
    pub fn parse(code: &str) -> Option<Self> {
        let sections = sections_of(code);
        let first = sections.first()?;
        if !first.shows_a_number() {
            return None;
        }
        if first.pattern().is_some_and(|pattern| pattern.pads()) {
            return Some(Self::Padded(sections.iter().filter_map(Section::pattern).collect()));
        }
        let has_letters = first
            .tokens
            .iter()
            .any(|token| matches!(token, Token::Bare(sign) if sign.is_alphabetic()));
        (has_letters && !code.eq_ignore_ascii_case("general")).then_some(Self::Amount)
    }

    /// The value that a cell of this format has, if it is not `value`.
    pub fn apply(&self, value: &DataRef<'_>) -> Option<DataRef<'static>> {
        let (number, text) = match value {
            DataRef::Int(number) => (*number as f64, number.to_string()),
            DataRef::Float(number) => (*number, number.to_string()),
            DataRef::DateTime(moment) => (moment.as_f64(), moment.as_f64().to_string()),
            _ => return None,
        };
        match self {
            Self::Padded(patterns) if number.is_finite() => {
                let fitting = patterns.iter().find(|pattern| pattern.is_for(number));
                Some(DataRef::String(fitting.or(patterns.first())?.show(&text)))
            }
            _ => matches!(value, DataRef::DateTime(_)).then_some(DataRef::Float(number)),
        }
    }
}

fn sections_of(code: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut section = Section::default();
    let mut signs = code.chars();
    while let Some(sign) = signs.next() {
        match sign {
            ';' => sections.push(std::mem::take(&mut section)),
            '"' => {
                let text = signs.by_ref().take_while(|&sign| sign != '"');
                section.tokens.extend(text.map(Token::Literal));
            }
            '\\' => section.tokens.extend(signs.next().map(Token::Literal)),
            // These only leave room, or fill it.
            '_' | '*' => _ = signs.next(),
            '[' => {
                let text: String = signs.by_ref().take_while(|&sign| sign != ']').collect();
                section.take_bracket(&text);
            }
            '0' => section.tokens.push(Token::Zero),
            '#' | '?' => section.tokens.push(Token::Digit),
            _ => section.tokens.push(Token::Bare(sign)),
        }
    }
    sections.push(section);
    sections
}

impl Section {
    /// Colours, currencies and locales do not matter here.
    fn take_bracket(&mut self, text: &str) {
        let bound = text.trim_start_matches(['<', '>', '=']);
        if bound.len() < text.len() {
            let comparison = &text[..text.len() - bound.len()];
            self.condition = bound.trim().parse().ok().map(|bound| (comparison.into(), bound));
        } else if text.chars().all(|sign| "hmsHMS".contains(sign)) {
            self.tokens.extend(text.chars().map(Token::Bare));
        }
    }

    /// Whether it is the format of a number, and not that of a date, a time or text.
    fn shows_a_number(&self) -> bool {
        let outline = self.tokens.iter().map(|token| match token {
            Token::Zero => '0',
            Token::Digit => '#',
            Token::Bare(sign) => sign.to_ascii_lowercase(),
            Token::Literal(':') => ':',
            Token::Literal('.') => '.',
            Token::Literal(_) => ' ',
        });
        let outline: String = outline.collect();
        // Asian editions spell `General` as in `G/標準`.
        let after_slash = outline.strip_prefix("g/").and_then(|rest| rest.chars().next());
        if outline.contains("general") || after_slash.is_some_and(|sign| !sign.is_ascii()) {
            return true;
        }
        // A date has zeros in fractions of a second, or in a fixed time such as `00:00`.
        let words: Vec<_> = outline.split(|sign: char| !sign.is_alphabetic()).collect();
        let has_word_of = |letter: char| {
            words.iter().any(|word| !word.is_empty() && word.chars().all(|sign| sign == letter))
        };
        let first_digit = outline.find(['0', '#']);
        let before_digits = &outline[..first_digit.unwrap_or(0)];
        let last_word = before_digits.strip_suffix(['.', ',', ':']).unwrap_or_default();
        let last_word = last_word.rsplit(|sign: char| !sign.is_alphabetic()).next();
        let follows_a_time = last_word
            .is_some_and(|word| !word.is_empty() && word.chars().all(|sign| "hms".contains(sign)));
        let is_date = outline.contains("yy")
            || outline.contains("h:m")
            || has_word_of('d') && has_word_of('m')
            || follows_a_time;
        first_digit.is_some() && !is_date
    }

    /// Gives nothing for a percentage, a fraction, an exponent or grouped thousands.
    fn pattern(&self) -> Option<Pattern> {
        let has = |token| self.tokens.contains(&token);
        let has_exponent = self
            .tokens
            .windows(2)
            .any(|pair| matches!(pair, [Token::Bare('e' | 'E'), Token::Bare('+' | '-')]));
        let is_fraction = has(Token::Bare('/')) && has(Token::Digit);
        if has(Token::Bare('%')) || has(Token::Bare(',')) || has_exponent || is_fraction {
            return None;
        }
        // A point may be part of a unit, as in `Rs.0.00` or `0.00 Fr.`.
        let mut tokens = self.tokens.clone();
        for at in 1..tokens.len() {
            let follows_letter = matches!(tokens[at - 1], Token::Bare(sign) | Token::Literal(sign) if sign.is_alphabetic());
            let is_inside_number = tokens[..at].iter().any(Token::is_placeholder)
                && tokens[at..].iter().any(Token::is_placeholder);
            if tokens[at] == Token::Bare('.') && follows_letter && !is_inside_number {
                tokens[at] = Token::Literal('.');
            }
        }
        let parts: Vec<_> = tokens.split(|&token| token == Token::Bare('.')).collect();
        let (whole, decimals) = match parts[..] {
            // With decimals it is an amount, and its unit is no part of the value.
            [whole, fraction] => (
                whole.iter().copied().filter(Token::is_placeholder).collect(),
                fraction.iter().filter(|&&token| token == Token::Zero).count(),
            ),
            _ => (tokens.clone(), 0),
        };
        let pattern = Pattern { whole, decimals, condition: self.condition.clone() };
        pattern.whole.iter().any(Token::is_placeholder).then_some(pattern)
    }
}

impl Token {
    fn is_placeholder(&self) -> bool {
        matches!(self, Self::Zero | Self::Digit)
    }
}

impl Pattern {
    fn pads(&self) -> bool {
        self.whole.iter().filter(|&&token| token == Token::Zero).count() > 1
    }

    fn is_for(&self, number: f64) -> bool {
        self.condition.as_ref().is_none_or(|(comparison, bound)| {
            comparison.contains('<') && number < *bound
                || comparison.contains('>') && number > *bound
                || comparison.contains('=') && number == *bound
        })
    }

    /// Spells a number as the format shows it, but never rounds it.
    fn show(&self, number: &str) -> String {
        let magnitude = number.trim_start_matches('-');
        let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
        let mut digits = whole.chars().rev();
        let first_placeholder = self.whole.iter().position(Token::is_placeholder);
        let last_placeholder = self.whole.iter().rposition(Token::is_placeholder);
        let mut reversed = Vec::new();
        for (index, token) in self.whole.iter().enumerate().rev() {
            if Some(index) == last_placeholder && (self.decimals > 0 || !fraction.is_empty()) {
                reversed.extend(format!(".{fraction:0<0$}", self.decimals).chars().rev());
            }
            match token {
                Token::Zero => reversed.push(digits.next().unwrap_or('0')),
                Token::Digit => reversed.extend(digits.next()),
                Token::Bare(sign) | Token::Literal(sign) => reversed.push(*sign),
            }
            if Some(index) == first_placeholder {
                reversed.extend(digits.by_ref());
            }
        }
        let text: String = reversed.into_iter().rev().collect();
        let sign = if number.starts_with('-') && magnitude != "0" { "-" } else { "" };
        format!("{sign}{}", text.trim())
    }
}
