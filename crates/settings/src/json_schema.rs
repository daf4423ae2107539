//! The JSON Schema of profiles. Types with a hand-written `Deserialize` get their schema here.

use std::borrow::Cow;

use recordmill_core::Code;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::connections::Secret;
use crate::form::Form;
use crate::node::{Field, NameOrField};
use crate::profile::Settings;
use crate::values::{Character, CodeName, Expanded, Label, List, Period, Scalar, Size};

pub fn of_profiles() -> Schema {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Settings>();
    schema.insert("title".into(), "recordmill profile".into());
    schema
}

/// Implements `JsonSchema` from pairs of a type and its schema.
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
    Character {"type": "string", "description": "One character, or `tab`."}
    CodeName {"type": "string", "enum": Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>()}
    Expanded {"type": "string", "description": "${NAME} reads the environment."}
    Form {"enum": Form::ALL.map(Form::name)}
    Label {"type": "string", "examples": ["utf-8", "windows-1252", "cp037"]}
    NameOrField {"anyOf": [{"type": "string"}, generator.subschema_for::<Field>()]}
    Period {"type": "string", "examples": ["500ms", "60s", "30d"]}
    Scalar {"type": ["string", "number", "boolean"]}
    Secret {"anyOf": [{"type": "string"}, {"type": "object", "properties": {"file": {"type": "string"}}, "required": ["file"]}]}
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
