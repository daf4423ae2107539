//! Parses definitions and operators. `terms.rs` has what stands between the operators.

use std::mem;
use std::rc::Rc;

use super::scanner::Scanner;
use super::{Assignment, Definition, Expr, Mistake, Operator, Syntax};

/// Bounds the recursion of all that walks the tree. Each operator of a chain counts as a level.
const MAX_DEPTH: usize = 1000;

pub type Parsed<T = Expr> = Result<T, Mistake>;

pub fn parse(code: &str) -> Parsed {
    let mut parser = Parser::new(code);
    if matches!(parser.scanner.peek(), "import" | "include" | "module") {
        return Err(parser.scanner.mistake("modules cannot be loaded; put their `def`s here"));
    }
    let expr = parser.pipe()?;
    if !parser.scanner.rest().is_empty() {
        return Err(parser.scanner.mistake("expected an operator, or the mapping's end"));
    }
    Ok(expr)
}

/// Parses code that has nothing but definitions.
pub fn parse_definitions(code: &str) -> Parsed<Vec<Rc<Definition>>> {
    Parser::new(code).definitions()
}

/// What a comma means where the parser stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comma {
    Operator,
    EndsMember,
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Alternative,
    Assignment,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Term,
}

#[derive(Clone, Copy)]
enum Infix {
    Alternative,
    Assign(Assignment),
    Or,
    And,
    Binary(Operator),
}

impl Infix {
    fn of(token: &str) -> Option<Self> {
        if let Some(operator) = operator_of(token) {
            return Some(Self::Binary(operator));
        }
        Some(match token {
            "//" => Self::Alternative,
            "or" => Self::Or,
            "and" => Self::And,
            "=" => Self::Assign(Assignment::Set),
            "|=" => Self::Assign(Assignment::Update),
            "//=" => Self::Assign(Assignment::Default),
            _ => Self::Assign(Assignment::Arithmetic(operator_of(token.strip_suffix('=')?)?)),
        })
    }

    /// Its own precedence, and the loosest that its right side may have.
    fn precedences(self) -> (Precedence, Precedence) {
        use Operator::{Add, Divide, Multiply, Remainder, Subtract};
        match self {
            Self::Alternative => (Precedence::Alternative, Precedence::Alternative),
            Self::Assign(_) => (Precedence::Assignment, Precedence::Assignment),
            Self::Or => (Precedence::Or, Precedence::And),
            Self::And => (Precedence::And, Precedence::Comparison),
            Self::Binary(Add | Subtract) => (Precedence::Sum, Precedence::Product),
            Self::Binary(Multiply | Divide | Remainder) => (Precedence::Product, Precedence::Term),
            Self::Binary(_) => (Precedence::Comparison, Precedence::Sum),
        }
    }

    fn apply(self, left: Expr, right: Expr) -> Syntax {
        match self {
            Self::Alternative => Syntax::Alternative(left, right),
            Self::Assign(kind) => Syntax::Assign { kind, paths: left, value: right },
            Self::Or => Syntax::Or(left, right),
            Self::And => Syntax::And(left, right),
            Self::Binary(operator) => Syntax::Binary(operator, left, right),
        }
    }
}

fn operator_of(token: &str) -> Option<Operator> {
    Some(match token {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        "==" => Operator::Equal,
        "!=" => Operator::NotEqual,
        "<" => Operator::Less,
        "<=" => Operator::LessOrEqual,
        ">" => Operator::Greater,
        ">=" => Operator::GreaterOrEqual,
        _ => return None,
    })
}

pub struct Parser<'c> {
    pub scanner: Scanner<'c>,
    pub comma: Comma,
    pub depth: usize,
    hidden_variables: usize,
}

impl<'c> Parser<'c> {
    fn new(code: &'c str) -> Self {
        Self { scanner: Scanner::new(code), comma: Comma::Operator, depth: 0, hidden_variables: 0 }
    }

    /// A new name for a variable, which no code can spell.
    pub fn hidden_name(&mut self) -> String {
        self.hidden_variables += 1;
        self.hidden_variables.to_string()
    }

    /// Goes one level down. [`Self::operators`] and [`Self::pipe`] come up again.
    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!(
                "this is nested or chained more than {MAX_DEPTH} deep; split it with `def`"
            );
            return Err(self.scanner.mistake(message));
        }
        Ok(())
    }

    /// Parses a whole expression in which a comma has the given meaning.
    pub fn expression(&mut self, comma: Comma) -> Parsed {
        let outer = mem::replace(&mut self.comma, comma);
        let expr = self.pipe();
        self.comma = outer;
        expr
    }

    /// Parses an expression, and the token that must end it.
    pub fn expression_before(&mut self, end: &str) -> Parsed {
        let expr = self.expression(Comma::Operator)?;
        self.scanner.expect(end)?;
        Ok(expr)
    }

    pub fn pipe(&mut self) -> Parsed {
        let start = self.scanner.at;
        // As in jq, code with nothing but definitions and comments changes nothing.
        if self.depth == 0 {
            let definitions = self.definitions()?;
            self.descend()?;
            let is_over = self.scanner.rest().is_empty();
            let rest = if is_over { Syntax::Identity.at(start) } else { self.pipe()? };
            return Ok(Syntax::Define { definitions, rest }.at(start));
        }
        let left = self.comma_list()?;
        let at = self.scanner.at;
        if !self.scanner.take("|") {
            return Ok(left);
        }
        self.descend()?;
        let right = self.pipe()?;
        self.depth -= 1;
        Ok(Syntax::Pipe(left, right).at(at))
    }

    fn comma_list(&mut self) -> Parsed {
        let at = self.scanner.at;
        let mut parts = vec![self.operators(Precedence::Alternative)?];
        while self.comma == Comma::Operator && self.scanner.take(",") {
            parts.push(self.operators(Precedence::Alternative)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Syntax::Comma(parts).at(at) })
    }

    /// Parses terms, and the operators between them that are at least as tight as `loosest`.
    pub fn operators(&mut self, loosest: Precedence) -> Parsed {
        let outer_depth = self.depth;
        self.descend()?;
        let mut left = self.operand()?;
        loop {
            let token = self.scanner.peek();
            let Some(infix) = Infix::of(token) else { break };
            let (own, right_side) = infix.precedences();
            if own < loosest {
                break;
            }
            let at = self.scanner.at;
            self.scanner.advance(token.len());
            let right = self.operators(right_side)?;
            left = infix.apply(left, right).at(at);
            self.descend()?;
        }
        self.depth = outer_depth;
        Ok(left)
    }

    /// Parses a term, or something that takes the rest of the pipe as its scope.
    fn operand(&mut self) -> Parsed {
        let at = self.scanner.at;
        if self.scanner.peek() == "def" {
            let definitions = self.definitions()?;
            return Ok(Syntax::Define { definitions, rest: self.pipe()? }.at(at));
        }
        if self.scanner.take("label") {
            let name = self.scanner.expect_variable()?.into();
            self.scanner.expect("|")?;
            return Ok(Syntax::Label { name, body: self.pipe()? }.at(at));
        }
        let source = self.signed_term()?;
        if !self.scanner.take("as") {
            return Ok(source);
        }
        let patterns = self.patterns()?;
        self.scanner.expect("|")?;
        let body = self.pipe()?;
        let body = self.destructure(&patterns, body);
        Ok(Syntax::Bind { source, name: patterns.whole, body }.at(at))
    }

    fn definitions(&mut self) -> Parsed<Vec<Rc<Definition>>> {
        let mut definitions = Vec::new();
        while self.scanner.take("def") {
            self.descend()?;
            definitions.push(Rc::new(self.definition()?));
            self.depth -= 1;
        }
        Ok(definitions)
    }

    fn definition(&mut self) -> Parsed<Definition> {
        let at = self.scanner.at;
        let name = match self.scanner.take_name("@") {
            Some(format) => format!("@{format}"),
            None => self.name()?,
        };
        let mut parameters = Vec::new();
        let mut value_parameters = Vec::new();
        let mut has_more = self.scanner.take("(");
        while has_more {
            if let Some(variable) = self.scanner.take_name("$") {
                value_parameters.push(variable);
                parameters.push(variable.into());
            } else {
                parameters.push(self.name()?);
            }
            has_more = self.scanner.take(";");
            if !has_more {
                self.scanner.expect(")")?;
            }
        }
        self.scanner.expect(":")?;
        let mut body = self.expression_before(";")?;
        for &variable in value_parameters.iter().rev() {
            let source = Syntax::call(variable).at(at);
            body = Syntax::Bind { source, name: variable.into(), body }.at(at);
        }
        Ok(Definition { name, parameters, body })
    }

    fn name(&mut self) -> Parsed<String> {
        let name =
            self.scanner.take_name("").ok_or_else(|| self.scanner.mistake("expected a name"))?;
        Ok(name.into())
    }
}
