//! `redact`: nothing survives, and the faults do.

mod planted;
mod shrinking;
mod values;

use std::io::Read;

use recordmill::{Input, Profile};
use recordmill_tools::redact::{RedactOptions, redact};

/// Each fault's code and byte, as `validate` finds them.
fn faults(data: &[u8], profile: &Profile) -> Vec<(&'static str, u64)> {
    let report = recordmill::validate([Input::bytes("in", data)], profile).unwrap();
    report.diagnostics.iter().map(|fault| (fault.code, fault.byte)).collect()
}

/// The result, and what is said of it.
fn redacted_with(data: &[u8], profile: &Profile, options: &RedactOptions) -> (Vec<u8>, String) {
    let mut redaction = redact(Input::bytes("in", data), profile, options).unwrap();
    let mut result = Vec::new();
    redaction.file.read_to_end(&mut result).unwrap();
    (result, redaction.to_string())
}

#[track_caller]
fn redacted(data: &[u8], profile: &Profile) -> Vec<u8> {
    let (result, said) = redacted_with(data, profile, &RedactOptions::default());
    let shown = String::from_utf8_lossy(&data[..data.len().min(3000)]);
    assert_eq!(faults(&result, profile), faults(data, profile), "{said}\n{shown}");
    assert_eq!(result.len(), data.len());
    result
}

fn money(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

/// An interchange of 835s, of which one claim pays a dollar too much if `bad` is its number.
fn remittance(messages: i64, claims: i64, bad: i64) -> String {
    let mut text = String::from(
        "ISA*00*          *00*          *ZZ*BLUEHERON      *ZZ*ELMCLINIC      *250314*0930*^*00501*000000311*0*P*:~\n\
         GS*HP*BLUEHERON*ELMCLINIC*20250314*0930*311*X*005010X221A1~\n",
    );
    for message in 0..messages {
        let mut body = String::new();
        let mut total = 0;
        for number in message * claims..(message + 1) * claims {
            let (paid, cut) = (2000 + number * 7919 % 50_000, 1000 + number * 104_729 % 8000);
            let stated = if number == bad { paid + 100 } else { paid };
            total += stated;
            let [charge, paid, stated, cut] = [paid + cut, paid, stated, cut].map(money);
            body += &format!(
                "CLP*K{number}*1*{charge}*{stated}**12~\nNM1*QC*1*OKAFOR*ADA~\nSVC*HC:99213*{charge}*{paid}~\nCAS*CO*45*{cut}~\n"
            );
        }
        text += &format!(
            "ST*835*{message:04}~\nBPR*I*{}*C*CHK~\nTRN*1*EFT1*1512345678~\nN1*PR*HERON~\nLX*1~\n{body}SE*{}*{message:04}~\n",
            money(total),
            6 + 4 * claims
        );
    }
    text + &format!("GE*{messages}*311~\nIEA*1*000000311~\n")
}

/// A NACHA file whose entries all differ.
fn nacha(batches: usize, entries: usize) -> Vec<u8> {
    let entry = |number: usize| {
        format!(
            r#"{{"tag":"entry","transaction_code":"2{}","bank":"{}","account":"{}","amount":{},"name":"ADA OKAFOR"}}"#,
            [2, 7][number % 2],
            12_345_678 + number * 4321,
            900_100_200 + number,
            money(1234 + number as i64 * 777)
        )
    };
    let entries: Vec<_> = (0..entries).map(entry).collect();
    let record = format!(
        r#"{{"envelope":{{"destination":"123456780"}},"segments":[{{"tag":"batch","service_class":"200","company_id":"1512345678","sec_code":"PPD","segments":[{}]}}]}}"#,
        entries.join(",")
    );
    let scratch = crate::support::Scratch::new();
    let ran =
        scratch.pipe("convert - --layout nacha --to fixed", record.repeat(batches).as_bytes());
    ran.ends(0, &[]).stdout.clone().into()
}

fn example(name: &str) -> Vec<u8> {
    std::fs::read(crate::support::project("examples").join(name)).unwrap()
}
