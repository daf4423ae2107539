//! The rows that each type of document gives.

use super::*;
use crate::support::project;

const PROFESSIONAL: &str = "005010X222A1";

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
    let filling = format!("{head} CLM*D*80***11:B:1 DTP*472*D8*20250207 LX*1 SV3*AD:D2150*80");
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

#[test]
fn a_separator_in_a_simple_element_of_x12_is_text() {
    let order = "BEG*00*SA*PO:77**20250314 PO1*1*4*EA*4.20**VP*:A::12*BP*B PID*F****1:18";
    assert_eq!(
        table(
            x12("850", "004010", &[order]),
            "lines",
            "order_number seller_article buyer_article description"
        ),
        ["PO:77|:A::12|B|1:18"]
    );
    let notice = "BSN*00*S*20250314*0800 HL*1**S HL*2*1*P MEA*PD*G*12*LB:1 MAN*L*A^B:C";
    assert_eq!(
        table(x12("856", "005010", &[notice]), "packages", "weight_unit marks"),
        ["LB|A^B:C"]
    );
}
