//! What holds for any table in a conversion: keys, outputs, faults and changed definitions.

use std::collections::HashSet;

use recordmill::{Input, Profile, Reader};

use super::*;

#[test]
fn keys_join_the_tables_across_files_and_runs() {
    let scratch = examples();
    scratch.put("copy.835", scratch.text("remittance.835"));
    scratch.put("later/remittance.835", scratch.text("remittance.835").replace("190.00", "191.00"));
    let files = "remittance.835 copy.835 later/remittance.835 claims.837";
    let keys = rows(&scratch, &format!("{files} --table claims"), "claim_key");
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 8);
    assert_eq!(
        rows(&scratch, "./copy.835 --table services", "claim_key"),
        [keys[2].clone(), keys[2].clone()]
    );

    let database = rusqlite::Connection::open(scratch.path("all.db")).unwrap();
    database.execute_batch("CREATE TABLE notes (a); CREATE TABLE claims (old)").unwrap();
    scratch.run(&format!("convert {files} --table all -o all.db")).ends(0, &[]);
    let tables = query(&scratch, "all.db", "SELECT name FROM sqlite_schema ORDER BY name");
    assert_eq!(tables, ["adjustments", "claims", "diagnoses", "notes", "payments", "services"]);
    let joined =
        "SELECT count(*) || ' ' || sum(services.paid) FROM claims JOIN services USING (claim_key)";
    assert_eq!(query(&scratch, "all.db", joined), ["9 570"]);
}

#[test]
fn several_tables_go_to_a_folder_or_a_workbook() {
    let scratch = examples();
    scratch.run("convert orders.edi --table all -o out").ends(0, &[]);
    assert_eq!(scratch.list("out"), ["out/lines.csv", "out/orders.csv", "out/parties.csv"]);
    scratch.run("convert orders.edi --table lines -o lines.csv").ends(0, &[]);
    assert_eq!(scratch.text("out/lines.csv"), scratch.text("lines.csv"));
    scratch.run("convert orders.edi --table lines,charges --to parquet -o typed/").ends(0, &[]);
    assert_eq!(scratch.list("typed"), ["typed/charges.parquet", "typed/lines.parquet"]);

    scratch.run("convert orders.edi --table all -o all.xlsx").ends(0, &[]);
    assert_eq!(rows(&scratch, "all.xlsx --sheet 1", "order_number"), ["PO-7001", "PO-7002"]);
    assert_eq!(
        rows(&scratch, "all.xlsx --sheet lines", "line_key"),
        rows(&scratch, "lines.csv", "line_key")
    );
    scratch.run("convert orders.edi --table all -o all.csv").ends(2, &["holds one table"]);
    scratch.run("convert orders.edi --table lins").ends(2, &["did you mean `lines`"]);
    scratch.run("convert orders.edi --table lines --each LIN").ends(2, &["not both"]);
}

#[test]
fn another_document_is_reported() {
    let scratch = examples().with("quiet.toml", "diagnostics.'table.other-document' = 'off'");
    scratch.put("mixed", scratch.text("order.x12") + &scratch.text("remittance.835"));
    let ran = scratch.run("convert mixed --table claims");
    ran.ends(
        1,
        &[
            "table.other-document",
            "of the type \"850\"",
            "made from 835, 837",
            "2 records written, 1 rejected",
        ],
    );
    scratch.run("convert prices.csv --table claims").ends(1, &["the input is of the type csv"]);
    scratch.run("convert statement.bai --table claims").ends(1, &["the input is of the type bai2"]);
    scratch.run("convert mixed --table claims --profile quiet.toml --report r.json").ends(0, &[]);
    assert_eq!(scratch.json("r.json")["skipped"]["850 without such a table"], 1);
    assert_eq!(
        scratch.run("inspect statement.bai --json").json()["tables"],
        serde_json::json!(["entries"])
    );
}

#[test]
fn a_bad_number_costs_its_row_and_a_bad_date_is_null() {
    let body = "BGM+220+P DTM+137:20250314:102 LIN+1 QTY+21:many LIN+2 QTY+21:2 DTM+2:20250231:102 LIN+3 DTM+2:202511:616 UNS+S";
    let scratch = Scratch::new().with("in", edifact("ORDERS", &[body]));
    let ran = scratch.run("convert in --table lines --jq [.line_number,.delivery_date]");
    ran.ends(
        1,
        &[
            "at segment 4: for `quantity`",
            "\"many\" is no number",
            "warning[table.date]",
            "2 records written, 1 rejected",
        ],
    );
    assert_eq!(ran.stdout, "[\"2\",null]\n[\"3\",\"2025-03-10\"]\n");
}

#[test]
fn a_printed_table_can_be_changed() {
    let scratch = examples();
    let printed = scratch.run("formats claims").stdout;
    scratch.put("same.toml", &printed);
    assert_eq!(
        records(&scratch, "claims.837 --profile same.toml"),
        records(&scratch, "claims.837 --table claims")
    );
    let columns = "columns = [\n";
    let changed = printed
        .replace(columns, "columns = [\n\"frequency integer\",\n")
        .replace("charged = \"CLM02\"", "frequency = \"CLM05_3\"");
    scratch.put("own.toml", changed);
    assert_eq!(rows(&scratch, "claims.837 --profile own.toml", "frequency charged"), ["1|", "7|"]);
    for (wrong, words) in [
        ("charged = \"CLM2\"", "`CLM2` is no element"),
        ("chargd = \"CLM02\"", "did you mean `charged`"),
        ("charged = \"CLM02[1\"", "brackets"),
        ("charged = \"CML02\"", "the schema of 837 has no segment CML"),
    ] {
        scratch.put("own.toml", printed.replace("charged = \"CLM02\"", wrong));
        scratch.run("convert claims.837 --profile own.toml").ends(2, &[words, "own.toml, line"]);
    }
}

#[test]
fn rows_do_not_depend_on_windows_threads_or_swapping() {
    let claims: String = (0..6000)
        .map(|at| format!(" CLP*C{at}*1*9*{} SVC*HC:1*9*8", if at == 5000 { "x" } else { "8" }))
        .collect();
    let remittance = x12("835", "005010", &[&format!("BPR*I*1*C TRN*1*T LX*1{claims}")]);
    for (document, count, rejected) in [(remittance, 12_000, 1), (UBL.into(), 6, 0)] {
        let convert = |profile: Profile| {
            let mut reader =
                Reader::new([Input::bytes("in", document.clone())], &profile.table("all")).unwrap();
            let mut out = Vec::new();
            reader.write_to(&mut out).unwrap();
            assert_eq!((reader.report().records, reader.report().rejected), (count, rejected));
            out
        };
        assert!(
            convert(Profile::new().window_size(97).threads(3).memory(4096))
                == convert(Profile::new())
        );
    }
}

#[test]
fn signs_of_json_in_a_segment_that_is_passed_over_change_nothing() {
    let body = r#"BPR*I*1*C NTE*}*[ NTE*a"}*b NTE*\*} TRN*1*T LX*1 CLP*A*1*1*1 QTY*"},{"tag":"NM1" NM1*QC*1*}ROE CLP*B*1*1*1"#;
    assert_eq!(
        table(x12("835", "005010", &[body]), "claims", "claim_id patient_last_name segment"),
        ["A|}ROE|8", "B||11"]
    );
}

#[test]
fn implied_decimals_leave_a_constant_factor_alone() {
    let table = r#"
        [[table]]
        name = "credits"
        columns = ["amount decimal"]
        [[table.source]]
        documents = "ORDERS"
        each = "LIN"
        values.amount = { from = "'-1' * PRI01_2", implied_decimals = 2 }"#;
    let order = "UNB+UNOC:3+A+B+260101:1200+1'UNH+1+ORDERS:D:96A:UN'BGM+220+1'LIN+1'PRI+AAA:250'UNT+5+1'UNZ+1+1'";
    let scratch = Scratch::new().with("p.toml", table).with("in.edi", order);
    let ran = scratch.run("convert in.edi --profile p.toml");
    assert_eq!(ran.json()["amount"].to_string(), "-2.50");
}
