//! The acknowledgements that partners send back.

use super::*;

/// `send.toml` has sent three invoices to N, in the interchange and the group with the number 1.
pub fn after_sending(standard: Standard, keys: &str) -> Scratch {
    let writing = match standard {
        Standard::X12 => {
            r#"map.jq = '{type: "810", segments: [{tag: "BIG", BIG01: "20250314", BIG02: .n}]}'
            write = { to = 'x12', envelope = { ISA06 = 'US', ISA08 = 'N' } }"#
        }
        _ => {
            r#"map.jq = '{segments: [{tag: "UNH", UNH02: "INVOIC", UNH02_2: "D", UNH02_3: "96A", UNH02_4: "UN"}, {tag: "BGM", BGM02: .n}]}'
            write = { to = 'edifact', envelope = { UNB02 = 'US', UNB03 = 'N' } }"#
        }
    };
    let send = format!("{writing}\njournal.keys.invoice = 'n'\n{keys}\n[[output]]\nfile = 'sent'");
    let scratch = routed_job("", &[("type = '850'", "out")]).with("send.toml", send);
    scratch.put("invoices.csv", "n,x\nI1,a\nI2,a\nI3,a\n");
    scratch.run("run send.toml invoices.csv").ends(0, &[]);
    scratch
}

pub fn answer(sender: &str, body: &str) -> String {
    let count = body.matches(['~', '\'']).count() + 2;
    if body.starts_with("UCI") {
        return format!(
            "UNB+UNOC:3+{sender}+US+250314:0915+9'UNH+1+CONTRL:D:3:UN'{body}UNT+{count}+1'UNZ+1+9'"
        );
    }
    let kind = if body.contains("IK5") { 999 } else { 997 };
    let group = format!(
        "GS*FA*{sender}*US*20250314*0915*9*X*004010~ST*{kind}*0001~{body}SE*{count}*0001~GE*1*9~"
    );
    Standard::X12.from(sender, 9).x12(if body.starts_with("TA1") { body } else { &group })
}

fn states(scratch: &Scratch) -> String {
    let sent = scratch.run("acks send.toml --json").ends(0, &[]).json();
    let states = sent.as_array().unwrap().iter().map(|own| own["state"].as_str().unwrap());
    states.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_kind_of_answer_settles_its_messages() {
    let all = |state: &str| [state; 3].join(" ");
    let answers = [
        ("AK1*IN*1~AK9*A*3*3*3~", all("accepted")),
        ("AK1*IN*0001~AK9*R*3*3*0*5~", all("rejected")),
        ("AK1*IN*1~AK9*E*3*3*3~", all("accepted-with-errors")),
        ("AK1*IN*1~AK2*810*2~AK5*R*5~AK9*P*3*3*2~", "accepted rejected accepted".into()),
        (
            "AK1*IN*1~AK2*810*0001~IK5*E~AK2*810*0002~IK5*A~AK2*810*0003~IK5*R~AK9*P*3*3*2~",
            "accepted-with-errors accepted rejected".into(),
        ),
        ("AK1*IN*1~AK9*P*3*3*2~", all("waiting")),
        ("AK1*IN*1~AK9*A*2*2*2~", all("waiting")),
        ("AK1*IN*1~AK2*810*0001~AK5*A~AK9*A*1*1*1~", "accepted waiting waiting".into()),
        ("AK1*IN*1~AK9*A*3*1*1~", all("waiting")),
        ("AK1*IN*1~AK9*E*3*3*2~", all("waiting")),
        ("AK1*IN*1~AK9*A*3*3*0~", all("waiting")),
        ("AK1*IN*1~AK2*810*77~AK5*R*5~AK9*P*3*3*2~", all("waiting")),
        ("UCI+1+US+N+7'UCM+77+INVOIC:D:96A:UN+4'", all("waiting")),
        ("UCI+1+SOME+ONE+7'", all("waiting")),
        ("TA1*000000001*250314*0915*R*006~", all("rejected")),
        ("TA1*000000001*250314*0915*A*000~", all("waiting")),
        ("UCI+1+US+N+7'", all("accepted")),
        ("UCI+1+US+N+4+23'", all("rejected")),
        ("UCI+1+US+N+8'", all("waiting")),
        ("UCI+1+US+N+7'UCM+3+INVOIC:D:96A:UN+4'UCS+2+13'", "accepted accepted rejected".into()),
    ];
    for (body, expected) in answers {
        let standard = if body.starts_with("UCI") { Standard::Edifact } else { Standard::X12 };
        let scratch = after_sending(standard, "");
        assert_eq!(states(&scratch), all("waiting"));
        scratch.put("copy", answer("N", body));
        assert!(scratch.run("inspect copy").stdout.contains("Verdict"), "{body}");
        assert!(scratch.run("show copy").stdout.contains("Verdict"), "{body}");
        take(&scratch, "a", answer("N", body)).ends(0, &[]);
        assert_eq!(states(&scratch), expected, "{body}");
    }
}

#[test]
fn a_resend_undoes_no_verdict() {
    let scratch = after_sending(Standard::X12, "");
    let accepting = answer("N", "AK1*IN*1~AK9*A*3*3*3~");
    take(&scratch, "a", &accepting);
    take(&scratch, "b", answer("N", "TA1*000000001*250314*0915*R*025~"));
    take(&scratch, "e", answer("N", "AK1*IN*1~AK9*R*3*3*0*19~"));
    assert_eq!(states(&scratch), "accepted accepted accepted");
    take(&scratch, "c", answer("N", "AK1*IN*1~AK9*R*3*3*0~"));
    take(&scratch, "d", accepting.replace("0915", "1015"));
    assert_eq!(states(&scratch), "rejected rejected rejected");
}

#[test]
fn an_answer_is_to_its_own_group_where_numbers_repeat() {
    let scratch = after_sending(Standard::X12, "");
    let send = scratch.text("send.toml").replace("file = 'sent'", "file = 'sent-{input}'");
    let send_to = |envelope: &str, invoice: &str| {
        scratch.put("send.toml", send.replace("ISA08 = 'N'", &format!("ISA08 = 'N', {envelope}")));
        scratch.put(invoice, format!("n,x\n{invoice},a\n"));
        scratch.run(&format!("run send.toml {invoice}")).ends(0, &[]);
    };
    let from_west = |body: &str| answer("N", body).replace("GS*FA*N*", "GS*FA*WEST*");
    let accepting = from_west("AK1*IN*1~AK9*A*1*1*1~");
    send_to("GS03 = 'WEST'", "I4");
    take(&scratch, "a", &accepting);
    assert_eq!(states(&scratch), "waiting waiting waiting accepted");

    send_to("GS03 = 'WEST', GS06 = '1'", "I5");
    take(&scratch, "b", accepting.replace("0915", "1015"));
    assert_eq!(states(&scratch), "waiting waiting waiting accepted waiting");
    take(&scratch, "c", from_west("AK1*IN*1~AK9*R*1*1*0~"));
    assert_eq!(states(&scratch), "waiting waiting waiting accepted rejected");
}

#[test]
fn a_deadline_begins_when_the_message_has_left_the_outbox() {
    let scratch = after_sending(Standard::X12, "");
    let send = scratch.text("send.toml").replace("file = 'sent'", "command = ['test', '-f', 'up']");
    scratch.put("send.toml", format!("ack.deadline = '0s'\nretry.attempts = 1\n{send}"));
    scratch.run("run send.toml invoices.csv --restart").ends(1, &[]);
    assert!(!states(&scratch).contains("overdue"));
    scratch.put("up", "");
    scratch.run("replay send.toml").ends(0, &[]);
    assert!(states(&scratch).ends_with("waiting overdue overdue overdue"));
}

#[test]
fn a_rejection_has_its_keys_and_reasons_in_words() {
    let scratch = after_sending(Standard::X12, "");
    let body = "AK1*IN*1~AK2*810*0002~AK3*BIG*2**8~AK4*1*373*8*20251399~AK5*R*5~AK9*P*3*3*2~";
    take(&scratch, "a", answer("N", body)).ends(0, &["810 0002 to N"]);
    let open = scratch.run("acks send.toml --open").stdout;
    assert_eq!(open.lines().count(), 3, "{open}");
    for word in ["invoice=I2", "rejected", "BIG01", "date", "20251399"] {
        assert!(open.contains(word), "{word} is not in {open}");
    }
    let trace = scratch.run("trace --key invoice=I2 --json").json();
    assert_eq!(trace[0]["sent"].as_array().unwrap().len(), 1);
    assert_eq!(trace[0]["sent"][0]["state"], "rejected");
}

#[test]
fn an_answer_that_matches_nothing_is_reported_and_settles_nothing() {
    for (sender, body) in [
        ("S", "AK1*IN*1~AK9*A*3*3*3~"),
        ("N", "AK1*IN*2~AK9*A*3*3*3~"),
        ("N", "AK1*SH*1~AK9*A*3*3*3~"),
    ] {
        let scratch = after_sending(Standard::X12, "");
        take(&scratch, "a", answer(sender, body)).ends(0, &["no job has sent that"]);
        assert_eq!(states(&scratch), "waiting waiting waiting");
        assert!(scratch.run("acks send.toml").stdout.contains("match nothing"));
        assert_eq!(status(&scratch)["unmatched_acks"][0]["input"], "a");
    }
}

#[test]
fn a_message_is_overdue_after_its_partners_deadline_until_it_is_answered() {
    let scratch =
        after_sending(Standard::X12, "ack = { deadline = '0s', partner.N.deadline = '1h' }");
    assert_eq!(states(&scratch), "waiting waiting waiting");
    let scratch = after_sending(Standard::X12, "ack.partner.N.deadline = '0s'");
    scratch.run("prune --older-than 0s").ends(0, &[]);
    assert_eq!(states(&scratch), "overdue overdue overdue");
    take(&scratch, "a", answer("N", "AK1*IN*1~AK9*A*3*3*3~"));
    assert_eq!(states(&scratch), "accepted accepted accepted");
}

#[test]
fn what_a_failed_run_has_not_sent_is_not_awaited() {
    let scratch = after_sending(Standard::X12, "limits.max_rejects = 0");
    scratch.put("more.csv", "n,x\nI4,a\nI*5,a\n");
    std::fs::remove_file(scratch.path("sent")).unwrap();
    scratch.run("run send.toml more.csv").ends(1, &[]);
    assert_eq!(states(&scratch), "waiting waiting waiting");
}

#[test]
fn prune_keeps_a_message_that_the_partner_has_rejected() {
    let scratch = after_sending(Standard::X12, "");
    take(&scratch, "a", answer("N", "AK1*IN*1~AK2*810*2~AK5*R*5~AK9*P*3*3*2~"));
    scratch.run("prune --older-than 0s").ends(0, &[]);
    assert_eq!(states(&scratch), "accepted rejected accepted");
    scratch.run("prune --older-than 0s --rejected").ends(0, &[]);
    assert_eq!(states(&scratch), "");
}

#[test]
fn a_job_of_tables_matches_an_answer_and_does_not_reject_it() {
    let answers = [(Standard::X12, "AK1*IN*1~AK9*A*3*3*3~"), (Standard::Edifact, "UCI+1+US+N+7'")];
    for (standard, body) in answers {
        let job = "[[output]]\ntable = 'lines'\nfile = 'lines.csv'";
        let scratch = after_sending(standard, "").with("tables.toml", job);
        scratch.put("answer", answer("N", body));
        scratch.run("run tables.toml answer").ends(0, &["0 rejected"]);
        assert_eq!(states(&scratch), "accepted accepted accepted");
    }
}
