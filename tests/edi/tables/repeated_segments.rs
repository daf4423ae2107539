//! Which value a column takes where several segments or elements could give it.

use super::*;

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
fn an_invoices_amounts_are_those_in_its_own_currency() {
    let amounts =
        "MOA+77:500:PLN MOA+77:119:USD TAX+7 MOA+124:82:PLN TAX+7 MOA+124:12:USD TAX+7 MOA+124:7";
    for currencies in ["CUX+2:USD", "CUX+2:PLN:3+3:USD:4+1.1", "CUX+2:PLN:11 CUX+2:USD:4"] {
        let body = format!(
            "BGM+380+R DTM+137:20250314:102 {currencies} LIN+1 MOA+203:400:PLN MOA+203:100 UNS+S {amounts}"
        );
        let invoice = || edifact("INVOIC", &[&body]);
        assert_eq!(table(invoice(), "invoices", "currency total tax"), ["USD|119|19"]);
        assert_eq!(table(invoice(), "lines", "currency amount"), ["USD|100"]);
        assert_eq!(table(invoice(), "charges", "amount"), ["12", "7"]);
    }
}

#[test]
fn qualifiers_decide_the_kind_of_a_charge_a_due_date_and_a_rate() {
    let terms = "PAT+22 DTM+13:20250324:102 PAT+1 DTM+13:20250414:102";
    let charges = "ALC+G MOA+8:1 ALC+M MOA+8:1 ALC+P MOA+8:1 ALC+K MOA+8:1 ALC+J MOA+8:1";
    let line = "LIN+1 TAX+7+ENV+++:::2 TAX+7+VAT+++:::19";
    let body = format!("BGM+380+R DTM+137:20250314:102 {terms} {charges} {line} UNS+S MOA+77:1");
    let invoice = || edifact("INVOIC", &[&body]);
    assert_eq!(
        table(invoice(), "charges", "kind"),
        ["allowance", "charge", "allowance", "charge", "J"]
    );
    assert_eq!(table(invoice(), "invoices", "due_date"), ["2025-04-14"]);
    assert_eq!(table(invoice(), "lines", "tax_rate"), ["19"]);
}

#[test]
fn a_line_has_its_texts_in_order_and_the_date_of_its_schedule() {
    let line = "LIN+1 IMD+F++:::a:b IMD+F++:::c:d QTY+21:9 SCC+1 QTY+21:9 DTM+2:20250610:102";
    let order = edifact("ORDERS", &[&format!("BGM+220+P DTM+2:20250401:102 {line} UNS+S")]);
    assert_eq!(table(order, "lines", "description delivery_date"), ["a b c d|2025-06-10"]);
}

#[test]
fn an_810_adds_the_tax_on_freight_to_that_of_its_lines_and_prices_no_dozen_as_one() {
    let body =
        "BIG*20250314*R IT1*1*2*DZ*5*PE TXI*ST*8 IT1*2*2*EA*5*PE TDS*1 SAC*C*D240***1000 TXI*ST*.8";
    assert_eq!(table(x12("810", "004010", &[body]), "invoices", "tax"), ["8.8"]);
    assert_eq!(table(x12("810", "004010", &[body]), "lines", "amount"), ["", "10"]);
    for all_taxes in ["SAC*C*D240***1000 TXI*TX*8", "SAC*C*H850***800 TXI*ST*8"] {
        let body = format!("BIG*20250314*R IT1*1 TXI*ST*8 TDS*1 {all_taxes}");
        assert_eq!(table(x12("810", "004010", &[&body]), "invoices", "tax"), ["8"]);
    }
}

#[test]
fn neither_another_product_nor_mere_information_counts() {
    let order = edifact(
        "ORDRSP",
        &["BGM+231+P LIN+1 PIA+4+OLD:SA PIA+3+4000001000012:EN PIA+1+NEW:SA UNS+S"],
    );
    assert_eq!(table(order, "lines", "article seller_article gtin"), ["NEW|NEW|"]);

    let body = "BIG*20250314*R IT1*1*2*DZ*1*PE*UI*01234567890*UP*012345678905 TDS*3200 TXI*ST*8 TXI*LS*3*****O SAC*A*C310***500*******15";
    let invoice = || x12("810", "004010", &[body]);
    assert_eq!(table(invoice(), "invoices", "tax"), ["8"]);
    assert_eq!(table(invoice(), "charges", "amount"), ["8"]);
    assert_eq!(table(invoice(), "lines", "gtin"), ["012345678905"]);
    Scratch::new().with("in", invoice()).run("validate in --schema bundled").ends(0, &[]);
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
fn parts_that_cannot_be_added_give_no_confirmed_quantity() {
    for (answers, confirmed) in [
        ("ACK*IA*6*EA ACK*BP*4*ea", "10"),
        ("ACK*IQ*12*EA", "12"),
        ("ACK*IA*60*GR ACK*BP*40*GR", "100"),
        ("ACK*IA*1*CA ACK*BP*4*EA", "null"),
        ("ACK*IP*10*EA ACK*DR*10*EA", "null"),
    ] {
        let response = format!("BAK*00*AC*P*20250314 PO1*1*10*EA*5 {answers}");
        let scratch = Scratch::new().with("in", x12("855", "004010", &[&response]));
        let ran = scratch.run("convert in --table lines --jq .confirmed_quantity");
        assert_eq!(ran.ends(0, &[]).stdout.trim(), confirmed);
        assert_eq!(ran.stderr.contains("warning[table.sum]"), confirmed == "null", "{answers}");
    }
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

#[test]
fn a_second_of_what_a_loop_has_once_rejects_the_message() {
    let claim = "BHT*0019 HL*1**20 HL*2*1*22 CLM*A*5 LX*1";
    let member = "BGN*00*1 N1*P5 INS*Y*18 REF*0F*1 NM1*IL*1*A";
    for (kind, body) in [
        ("837", format!("{claim} SV2*0120**4 SV2*0300**1")),
        ("837", format!("{claim} SV1*HC:1*4 DTP*472*D8*20250101 SV1*HC:2*1")),
        ("834", format!("{member} HD*021**HLT REF*0F*2 NM1*IL*1*B HD*024**DEN")),
        ("834", format!("{member} REF*0F*2 NM1*IL*1*B HD*024**DEN")),
        ("999", "AK1*HC*1 AK2*837*0001 IK5*A IK5*R AK9*P*2*2*1".into()),
    ] {
        let scratch = Scratch::new().with("in", x12(kind, "005010", &[&body]));
        let ran = scratch.run("convert in --table all");
        assert_eq!(ran.ends(1, &["schema.parent"]).stdout, "", "{body}");
    }
    let late = x12("834", "005010", &["BGN*00*1 N1*P5 INS*Y*18 REF*1L*G DTP*356 REF*0F*1"]);
    Scratch::new().with("in", late).run("convert in --table all").ends(0, &["schema.out-of-order"]);
}

#[test]
fn a_line_with_a_provider_of_its_own_does_not_get_that_of_the_claim() {
    let body = "BHT*0019 HL*1**20 HL*2*1*22 CLM*A*5 NM1*82*1*A*****XX*11 \
        LX*1 SV1*HC:1*4 NM1*82*1*B REF*G2*77 LX*2 SV1*HC:2*1";
    assert_eq!(
        table(x12("837", "005010", &[body]), "services", "rendering_provider_id"),
        ["", "11"]
    );
}

#[test]
fn a_batch_booking_has_the_texts_of_all_its_payments_and_the_reference_of_none() {
    let payments = ["A", "B"].map(|name| {
        format!(
            "<TxDtls><Refs><AcctSvcrRef>{name}</AcctSvcrRef></Refs>\
             <RtrInf><Rsn><Prtry>9{name}</Prtry></Rsn></RtrInf><AddtlTxInf>{name}</AddtlTxInf></TxDtls>"
        )
    });
    let entry = format!("<Ntry><Amt>3</Amt><NtryDtls>{}</NtryDtls></Ntry>", payments.concat());
    let camt = format!("<Document><BkToCstmrStmt><Stmt>{entry}</Stmt></BkToCstmrStmt></Document>");
    assert_eq!(table(camt, "entries", "description bank_reference return_reason"), ["A B||9A 9B"]);
}
