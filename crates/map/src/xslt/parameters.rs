//! Hands a stylesheet's parameters to `xsltproc`.
//!
//! Every user of the machine can see a command line, and a parameter may be a secret. So text goes
//! into a file, and the command line only says where in that file it stands.

use std::path::Path;
use std::{fs, io};

const FILE_NAME: &str = "parameters.xml";

pub struct Parameter<'a> {
    pub name: &'a str,
    pub value: ParameterValue<'a>,
}

pub enum ParameterValue<'a> {
    Number(u64),
    Text(&'a str),
}

/// Writes the texts into `folder`, and returns the arguments for an `xsltproc` that runs there.
pub fn write_for_xsltproc(parameters: &[Parameter<'_>], folder: &Path) -> io::Result<Vec<String>> {
    let mut arguments = Vec::new();
    // The texts are attributes, which a stylesheet's `strip-space` leaves alone.
    let mut attributes = String::new();
    for (index, parameter) in parameters.iter().enumerate() {
        let expression = match parameter.value {
            ParameterValue::Number(number) => number.to_string(),
            ParameterValue::Text(text) => {
                attributes += &format!(r#" p{index}="{}""#, escape(parameter.name, text)?);
                format!("string(document('{FILE_NAME}')/*/@p{index})")
            }
        };
        arguments.extend(["--param".into(), parameter.name.into(), expression]);
    }
    fs::write(folder.join(FILE_NAME), format!("<parameters{attributes}/>"))?;
    Ok(arguments)
}

#[derive(Debug, thiserror::Error)]
#[error("the parameter {0} holds a control character, which XSLT cannot take; remove it")]
struct ControlCharacter(String);

fn escape(name: &str, text: &str) -> io::Result<String> {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' | '<' | '"' | '\t' | '\r' | '\n' => {
                escaped += &format!("&#{};", u32::from(character));
            }
            '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => {
                return Err(io::Error::other(ControlCharacter(name.into())));
            }
            _ => escaped.push(character),
        }
    }
    Ok(escaped)
}
