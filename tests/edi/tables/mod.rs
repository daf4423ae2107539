//! Ready-made tables, and tables of a user's own.

mod conversion;
mod documents;
mod jobs;
mod repeated_segments;

use serde_json::Value;

use super::{edifact, records, x12};
use crate::support::Scratch;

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

fn query(scratch: &Scratch, database: &str, sql: &str) -> Vec<String> {
    let database = rusqlite::Connection::open(scratch.path(database)).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
