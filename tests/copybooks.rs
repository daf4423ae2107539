//! Copybooks with a decimal comma, national text, slack bytes and repeated names.

use crate::support::{Ran, Scratch};

/// `keys` stand under `[input]`.
fn convert(copybook: &str, data: impl AsRef<[u8]>, keys: &str) -> Ran {
    Scratch::new()
        .with("a.cob", copybook)
        .with("in", data)
        .with("p.toml", format!("[input]\n{keys}"))
        .run("convert in --schema a.cob --profile p.toml")
}

/// Checks that there is one record, with these members after its tag.
#[track_caller]
fn assert_members(ran: Ran, members: &str) {
    assert_eq!(
        ran.ends(0, &[]).stdout,
        format!("{{\"segments\":[{{\"tag\":\"R\",{members}}}]}}\n")
    );
}

const EBCDIC: &str = "encoding = 'cp037'";

#[test]
fn the_clause_makes_the_comma_the_decimal_mark() {
    let record = "01 R.\n 05 A PIC ZZ.ZZ9,99-.\n 05 B PIC 9,999.\n 05 C PIC 9.999.\n 05 D PIC **.***,**.\n 05 E PIC 999.999,99CR.\n";
    let program = format!(
        "IDENTIFICATION DIVISION.\nPROGRAM-ID. P.\nDATE-WRITTEN. 12 MAY 1999.\nENVIRONMENT DIVISION.\n\
         CONFIGURATION SECTION.\nSPECIAL-NAMES.\n DECIMAL-POINT IS COMMA.\nDATA DIVISION.\nFILE SECTION.\n\
         FD F RECORDING MODE F.\n{record}WORKING-STORAGE SECTION.\n01 W PIC X.\nPROCEDURE DIVISION.\n STOP RUN.\n"
    );
    let bare = format!("decimal-point comma.\n{record}");
    for copybook in [&program, &bare, record] {
        assert_members(
            convert(copybook, " 1.234,50-1,2501.250******,**001.234,50CR\n", ""),
            r#""A":-1234.50,"B":1.250,"C":1250,"D":0.00,"E":-1234.50"#,
        );
    }
}

#[test]
fn the_profile_may_stand_for_the_clause() {
    let copybook = "01 R.\n 05 A PIC ZZ9,999.";
    assert_members(convert(copybook, "  1,250\n", ""), r#""A":1250"#);
    assert_members(convert(copybook, "  1,250\n", "decimal_mark = ','"), r#""A":1.250"#);
    assert_members(convert("01 R.\n 05 A PIC ZZ.ZZ9.", " 1.250\n", ""), r#""A":1250"#);
}

#[test]
fn a_doubtful_decimal_mark_is_not_guessed() {
    convert("01 R.\n 05 A PIC Z9,99.\n 05 B PIC Z9.99.", " 1,50 1.50\n", "")
        .ends(2, &["decimal_mark"]);
    convert("01 R.\n 05 A PIC Z9.99.", " 1,50\n", "decimal_mark = ','").ends(2, &["decimal_mark"]);
    convert("DECIMAL-POINT IS COMMA.\n01 R PIC 9.", "1\n", "decimal_mark = '.'")
        .ends(2, &["decimal_mark"]);
    convert("01 R.\n 05 A PIC ZZ9.999.", "  1,250\n", "").ends(1, &["field.number"]);
    convert("01 R.\n 05 A PIC Z,ZZ9.99.", "1.234,50\n", "").ends(1, &["field.number"]);
}

#[test]
fn separators_are_read_by_the_picture() {
    assert_members(
        convert(
            "01 R.\n 05 A PIC Z,ZZ9V99.\n 05 B PIC $$,$$9.99DB.\n 05 C PIC 99,99,99.",
            "1,23450$1,000.25DB31,12,24\n",
            "",
        ),
        r#""A":1234.50,"B":-1000.25,"C":"31,12,24""#,
    );
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

#[test]
fn national_fields_are_utf16() {
    let copybook = "01 R.\n 05 K PIC X.\n 05 A PIC N(6).\n 05 B PIC S9V9 USAGE NATIONAL SIGN LEADING SEPARATE.\n \
                    05 G GROUP-USAGE NATIONAL.\n  10 C PIC 99.\n 05 D PIC NN.\n 05 Z PIC X.";
    let data = [&b"\xC1"[..], &utf16("Ł東𠮷  -1507"), b"\x40\x40\x40\x40\xE9"].concat();
    assert_members(
        convert(copybook, data, EBCDIC),
        r#""K":"A","A":"Ł東𠮷","B":-1.5,"G":{"C":7},"Z":"Z""#,
    );
}

#[test]
fn unsound_national_text_is_rejected() {
    let copybook = "01 R.\n 05 A PIC N(3).";
    convert(copybook, b"\xD8\x42\0A\0B", EBCDIC).ends(1, &["no UTF-16"]);
    convert(copybook, b"A\0B\0 \0", "").ends(1, &["little-endian"]);
}

#[test]
fn slack_bytes_align_fields_and_occurrences() {
    let copybook = "01 R.\n 05 A PIC X.\n 05 T OCCURS 2.\n  10 B PIC X.\n  10 C PIC S9(6) COMP SYNC.\n  \
                    10 D PIC S9(3) COMP SYNCHRONIZED RIGHT.\n  10 E PIC X(4).\n 05 Z PIC X.";
    let data = b"ab??\0\0\0\x01\0\x02eeee???b??\0\0\0\x03\0\x04ffff???z";
    assert_members(
        convert(copybook, data, ""),
        r#""A":"a","T":[{"B":"b","C":1,"D":2,"E":"eeee"},{"B":"b","C":3,"D":4,"E":"ffff"}],"Z":"z""#,
    );
}

#[test]
fn slack_for_a_first_field_stands_before_its_table() {
    let copybook = "01 R SYNC.\n 05 A PIC X.\n 05 T OCCURS 2.\n  10 B PIC 9(4) COMP.\n  10 C PIC X.\n \
                    05 P PIC 9 COMP-3.\n 05 D PIC 9(18) COMP.\n 05 F COMP-2.";
    let data =
        [&b"a?\0\x01c?\0\x02d?\x7F?"[..], &9u64.to_be_bytes(), b"????", &1.5f64.to_be_bytes()]
            .concat();
    assert_members(
        convert(copybook, data, "floats = 'ieee'"),
        r#""A":"a","T":[{"B":1,"C":"c"},{"B":2,"C":"d"}],"P":7,"D":9,"F":1.5"#,
    );
    let misaligned = "01 R.\n 05 A PIC X.\n 05 B PIC XX.\n 05 C REDEFINES B PIC 99 COMP SYNC.";
    convert(misaligned, "abc", "").ends(2, &["`C` is SYNCHRONIZED"]);
}

#[test]
fn no_key_comes_twice() {
    let copybook = "01 R.\n 05 FILLER.\n  10 A PIC X.\n 05 FILLER.\n  10 FILLER.\n   15 A PIC X.\n \
                    05 A PIC X.\n 05 A-2 PIC X.\n 05 G.\n  10 A PIC X.\n  10 A PIC X.";
    assert_members(
        convert(copybook, "123456\n", ""),
        r#""A":"1","A_3":"2","A_4":"3","A_2":"4","G":{"A":"5","A_2":"6"}"#,
    );
}

#[test]
fn a_qualified_counter_is_the_one_in_that_group() {
    let copybook = "01 R.\n 05 G.\n  10 N PIC 9.\n 05 H.\n  10 N PIC 9.\n 05 T PIC X OCCURS 3 DEPENDING ON N OF G.";
    assert_members(convert(copybook, "21ab\n", ""), r#""G":{"N":2},"H":{"N":1},"T":["a","b"]"#);
}

#[test]
fn fields_after_a_short_table_are_not_read_from_the_wrong_place() {
    let copybook = "01 R.\n 05 N PIC 9.\n 05 T PIC XX OCCURS 3 DEPENDING ON N.\n 05 Z PIC XX.";
    let members = r#""N":1,"T":["aa"],"Z":"zz""#;
    assert_members(convert(copybook, "1aa    zz", ""), members);
    assert_members(convert(copybook, "1aazz\n", ""), members);
    convert(copybook, "1aazz    ", "").ends(1, &["input.occurs"]);
    convert(copybook, "1aa    zz\n", "").ends(1, &["input.occurs"]);
    assert_members(convert(copybook, "1aazz    ", "occurs = 'compact'"), members);
}

#[test]
fn the_form_of_floats_in_ebcdic_is_not_guessed() {
    let copybook = "01 R.\n 05 F COMP-1.";
    convert(copybook, b"\x41\x18\0\0", EBCDIC).ends(2, &["input.floats"]);
    assert_members(
        convert(copybook, b"\x41\x18\0\0", &format!("{EBCDIC}\nfloats = 'ibm'")),
        r#""F":1.5"#,
    );
    assert_members(convert(copybook, 8.5f32.to_be_bytes(), EBCDIC), r#""F":8.5"#);
}

#[test]
fn short_text_among_binary_fields_shows_ebcdic() {
    let ran = convert("01 R.\n 05 A PIC XX.\n 05 B PIC 9(4) COMP.", b"\xC1\xC2\0\x01", "");
    assert_members(ran, r#""A":"AB","B":1"#);
}

const NAMES: &str = "01 R.\n 05 ID PIC X(4).\n 05 NAME PIC X(6).";

#[test]
fn lines_are_known_despite_low_values_and_by_any_line_end() {
    for (first, line_end) in [("BOB\0\0\0", "\n"), ("BOB\0", "\r\n"), ("BOB   ", "\r")] {
        let data = format!("A000{first}{line_end}") + &format!("A001ALICE {line_end}").repeat(9);
        let ran = convert(NAMES, data, "");
        assert_eq!(ran.ends(0, &[]).stdout.matches(r#""ID":"A001","NAME":"ALICE""#).count(), 9);
    }
}

#[test]
fn line_ends_after_binary_records_shift_no_field() {
    let copybook = "01 R.\n 05 A PIC XX.\n 05 B PIC 9(4) COMP.";
    let data = b"AB\0\x01\n".repeat(4);
    assert_eq!(convert(copybook, &data, "").ends(2, &["a line end follows", "FILLER"]).stdout, "");

    let ran = convert(&format!("{copybook}\n 05 FILLER PIC X."), &data, "");
    assert_eq!(ran.ends(0, &[]).stdout.matches(r#""A":"AB","B":1"#).count(), 4);
}

#[test]
fn utf8_is_known_among_packed_fields_and_in_a_cut_sample() {
    let copybook = "01 R.\n 05 A PIC X(3).\n 05 B PIC S9(3) COMP-3.";
    assert_members(convert(copybook, b"M\xC3\xBC\x19\x9C", ""), r#""A":"Mü","B":199"#);

    // The first 64 KiB end inside a letter.
    let ran = convert(NAMES, "A001Müler".repeat(7000), "");
    assert_eq!(ran.ends(0, &[]).stdout.matches("Müler").count(), 7000);
}

#[test]
fn a_short_file_that_is_cut_off_still_shows_its_prefixes() {
    let copybook = "01 R.\n 05 K PIC X(6).\n 05 NAME PIC X(14).";
    let records = b"\0\x18\0\0K00001CUSTOMER NO. 1".repeat(3);
    let ran = convert(copybook, &records[..records.len() - 12], "");
    let sound = ran.ends(1, &["fixed.cut-short"]).stdout.matches(r#""K":"K00001""#).count();
    assert_eq!(sound, 2);
}

#[test]
fn blanks_for_the_last_digits_leave_implied_places_in_doubt() {
    let copybook = "01 R.\n 05 A PIC 9(5)V99.\n 05 B PIC 9(3).\n 05 C PIC 99V9-.\n 05 D PIC X.";
    assert_members(
        convert(copybook, "    12312 123 x\n", ""),
        r#""A":1.23,"B":12,"C":12.3,"D":"x""#,
    );
    convert(copybook, "00123  012123 x\n", "").ends(1, &["field.number", "`A`", "in doubt"]);
}
