//! Ready-made tables, and tables of a user's own.

use std::collections::HashSet;

use recordmill::{Input, Profile, Reader};
use serde_json::Value;

use super::{edifact, records, x12};
use crate::support::{Scratch, project};

const PROFESSIONAL: &str = "005010X222A1";

fn examples() -> Scratch {
    Scratch::new().with_copy("examples", "")
}

/// Each row as these columns, with `|` between them and nothing for a null.
fn rows(scratch: &Scratch, arguments: &str, columns: &str) -> Vec<String> {
    let cell =
        |row: &Value, column: &str| match row.get(column).unwrap_or_else(|| panic!("{column}")) {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
    let line = |row: &Value| {
        columns.split(' ').map(|column| cell(row, column)).collect::<Vec<_>>().join("|")
    };
    records(scratch, arguments).iter().map(line).collect()
}

fn table(document: String, name: &str, columns: &str) -> Vec<String> {
    rows(&Scratch::new().with("in", document), &format!("in --table {name}"), columns)
}

#[test]
fn a_remittance_gives_its_payment_claims_services_and_adjustments() {
    let scratch = examples();
    let of =
        |name: &str, columns| rows(&scratch, &format!("remittance.835 --table {name}"), columns);
    assert_eq!(
        of(
            "payments",
            "trace_number payment_date amount direction payer_name payer_id payee_id sender"
        ),
        ["EFT-3310|2025-03-17|145.00|credit|BLUE HERON HEALTH|BH001|1234567893|BLUEHERON"]
    );
    assert_eq!(
        of(
            "claims",
            "claim_id status charged paid patient_id statement_start document file file_line segment"
        ),
        [
            "V-1001|1|250.00|190.00|W100200||835|remittance.835|3|11",
            "V-0950|22|-60.00|-40.00|W100377|2025-01-28|835|remittance.835|3|22"
        ]
    );
    assert_eq!(
        of(
            "services",
            "claim_id procedure_code modifiers charged paid allowed service_end line_id"
        ),
        [
            "V-1001|99214|25|180.00|130.00|150.00|2025-03-03|V-1001-1",
            "V-1001|93000||70.00|60.00||2025-03-03|"
        ]
    );
    assert_eq!(
        of("adjustments", "claim_id level group_code reason_code amount reference"),
        [
            "V-1001|service|CO|45|30.00|",
            "V-1001|service|PR|3|20.00|",
            "V-1001|service|CO|45|10.00|",
            "V-0950|claim|CO|45|-20.00|",
            "|provider||WO|7.50|V-0811",
            "|provider||L6|-2.50|"
        ]
    );
}

#[test]
fn each_group_of_a_cas_is_a_row() {
    let body = "BPR*I*0*C*NON TRN*1*1 LX*1 CLP*A*4*100*0 CAS*CO*45*10*1*97*.5*****96*89.50*2";
    assert_eq!(
        table(x12("835", "005010X221A1", &[body]), "adjustments", "reason_code amount quantity"),
        ["45|10|1", "97|0.5|", "96|89.50|2"]
    );
}

#[test]
fn a_claim_has_its_own_patient_provider_and_payer() {
    let body = "BHT*0019 HL*1**20*1 NM1*85*2*NORTH*****XX*1 HL*2*1*22*1 SBR*S**G1 NM1*IL*1*ROE*ANN****MI*M1 DMG*D8*19800101*F \
        NM1*PR*2*SECOND*****PI*P2 HL*3**20*1 NM1*85*1*SOUTH*SAM****XX*2 HL*4*3*22*0 SBR*P*18 NM1*IL*1*POE*ED****MI*M2 NM1*PR*2*THIRD*****PI*P3 \
        CLM*B*20 HL*5*2*23*0 PAT*19 NM1*QC*1*ROE CLM*A*100 SBR*P*01 AMT*D*60.5 NM1*IL*1*ROE*BOB****MI*X9 NM1*PR*2*FIRST*****PI*P1 NM1*82*1 \
        LX*1 SV1*HC:1*100*UN*1 NM1*82*1*LINE*****XX*7";
    let columns = "claim_id claim_type billing_provider_name subscriber_id patient_first_name patient_birth_date patient_relationship \
        payer_name payer_order other_payer_name paid_by_others rendering_provider_id segment";
    assert_eq!(
        table(x12("837", PROFESSIONAL, &[body]), "claims", columns),
        [
            "A|professional|NORTH|M1|||19|SECOND|S|FIRST|60.5||20",
            "B|professional|SAM SOUTH|M2|ED||18|THIRD|P||||16"
        ]
    );
}

#[test]
fn institutional_and_dental_claims_have_the_same_columns() {
    let head = "BHT*0019 HL*1**20*1 HL*2*1*22*0";
    let stay = format!(
        "{head} CLM*S*900***11:A:1 DTP*434*RD8*20250101-20250104 HI*ABK:I214:::::::Y HI*BBR:0270346*BH:11 HI*ABF:E119*ABF:I10 \
         LX*1 SV2*0120**900*DA*3"
    );
    let stay = x12("837", "005010X223A2", &[&stay]);
    assert_eq!(
        table(stay.clone(), "diagnoses", "position kind code code_set present_on_admission"),
        ["1|principal|I214|ICD-10|Y", "1|other|E119|ICD-10|", "2|other|I10|ICD-10|"]
    );
    let columns =
        "revenue_code procedure_code charged units service_start service_end place_of_service";
    assert_eq!(table(stay, "services", columns), ["0120||900|3|2025-01-01|2025-01-04|"]);
    let filling = format!("{head} CLM*D*80***11:B:1 DTP*472*D8*20250207 LX*1 SV3*AD:D2150*80****1");
    assert_eq!(
        table(x12("837", "005010X224A2", &[&filling]), "services", columns),
        ["|D2150|80|1|2025-02-07|2025-02-07|11"]
    );
}

#[test]
fn an_enrollment_gives_members_and_coverages() {
    let body = "BGN*00*E1*20250301 N1*P5*MILL N1*IN*HERON INS*Y*18*021*28*A***FT REF*0F*S1 NM1*IL*1*ROE*ANN PER*IP**HP*555*EM*a@b.example \
        DMG*D8*19800101*F HD*021**HLT**FAM DTP*348*D8*20250401 HD*021**DEN INS*N*19*024 REF*0F*S1 NM1*IL*1*ROE*CY NM1*S3*1*ROE*DAN \
        DMG*D8*19500101*M HD*024**HLT DTP*349*D8*20250331";
    let document = x12("834", "005010X220A1", &[body]);
    assert_eq!(
        table(
            document.clone(),
            "members",
            "subscriber_id is_subscriber action first_name birth_date email sponsor_name"
        ),
        ["S1|true|add|ANN|1980-01-01|a@b.example|MILL", "S1|false|terminate|CY|||MILL"]
    );
    assert_eq!(
        table(document, "coverages", "insurance_line coverage_level coverage_start coverage_end"),
        ["HLT|FAM|2025-04-01|", "DEN|||", "HLT|||2025-03-31"]
    );
}

#[test]
fn both_standards_give_the_same_order() {
    let x12_order = "BEG*00*SA*PO1**20250314 CUR*BY*EUR DTM*002*20250320 N1*BY*SHOP*92*B1 N4*KIEL**24103*DE \
        PO1*1*12*EA*2.50**EN*4001*VP*V7 PID*F****HINGE";
    let edifact_order = "BGM+220+PO1+9 DTM+137:20250314:102 DTM+2:202503201200:203 NAD+BY+B1::92++SHOP++KIEL++24103+DE CUX+2:EUR \
        LIN+1++4001:EN PIA+1+V7:SA IMD+F++:::HINGE QTY+59:6 QTY+21:12:EA MOA+203:30,00 PRI+AAA:2,50 UNS+S";
    for document in [x12("850", "004010", &[x12_order]), edifact("ORDERS", &[edifact_order])] {
        assert_eq!(
            table(
                document.clone(),
                "orders",
                "order_number order_date purpose delivery_date currency buyer_id buyer_name"
            ),
            ["PO1|2025-03-14|original|2025-03-20|EUR|B1|SHOP"]
        );
        let columns = "order_number line_number article gtin seller_article description quantity unit price amount currency delivery_date";
        assert_eq!(
            table(document.clone(), "lines", columns),
            ["PO1|1|4001|4001|V7|HINGE|12|EA|2.50|30.00|EUR|2025-03-20"]
        );
        assert_eq!(
            table(document, "parties", "role party_id id_type name city country"),
            ["buyer|B1|92|SHOP|KIEL|DE"]
        );
    }
}

#[test]
fn a_response_names_the_order_and_what_it_confirms() {
    let columns = "order_number quantity confirmed_quantity response_code";
    let answer = "BAK*00*AC*PO1*20250314 PO1*1*12*EA ACK*IA*7*EA ACK*BP*3*EA ACK*IR*2*EA";
    assert_eq!(table(x12("855", "004010", &[answer]), "lines", columns), ["PO1|12|10|IA BP IR"]);
    let answer =
        "BGM+231+R9+4 DTM+137:20250315:102 RFF+ON:PO1 LIN+1+3+4001:EN QTY+21:12 QTY+113:10 UNS+S";
    assert_eq!(table(edifact("ORDRSP", &[answer]), "lines", columns), ["PO1|12|10|3"]);
}

const UBL: &str = r#"<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2" xmlns:b="b" xmlns:a="a">
<b:ID>I7</b:ID><b:IssueDate>2025-03-14</b:IssueDate><b:InvoiceTypeCode>380</b:InvoiceTypeCode>
<a:OrderReference><b:ID>PO1</b:ID></a:OrderReference>
<a:AccountingSupplierParty><a:Party><a:PartyName><b:Name>MILL</b:Name></a:PartyName></a:Party></a:AccountingSupplierParty>
<a:AllowanceCharge><b:ChargeIndicator>false</b:ChargeIndicator><b:Amount currencyID="EUR">5.00</b:Amount></a:AllowanceCharge>
<a:TaxTotal><b:TaxAmount>2.50</b:TaxAmount><a:TaxSubtotal><b:TaxAmount>2.50</b:TaxAmount></a:TaxSubtotal></a:TaxTotal>
<a:LegalMonetaryTotal><b:TaxInclusiveAmount currencyID="EUR">27.50</b:TaxInclusiveAmount></a:LegalMonetaryTotal>
<a:InvoiceLine><b:ID>1</b:ID><b:InvoicedQuantity unitCode="EA">8</b:InvoicedQuantity><b:LineExtensionAmount>20.00</b:LineExtensionAmount></a:InvoiceLine>
<a:InvoiceLine><b:ID>2</b:ID><b:InvoicedQuantity unitCode="EA">4</b:InvoicedQuantity><b:LineExtensionAmount>10.00</b:LineExtensionAmount></a:InvoiceLine>
</Invoice>"#;

#[test]
fn three_kinds_of_invoice_give_the_same_tables() {
    let x12_invoice = "BIG*20250314*I7**PO1 N1*SE*MILL IT1*1*8*EA*2.50 IT1*2*4*EA*2.50 TDS*2750 TXI*ST*2.50 SAC*A*C310***500";
    let invoic = "BGM+380+I7 DTM+137:20250314:102 RFF+ON:PO1 NAD+SU+++MILL ALC+A MOA+204:5.00 LIN+1 QTY+47:8:EA MOA+203:20.00 \
        LIN+2 QTY+47:4:EA MOA+203:10.00 UNS+S MOA+77:27.50 TAX+7+VAT MOA+124:2.50";
    for document in [x12("810", "004010", &[x12_invoice]), edifact("INVOIC", &[invoic]), UBL.into()]
    {
        assert_eq!(
            table(
                document.clone(),
                "invoices",
                "invoice_number invoice_date invoice_type order_number seller_name tax total"
            ),
            ["I7|2025-03-14|invoice|PO1|MILL|2.50|27.50"]
        );
        assert_eq!(
            table(
                document.clone(),
                "lines",
                "invoice_number order_number line_number quantity unit amount"
            ),
            ["I7|PO1|1|8|EA|20.00", "I7|PO1|2|4|EA|10.00"]
        );
        let mut charges = table(document, "charges", "kind amount line_key");
        charges.sort();
        assert_eq!(charges, ["allowance|5.00|", "tax|2.50|"]);
    }
}

#[test]
fn a_line_of_a_shipment_has_its_package_and_order() {
    let notice = "BSN*00*S1*20250314*0930 HL*1**S HL*2*1*O PRF*PO1 HL*3*2*T MAN*GM*001 HL*4*3*P MAN*GM*002 \
        HL*5*4*I LIN**EN*A SN1**3*EA LIN**EN*B SN1**4*EA HL*6*1*O PRF*PO2 HL*7*6*I LIN**EN*C SN1**5*EA";
    let advice = "BGM+351+S1 RFF+ON:PO1 CPS+1 PAC+1 PCI+33E GIN+BJ+001 CPS+2+1 PAC+1 PCI+33E GIN+BJ+002 \
        LIN+1++A:EN QTY+12:3 LIN+2++B:EN QTY+12:4 CPS+3 LIN+3++C:EN QTY+12:5 RFF+ON:PO2";
    for document in [x12("856", "004010", &[notice]), edifact("DESADV", &[advice])] {
        let scratch = Scratch::new().with("in", document);
        scratch.run("convert in --table all -o all.db").ends(0, &[]);
        let sql = "SELECT concat_ws('|', l.order_number, article, l.quantity, p.sscc, pallet.sscc) FROM lines l JOIN shipments USING (shipment_key) \
            LEFT JOIN packages p USING (package_key) LEFT JOIN packages pallet ON pallet.package_key = p.parent_key ORDER BY article";
        assert_eq!(
            query(&scratch, "all.db", sql),
            ["PO1|A|3|002|001", "PO1|B|4|002|001", "PO2|C|5"]
        );
    }
}

#[test]
fn acknowledgements_give_results_and_errors() {
    let result = "level status control_number error_codes";
    let error = "level control_number segment_tag segment_position element_position code bad_value";
    let x12_answer =
        "AK1*PO*9 AK2*850*0001 AK5*A AK2*850*0002 AK3*PO1*7**8 AK4*2**6*X AK5*R*5 AK9*P*2*2*1";
    for (kind, body) in [
        ("997", x12_answer.into()),
        ("999", x12_answer.replace("AK3", "IK3").replace("AK4", "IK4").replace("AK5", "IK5")),
    ] {
        let document = x12(kind, "005010", &[&body]);
        assert_eq!(
            table(document.clone(), "results", result),
            ["message|accepted|0001|", "message|rejected|0002|5", "group|partly accepted||"]
        );
        assert_eq!(
            table(document, "errors", error),
            ["element|0002|PO1|7|2|6|X", "segment|0002|PO1|7||8|", "message|0002||||5|"]
        );
    }
    let contrl = edifact("CONTRL", &["UCI+5+A+B+7 UCM+2+ORDERS:D:96A:UN+4 UCS+3 UCD+12+2:2"]);
    assert_eq!(
        table(contrl.clone(), "results", result),
        ["interchange|accepted||", "message|rejected|2|"]
    );
    assert_eq!(table(contrl, "errors", error), ["element|2||3|2|12|"]);
}

#[test]
fn bank_files_are_recognised_and_give_entries() {
    let columns = "account booking_date direction amount currency description";
    let statement = std::fs::read_to_string(project("examples/statement.bai")).unwrap();
    assert_eq!(
        table(statement.clone(), "entries", columns),
        ["55501234|2025-03-13|credit|5.00|USD|INVOICE 2041"]
    );
    assert_eq!(table(statement.replace("USD", "JPY"), "entries", "amount"), ["500"]);

    let entry = |amount, side| {
        format!(
            "<Ntry><Amt Ccy='EUR'>{amount}</Amt><CdtDbtInd>{side}</CdtDbtInd><BookgDt><DtTm>2025-03-13T10:00:00Z</DtTm></BookgDt></Ntry>"
        )
    };
    let account =
        |id, entry| format!("<Stmt><Acct><Id><IBAN>{id}</IBAN></Id></Acct>{entry}</Stmt>");
    let accounts = account("DE1", entry("1.5", "CRDT")) + &account("DE2", entry("2", "DBIT"));
    let camt = format!("<Document><BkToCstmrStmt>{accounts}</BkToCstmrStmt></Document>");
    assert_eq!(
        table(camt, "entries", columns),
        ["DE1|2025-03-13|credit|1.5|EUR|", "DE2|2025-03-13|debit|2|EUR|"]
    );

    let payment = |code| {
        format!(
            r#"{{"tag":"entry","transaction_code":"{code}","bank":"23138010","account":"77","amount":12.5,"name":"ADA","trace":"1"}}"#
        )
    };
    let batch = format!(
        r#"{{"envelope":{{"destination":"231380104","origin":"1","creation_date":"2025-03-13"}},"segments":[{{"tag":"batch","service_class":"200","company_id":"C1","sec_code":"PPD","effective_date":"2025-03-14","originating_bank":"12104288","batch_number":1,"segments":[{},{}]}}]}}"#,
        payment(22),
        payment(27)
    );
    let scratch = Scratch::new().with("in.json", batch);
    scratch.run("convert in.json --layout nacha -o pay.ach").ends(0, &[]);
    assert_eq!(
        rows(
            &scratch,
            "pay.ach --table entries",
            "account value_date direction amount receiver_name receiver_bank"
        ),
        ["C1|2025-03-14|credit|12.50|ADA|231380104", "C1|2025-03-14|debit|12.50|ADA|231380104"]
    );
}

fn query(scratch: &Scratch, database: &str, sql: &str) -> Vec<String> {
    let database = rusqlite::Connection::open(scratch.path(database)).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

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
fn a_job_gives_each_output_its_table() {
    let job = "state = 'state'\n[[output]]\ntable = 'claims'\nsql = { url = 'sqlite:b.db', table = 'claims' }\n\
        [[output]]\ntable = 'services'\njq = 'select(.paid > 100) | {claim_id, paid} # large'\nfile = 'large.csv'";
    let scratch = examples().with("job.toml", job);
    scratch.run("run job.toml remittance.835").ends(0, &[]);
    assert_eq!(scratch.text("large.csv"), "claim_id,paid\nV-1001,130.00\n");
    let keys = query(&scratch, "b.db", "SELECT claim_key FROM claims");
    assert_eq!(keys, rows(&scratch, "remittance.835 --table claims", "claim_key"));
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
fn values_of_different_segments_are_not_mixed() {
    let order = "BGM+220+P DTM+137:20250314:102 LIN+1++A PIA+5+B:SA QTY+59:6:CT QTY+21:12 PRI+AAB:10:::100 PRI+AAA:.09 UNS+S";
    let columns = "article article_type quantity unit price price_basis";
    assert_eq!(table(edifact("ORDERS", &[order]), "lines", columns), ["A||12||0.09|"]);

    let payment = |party| format!("<TxDtls><RltdPties>{party}</RltdPties></TxDtls>");
    let entry = |payments: &str| format!("<Ntry><NtryDtls>{payments}</NtryDtls></Ntry>");
    let named = payment("<Dbtr><Nm>ANNA</Nm></Dbtr>");
    let batch = named.clone() + &payment("<DbtrAcct><Id><IBAN>DE2</IBAN></Id></DbtrAcct>");
    let camt =
        format!("<BkToCstmrStmt><Stmt>{}{}</Stmt></BkToCstmrStmt>", entry(&batch), entry(&named));
    assert_eq!(table(camt, "entries", "debtor_name debtor_account"), ["|", "ANNA|"]);
}

#[test]
fn an_item_without_a_number_and_packs_under_their_item_are_kept() {
    let notice = "BSN*00*S1*20250314*0930 HL*1**S HL*2*1*I SN1**7*EA HL*3*1*I LIN**EN*A SN1**9*EA HL*4*3*P SN1**4*EA";
    let scratch = Scratch::new().with("in", x12("856", "004010", &[notice]));
    assert_eq!(rows(&scratch, "in --table lines", "article quantity"), ["|7", "A|9"]);
    let line_key = &rows(&scratch, "in --table lines", "line_key")[1];
    assert_eq!(
        rows(&scratch, "in --table packages", "line_key quantity"),
        [format!("{line_key}|4")]
    );
}

const THREE_CLAIMS: &str = "BPR*I*1*C TRN*1*T LX*1 CLP*A*1*10*10 SVC*HC:1*10*10 CLP*B*1*20*20 SVC*HC:2*20*20 CLP*C*1*30*30";

fn output(table: &str, jq: &str) -> String {
    format!(
        "[[output]]\ntable = '{table}'\njq = '{jq}'\nsql = {{ url = 'sqlite:b.db', table = '{table}' }}\n"
    )
}

#[test]
fn a_replay_finds_its_row_after_tables_were_added() {
    let failing = output("claims", "if .claim_id == \"B\" then error(\"no\") end");
    let scratch =
        Scratch::new().with("in", x12("835", "005010", &[THREE_CLAIMS])).with("job.toml", failing);
    scratch.run("run job.toml in").ends(1, &[]);
    scratch.run("replay job.toml --reject 1 --with in").ends(1, &["other keys"]);
    scratch.put("job.toml", output("claims", ".") + &output("services", "."));
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(query(&scratch, "b.db", "SELECT claim_id FROM claims"), ["A", "C", "B"]);
}

#[test]
fn a_job_takes_a_mended_message_whole_so_that_its_keys_join() {
    let scratch = Scratch::new()
        .with("in", x12("835", "005010", &[&THREE_CLAIMS.replace("B*1*20", "B*1*2O")]))
        .with("mended", x12("835", "005010", &[THREE_CLAIMS]))
        .with("job.toml", output("claims", ".") + &output("services", "."));
    scratch.run("run job.toml in").ends(1, &["table.value"]);
    scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
    let joined = "SELECT claims.claim_id FROM claims JOIN services USING (claim_key)";
    assert_eq!(query(&scratch, "b.db", joined), ["A", "B"]);
}

#[test]
fn a_mended_message_must_keep_its_loops() {
    let job = "input.schema = 'bundled'\nrecords.each = 'CLP'\nmap.jq = 'seg(\"CLP\").CLP03 | dec'\n\
        [[output]]\nfile = 'out.jsonl'\nif_exists = 'append'";
    let scratch = Scratch::new()
        .with("in", x12("835", "005010", &[&THREE_CLAIMS.replace("B*1*20", "B*1*2O")]))
        .with(
            "shorter",
            x12("835", "005010", &[&THREE_CLAIMS.replace("CLP*A*1*10*10 SVC*HC:1*10*10 ", "")]),
        )
        .with("mended", x12("835", "005010", &[THREE_CLAIMS]))
        .with("job.toml", job);
    scratch.run("run job.toml in").ends(1, &[]);
    scratch
        .run("replay job.toml --reject 1 --with shorter")
        .ends(1, &["has 2 loops, and the rejected message had 3"]);
    scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "10\n30\n20\n");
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

#[test]
fn the_best_qualifier_wins_wherever_it_stands() {
    let dates = "DTM+64:20250320:102 DTM+2:20250325:102 DTM+69:20250327:102";
    let lines = "LIN+1 PRI+AAE:19.99::SRP PRI+AAB:7.5:::10 LIN+2 PRI+AAE:19.99::SRP LIN+3 PRI+AAA:9::SRP PRI+INF:2";
    let body = format!("BGM+220+P {dates} {lines} UNS+S");
    assert_eq!(
        table(edifact("ORDERS", &[&body]), "lines", "price price_basis delivery_date"),
        ["7.5|10|2025-03-25", "||2025-03-25", "2||2025-03-25"]
    );
    assert_eq!(table(edifact("ORDRSP", &[&body]), "orders", "delivery_date"), ["2025-03-27"]);

    let member = "BGN*00 INS*Y*18 NM1*74*1*NEW DMG*D8*19800101*F NM1*IL*1*OLD DMG*D8*19700101";
    let enrollment = x12("834", "005010X220A1", &[member]);
    assert_eq!(table(enrollment, "members", "last_name birth_date sex"), ["OLD|1970-01-01|"]);
}

#[test]
fn a_tax_that_is_stated_twice_counts_once() {
    let tax = |header: &str, summary: &str| {
        let body = format!("BGM+380+R DTM+137:20250314:102 {header}LIN+1 UNS+S MOA+77:1{summary}");
        table(edifact("INVOIC", &[&body]), "invoices", "tax")
    };
    assert_eq!(tax("", " TAX+7 MOA+124:19 MOA+176:19 TAX+7 MOA+125:100 MOA+124:7"), ["26"]);
    assert_eq!(tax("", " TAX+7 MOA+176:26 TAX+7 MOA+124:19 TAX+7 MOA+124:7"), ["26"]);
    assert_eq!(tax("", " MOA+124:19 MOA+124:7"), ["26"]);
    assert_eq!(tax("", " TAX+7 MOA+124:19:EUR MOA+124:79.80:PLN"), ["19"]);
    assert_eq!(tax("TAX+7 MOA+124:19 ", " TAX+7 MOA+124:19"), ["19"]);
    assert_eq!(tax("TAX+7 MOA+124:19 TAX+7 MOA+124:7 ", ""), ["26"]);
}

#[test]
fn a_repeated_x12_segment_is_not_read_by_its_first_alone() {
    let terms = "ITD*08*3*2*20250324*10 ITD*01*3****20250414*30 DTM*011*20250310 DTM*035*20250312";
    let invoice = format!("BIG*20250314*R {terms} IT1*1 TDS*11100 TXI*TX*5.00 TXI*TX*6.00");
    assert_eq!(
        table(x12("810", "004010", &[&invoice]), "invoices", "due_date delivery_date tax"),
        ["2025-04-14|2025-03-12|11.00"]
    );
    let shipment = |packing: &str| {
        let notice = x12("856", "004010", &[&format!("BSN*00*S*20250314*0800 HL*1**S {packing}")]);
        table(notice, "shipments", "package_count gross_weight weight_unit")
    };
    assert_eq!(shipment("TD1*CTN25*10****G*100*LB TD1*CTN76*5****G*50*LB"), ["15|150|LB"]);
    assert_eq!(shipment("TD1*PLT94*2****G*90*KG TD1*CTN25*40****G*110*LB"), ["40|90|KG"]);
    assert_eq!(shipment("TD1*CTN25*10****G*100*LB TD1*CTN25*10****N*90*LB"), ["10|100|LB"]);
    assert_eq!(shipment("TD1*CTN25*10****G*45*KG TD1*CTN25*10****G*100*LB"), ["10|100|LB"]);
    assert_eq!(shipment("TD1*DRM*4****G*800*LB TD1*CTN25*10****G*100*LB"), ["14|900|LB"]);
    assert_eq!(shipment("TD1*BOX*3****G*7*KG"), ["3|7|KG"]);
}

#[test]
fn a_package_has_its_own_gross_weight() {
    let packing = "CPS+1 PAC+1++201 MEA+PD+AAB+KGM:200 PAC+10++CT MEA+PD+G+KGM:18";
    let advice = edifact("DESADV", &[&format!("BGM+351+S DTM+137:20250314:102 {packing}")]);
    assert_eq!(table(advice, "packages", "gross_weight"), ["200"]);
    let notice = "BSN*00*S*20250314*0800 HL*1**S HL*2*1*P TD1*CTN*1****N*9*LB TD1*CTN*1****G*12*LB";
    assert_eq!(table(x12("856", "004010", &[notice]), "packages", "gross_weight"), ["12"]);
}

#[test]
fn a_confirmed_quantity_has_all_its_parts_and_its_own_unit() {
    let columns = "quantity unit confirmed_quantity confirmed_unit";
    let response = "BGM+231+R DTM+137:20250314:102 LIN+1 QTY+21:10 QTY+113:6 QTY+113:4 UNS+S";
    assert_eq!(table(edifact("ORDRSP", &[response]), "lines", columns), ["10||10|"]);
    let response = "BAK*00*AC*P*20250314 PO1*4*24*EA*5 ACK*IQ*2*CA";
    assert_eq!(table(x12("855", "004010", &[response]), "lines", columns), ["24|EA|2|CA"]);
}

#[test]
fn a_creditor_id_is_no_seller_and_a_withholding_no_tax() {
    let id = |scheme, id| {
        format!("<PartyIdentification><ID schemeID='{scheme}'>{id}</ID></PartyIdentification>")
    };
    let tax = |name, amount| {
        format!("<{name}><TaxSubtotal><TaxAmount>{amount}</TaxAmount></TaxSubtotal></{name}>")
    };
    let invoice = format!(
        "<Invoice xmlns='urn:oasis:names:specification:ubl:schema:xsd:Invoice-2'><ID>R</ID>\
         <AccountingSupplierParty><Party>{}{}</Party></AccountingSupplierParty>{}{}\
         <InvoiceLine><ID>1</ID></InvoiceLine></Invoice>",
        id("SEPA", "DE98"),
        id("0088", "73"),
        tax("TaxTotal", 25),
        tax("WithholdingTaxTotal", 3)
    );
    assert_eq!(table(invoice.clone(), "invoices", "seller_id tax"), ["73|25"]);
    assert_eq!(table(invoice.clone(), "parties", "party_id"), ["73"]);
    assert_eq!(table(invoice, "charges", "amount"), ["25"]);
}

#[test]
fn a_ubl_tax_in_a_second_currency_counts_once() {
    let amount = |currency: &str, amount: u8| {
        format!("<TaxAmount currencyID='{currency}'>{amount}</TaxAmount>")
    };
    let plain = |amount: String| format!("<TaxTotal>{amount}</TaxTotal>");
    let detailed = |amount: String| plain(format!("{amount}<TaxSubtotal>{amount}</TaxSubtotal>"));
    for (taxes, charges) in [
        (detailed(amount("SEK", 250)) + &detailed(amount("EUR", 25)), &["25"][..]),
        (detailed(amount("EUR", 25)) + &plain(amount("SEK", 250)), &["25"]),
        (detailed(amount("SEK", 250)) + &plain(amount("EUR", 25)), &[]),
    ] {
        let invoice = format!(
            "<Invoice xmlns='urn:oasis:names:specification:ubl:schema:xsd:Invoice-2'><ID>R</ID>\
             <DocumentCurrencyCode>EUR</DocumentCurrencyCode><TaxCurrencyCode>SEK</TaxCurrencyCode>\
             {taxes}<InvoiceLine><ID>1</ID></InvoiceLine></Invoice>"
        );
        assert_eq!(table(invoice.clone(), "invoices", "currency tax"), ["EUR|25"]);
        assert_eq!(table(invoice, "charges", "amount"), charges);
    }
}
