//! Regular expressions, with the flags and the Unicode classes that jq's have.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use fancy_regex::{Captures, Regex, RegexBuilder};
use recordmill_value::{Items, Value, View, budget};

use super::Returns::{Anything, Bool, Text, Texts};
use super::{Builtin, wrong_type};
use crate::jq::eval::{Context, Flow, Outcome, Sink, Stop, fail, operators};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("test", 1, Bool, test),
    Builtin::single("test", 2, Bool, test),
    Builtin::stream("match", 1, Anything, each_match),
    Builtin::stream("match", 2, Anything, each_match),
    Builtin::stream("capture", 1, Anything, each_capture),
    Builtin::stream("capture", 2, Anything, each_capture),
    Builtin::stream("scan", 2, Anything, scan),
    Builtin::single("split", 2, Texts, split),
    Builtin::single("_cut_matches", 2, Anything, cut_matches),
    Builtin::stream("_fill_gaps", 1, Text, fill_gaps),
    Builtin::single("_replace", 3, Text, replace),
];

/// A mapping may compute its patterns, so the cache is emptied when it has this many.
const MAX_CACHED: usize = 256;
/// About what compiling a pattern costs, in the budget's steps.
const COMPILE_STEPS: usize = 100_000;
/// About what one search costs.
const SEARCH_STEPS: usize = 64;
/// The POSIX classes that are not limited to ASCII in jq.
const POSIX_CLASSES: [(&str, &str); 12] = [
    ("alpha", r"\p{Alphabetic}"),
    ("alnum", r"\p{Alphabetic}\p{Nd}"),
    ("upper", r"\p{Uppercase}"),
    ("lower", r"\p{Lowercase}"),
    ("digit", r"\p{Nd}"),
    ("space", r"\s"),
    ("blank", r"\t\p{Zs}"),
    ("word", r"\w"),
    ("punct", r"\p{P}\p{S}"),
    ("cntrl", r"\p{Cc}"),
    ("graph", r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}"),
    ("print", r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\p{Z}"),
];

/// The flags that change how a pattern is compiled.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Dialect {
    ignores_case: bool,
    ignores_blanks: bool,
    dot_takes_line_breaks: bool,
    /// In jq, `$` also matches before a last line break. That is slower, so it is used only for
    /// text that has one.
    has_last_line_break: bool,
}

#[derive(Default)]
pub struct RegexCache(HashMap<String, Vec<(Dialect, Arc<Regex>)>, foldhash::fast::RandomState>);

impl RegexCache {
    fn get<'a>(&mut self, pattern: &str, dialect: Dialect) -> Result<Arc<Regex>, Stop<'a>> {
        let known = self.0.get(pattern).into_iter().flatten().find(|(other, _)| *other == dialect);
        if let Some((_, regex)) = known {
            return Ok(regex.clone());
        }
        budget::spend(COMPILE_STEPS);
        let regex = RegexBuilder::new(&translate(pattern, dialect))
            .oniguruma_mode(true)
            .case_insensitive(dialect.ignores_case)
            .ignore_whitespace(dialect.ignores_blanks)
            .dot_matches_new_line(dialect.dot_takes_line_breaks)
            .build()
            .map_err(|error| fail(format!("{pattern} is not a valid regex: {error}")))?;
        if self.0.len() == MAX_CACHED {
            self.0.clear();
        }
        let regex = Arc::new(regex);
        self.0.entry(pattern.into()).or_default().push((dialect, regex.clone()));
        Ok(regex)
    }
}

/// Rewrites the parts of a pattern that mean something else to the regex library.
fn translate(pattern: &str, dialect: Dialect) -> String {
    let mut translated = String::new();
    let mut is_in_class = false;
    let mut follows_class = false;
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        if is_in_class && let Some((class, after)) = take_posix_class(rest) {
            translated += &class;
            follows_class = true;
            rest = after;
            continue;
        }
        let (written, replacement) = match first {
            '\\' => {
                let escape = &rest[..rest.ceil_char_boundary(2)];
                (escape, escape)
            }
            // No range can begin with a class, so in `[\w-.]` the hyphen stands for itself.
            '-' if is_in_class && follows_class => ("-", r"\-"),
            '$' if !is_in_class && dialect.has_last_line_break => ("$", r"(?=\n?\z|$)"),
            _ => {
                is_in_class = first == '[' || (is_in_class && first != ']');
                let itself = &rest[..first.len_utf8()];
                (itself, itself)
            }
        };
        follows_class = matches!(written, r"\w" | r"\d" | r"\s");
        translated += replacement;
        rest = &rest[written.len()..];
    }
    translated
}

/// Translates the class such as `[:alpha:]` or `[:^print:]` that `text` begins with, and returns the rest.
fn take_posix_class(text: &str) -> Option<(String, &str)> {
    let text = text.strip_prefix("[:")?;
    let (negation, text) = text.strip_prefix('^').map_or(("", text), |rest| ("^", rest));
    let (name, members) = POSIX_CLASSES.iter().find(|(name, _)| text.starts_with(name))?;
    let rest = text[name.len()..].strip_prefix(":]")?;
    Some((format!("[{negation}{members}]"), rest))
}

/// A pattern with its flags, and the string that it is tried on.
struct Search<'v, 'a> {
    run: &'v Context<'a>,
    string: &'v Value<'a>,
    text: &'v str,
    regex: Arc<Regex>,
    is_global: bool,
    skips_empty: bool,
}

impl<'v, 'a> Search<'v, 'a> {
    /// `arguments` are a pattern and optional flags, which may also stand together in an array.
    fn new(
        run: &'v Context<'a>,
        string: &'v Value<'a>,
        arguments: &[Value<'a>],
    ) -> Result<Self, Stop<'a>> {
        let arguments = match (arguments, arguments[0].as_array()) {
            ([_], Some(both @ [_, ..])) => both,
            _ => arguments,
        };
        let refuse = || wrong_type(string, "cannot be matched, as it is not a string");
        let text = string.as_text().ok_or_else(refuse)?;
        let text_of = |index: usize| match arguments.get(index).map(Value::view) {
            Some(View::Text(text)) => Ok(text),
            Some(View::Null) | None if index > 0 => Ok(""),
            _ => Err(wrong_type(&arguments[index], "is not a string")),
        };
        let flags = text_of(1)?;
        if !flags.chars().all(|flag| "gixnspml".contains(flag)) {
            return Err(fail(format!("{flags} is not a valid modifier string")));
        }
        let dialect = Dialect {
            ignores_case: flags.contains('i'),
            ignores_blanks: flags.contains('x'),
            dot_takes_line_breaks: flags.contains(['p', 'm']),
            has_last_line_break: text.ends_with('\n'),
        };
        let regex = run.caches.regexes.borrow_mut().get(text_of(0)?, dialect)?;
        Ok(Self {
            run,
            string,
            text,
            regex,
            is_global: flags.contains('g'),
            skips_empty: flags.contains('n'),
        })
    }

    /// Calls `visit` with the span of each match.
    fn each_span(&self, mut visit: impl FnMut(Range<usize>) -> Flow<'a>) -> Flow<'a> {
        let mut from = 0;
        while from <= self.text.len() {
            budget::spend(SEARCH_STEPS);
            let found = self.regex.find_from_pos(self.text, from).map_err(failure)?;
            let Some(span) = found.map(|found| found.range()) else { break };
            // With `\K` in a look-around, a match could begin before the search or after its own end.
            let span = span.start.clamp(from, span.end)..span.end;
            from = span.end;
            if span.is_empty() {
                from += self.text[from..].chars().next().map_or(1, char::len_utf8);
                if self.skips_empty {
                    continue;
                }
            }
            visit(span)?;
            if !self.is_global {
                break;
            }
        }
        Ok(())
    }

    /// The span of each group of the match at `span`.
    fn groups(&self, span: &Range<usize>) -> Result<Vec<Option<Range<usize>>>, Stop<'a>> {
        if self.regex.captures_len() == 1 {
            return Ok(Vec::new());
        }
        // In jq, every group of an empty match counts as matched.
        if span.is_empty() {
            return Ok(vec![Some(span.clone()); self.regex.captures_len() - 1]);
        }
        let captures = self.regex.captures_from_pos(self.text, span.start).map_err(failure)?;
        let groups = captures.iter().flat_map(Captures::iter).skip(1);
        Ok(groups.map(|group| group.map(|group| group.range())).collect())
    }

    fn part(&self, span: Range<usize>) -> Value<'a> {
        self.run.arena.part_of(self.string, |text| &text[span])
    }

    fn group_names(&self) -> impl Iterator<Item = Option<&'a str>> {
        self.regex.capture_names().skip(1).map(|name| name.map(|name| self.run.arena.keep(name)))
    }

    /// The object of the match's named groups.
    fn named_groups(&self, span: &Range<usize>) -> Outcome<'a> {
        let named = self.group_names().zip(self.groups(span)?).filter_map(|(name, group)| {
            Some((name?, group.map_or(Value::Null, |group| self.part(group))))
        });
        Ok(named.collect())
    }

    /// The offset, length and string of a match or a group. Both numbers count characters.
    fn describe(&self, span: Option<Range<usize>>) -> [(&'a str, Value<'a>); 3] {
        let Some(span) = span else {
            return [
                ("offset", (-1i64).into()),
                ("string", Value::Null),
                ("length", 0usize.into()),
            ];
        };
        budget::spend_on_bytes(span.end);
        [
            ("offset", self.text[..span.start].chars().count().into()),
            ("length", self.text[span.clone()].chars().count().into()),
            ("string", self.part(span)),
        ]
    }

    /// The text before each match, and that after the last.
    fn gaps(
        &self,
        mut visit: impl FnMut(&Range<usize>) -> Flow<'a>,
    ) -> Result<Items<'a>, Stop<'a>> {
        let mut gaps = Items::default();
        let mut start = 0;
        self.each_span(|span| {
            gaps.push(self.part(start..span.start));
            start = span.end;
            visit(&span)
        })?;
        gaps.push(self.part(start..self.text.len()));
        Ok(gaps)
    }
}

fn failure<'a>(error: fancy_regex::Error) -> Stop<'a> {
    // Giving up has taken long, and a mapping may catch the error and try again.
    budget::spend(COMPILE_STEPS);
    fail(format!("Regex failure: {error}"))
}

fn test<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let search = Search::new(run, input, arguments)?;
    budget::spend(SEARCH_STEPS);
    if !search.skips_empty {
        return Ok(search.regex.is_match(search.text).map_err(failure)?.into());
    }
    let mut is_found = false;
    search.each_span(|_| {
        is_found = true;
        Ok(())
    })?;
    Ok(is_found.into())
}

fn each_match<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let search = Search::new(run, input, arguments)?;
    search.each_span(|span| {
        let groups = search.group_names().zip(search.groups(&span)?).map(|(name, group)| {
            let name = ("name", name.map_or(Value::Null, Value::Text));
            search.describe(group).into_iter().chain([name]).collect::<Value<'a>>()
        });
        let captures = ("captures", groups.collect());
        sink(search.describe(Some(span)).into_iter().chain([captures]).collect())
    })
}

fn each_capture<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let search = Search::new(run, input, arguments)?;
    search.each_span(|span| sink(search.named_groups(&span)?))
}

fn scan<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let search = Search { is_global: true, ..Search::new(run, input, arguments)? };
    search.each_span(|span| {
        let groups = search.groups(&span)?;
        if groups.is_empty() {
            return sink(search.part(span));
        }
        sink(
            groups
                .into_iter()
                .map(|group| group.map_or(Value::Null, |group| search.part(group)))
                .collect(),
        )
    })
}

fn split<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let search = Search { is_global: true, ..Search::new(run, input, arguments)? };
    Ok(search.gaps(|_| Ok(()))?.into())
}

/// `sub` for a replacement that is the same string for every match.
fn replace<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let search = Search::new(run, input, &arguments[..2])?;
    let replacement = arguments[2].as_text().unwrap_or_default();
    let mut replaced = String::new();
    let mut rest_start = None;
    search.each_span(|span| {
        budget::check_room(2 * (replaced.len() + replacement.len()));
        replaced.extend([&search.text[rest_start.unwrap_or(0)..span.start], replacement]);
        rest_start = Some(span.end);
        Ok(())
    })?;
    let Some(rest_start) = rest_start else { return Ok(input.clone()) };
    Ok(run.arena.owned_text(replaced + &search.text[rest_start..]))
}

/// The first half of any other `sub`. It gives the gaps, and each match's named groups.
fn cut_matches<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let search = Search::new(run, input, arguments)?;
    let mut matches = Items::default();
    let gaps = search.gaps(|span| {
        matches.push(search.named_groups(span)?);
        Ok(())
    })?;
    Ok(Value::from_iter([Value::from(gaps), matches.into()]))
}

/// The second half. The input has each match's replacements. The first result takes the first of
/// each, the second result the second, and so on.
fn fill_gaps<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let gaps = arguments[0].as_array().unwrap_or_default();
    let matches = input.as_array().unwrap_or_default().iter().filter_map(Value::as_array);
    for choice in 0..matches.clone().map(<[_]>::len).max().unwrap_or(0) {
        let mut text = Value::Text("");
        for (gap, replacements) in gaps.iter().zip(matches.clone()) {
            if let Some(replacement) = replacements.get(choice) {
                text = operators::add(text, gap, run.arena)?;
                text = operators::add(text, replacement, run.arena)?;
            }
        }
        sink(operators::add(text, gaps.last().unwrap_or(&Value::Null), run.arena)?)?;
    }
    Ok(())
}
