//! Replaces the commonest test of EDI mappings, `select(.tag == "LIN")`, with one native call.
//!
//! Without this, jaq makes both strings anew for every segment, and goes through five boxed
//! iterators. The rewritten code must yield exactly what the original does.

use jaq_core::load;
use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::{Opt, Part};

/// Code with any of these is left alone. It may give `select` a meaning of its own, or use it in a
/// path expression, which needs the real one.
const BLOCKING_WORDS: [&str; 7] =
    ["def select", "path", "del", "pick", "walk", "map_values", "with_entries"];

/// The test `.key == "text"`.
pub struct FieldTest {
    pub key: String,
    pub text: String,
}

pub struct RewrittenCode {
    /// Each replaced test is a call of `where_(N)`, or of `each_where_(N)` if it followed `[]`.
    pub code: String,
    /// The replaced tests, by their number `N`.
    pub field_tests: Vec<FieldTest>,
}

/// Where a term gets its input from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TermInput {
    /// Straight from `[] |`.
    Iteration,
    Other,
}

/// A call `select(.key == "text")`. The strings are slices of the code, and so give its place.
struct SelectCall<'a> {
    name: &'a str,
    key: &'a str,
    text: &'a str,
    input: TermInput,
}

pub fn rewrite(code: &str) -> RewrittenCode {
    let mut rewritten = String::new();
    let mut field_tests = Vec::new();
    let mut copied = 0;
    for call in find_calls(code) {
        let start = load::span(code, call.name).start;
        let text_end = load::span(code, call.text).end;
        let Some(parenthesis) = code[text_end..].find(')') else { continue };
        let before = &code[copied..start];
        let number = field_tests.len();
        rewritten += &match strip_iteration(before) {
            Some(list) if call.input == TermInput::Iteration => {
                format!("{list} | each_where_({number})")
            }
            _ => format!("{before}where_({number})"),
        };
        field_tests.push(FieldTest { key: call.key.into(), text: call.text.into() });
        copied = text_end + parenthesis + 1;
    }
    rewritten += &code[copied..];
    RewrittenCode { code: rewritten, field_tests }
}

/// The code without the `[] |` at its end.
fn strip_iteration(code: &str) -> Option<&str> {
    code.trim_end().strip_suffix('|')?.trim_end().strip_suffix("[]")
}

/// The calls that can be replaced, in the order of the code.
fn find_calls(code: &str) -> Vec<SelectCall<'_>> {
    let mut calls = Vec::new();
    if !BLOCKING_WORDS.iter().any(|word| code.contains(word))
        && let Some(term) = load::parse(code, |parser| parser.term())
    {
        visit(&term, TermInput::Other, &mut calls);
    }
    calls.sort_by_key(|call| call.name.as_ptr());
    calls
}

/// Collects the calls in `term`. It looks only where values flow, and so never into the left side
/// of an update.
fn visit<'a>(term: &Term<&'a str>, input: TermInput, calls: &mut Vec<SelectCall<'a>>) {
    match term {
        Term::Call(name @ "select", arguments) => {
            if let [condition] = &arguments[..]
                && let Some((key, text)) = as_field_test(condition)
            {
                calls.push(SelectCall { name, key, text, input });
            }
        }
        Term::Call(
            "first" | "last" | "limit" | "map" | "add" | "any" | "all" | "dec_sum",
            arguments,
        ) => {
            for argument in arguments {
                visit(argument, TermInput::Other, calls);
            }
        }
        Term::BinOp(left, BinaryOp::Pipe(binding), right) => {
            visit(left, input, calls);
            let is_direct =
                binding.is_none() && ends_with_iteration(left) && starts_with_call(right);
            visit(right, if is_direct { TermInput::Iteration } else { TermInput::Other }, calls);
        }
        Term::BinOp(left, BinaryOp::Comma | BinaryOp::Alt | BinaryOp::Math(_), right) => {
            visit(left, TermInput::Other, calls);
            visit(right, TermInput::Other, calls);
        }
        Term::Arr(Some(inner)) | Term::Path(inner, _) | Term::Def(_, inner) => {
            visit(inner, TermInput::Other, calls);
        }
        Term::Obj(members) => {
            for value in members.iter().filter_map(|(_, value)| value.as_ref()) {
                visit(value, TermInput::Other, calls);
            }
        }
        _ => {}
    }
}

fn ends_with_iteration(term: &Term<&str>) -> bool {
    let Term::Path(_, path) = term else { return false };
    matches!(path.0.last(), Some((Part::Range(None, None), Opt::Essential)))
}

fn starts_with_call(term: &Term<&str>) -> bool {
    match term {
        Term::BinOp(first, BinaryOp::Pipe(None), _) => matches!(**first, Term::Call(..)),
        other => matches!(other, Term::Call(..)),
    }
}

/// The key and the text of `.key == "text"`.
fn as_field_test<'a>(term: &Term<&'a str>) -> Option<(&'a str, &'a str)> {
    let Term::BinOp(left, BinaryOp::Cmp(Cmp::Eq), right) = term else { return None };
    let Term::Path(base, path) = &**left else { return None };
    let (Term::Id, [(Part::Index(key), Opt::Essential)]) = (&**base, &path.0[..]) else {
        return None;
    };
    Some((as_literal(key)?, as_literal(right)?))
}

/// The text of a string without escapes or interpolation.
fn as_literal<'a>(term: &Term<&'a str>) -> Option<&'a str> {
    let Term::Str(None, parts) = term else { return None };
    match parts[..] {
        [StrPart::Str(text)] => Some(text),
        _ => None,
    }
}
