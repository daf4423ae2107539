//! What a replacement keeps: its form, its references, and its totals.

use recordmill::{Input, Profile, Reader};
use recordmill_core::Charset;
use recordmill_tools::redact::RedactOptions;
use serde_json::{Value, json};

use super::{example, faults, money, nacha, redacted, redacted_with, remittance};
use crate::support::{Scratch, project};

fn replaced(values: &[&str]) -> Vec<String> {
    let result = redacted(json!({"values": values}).to_string().as_bytes(), &Profile::new());
    let result: Value = serde_json::from_slice(&result).unwrap();
    serde_json::from_value(result["values"].clone()).unwrap()
}

#[test]
fn a_replacement_has_the_same_kinds_of_character() {
    let kinds = |text: &str| -> Vec<_> {
        let sign =
            |character: char| Some(character).filter(|character| !character.is_alphanumeric());
        text.chars()
            .map(|one| {
                (
                    one.len_utf8(),
                    one.is_uppercase(),
                    one.is_lowercase(),
                    one.is_numeric(),
                    sign(one),
                )
            })
            .collect()
    };
    let values = [
        "Müller-Lüdenscheidt",
        "Иванов И.",
        "山田 太郎",
        "a",
        "7",
        "007",
        "+44 (20) 7946-0958",
        "ada@example.org",
    ];
    for (value, replacement) in values.iter().zip(replaced(&values)) {
        assert_ne!(*value, replacement);
        assert_eq!(kinds(value), kinds(&replacement));
    }
}

#[test]
fn equal_values_stay_equal_and_others_stay_apart_under_a_new_key() {
    let numbers: Vec<String> = (1..3000).chain(1..3000).map(|number| number.to_string()).collect();
    let numbers: Vec<&str> = numbers.iter().map(String::as_str).collect();
    let result = replaced(&numbers);
    assert_eq!(result[..2999], result[2999..]);
    assert_eq!(result.iter().collect::<std::collections::HashSet<_>>().len(), 2999);
    assert!(numbers.iter().zip(&result).all(|(number, replacement)| number != replacement));
    assert_ne!(result, replaced(&numbers));
}

#[test]
fn a_date_is_as_valid_as_before() {
    let spellings = [
        ("19800229", "%Y%m%d"),
        ("19810229", "%Y%m%d"),
        ("800229", "%y%m%d"),
        ("31121999", "%d%m%Y"),
        ("1980-02-29", "%Y-%m-%d"),
        ("1980-13-01", "%Y-%m-%d"),
        ("29.02.1980", "%d.%m.%Y"),
        ("12/31/1999", "%m/%d/%Y"),
        ("31-Jan-1980", "%d-%b-%Y"),
        ("12JUN1984", "%d%b%Y"),
        ("1984-06-12 10:30:00 EST", "%Y-%m-%d %H:%M:%S EST"),
        ("202402292359", "%Y%m%d%H%M"),
        ("202402292460", "%Y%m%d%H%M"),
        ("2024-02-29T23:59:59+01:00", "%Y-%m-%dT%H:%M:%S%:z"),
    ];
    let is_valid = |text: &str, format| {
        jiff::fmt::strtime::parse(format, text).and_then(|parsed| parsed.to_date()).is_ok()
    };
    for _ in 0..10 {
        for ((date, format), replacement) in
            spellings.iter().zip(replaced(&spellings.map(|(date, _)| date)))
        {
            assert_ne!(*date, replacement);
            assert_eq!(
                is_valid(date, format),
                is_valid(&replacement, format),
                "{date} {replacement}"
            );
        }
    }
}

#[test]
fn a_wrong_time_does_not_become_right_in_another_century() {
    let wrong: Vec<String> = (2000..3000).map(|year| format!("{year}01312460")).collect();
    for replacement in replaced(&wrong.iter().map(String::as_str).collect::<Vec<_>>()) {
        let parsed = jiff::civil::DateTime::strptime("%Y%m%d%H%M", &replacement);
        assert!(parsed.is_err(), "{replacement}");
    }
}

#[test]
fn a_month_stays_one_and_a_filler_of_nines_stays() {
    let [month, filler] = &replaced(&["1984-06", "9999999999"])[..] else { panic!() };
    assert!(month != "1984-06" && format!("{month}-01").parse::<jiff::civil::Date>().is_ok());
    assert_eq!(filler, "9999999999");
}

#[test]
fn a_right_check_digit_stays_right() {
    let digits = |text: &str| -> Vec<u32> {
        text.chars().map(|digit| digit.to_digit(36).unwrap()).collect()
    };
    let weighted = |text: &str, weights: &[u32]| -> u32 {
        digits(text).iter().zip(weights.iter().cycle()).map(|(a, b)| a * b).sum()
    };
    let result =
        replaced(&["4000001000012", "123456780", "GB33BUKB20201555555555", "4000001000013"]);
    assert_eq!(weighted(&result[0], &[1, 3]) % 10, 0);
    assert_eq!(weighted(&result[1], &[3, 7, 1]) % 10, 0);
    let moved: String = digits(&format!("{}{}", &result[2][4..], &result[2][..4]))
        .iter()
        .map(u32::to_string)
        .collect();
    assert_eq!(moved.parse::<u128>().unwrap() % 97, 1);
    assert_ne!(weighted(&result[3], &[1, 3]) % 10, 0);
}

#[test]
fn a_file_stays_in_its_character_set() {
    for (label, name) in [
        ("utf-16le", "Müller"),
        ("windows-1252", "Müßer"),
        ("shift_jis", "山田太郎"),
        ("cp037", "Müller"),
    ] {
        let charset = Charset::for_label(label).unwrap();
        let data =
            charset.encode(&format!("name,amount\n{name},1200\nLee,7\n")).unwrap().into_owned();
        let result = redacted(&data, &Profile::new().encoding(label).unwrap());
        let (text, is_malformed) = charset.decode(&result);
        assert!(
            !is_malformed && text.starts_with("name,amount\n") && !text.contains(name),
            "{text}"
        );
    }
}

fn invoic(line_total: i64) -> String {
    let lines = [(3, 1250), (12, 499), (7, 2075)].map(|(count, price)| {
        format!("LIN+1'QTY+47:{count}'MOA+203:{}'PRI+AAA:{}'", money(count * price), money(price))
    });
    format!(
        "UNH+1+INVOIC:D:96A:UN'BGM+380+I1'DTM+137:20250314:102'ALC+A'MOA+8:15.00'{}UNS+S'CNT+2:3'CNT+1:22'\
         MOA+77:270.88'MOA+79:{}'MOA+176:43.25'TAX+7+VAT'MOA+124:43.25'UNT+26+1'",
        lines.concat(),
        money(line_total)
    )
}

#[test]
fn amounts_change_and_their_totals_stay_right_or_wrong() {
    let invoice = "ST*810*0001~BIG*20250314*I1~IT1*1*24*EA*12.50~IT1*2*3.5*KG*20.10~TDS*41535~TXI*ST*30.00~SAC*C*D240***1500~CTT*2*59~SE*9*0001~";
    let bundled = Profile::new().schema("bundled");
    for (data, codes) in [
        (remittance(2, 3, 4), vec!["balance.claim"]),
        // These are more amounts than wait for their totals at once.
        (remittance(1, 9000, -1), vec![]),
        (String::from_utf8(example("claims.837")).unwrap(), vec![]),
        (invoic(24263), vec![]),
        (invoic(24264), vec!["total.invoice"]),
        (invoice.into(), vec![]),
    ] {
        let is_total = |code: &&str| code.starts_with("total.") || code.starts_with("balance.");
        let totals = |data: &[u8]| -> Vec<_> {
            faults(data, &bundled).into_iter().map(|(code, _)| code).filter(is_total).collect()
        };
        assert_eq!(totals(data.as_bytes()), codes);
        // The totals hold even though no schema is named.
        let (result, _) =
            redacted_with(data.as_bytes(), &Profile::new(), &RedactOptions::default());
        assert_eq!(totals(&result), codes);
        let result = String::from_utf8(result).unwrap();
        let pairs = data.split(['*', ':', '~', '\'']).zip(result.split(['*', ':', '~', '\'']));
        let (same, changed): (Vec<_>, Vec<_>) =
            pairs.filter(|(value, _)| value.contains('.')).partition(|(old, new)| old == new);
        assert!(changed.len() > same.len(), "{same:?}");
    }
}

#[test]
fn a_layouts_totals_and_check_digits_stay_right_or_wrong() {
    let mut data = nacha(2, 20);
    let lines = |data: &[u8]| -> Vec<String> {
        String::from_utf8_lossy(data).lines().map(String::from).collect()
    };
    let (old, new) = (lines(&data), lines(&redacted(&data, &Profile::new())));
    for column in [3..11, 12..21, 29..39, 54..64] {
        assert_ne!(old[2][column.clone()], new[2][column]);
    }
    assert_eq!(old[2][..3], new[2][..3]);
    data[2 * 95 + 11] ^= 1;
    data[3 * 95 + 38] ^= 1;
    let codes: Vec<_> = faults(&redacted(&data, &Profile::new()), &Profile::new())
        .into_iter()
        .map(|(code, _)| code)
        .collect();
    assert_eq!(codes[..2], ["field.check-digit", "layout.total"]);

    let (statement, _) =
        redacted_with(&example("statement.bai"), &Profile::new(), &RedactOptions::default());
    assert_eq!(faults(&statement, &Profile::bundled("bai2").unwrap()), []);
}

#[test]
fn a_mainframes_fields_change_and_keep_their_types() {
    let profile = Profile::new().schema(project("examples/accounts.cob"));
    let first = |data: &[u8]| -> Value {
        let mut reader = Reader::new([Input::bytes("in", data)], &profile).unwrap();
        let record = reader.next_record().unwrap().unwrap();
        serde_json::from_str::<Value>(&record.json().unwrap()).unwrap()["segments"][0].take()
    };
    let data = example("accounts.dat");
    let (old, new) = (first(&data), first(&redacted(&data, &profile)));
    for (key, value) in old.as_object().unwrap().iter().filter(|(key, _)| *key != "tag") {
        assert!(*value != new[key] && value.is_number() == new[key].is_number(), "{old} {new}");
    }
}

#[test]
fn a_schemas_codes_and_patterns_hold() {
    let schema = "standard = 'x12'\ntype = '834'\nstructure = 'DMG many'\n[segments.DMG]\n\
                  01 = { name = 'Sex', codes = ['F', 'M'] }\n02 = { name = 'Sex', codes = ['FEMALE'] }\n\
                  03 = { name = 'Sex', codes = ['F', 'M'] }\n04 = { name = 'Plan', pattern = '^[A-C]' }\n";
    let scratch = Scratch::new()
        .with("s.toml", schema)
        .with("in", "ST*834*0001~DMG**FEMALE*F*BX12~DMG***Q*XX~SE*4*0001~");
    let ran = scratch.run("redact in --schema s.toml");
    assert!(
        ran.ends(0, &["DMG02 (FEMALE)", "same"]).stdout.contains("DMG**FEMALE*M*"),
        "{}",
        ran.stdout
    );
}

#[test]
fn the_command_lists_what_is_unchanged_and_what_it_could_not_keep() {
    let scratch = Scratch::new()
        .with("in.csv", "id,status\n1,CLOSED\n")
        .with("in.835", example("remittance.835"));
    let ran = scratch.run("redact in.835 --keep n3,SVC01_2,CLP03,NM199");
    ran.ends(
        0,
        &["tags: AMT, BPR", "CAS01 (CO PR)", "named by --keep: CLP03, N3, SVC01_2", "`NM199`"],
    );
    assert!(ran.stdout.contains("SVC*HC:99214") && !ran.stdout.contains("BLUEHERON"));

    let mapped = r#"redact in.csv -o out.csv --jq select(.status=="CLOSED")|error"#;
    scratch.run(mapped).ends(1, &["map.failed in line 2 is gone", "--keep"]);
    assert!(!scratch.text("out.csv").contains("CLOSED"));
    scratch.run(&format!("{mapped} --keep status")).ends(0, &["the same fault"]);
}

#[test]
fn the_command_refuses_what_it_cannot_redact() {
    let scratch =
        Scratch::new().with("in.csv", "a,b\n1,2\n").with("in.pdf", b"%PDF-1.4\n\x01\x02\x00");
    scratch.run("convert in.csv -o in.xlsx").ends(0, &[]);
    scratch.run("redact in.xlsx -o out").ends(1, &["excel", "CSV"]);
    scratch.run("redact in.pdf -o out").ends(1, &["binary"]);
    scratch.run("redact missing -o out").ends(1, &["missing"]);
    scratch.run("redact in.csv in.pdf -o out").ends(2, &["one file"]);
    scratch.run("redact in.csv -o in.csv").ends(2, &["is an input"]);
    scratch.run("redact --shrink in.csv -o out").ends(1, &["no fault"]);
    scratch.run("redact in.csv --shrink csv.long-rwo -o out").ends(2, &["csv.long-row"]);
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_kept_key_does_not_pass_on_to_its_neighbours_in_broken_json() {
    let options = RedactOptions { keep: vec!["type".into()], shrink: None };
    for rest in [r#" "ssn":"4711""#, r#" "4711""#, r#","4711""#, r#",ssn:"4711""#, r#","n":1e4711"#]
    {
        let broken = format!(r#"{{"type":["list","items"],"type":"order"{rest}}}"#);
        let (result, _) = redacted_with(broken.as_bytes(), &Profile::new(), &options);
        let result = String::from_utf8(result).unwrap();
        assert!(result.starts_with(r#"{"type":["list","items"],"type":"order""#), "{result}");
        assert!(!result.contains("4711"), "{result}");
    }
}

#[test]
fn the_namespaces_of_standards_stay() {
    for namespace in [
        "urn:iso:std:iso:20022:tech:xsd:camt.053.001.02",
        "urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2",
        "urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100",
        "http://www.bmecat.org/bmecat/1.2/bmecat_new_catalog",
        "http://www.w3.org/2001/10/xml-exc-c14n#",
    ] {
        let document = format!(r#"<order xmlns="{namespace}"/>"#);
        assert_eq!(redacted(document.as_bytes(), &Profile::new()), document.as_bytes());
    }
}

#[test]
fn a_total_may_be_a_part_of_its_own_sum() {
    let layout = r#"
        input.format = "csv"
        [[node]]
        name = "d"
        match = { starts = "D" }
        fields = [{ name = "kind" }, { name = "v", type = "decimal" }]
        [[node]]
        name = "t"
        match = { starts = "T" }
        fields = [{ name = "kind" }, { name = "v", type = "decimal", sum = ["d.v", "t.v"] }]"#;
    let profile = Profile::parse(layout).unwrap();
    let (result, _) = redacted_with(b"D,15\nD,25\nT,40\n", &profile, &RedactOptions::default());
    assert_eq!(result.len(), 15);
}

#[test]
fn a_wrong_total_does_not_give_away_the_part_that_is_lost() {
    // So many claims are settled in several rounds.
    let claims = "CLP*A*1*800.25*450.12 CAS*CO*45*250.00 ".repeat(20_000);
    let data = crate::edi::x12(
        "835",
        "005010X221A1",
        &[&format!("BPR*I*9002400.00*C*CHK {}", claims.trim())],
    );
    let result = String::from_utf8(redacted(data.as_bytes(), &Profile::new())).unwrap();
    let cents = |segment: &str, element: usize| -> i64 {
        segment.split('*').nth(element).unwrap().replace('.', "").parse().unwrap()
    };
    let segments: Vec<_> = result.split('~').map(str::trim).collect();
    let claims = segments.windows(2).filter(|pair| pair[0].starts_with("CLP"));
    let differences: Vec<_> =
        claims.map(|pair| cents(pair[0], 3) - cents(pair[0], 4) - cents(pair[1], 3)).collect();
    assert_eq!(differences.len(), 20_000);
    assert!(differences.iter().all(|&difference| difference != 0 && difference != 10_013));
}

#[test]
fn data_in_the_place_of_a_header_a_key_or_a_pointer_is_replaced() {
    let claim = crate::edi::x12("837", "005010X222A1", &["SV1*HC:9*1*UN*1***042:311"]);
    for (data, secrets) in [
        (
            "HDR,Whitlock,Margaret,Miami\nDTL,1,2,3\nDTL,4,5,6\nHDR,Okafor,Jerry,Tampa\n",
            &["Whitlock"][..],
        ),
        ("name,city,dateWhitlock,Miami,date\nOkafor,Tampa,2\nLee,Ely,3\n", &["Whitlock", "Miami"]),
        (r#"{"1EG4-TE5-MK73":1,"01MAY43":2,"F32.81":4}"#, &["1EG4-TE5", "01MAY43", "F32.81"]),
        (&claim, &["042:311"]),
    ] {
        let result = String::from_utf8(redacted(data.as_bytes(), &Profile::new())).unwrap();
        assert!(secrets.iter().all(|secret| !result.contains(secret)), "{result}");
    }
}
