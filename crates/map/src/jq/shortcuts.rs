//! Replaces the commonest test of EDI mappings, `select(.tag == "LIN")`, with one call.
//!
//! jaq makes each of the two strings anew for every segment, and goes through five boxed iterators.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::load::{self};
use jaq_core::ops::Cmp;
use jaq_core::path::{Opt, Part};

/// The key and the text of each test that has been replaced, by its number.
pub type Tests = Vec<(String, String)>;

/// The code with `where_(N)` for each such test, and `each_where_(N)` where it follows `[]`.
pub fn rewritten(code: &str) -> (String, Tests) {
    let (mut calls, mut tests, mut text, mut copied) = (Vec::new(), Tests::new(), String::new(), 0);
    // A mapping may give `select` a meaning of its own, and a path expression needs the real one.
    let is_plain = !["def select", "path", "del", "pick", "walk", "map_values", "with_entries"]
        .iter()
        .any(|word| code.contains(word));
    if let Some(term) = load::parse(code, |parser| parser.term()).filter(|_| is_plain) {
        visit(&term, false, &mut calls);
    }
    calls.sort_by_key(|call| call.0.as_ptr());
    for (name, key, value, is_after_brackets) in calls {
        let start = load::span(code, name).start;
        let Some(end) = code[load::span(code, value).end..]
            .find(')')
            .map(|len| load::span(code, value).end + len + 1)
        else {
            continue;
        };
        let before = code[copied..start]
            .trim_end()
            .strip_suffix('|')
            .and_then(|before| before.trim_end().strip_suffix("[]"))
            .filter(|_| is_after_brackets);
        match before {
            Some(before) => text += &format!("{before} | each_where_({})", tests.len()),
            None => text += &format!("{}where_({})", &code[copied..start], tests.len()),
        }
        tests.push((key.into(), value.into()));
        copied = end;
    }
    (text + &code[copied..], tests)
}

fn literal<'a>(term: &Term<&'a str>) -> Option<&'a str> {
    match term {
        Term::Str(None, parts) => match parts[..] {
            [StrPart::Str(text)] => Some(text),
            _ => None,
        },
        _ => None,
    }
}

/// The key and the text of `.key == "text"`.
fn test<'a>(term: &Term<&'a str>) -> Option<(&'a str, &'a str)> {
    let Term::BinOp(left, BinaryOp::Cmp(Cmp::Eq), right) = term else { return None };
    match &**left {
        Term::Path(base, path) if matches!(**base, Term::Id) => match &path.0[..] {
            [(Part::Index(key), Opt::Essential)] => literal(key).zip(literal(right)),
            _ => None,
        },
        _ => None,
    }
}

/// It looks only where values flow, and so never into the left side of an update.
fn visit<'a>(
    term: &Term<&'a str>,
    is_after_brackets: bool,
    calls: &mut Vec<(&'a str, &'a str, &'a str, bool)>,
) {
    match term {
        Term::Call(name @ "select", arguments) => calls.extend(
            arguments
                .first()
                .filter(|_| arguments.len() == 1)
                .and_then(test)
                .map(|(key, value)| (*name, key, value, is_after_brackets)),
        ),
        Term::Call(
            "first" | "last" | "limit" | "map" | "add" | "any" | "all" | "dec_sum",
            arguments,
        ) => arguments.iter().for_each(|argument| visit(argument, false, calls)),
        Term::BinOp(left, BinaryOp::Pipe(pattern), right) => {
            visit(left, is_after_brackets, calls);
            let iterates = matches!(&**left, Term::Path(_, path) if matches!(path.0.last(), Some((Part::Range(None, None), Opt::Essential))));
            let is_next = match &**right {
                Term::BinOp(first, BinaryOp::Pipe(None), _) => matches!(**first, Term::Call(..)),
                other => matches!(other, Term::Call(..)),
            };
            visit(right, pattern.is_none() && iterates && is_next, calls);
        }
        Term::BinOp(left, BinaryOp::Comma | BinaryOp::Alt | BinaryOp::Math(_), right) => {
            [left, right].into_iter().for_each(|side| visit(side, false, calls))
        }
        Term::Arr(Some(inner)) | Term::Path(inner, _) | Term::Def(_, inner) => {
            visit(inner, false, calls)
        }
        Term::Obj(members) => {
            members.iter().flat_map(|(_, value)| value).for_each(|value| visit(value, false, calls))
        }
        _ => {}
    }
}
