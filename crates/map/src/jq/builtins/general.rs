//! The builtins for values of any type, for objects and for paths.

use std::env;

use recordmill_value::{Member, Members, Value, View, budget, parse_json};

use super::Returns::{self, Anything, Bool, Nothing, Text};
use super::{Builtin, require_number, wrong_type};
use crate::jq::eval::{
    Context, Flow, Outcome, Sink, Stop, cannot_iterate, describe, fail, operators, paths,
};
use crate::jq::syntax;

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("not", 0, Returns::Negation, |_, input, _| Ok((!input.is_true()).into())),
    Builtin::single("type", 0, Returns::TypeName, |_, input, _| Ok(Value::Text(input.type_name()))),
    Builtin::single("length", 0, Returns::Length, length),
    Builtin::single("error", 0, Nothing, |_, input, _| Err(Stop::error(input.clone()))),
    Builtin::single("halt", 0, Nothing, |_, _, _| Err(Stop::Halt)),
    Builtin::single("halt_error", 0, Nothing, |_, input, _| {
        Err(Stop::HaltWithError(input.clone().into()))
    }),
    Builtin::single("tojson", 0, Text, |run, input, _| Ok(run.arena.owned_text(input.to_json()))),
    Builtin::single("fromjson", 0, Anything, from_json),
    Builtin::single("keys", 0, Anything, sorted_keys),
    Builtin::single("keys_unsorted", 0, Anything, |_, input, _| keys(input)),
    Builtin::single("has", 1, Bool, has),
    Builtin::single("contains", 1, Bool, contains),
    Builtin::single("to_entries", 0, Anything, to_entries),
    Builtin::single("from_entries", 0, Anything, from_entries),
    Builtin::single("getpath", 1, Anything, |run, input, arguments| {
        paths::get(input, paths::keys_of(&arguments[0])?, run.arena)
    }),
    Builtin::in_place("setpath", 2, Anything, |run, input, arguments| {
        paths::set(input, paths::keys_of(&arguments[0])?, arguments[1].clone(), run.arena)
    })
    .last_argument_slowest(),
    Builtin::in_place("delpaths", 1, Returns::Remainder, |run, input, arguments| {
        let refuse = || fail("Paths must be specified as an array");
        paths::delete_all(input, arguments[0].as_array().ok_or_else(refuse)?, run.arena)
    }),
    Builtin::stream("range", 3, Returns::Range, range),
    Builtin::single("env", 0, Anything, environment),
    Builtin::single("builtins", 0, Returns::Texts, builtins),
    Builtin::single("debug", 0, Returns::Input, |run, input, _| {
        print_to_stderr(run, &format!("[\"DEBUG:\",{}]\n", input.to_json()));
        Ok(input.clone())
    }),
    Builtin::single("stderr", 0, Returns::Input, |run, input, _| {
        print_to_stderr(run, &super::text_of(input));
        Ok(input.clone())
    }),
];

fn print_to_stderr(run: &Context<'_>, text: &str) {
    use std::io::Write;

    // A traced run repeats one that has printed already. A closed stream is no fault of the record.
    if run.trace.is_none() {
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

fn length<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    match input.view() {
        View::Null => Ok(Value::from(0usize)),
        View::Number(number) if number.to_f64() < 0.0 => Ok(number.negated(run.arena).into()),
        View::Number(_) => Ok(input.clone()),
        View::Text(text) => Ok(text.chars().count().into()),
        View::Array(items) => Ok(items.len().into()),
        View::Object(members) => Ok(members.len().into()),
        View::Bool(_) => Err(wrong_type(input, "has no length")),
    }
}

fn from_json<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let Some(text) = run.arena.key(input) else {
        return Err(wrong_type(input, "only strings can be parsed"));
    };
    if text == "nan" {
        return Ok(Value::Float(f64::NAN));
    }
    parse_json(text, run.arena).map_err(|error| {
        let shown = &text[..text.floor_char_boundary(200)];
        fail(format!("{error} (while parsing '{shown}')"))
    })
}

fn keys<'a>(input: &Value<'a>) -> Outcome<'a> {
    match input.view() {
        View::Object(members) => Ok(members.iter().map(|member| Value::Text(member.key)).collect()),
        View::Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        _ => Err(wrong_type(input, "has no keys")),
    }
}

fn sorted_keys<'a>(_: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let mut keys = keys(input)?.into_items();
    keys.sort_by(Value::compare);
    Ok(keys.into())
}

fn has<'a>(_: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match (input.view(), arguments[0].view()) {
        (View::Null, _) => Ok(false.into()),
        (View::Object(_), View::Text(key)) => Ok(input.get(key).is_some().into()),
        (View::Array(items), View::Number(index)) => {
            Ok((0.0..items.len() as f64).contains(&index.to_f64()).into())
        }
        _ => {
            let key_type = arguments[0].type_name();
            Err(fail(format!("Cannot check whether {} has a {key_type} key", input.type_name())))
        }
    }
}

fn contains<'a>(_: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let part = &arguments[0];
    if input.type_name() != part.type_name() {
        let both = format!("{} and {}", describe(input), describe(part));
        return Err(fail(format!("{both} cannot have their containment checked")));
    }
    Ok(is_contained(part, input).into())
}

fn is_contained<'a>(part: &Value<'a>, whole: &Value<'a>) -> bool {
    budget::descend();
    match (part.view(), whole.view()) {
        (View::Text(part), View::Text(whole)) => {
            budget::spend_on_bytes(whole.len());
            whole.contains(part)
        }
        (View::Array(parts), View::Array(items)) => {
            parts.iter().all(|part| items.iter().any(|item| is_contained(part, item)))
        }
        (View::Object(parts), View::Object(_)) => parts
            .iter()
            .all(|part| whole.get(part.key).is_some_and(|value| is_contained(&part.value, value))),
        _ => part.equals(whole),
    }
}

fn to_entries<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let entry = |key: Value<'a>, value: &Value<'a>| {
        let mut entry = run.arena.object(2);
        entry.push("key", &key);
        entry.push("value", value);
        Ok(entry.finish())
    };
    match input.view() {
        View::Object(members) => {
            members.iter().map(|member| entry(Value::Text(member.key), &member.value)).collect()
        }
        View::Array(items) => {
            items.iter().enumerate().map(|(index, item)| entry(index.into(), item)).collect()
        }
        _ => Err(wrong_type(input, "has no keys")),
    }
}

fn from_entries<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let mut members = Members::default();
    for entry in items_of(input)? {
        if !entry.is_null() && entry.as_object().is_none() {
            return Err(paths::cannot_index(entry, &Value::Text("key")));
        }
        let mut keys =
            ["key", "Key", "name", "Name"].into_iter().filter_map(|name| entry.get(name));
        let key = keys.find(|key| key.is_true()).cloned().unwrap_or_default();
        let Some(key) = run.arena.key(&key) else {
            return Err(fail(format!("Cannot use {} as object key", describe(&key))));
        };
        let value = entry.get("value").or_else(|| entry.get("Value"));
        members.insert(key, value.cloned().unwrap_or_default());
    }
    Ok(members.into())
}

/// What `.[]` yields.
pub(super) fn items_of<'v, 'a>(
    input: &'v Value<'a>,
) -> Result<impl Iterator<Item = &'v Value<'a>>, Stop<'a>> {
    let (items, members): (&[Value<'a>], &[Member<'a>]) = match input.view() {
        View::Array(items) => (items, &[]),
        View::Object(members) => (&[], members),
        _ => return Err(cannot_iterate(input)),
    };
    budget::spend(items.len() + members.len());
    Ok(items.iter().chain(members.iter().map(|member| &member.value)))
}

fn range<'a>(
    run: &Context<'a>,
    _: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let bound =
        |value: &Value<'a>| require_number(value).map_err(|_| fail("Range bounds must be numeric"));
    let end = bound(&arguments[1])?;
    let step = &arguments[2];
    // A positive step counts while it is less than the end, and a negative one while it is greater.
    // A step of zero yields nothing.
    let side = Value::from(0usize).compare(&bound(step)?.into());
    let mut current = arguments[0].clone();
    while bound(&current)?.compare(end) == side && side.is_ne() {
        budget::spend(1);
        sink(current.clone())?;
        current = operators::add(current, step, run.arena)?;
    }
    Ok(())
}

fn environment<'a>(run: &Context<'a>, _: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let variables = run.program.environment.get_or_init(|| {
        let to_text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        env::vars_os().map(|(name, value)| (to_text(name), to_text(value))).collect()
    });
    let members = variables.iter().map(|(key, value)| Member { key, value: Value::Text(value) });
    Ok(Members::of_distinct(members.collect()).into())
}

fn builtins<'a>(_: &Context<'a>, _: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    budget::spend(100_000);
    let prelude = syntax::parse_definitions(super::PRELUDE).unwrap_or_default();
    let defined =
        prelude.iter().map(|definition| (definition.name.as_str(), definition.parameters.len()));
    let native = super::public().map(|builtin| (builtin.name, builtin.arity));
    let all = defined.chain(native).chain([("empty", 0), ("first", 1), ("path", 1)]);
    let functions = all.filter(|(name, _)| !name.starts_with(['@', '_']));
    Ok(functions.map(|(name, arity)| Value::from(format!("{name}/{arity}"))).collect())
}
