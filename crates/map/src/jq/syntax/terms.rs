//! Parses terms: literals, constructors, calls, paths and the forms that begin with a keyword.

use super::parser::{Comma, Parsed, Parser};
use super::scanner::TextEnd;
use super::{Expr, OnMismatch, Scalar, Syntax};

/// The words that cannot begin a term.
const INNER_KEYWORDS: [&str; 8] = ["and", "or", "as", "then", "elif", "else", "end", "catch"];

impl Parser<'_> {
    /// Parses a term with its suffixes, and with any `-` or `try` before it.
    pub fn signed_term(&mut self) -> Parsed {
        let at = self.scanner.at;
        if self.scanner.take("-") {
            self.descend()?;
            return Ok(Syntax::Negate(self.signed_term()?).at(at));
        }
        if self.scanner.take("try") {
            self.descend()?;
            let body = self.signed_term()?;
            let handler = if self.scanner.take("catch") {
                self.signed_term()?
            } else {
                Syntax::empty().at(at)
            };
            return Ok(Syntax::Try { body, handler }.at(at));
        }
        let mut term = self.term()?;
        while let Some(longer) = self.suffix(&term)? {
            self.descend()?;
            term = longer;
        }
        Ok(term)
    }

    /// Parses `.name`, `[…]` or `?` after `target`, if one comes next.
    fn suffix(&mut self, target: &Expr) -> Parsed<Option<Expr>> {
        let at = self.scanner.at;
        let target = target.clone();
        if self.take_question_mark() == OnMismatch::YieldNothing {
            return Ok(Some(Syntax::Try { body: target, handler: Syntax::empty().at(at) }.at(at)));
        }
        let key = if let Some(name) = self.scanner.take_name(".") {
            Syntax::text(name).at(at)
        } else {
            let has_dot = self.scanner.take(".");
            if self.scanner.take("[") {
                return Ok(Some(self.brackets(target)?.at(at)));
            }
            if !has_dot {
                return Ok(None);
            }
            self.quoted_key()?
        };
        Ok(Some(Syntax::Index { target, key, on_mismatch: self.take_question_mark() }.at(at)))
    }

    fn take_question_mark(&mut self) -> OnMismatch {
        // After a term, `?//` is `?` and `//`.
        if !self.scanner.rest().starts_with('?') {
            return OnMismatch::Fail;
        }
        self.scanner.advance(1);
        OnMismatch::YieldNothing
    }

    /// Parses the rest of `[]`, `[key]` or `[from:to]`.
    fn brackets(&mut self, target: Expr) -> Parsed<Syntax> {
        if self.scanner.take("]") {
            return Ok(Syntax::Iterate { target, on_mismatch: self.take_question_mark() });
        }
        let from = self.slice_bound(":")?;
        if !self.scanner.take(":") {
            self.scanner.expect("]")?;
            return Ok(Syntax::Index { target, key: from, on_mismatch: self.take_question_mark() });
        }
        let to = self.slice_bound("]")?;
        self.scanner.expect("]")?;
        Ok(Syntax::Slice { target, from, to, on_mismatch: self.take_question_mark() })
    }

    /// A bound that is left out is null.
    fn slice_bound(&mut self, next: &str) -> Parsed {
        if self.scanner.peek() == next {
            return Ok(Syntax::Scalar(Scalar::Null).at(self.scanner.at));
        }
        self.expression(Comma::Operator)
    }

    fn term(&mut self) -> Parsed {
        let at = self.scanner.at;
        if let Some(number) = self.scanner.take_number() {
            return Ok(Syntax::Scalar(Scalar::Number(number)).at(at));
        }
        let syntax = match self.scanner.peek() {
            "." => self.dot(),
            "\"" | "@" => return self.string_or_format(),
            "$" => return self.variable().map(|(_, value)| value),
            "(" => {
                self.scanner.advance(1);
                return self.expression_before(")");
            }
            "[" => self.array()?,
            "{" => self.object()?,
            ".." => {
                self.scanner.advance(2);
                Syntax::call("recurse")
            }
            _ => self.word()?,
        };
        Ok(syntax.at(at))
    }

    /// The dot of `.name` or `."name"` is left to the suffix.
    fn dot(&mut self) -> Syntax {
        let mut ahead = self.scanner;
        if ahead.take_name(".").is_none() {
            ahead.advance(1);
            if !matches!(ahead.peek(), "\"" | "@") {
                self.scanner = ahead;
            }
        }
        Syntax::Identity
    }

    /// Returns the variable's name too.
    fn variable(&mut self) -> Parsed<(String, Expr)> {
        let start = self.scanner;
        let at = start.at;
        let name = self.scanner.expect_variable()?.to_string();
        if name != "__loc__" {
            return Ok((name.clone(), Syntax::Variable(name).at(at)));
        }
        let line = Syntax::Scalar(Scalar::Number(start.line().to_string()));
        let members = [("file", Syntax::text("<top-level>")), ("line", line)];
        let members = members.map(|(key, value)| (Syntax::text(key).at(at), value.at(at)));
        Ok((name, Syntax::Object(members.into()).at(at)))
    }

    fn word(&mut self) -> Parsed<Syntax> {
        let start = self.scanner;
        let Some(word) = self.scanner.take_name("").filter(|word| !INNER_KEYWORDS.contains(word))
        else {
            return Err(start.mistake("expected a value, a path or a function"));
        };
        Ok(match word {
            "null" => Syntax::Scalar(Scalar::Null),
            "true" => Syntax::Scalar(Scalar::Bool(true)),
            "false" => Syntax::Scalar(Scalar::Bool(false)),
            "if" => self.conditional()?,
            "reduce" | "foreach" => self.fold(word)?,
            "break" => Syntax::Break(self.scanner.expect_variable()?.into()),
            name => Syntax::Call { name: name.into(), arguments: self.arguments()? },
        })
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        let mut arguments = Vec::new();
        if !self.scanner.take("(") {
            return Ok(arguments);
        }
        loop {
            arguments.push(self.expression(Comma::Operator)?);
            if !self.scanner.take(";") {
                self.scanner.expect(")")?;
                return Ok(arguments);
            }
        }
    }

    /// Parses what follows `if` or `elif`.
    fn conditional(&mut self) -> Parsed<Syntax> {
        self.descend()?;
        let condition = self.expression_before("then")?;
        let then = self.expression(Comma::Operator)?;
        let at = self.scanner.at;
        let otherwise = if self.scanner.take("elif") {
            self.conditional()?.at(at)
        } else if self.scanner.take("else") {
            self.expression_before("end")?
        } else {
            self.scanner.expect("end")?;
            Syntax::Identity.at(at)
        };
        Ok(Syntax::If { condition, then, otherwise })
    }

    /// Parses what follows the keyword `reduce` or `foreach`.
    fn fold(&mut self, keyword: &str) -> Parsed<Syntax> {
        self.descend()?;
        let source = self.signed_term()?;
        self.scanner.expect("as")?;
        let patterns = self.patterns()?;
        self.scanner.expect("(")?;
        let start = self.expression_before(";")?;
        let update = self.expression(Comma::Operator)?;
        let update = self.destructure(&patterns, update);
        if keyword == "reduce" {
            self.scanner.expect(")")?;
            return Ok(Syntax::Reduce { source, name: patterns.whole, start, update });
        }
        let mut extract = Syntax::Identity.at(self.scanner.at);
        if self.scanner.take(";") {
            extract = self.expression(Comma::Operator)?;
            extract = self.destructure(&patterns, extract);
        }
        self.scanner.expect(")")?;
        Ok(Syntax::Foreach { source, name: patterns.whole, start, update, extract })
    }

    fn array(&mut self) -> Parsed<Syntax> {
        self.scanner.advance(1);
        if self.scanner.take("]") {
            return Ok(Syntax::Array(Syntax::empty().at(self.scanner.at)));
        }
        Ok(Syntax::Array(self.expression_before("]")?))
    }

    fn object(&mut self) -> Parsed<Syntax> {
        self.scanner.advance(1);
        let mut members = Vec::new();
        while !self.scanner.take("}") {
            members.push(self.member()?);
            if !self.scanner.take(",") && self.scanner.peek() != "}" {
                return Err(self.scanner.mistake("expected `,` or `}`"));
            }
        }
        Ok(Syntax::Object(members))
    }

    fn member(&mut self) -> Parsed<(Expr, Expr)> {
        let at = self.scanner.at;
        if self.scanner.peek() == "$" {
            let (name, variable) = self.variable()?;
            if self.scanner.take(":") {
                return Ok((variable, self.expression(Comma::EndsMember)?));
            }
            return Ok((Syntax::text(name).at(at), variable));
        }
        let needs_value = self.scanner.peek() == "(";
        let key = self.key()?;
        if !needs_value && self.scanner.peek() != ":" {
            return Ok((key.clone(), Syntax::index(Syntax::Identity.at(at), key).at(at)));
        }
        self.scanner.expect(":")?;
        Ok((key, self.expression(Comma::EndsMember)?))
    }

    /// Parses the key of a member, in an object or in a pattern.
    pub fn key(&mut self) -> Parsed {
        let at = self.scanner.at;
        if let Some(name) = self.scanner.take_name("") {
            return Ok(Syntax::text(name).at(at));
        }
        if self.scanner.take("(") { self.expression_before(")") } else { self.quoted_key() }
    }

    fn quoted_key(&mut self) -> Parsed {
        if !matches!(self.scanner.peek(), "\"" | "@") {
            return Err(self
                .scanner
                .mistake("expected a key; put an unusual one in double quotes"));
        }
        self.string_or_format()
    }

    /// Parses `"text"`, `@format "text"` or `@format`.
    fn string_or_format(&mut self) -> Parsed {
        let at = self.scanner.at;
        let format = match self.scanner.take_name("@") {
            Some(name) => Syntax::call(&format!("@{name}")).at(at),
            None => Syntax::call("@text").at(at),
        };
        match self.scanner.peek() {
            "\"" => self.string(&format),
            _ if self.scanner.at > at => Ok(format),
            _ => Err(self.scanner.mistake("expected the name of a format, such as `@csv`")),
        }
    }

    /// Each interpolated value goes through `format`.
    fn string(&mut self, format: &Expr) -> Parsed {
        let at = self.scanner.at;
        let mut parts = Vec::new();
        loop {
            // The scanner stands on the opening quote or on a closing parenthesis. Blanks after
            // either are text.
            self.scanner.at += 1;
            let (text, end) = self.scanner.string_text()?;
            if end == TextEnd::Quote && parts.is_empty() {
                return Ok(Syntax::text(text).at(at));
            }
            if !text.is_empty() {
                parts.push(Syntax::text(text).at(at));
            }
            if end == TextEnd::Quote {
                return Ok(Syntax::Interpolation(parts).at(at));
            }
            let value = self.expression(Comma::Operator)?;
            if self.scanner.peek() != ")" {
                return Err(self.scanner.mistake("expected `)`"));
            }
            parts.push(Syntax::Pipe(value, format.clone()).at(at));
        }
    }
}
