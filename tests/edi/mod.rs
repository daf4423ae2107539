//! Schemas, tables, validation and acknowledgements.

mod acknowledgements;
mod envelopes;
mod import;
mod import_guides;
mod loops;
mod outgoing;
mod rules;
mod tables;
mod totals;
mod validation;

use serde_json::Value;

use crate::support::Scratch;

/// An interchange of one message for each body. Segments are parted by blanks, and `_` is a blank.
fn edifact(kind: &str, bodies: &[&str]) -> String {
    let message = |(at, body): (usize, &&str)| {
        let (number, count) = (at + 1, body.split(' ').count() + 2);
        format!(
            "UNH+{number}+{kind}:D:96A:UN'\n{}'\nUNT+{count}+{number}'\n",
            body.replace(' ', "'\n").replace('_', " ")
        )
    };
    let messages: String = bodies.iter().enumerate().map(message).collect();
    format!("UNB+UNOC:3+SHOP:14+MILL:ZZ+250314:0915+77'\n{messages}UNZ+{}+77'\n", bodies.len())
}

pub fn x12(kind: &str, version: &str, bodies: &[&str]) -> String {
    let message = |(at, body): (usize, &&str)| {
        let (number, count) = (at + 1, body.split(' ').count() + 2);
        format!("ST*{kind}*000{number}~\n{}~\nSE*{count}*000{number}~\n", body.replace(' ', "~\n"))
    };
    let messages: String = bodies.iter().enumerate().map(message).collect();
    format!(
        "ISA*00*          *00*          *ZZ*SHOP           *01*MILL           *250314*0930*^*00501*000000077*0*P*:~\nGS*PO*SHOPAPP*MILLAPP*20250314*0930*9*X*{version}~\n{messages}GE*{}*9~\nIEA*1*000000077~\n",
        bodies.len()
    )
}

/// The tags, with those of each loop in brackets.
fn outline(holder: &Value) -> String {
    let segment = |segment: &Value| {
        let tag = segment["tag"].as_str().unwrap();
        if segment.get("segments").is_some() {
            format!("{tag}({})", outline(segment))
        } else {
            tag.into()
        }
    };
    holder["segments"].as_array().unwrap().iter().map(segment).collect::<Vec<_>>().join(" ")
}

fn records(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    let ran = scratch.run(&format!("convert {arguments}"));
    ran.ends(0, &[]).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each fault's code, and its element or else its segment.
fn faults(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let ran = scratch.run(&format!("validate --json {arguments}"));
    assert!(ran.status < 2, "{}", ran.stderr);
    let describe = |one: &Value| {
        let subject = one["element"].as_str().or(one["segment"].as_str()).unwrap_or_default();
        format!("{} {subject}", one["code"].as_str().unwrap().trim_start_matches("schema."))
            .trim()
            .to_owned()
    };
    let faults: Vec<_> =
        ran.json()["diagnostics"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(ran.status, i32::from(!faults.is_empty()));
    faults
}
