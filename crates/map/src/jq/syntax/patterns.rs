//! Parses the patterns after `as`, and writes them out as bindings of plain variables.

use super::parser::{Parsed, Parser};
use super::{Expr, Scalar, Syntax};

/// One pattern, or several with `?//` between them.
pub struct Patterns {
    /// The variable for the whole value.
    pub whole: String,
    alternatives: Vec<Vec<Binding>>,
}

/// A variable for a part of the value, which `source` takes from an earlier variable.
struct Binding {
    name: String,
    source: Expr,
}

impl Parser<'_> {
    pub fn patterns(&mut self) -> Parsed<Patterns> {
        let whole = self.hidden_name();
        let mut alternatives = Vec::new();
        loop {
            let mut bindings = Vec::new();
            self.pattern(Syntax::Variable(whole.clone()).at(self.scanner.at), &mut bindings)?;
            alternatives.push(bindings);
            if !self.scanner.take("?//") {
                return Ok(Patterns { whole, alternatives });
            }
        }
    }

    /// Adds the bindings of a pattern for the value that `source` gives.
    fn pattern(&mut self, source: Expr, bindings: &mut Vec<Binding>) -> Parsed<()> {
        self.descend()?;
        let at = self.scanner.at;
        let opening = self.scanner.peek();
        if opening != "[" && opening != "{" {
            bindings.push(Binding { name: self.scanner.expect_variable()?.into(), source });
            return Ok(());
        }
        self.scanner.advance(1);
        let name = self.hidden_name();
        let container = Syntax::Variable(name.clone()).at(at);
        bindings.push(Binding { name, source });
        for position in 0.. {
            if opening == "[" {
                let key = Syntax::Scalar(Scalar::Number(format!("{position}"))).at(at);
                self.pattern(Syntax::index(container.clone(), key).at(at), bindings)?;
            } else {
                self.member_pattern(&container, bindings)?;
            }
            if !self.scanner.take(",") {
                break;
            }
        }
        self.scanner.expect(if opening == "[" { "]" } else { "}" })
    }

    fn member_pattern(&mut self, object: &Expr, bindings: &mut Vec<Binding>) -> Parsed<()> {
        let at = self.scanner.at;
        // A computed key has the object as its input.
        let member = |key: Expr| {
            let index = Syntax::index(Syntax::Identity.at(at), key).at(at);
            Syntax::Pipe(object.clone(), index).at(at)
        };
        let Some(name) = self.scanner.take_name("$") else {
            let key = self.key()?;
            self.scanner.expect(":")?;
            return self.pattern(member(key), bindings);
        };
        self.descend()?;
        bindings.push(Binding { name: name.into(), source: member(Syntax::text(name).at(at)) });
        if self.scanner.take(":") {
            self.pattern(Syntax::Variable(name.into()).at(at), bindings)?;
        }
        Ok(())
    }

    /// Gives `body` the patterns' variables. The variable for the whole value must be bound already.
    pub fn destructure(&mut self, patterns: &Patterns, body: Expr) -> Expr {
        let at = body.at;
        let mut attempts = patterns.alternatives.iter().rev().map(|bindings| bind(bindings, &body));
        let mut result = attempts.next().unwrap_or_else(|| body.clone());
        if patterns.alternatives.len() == 1 {
            return result;
        }

        // After an error, the next pattern is tried on the same input.
        let input = self.hidden_name();
        for attempt in attempts {
            let handler = Syntax::Pipe(Syntax::Variable(input.clone()).at(at), result).at(at);
            result = Syntax::Try { body: attempt, handler }.at(at);
        }
        // The variables that only other patterns have are null.
        for binding in patterns.alternatives.iter().flatten() {
            let source = Syntax::Scalar(Scalar::Null).at(at);
            result = Syntax::Bind { source, name: binding.name.clone(), body: result }.at(at);
        }
        Syntax::Bind { source: Syntax::Identity.at(at), name: input, body: result }.at(at)
    }
}

fn bind(bindings: &[Binding], body: &Expr) -> Expr {
    let mut body = body.clone();
    for Binding { name, source } in bindings.iter().rev() {
        body = Syntax::Bind { source: source.clone(), name: name.clone(), body }.at(source.at);
    }
    body
}
