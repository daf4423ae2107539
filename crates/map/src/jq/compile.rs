//! Compiles jq code with jaq's standard library and our own functions.

use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Filter};
use recordmill_core::did_you_mean;

use super::context::JaqTypes;
use super::functions;

/// The first mistake in some code.
#[derive(Default)]
pub struct CodeMistake {
    /// In bytes from the start of the code.
    pub offset: usize,
    pub message: String,
}

impl CodeMistake {
    /// jaq points to a mistake by a slice of the code. Any other slice stands for the code's end.
    fn at(code: &str, part: &str, message: String) -> Self {
        let offset = match part.as_ptr().addr().checked_sub(code.as_ptr().addr()) {
            Some(offset) => offset.min(code.len()),
            None => code.len(),
        };
        Self { offset, message }
    }
}

/// `variables` are the names of the global variables, each with its `$`.
pub fn compile<'a>(
    code: &'a str,
    variables: Vec<&'a str>,
) -> Result<Filter<JaqTypes>, CodeMistake> {
    let our_definitions =
        load::parse(include_str!("definitions.jq"), |parser| parser.defs()).unwrap_or_default();
    let definitions: Vec<_> = jaq_core::defs()
        .chain(jaq_std::defs())
        .chain(jaq_json::defs())
        .chain(our_definitions)
        .collect();
    let functions: Vec<_> = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs())
        .chain(functions::all())
        .collect();
    let known_names: Vec<&str> = definitions
        .iter()
        .map(|definition| definition.name)
        .chain(functions.iter().map(|(name, ..)| *name))
        .chain(variables.iter().copied())
        .collect();

    let arena = Arena::default();
    let loaded = Loader::new(definitions).load(&arena, File { code, path: () });
    let modules = loaded.map_err(|errors| {
        errors.iter().find_map(|(_, error)| syntax_mistake(code, error)).unwrap_or_default()
    })?;

    let compiler = Compiler::default().with_funs(functions).with_global_vars(variables);
    compiler.compile(modules).map_err(|errors| {
        let Some((name, kind)) = errors.iter().flat_map(|(_, undefined)| undefined).next() else {
            return CodeMistake::default();
        };
        let hint = if known_names.contains(name) {
            " with this number of arguments".into()
        } else {
            did_you_mean(name, known_names.iter().copied())
        };
        CodeMistake::at(code, name, format!("there is no {} `{name}`{hint}", kind.as_str()))
    })
}

fn syntax_mistake(code: &str, error: &load::Error<&str>) -> Option<CodeMistake> {
    let (part, message) = match error {
        load::Error::Io(errors) => {
            let (part, _) = errors.first()?;
            (part, "modules cannot be loaded".into())
        }
        load::Error::Lex(errors) => {
            let (expected, part) = errors.first()?;
            (part, format!("expected {}", expected.as_str()))
        }
        load::Error::Parse(errors) => {
            let (expected, part) = errors.first()?;
            (part, format!("expected {}", expected.as_str()))
        }
    };
    Some(CodeMistake::at(code, part, message))
}
