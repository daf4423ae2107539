//! The JSON Schema of profiles, with the types that read themselves from text.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::values::CodeName;
use crate::{Character, Expanded, Field, Form, Label, List, Period, Scalar, Settings, Size};
use recordmill_core::Code;

pub fn of_profiles() -> Schema {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Settings>();
    schema.insert("title".into(), "recordmill profile".into());
    schema
}

pub enum NameOrField {}

macro_rules! schemas {
    ($generator:ident; $($kind:ident $schema:tt)*) => {$(
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            #[allow(unused_variables, reason = "only some refer to others")]
            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    generator;
    Character {"type": "string", "description": "One sign, or `tab`."}
    CodeName {"type": "string", "enum": Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>()}
    Expanded {"type": "string", "description": "${NAME} reads the environment."}
    Form {"enum": crate::write::FORMS.map(|form| form.1)}
    Label {"type": "string", "examples": ["utf-8", "windows-1252", "cp037"]}
    NameOrField {"anyOf": [{"type": "string"}, generator.subschema_for::<Field>()]}
    Period {"type": "string", "examples": ["500ms", "60s", "30d"]}
    Scalar {"type": ["string", "number", "boolean"]}
    Size {"type": ["string", "integer"], "examples": ["64MiB"]}
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}List", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()]})
    }
}
