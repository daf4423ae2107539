//! jq mappings, with functions for EDI work.

mod dates;
mod functions;
mod loops;
mod numbers;
mod segments;
mod shortcuts;
mod table;
mod values;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Lut, Vars};
use jaq_json::Val;
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{JsonBuffer, did_you_mean};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::{LoopFinder, Schemas};

use loops::Loops;
pub use table::LookupTable;

struct Language;

impl jaq_core::DataT for Language {
    type V<'a> = Val;
    type Data<'a> = &'a Running<'a>;
}

/// A mapping that recurses deeper than this fails. The rest of the stack is for unwinding.
const USABLE_STACK: usize = 64 << 20;

/// Runs `work` on a stack that any mapping fits.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(4 * USABLE_STACK, work)
}

struct Running<'a> {
    program: &'a Program,
    /// Where the stack was when the run began.
    base: usize,
    record: Val,
    /// The JSON of the record, and of its envelope if that stands apart from it.
    text: Bytes,
    envelope: &'a str,
    marks: DecimalMarks,
    loops: &'a RefCell<Loops>,
}

#[inline(always)]
fn stack_now() -> usize {
    let here = 0u8;
    (&raw const here).addr()
}

impl<'a> jaq_core::data::HasLut<'a, Language> for &'a Running<'a> {
    /// jaq asks for this at each step, and has no other way to be interrupted.
    #[inline(always)]
    fn lut(&self) -> &'a Lut<Language> {
        if self.base.abs_diff(stack_now()) > USABLE_STACK
            || self.program.is_interrupted.load(std::sync::atomic::Ordering::Relaxed)
        {
            std::panic::resume_unwind(Box::new(()));
        }
        &self.program.filter.lut
    }
}

pub struct Program {
    filter: Filter<Language>,
    tables: BTreeMap<String, LookupTable>,
    parameters: Vec<String>,
    code: String,
    /// What `--schema` has given to reading.
    edi: Option<Arc<Schemas>>,
    idoc: Option<Arc<IdocDefinitions>>,
    tests: shortcuts::Tests,
    /// Whether it uses `$records`, `$envelope` and `$index`.
    pub counts_records: bool,
    pub uses_envelope: bool,
    pub uses_index: bool,
    /// Once it is set, every run fails at its next step.
    pub is_interrupted: std::sync::atomic::AtomicBool,
    most_depth: usize,
    longest: usize,
}

/// What a mapping knows besides its record.
#[derive(Default)]
pub struct RecordVariables<'a> {
    pub index: u64,
    pub records: u64,
    pub input: &'a str,
    /// If absent, it is the record's own.
    pub envelope: Option<&'a str>,
    /// How `dec` reads a lone separator before three digits in the input's text.
    pub marks: DecimalMarks,
}

const VARIABLES: [&str; 4] = ["$index", "$records", "$envelope", "$input"];

impl Program {
    /// `name` stands in messages. Each parameter is a variable.
    pub fn compile(
        name: &str,
        code: &str,
        tables: BTreeMap<String, LookupTable>,
        parameters: &[(String, String)],
        most_depth: usize,
        longest: usize,
    ) -> Result<Self, String> {
        let own: Vec<_> = parameters.iter().map(|(name, _)| format!("${name}")).collect();
        let with = |code: &str, hidden: &str| {
            let variables = VARIABLES.into_iter().chain(own.iter().map(String::as_str));
            compile(
                code,
                variables
                    .map(|variable| if variable == hidden { "$ " } else { variable })
                    .collect(),
            )
        };
        let uses = |variable| code.contains(variable) && with(code, variable).is_err();
        let (faster, tests) = shortcuts::rewritten(code);
        let filter = with(&faster, "")
            .or_else(|_| with(code, ""))
            .map_err(|(at, message)| explain(name, code, at, &message))?;
        Ok(Self {
            filter,
            tables,
            tests,
            code: code.into(),
            edi: None,
            idoc: None,
            parameters: parameters.iter().map(|(_, value)| value.clone()).collect(),
            counts_records: uses("$records"),
            uses_envelope: uses("$envelope"),
            uses_index: uses("$index"),
            is_interrupted: false.into(),
            most_depth,
            longest,
        })
    }

    /// Lets the mapping find loops and segments by the definitions that its input is read with.
    pub fn read_by(&mut self, edi: Option<Arc<Schemas>>, idoc: Option<Arc<IdocDefinitions>>) {
        self.edi = edi;
        self.idoc = idoc;
    }

    /// Whether the text stands as a string in the mapping, or is one of its parameters.
    fn has_literal(&self, text: &[u8]) -> bool {
        self.parameters.iter().any(|value| value.as_bytes() == text)
            || self.code.contains(&format!("\"{}\"", String::from_utf8_lossy(text)))
    }
}

/// An error has its place in the code.
fn compile<'a>(
    code: &'a str,
    variables: Vec<&'a str>,
) -> Result<Filter<Language>, (usize, String)> {
    let own =
        load::parse(include_str!("definitions.jq"), |parser| parser.defs()).unwrap_or_default();
    let definitions: Vec<_> =
        jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(own).collect();
    let functions: Vec<_> = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs())
        .chain(functions::all())
        .collect();
    let names: Vec<_> = definitions
        .iter()
        .map(|one| one.name)
        .chain(functions.iter().map(|one| one.0))
        .chain(variables.iter().copied())
        .collect();
    let place = |part: &str| {
        (part.as_ptr() as usize)
            .checked_sub(code.as_ptr() as usize)
            .filter(|&at| at <= code.len())
            .unwrap_or(code.len())
    };
    let arena = Arena::default();
    let modules =
        Loader::new(definitions).load(&arena, File { code, path: () }).map_err(|errors| {
            let first = errors.iter().find_map(|(_, error)| match error {
                load::Error::Io(all) => {
                    all.first().map(|(part, _)| (place(part), "modules cannot be loaded".into()))
                }
                load::Error::Lex(all) => all.first().map(|(expected, part)| {
                    (place(part), format!("expected {}", expected.as_str()))
                }),
                load::Error::Parse(all) => all.first().map(|(expected, part)| {
                    (place(part), format!("expected {}", expected.as_str()))
                }),
            });
            first.unwrap_or_default()
        })?;
    Compiler::default().with_funs(functions).with_global_vars(variables).compile(modules).map_err(
        |errors| {
            let first = errors.iter().flat_map(|(_, all)| all).next();
            first
                .map(|(part, kind)| {
                    let hint = if names.contains(part) {
                        " with this number of arguments".into()
                    } else {
                        did_you_mean(part, names.iter().copied())
                    };
                    (place(part), format!("there is no {} `{part}`{hint}", kind.as_str()))
                })
                .unwrap_or_default()
        },
    )
}

fn explain(name: &str, code: &str, at: usize, message: &str) -> String {
    let before = &code[..at.min(code.trim_end().len())];
    let (number, start) =
        (before.matches('\n').count() + 1, before.rfind('\n').map_or(0, |at| at + 1));
    let (column, margin) = (before[start..].chars().count(), " ".repeat(number.to_string().len()));
    let line = code[start..].lines().next().unwrap_or_default();
    format!(
        "{name}, line {number}, column {}: {message}\n  {number} | {line}\n  {margin} | {}^",
        column + 1,
        " ".repeat(column)
    )
}

/// Runs a program on one thread.
pub struct Runner {
    program: Arc<Program>,
    reader: values::Reader,
    envelope: Option<(String, Val)>,
    loops: RefCell<Loops>,
}

impl Runner {
    pub fn new(program: Arc<Program>) -> Self {
        let finder = program.edi.clone().map(|edi| LoopFinder::new(edi, program.most_depth));
        let loops = RefCell::new(Loops::new(finder, program.most_depth));
        Self { program, reader: values::Reader::default(), envelope: None, loops }
    }

    /// Adds each value that the mapping yields to `out`, and its end to `ends`. It needs [`with_stack`].
    pub fn run(
        &mut self,
        record: &[u8],
        setting: &RecordVariables<'_>,
        out: &mut JsonBuffer,
        ends: &mut Vec<usize>,
    ) -> Result<(), String> {
        let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            self.evaluate(record, setting, out, ends)
        }));
        ran.unwrap_or_else(|cause| {
            Err(if cause.is::<()>() {
                "it recurses too deeply; use `reduce` or `foreach`"
            } else {
                "jaq has broken off"
            }
            .into())
        })
    }

    fn evaluate(
        &mut self,
        record: &[u8],
        setting: &RecordVariables<'_>,
        out: &mut JsonBuffer,
        ends: &mut Vec<usize>,
    ) -> Result<(), String> {
        self.loops.get_mut().forget_record();
        let program = &*self.program;
        let text = Bytes::copy_from_slice(record);
        let record = self.reader.read(&text);
        let start = out.len();
        let envelope = match setting.envelope {
            _ if !program.uses_envelope => Val::Null,
            Some(text) => {
                self.envelope.take_if(|(latest, _)| latest != text);
                self.envelope
                    .get_or_insert_with(|| {
                        (text.into(), self.reader.read(&Bytes::copy_from_slice(text.as_bytes())))
                    })
                    .1
                    .clone()
            }
            None => {
                values::member(&record, "envelope").unwrap_or_else(|| Val::obj(Default::default()))
            }
        };
        let variables = [
            Val::from(setting.index as usize),
            Val::from(setting.records as usize),
            envelope,
            values::text(setting.input.as_bytes()),
        ];
        let variables = Vars::new(
            variables
                .into_iter()
                .chain(program.parameters.iter().map(|value| values::text(value.as_bytes()))),
        );
        let running = Running {
            program,
            base: stack_now(),
            record: record.clone(),
            text,
            envelope: setting.envelope.unwrap_or_default(),
            marks: setting.marks,
            loops: &self.loops,
        };
        for result in program.filter.id.run((Ctx::<Language>::new(&running, variables), record)) {
            match result.map_err(|exception| exception.get_err()) {
                Ok(value) => values::write(&value, program.most_depth, out)?,
                Err(Ok(error)) => return Err(values::words(error.into_val())),
                Err(Err(other)) => {
                    return if matches!(other.get_halt(), Ok(0)) {
                        Ok(())
                    } else {
                        Err("it halts with an error".into())
                    };
                }
            }
            ends.push(out.len());
            if out.len() - start > program.longest {
                return Err("what it yields for this record is past limits.value_size".into());
            }
        }
        Ok(())
    }
}
