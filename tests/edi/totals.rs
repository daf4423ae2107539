//! Counts, invoices' totals, and the balancing of claims and payments.

use super::{edifact, faults, x12};
use crate::support::Scratch;

/// Checks a sound message, and then each change with the faults that it brings.
#[track_caller]
fn check(kind: &str, sound: &str, changes: &[(&str, &str, &[&str])]) {
    let faults_of = |body: &str| {
        let document =
            if kind.len() == 3 { x12(kind, "005010", &[body]) } else { edifact(kind, &[body]) };
        faults(&Scratch::new().with("in", document), "in --schema bundled")
    };
    assert_eq!(faults_of(sound), [""; 0]);
    for (old, new, expected) in changes {
        assert!(sound.contains(old), "{old}");
        assert_eq!(faults_of(&sound.replacen(old, new, 1)), *expected, "{old} to {new}");
    }
}

#[test]
fn ctt_counts_lines_and_hashes_quantities() {
    check(
        "850",
        "BEG*00*SA*P**20250314 PO1*1*1.5*EA PO1*2*20*EA CTT*2*35",
        &[
            ("CTT*2", "CTT*3", &["total.count CTT01"]),
            ("CTT*2", "CTT*002", &[]),
            ("*35", "*21.5", &[]),
            ("*35", "*36", &["total.quantity CTT02"]),
        ],
    );
    let notice = "BSN*00*S*20250314*0930 HL*1**S HL*2*1*I LIN**EN*1 SN1**7*EA CTT*2*7";
    check(
        "856",
        notice,
        &[
            ("CTT*2", "CTT*1", &["total.count CTT01"]),
            ("CTT*2*7", "CTT*2*8", &["total.quantity CTT02"]),
        ],
    );
}

#[test]
fn cnt_counts_lines_and_adds_quantities() {
    check(
        "ORDERS",
        "BGM+220+P DTM+137:20250314:102 LIN+1 QTY+59:6 QTY+21:1,5 LOC+7 QTY+11:9 LIN+2+++1:1 QTY+21:2 UNS+S CNT+2:2 CNT+1:3,5",
        &[
            ("CNT+2:2", "CNT+2:1", &[]),
            ("CNT+2:2", "CNT+2:3", &["total.count CNT01_2"]),
            ("CNT+2:2", "CNT+11:3", &[]),
            ("CNT+1:3,5", "CNT+1:4", &["total.quantity CNT01_2"]),
        ],
    );
}

#[test]
fn the_quantities_of_a_long_message_all_count() {
    let lines = "LIN+1 QTY+21:2 LIN+2+++1:1 QTY+21:1,5 ".repeat(3000);
    check(
        "ORDERS",
        &format!("BGM+220+P DTM+137:20250314:102 {lines}UNS+S CNT+2:3000 CNT+1:10500"),
        &[
            ("CNT+2:3000", "CNT+2:3001", &["total.count CNT01_2"]),
            ("QTY+21:2", "QTY+21:3", &["total.quantity CNT01_2"]),
        ],
    );
    let lines = "PO1*1*12*EA ".repeat(5000);
    check(
        "850",
        &format!("BEG*00*SA*P**20250314 {lines}CTT*5000*60000"),
        &[("*12*", "*13*", &["total.quantity CTT02"])],
    );
}

#[test]
fn an_810_adds_up() {
    const WRONG: &[&str] = &["total.invoice TDS01"];
    check(
        "810",
        "BIG*20250314*I IT1*1*3*EA*10 SAC*A*C310***100 IT1*2*200*EA*5*HP TDS*4600 TXI*ST*2 SAC*C*D240***500",
        &[
            ("TDS*4600", "TDS*4400", &[]),
            ("TDS*4600", "TDS*46.00", &["character TDS01"]),
            ("TDS*4600", "TDS*4601", WRONG),
            ("TDS*4600", "TDS*46", WRONG),
            ("*3*EA*10", "*3*EA*10.001", &[]),
            ("*3*EA*10", "*4*EA*10", WRONG),
            ("SAC*C", "SAC*A", WRONG),
            ("***500", "***500*******15", WRONG),
            ("***500", "****3*10", &[]),
            ("*5*HP", "*5*PD", &[]),
            ("TDS*4600", "TDS*-4600", WRONG),
            ("TDS*4600", "IT1*3*1*EA*0*NC TDS*4601", WRONG),
            ("TXI*ST*2", "TXI*ST*1.5 TXI*CT*.5 TXI*TX*2", &[]),
            ("TXI*ST*2", "TXI*ST*2 TXI*FD*9*****I", &[]),
            ("TDS*4600 TXI*ST*2 SAC*C*D240***500", "TDS*3900 SAC*A*C310***100", &[]),
        ],
    );
}

#[test]
fn a_credit_note_may_reverse_an_allowance() {
    check(
        "810",
        "BIG*20250314*I*****CR IT1*1*-10*EA*10 TDS*-9000 SAC*A*C310***-1000",
        &[("TDS*-9000", "TDS*9000", &[])],
    );
    check(
        "INVOIC",
        "BGM+381+I DTM+137:20250314:102 ALC+A MOA+8:-10 LIN+1 MOA+203:-100 UNS+S MOA+77:-90",
        &[],
    );
}

#[test]
fn a_charge_may_be_taxed_settled_elsewhere_or_part_of_a_net_price() {
    const WRONG: &[&str] = &["total.invoice MOA01_2"];
    let invoice = |charge: &str, total: &str| {
        format!(
            "BGM+380+I DTM+137:20250314:102 {charge} LIN+1 MOA+203:100 TAX+7 MOA+124:19 UNS+S MOA+77:{total}"
        )
    };
    check(
        "INVOIC",
        &invoice("ALC+C MOA+23:10 TAX+7 MOA+124:1.9", "130.9"),
        &[("124:1.9", "124:3", WRONG)],
    );
    check("INVOIC", &invoice("ALC+A++1 MOA+8:5", "119"), &[("ALC+A++1", "ALC+A++2", WRONG)]);
    let net = "BIG*20250314*I IT1*1*10*EA*9.5*NT SAC*A*C310***500 TDS*9500";
    check("810", net, &[("*NT", "*PE", &["total.invoice TDS01"])]);
}

#[test]
fn an_invoic_adds_up() {
    const WRONG: &[&str] = &["total.invoice MOA01_2"];
    check(
        "INVOIC",
        "BGM+380+I DTM+137:20250314:102 ALC+A MOA+204:5 LIN+1 MOA+203:20 TAX+7 MOA+124:2 LIN+2 MOA+203:10,5 UNS+S \
         MOA+79:30,5 MOA+77:28,05 TAX+7 MOA+124:2,55",
        &[
            ("79:30,5", "79:31", WRONG),
            ("77:28,05", "77:28,06", WRONG),
            ("77:28,05", "86:25,5", &[]),
            ("77:28,05", "86:30,5", WRONG),
            ("203:20", "203:21", WRONG),
            ("MOA+203:20 ", "PRI+AAA:20 ", &[]),
            ("UNS+S MOA+79:30,5", "LIN+3 UNS+S MOA+79:99", WRONG),
            ("77:28,05", "77:28,05 MOA+86:99", WRONG),
            ("124:2,55", "124:2,55 MOA+176:2,55", &[]),
            ("77:28,05 TAX+7 MOA+124:2,55", "77:27,5", &[]),
            ("77:28,05 TAX+7 MOA+124:2,55", "77:99", WRONG),
            ("124:2,55", "124:2,55 ALC+A MOA+131:5", &[]),
            ("203:10,5", "203:10,504", &[]),
            ("MOA+204:5", "PCD+3:7", &[]),
            ("MOA+77:28,05", "MOA+113:8 MOA+77:20,05", &[]),
        ],
    );
}

#[test]
fn a_remittance_balances_by_line_claim_and_payment() {
    check(
        "835",
        "BPR*I*25*C*CHK TRN*1*1 N1*PR LX*1 CLP*A*1*100*70 CAS*PR*1*5 SVC*HC:1*100*75 CAS*CO*45*20**97*5 \
         LX*2 CLP*B*22*-50*-40 CAS*CO*45*-10 PLB*1*20251231*WO*7*L6*-2",
        &[
            ("*100*75", "*100*76", &["balance.line SVC03"]),
            ("CAS*PR*1*5", "CAS*PR*1*6", &["balance.claim CLP04"]),
            ("*97*5", "*97*6", &["balance.claim CLP04", "balance.line SVC03"]),
            ("BPR*I*25", "BPR*I*30", &["balance.payment BPR02"]),
            ("*L6*-2", "", &["balance.payment BPR02"]),
        ],
    );
}

#[test]
fn a_claim_balances_with_its_lines_and_other_payers() {
    check(
        "837",
        "BHT*0019 HL*1**20 HL*2*1*22 SBR*S CLM*A*100 SBR*P CAS*PR*1*10 AMT*D*50 NM1*PR*2*X*****PI*P1 \
         LX*1 SV1*HC:1*60 SVD*P1*25 CAS*CO*45*20 SVD*P1*15 LX*2 SV2*0120**40 SVD*P1*20 CAS*CO*45*20 CLM*B*7",
        &[
            ("CLM*A*100", "CLM*A*101", &["balance.claim CLM02"]),
            (
                "SV2*0120**40 SVD*P1*20 CAS*CO*45*20",
                "SV2*0120",
                &["balance.claim CLM02", "balance.payment AMT02"],
            ),
            (
                "AMT*D*50 NM1*PR*2*X*****PI*P1",
                "AMT*D*60 NM1*PR*2*X*****PI*P9",
                &["balance.payment AMT02"],
            ),
            ("AMT*D*50", "AMT*D*60", &["balance.payment AMT02"]),
            ("25 CAS*CO*45*20", "25 CAS*CO*45*21", &["balance.line SVD02"]),
        ],
    );
}

#[test]
fn a_wrong_total_gives_both_figures_and_is_acknowledged_as_accepted() {
    let order = x12("850", "004010", &["BEG*00*SA*P**20250314 PO1*1*1*EA CTT*2"]);
    let job = "state = 'state'\ninput.schema = 'bundled'\ndiagnostics.'total.count' = 'error'\n\
        [[output]]\nfile = 'out.jsonl'\n[[output]]\nack = true\nfile = 'ack.x12'";
    let scratch = Scratch::new().with("in", order).with("job.toml", job);
    let ran = scratch.run("validate in --schema bundled");
    assert!(ran.stdout.contains("CTT01 says 2, the message has 1 PO1 segment"), "{}", ran.stdout);
    assert!(scratch.run("ack in --schema bundled --strict").stdout.contains("AK5*A"));
    scratch.run("convert in --schema bundled").ends(0, &[]);
    scratch.run("convert in --profile job.toml").ends(1, &["total.count"]);
    scratch.run("run job.toml in").ends(1, &[]);
    assert!(scratch.text("ack.x12").contains("AK5*A"));
    assert!(!scratch.path("out.jsonl").exists());
}
