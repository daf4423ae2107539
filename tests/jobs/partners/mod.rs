//! Jobs with trading partners. Most tests hold alike for EDIFACT, X12 and IDoc.

mod alerts;
mod answers;
#[cfg(unix)]
mod crashes;
mod duplicates;
mod outages;
mod returning;
mod routes;
mod test_traffic;
mod trace;

use serde_json::Value;

use super::INBOX;
use crate::support::{Ran, Scratch};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Standard {
    Edifact,
    X12,
    Idoc,
}

const STANDARDS: [Standard; 3] = [Standard::Edifact, Standard::X12, Standard::Idoc];

/// An interchange of orders, or an IDoc for each. The order `A` has the quantity 1, and `A=x` has `x`.
#[derive(Clone, Copy)]
struct Orders<'a> {
    standard: Standard,
    sender: &'a str,
    number: usize,
    time: &'a str,
    is_test: bool,
}

impl Standard {
    fn from(self, sender: &str, number: usize) -> Orders<'_> {
        Orders { standard: self, sender, number, time: "0915", is_test: false }
    }
}

impl Orders<'_> {
    fn test(self) -> Self {
        Self { is_test: true, ..self }
    }

    fn of(self, orders: &str) -> String {
        let Self { sender, number, time, is_test, .. } = self;
        let orders: Vec<_> =
            orders.split(' ').map(|order| order.split_once('=').unwrap_or((order, "1"))).collect();
        let count = orders.len();
        let each = |message: &dyn Fn(usize, &str, &str) -> String| -> String {
            (1..).zip(&orders).map(|(n, (order, quantity))| message(n, order, quantity)).collect()
        };
        match self.standard {
            Standard::Edifact => format!(
                "UNA:+.? 'UNB+UNOC:3+{sender}:ZZ+US:ZZ+250314:{time}+{number}{}'\n{}UNZ+{count}+{number}'\n",
                if is_test { "++++++1" } else { "" },
                each(&|n, order, quantity| format!(
                    "UNH+{n}+ORDERS:D:96A:UN'BGM+220+PO-{order}'FTX+AAI+++QT-{quantity}'UNT+4+{n}'\n"
                ))
            ),
            Standard::X12 => {
                let messages = each(&|n, order, quantity| {
                    format!(
                        "ST*850*{n:04}~BEG*00*SA*PO-{order}**20250314~REF*ZZ*QT-{quantity}~SE*4*{n:04}~\n"
                    )
                });
                self.x12(&format!(
                    "GS*PO*G{sender}*US*20250314*{time}*{number}*X*004010~\n{messages}GE*{count}*{number}~"
                ))
            }
            Standard::Idoc => each(&|n, order, quantity| {
                let docnum = number * 1000 + n;
                let test = if is_test { "X" } else { " " };
                format!(
                    "EDI_DC40  100{docnum:016}740 3012 {test}{:<60}{:<49}{:<10}KU  {sender:<101}{:<10}LS  {:<101}20250314{time}00\n\
                     {:<30}100{docnum:016}00000100000002PO-{order}\n{:<30}100{docnum:016}00000200000002QT-{quantity}\n",
                    "ORDERS05", "ORDERS", "PORT", "PORT", "US", "Z2HEAD", "Z2LINE"
                )
            }),
        }
    }

    fn x12(self, content: &str) -> String {
        let Self { sender, number, time, .. } = self;
        let usage = if self.is_test { "T" } else { "P" };
        let groups = content.matches("*X*004010").count();
        format!(
            "ISA*00*{0:10}*00*{0:10}*ZZ*{sender:15}*ZZ*{1:15}*250314*{time}*U*00401*{number:09}*0*{usage}*>~\n\
             {content}\nIEA*{groups}*{number:09}~\n",
            "", "US"
        )
    }
}

/// It yields each order's name, and fails on a quantity that is no number.
const MAP: &str = r#"map.jq = 'tojson | scan("PO-(\\w+).*?QT-(\\w+)") | [.[0], (.[1] | dec)][0]'"#;

/// A profile that writes the orders' names to `NAME.jsonl`.
fn orders_to(name: &str) -> String {
    format!("{MAP}\n[[output]]\nfile = '{name}.jsonl'\n")
}

const ACKS: &str = "[[output]]\nack = true\nfile = 'acks/{input}.ack'\n";

fn plain_job(standard: Standard, keys: &str) -> Scratch {
    let each = if standard == Standard::X12 { "records.each = 'message'\n" } else { "" };
    Scratch::new().with("job.toml", format!("{INBOX}{each}{keys}\n{}", orders_to("out")))
}

fn route(when: &str, name: &str) -> String {
    format!("[[route]]\nwhen = {{ {when} }}\nprofile = '{name}.toml'\n")
}

/// Each route is a condition and a name.
fn routed_job(keys: &str, routes: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    let mut job = format!("{INBOX}{keys}\n");
    for (when, name) in routes {
        job += &route(when, name);
        scratch.put(&format!("{name}.toml"), orders_to(name));
    }
    scratch.with("job.toml", job)
}

fn append(scratch: &Scratch, name: &str, text: &str) {
    scratch.put(name, scratch.text(name) + text);
}

fn take(scratch: &Scratch, name: &str, content: impl AsRef<[u8]>) -> Ran {
    scratch.put(&format!("in/{name}"), content);
    scratch.run("run job.toml --once")
}

/// The orders in `NAME.jsonl`, with blanks between them.
fn delivered(scratch: &Scratch, name: &str) -> String {
    let text = std::fs::read_to_string(scratch.path(&format!("{name}.jsonl"))).unwrap_or_default();
    text.replace('"', "").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn status(scratch: &Scratch) -> Value {
    scratch.run("status job.toml --json").ends(0, &[]).json()
}

fn runs_in_state(scratch: &Scratch, state: &str) -> Vec<u64> {
    let status = status(scratch);
    let runs = status["runs"].as_array().unwrap().iter();
    runs.filter(|run| run["state"] == state).map(|run| run["id"].as_u64().unwrap()).collect()
}

fn open_rejects(scratch: &Scratch) -> usize {
    status(scratch)["rejected"].as_array().unwrap().len()
}

/// What the acknowledgement of an input says of each message: `A` or `R`.
fn verdicts(scratch: &Scratch, input: &str) -> String {
    let report = scratch.run(&format!("inspect acks/{input}.ack --json")).ends(0, &[]).json();
    let verdicts = report["verdicts"].as_array().unwrap().iter();
    let of_messages = verdicts.filter(|verdict| verdict["level"] == "message");
    of_messages.map(|verdict| if verdict["outcome"] == "rejected" { 'R' } else { 'A' }).collect()
}
