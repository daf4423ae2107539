//! `schema import`, on miniatures in the layouts of the published files.

use std::io::{Cursor, Write};

use super::{edifact, faults, outline, records, x12};
use crate::support::Scratch;

const MESSAGE: &str = "\
4.3.1  Segment table

Pos   Tag Name                                     S   R

0010   UNH Message header                          M   1
0020 + PAR Parcel opening with a name so long that
           it wraps                                M   1

0030       ----- Segment group 1  ---------------- C   2--------+
0040   BOX Box                                     M   1        |
0050       ----- Segment group 2  ---------------- M   9-------+|
0060   PAR Parcel opening                          M   1       ||
0070   BOX Box                                     C   1-------++
0080   UNS Section control                         M   1
0090   UNT Message trailer                         M   1
";

const SEGMENTS: &str = "\
----------------------------------------------------------------------

       PAR  PARCEL OPENING

       Function: To open a parcel.

010    C001 PARCEL KIND                                M    1
       1001  Kind code                                 M      an..3
       1002  A weight whose name is so long that it
             wraps                                     C      n..4

----------------------------------------------------------------------

     * BOX  BOX

       Function: To name a box.

010    1003 BOX NUMBER                                 C    1 an2
";

const CODES: &str = "\
----------------------------------------------------------------------

     1001  Kind code                                               [C]

     Desc: What a parcel is.

     Repr: an..3

     S     Small
              It fits a letter box.

+    L     Large
              It does not.
";

pub(super) fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_directory() {
    let messages = zip(&[("PARCEL_D.96A", MESSAGE.replace('\n', "\r\n").as_bytes())]);
    let directory = zip(&[
        ("edifact/edmd.zip", &messages),
        ("EDSD.ZIP", &zip(&[("edsd.96a", SEGMENTS.as_bytes())])),
        ("UNCL.96A", CODES.as_bytes()),
    ]);
    let scratch = Scratch::new()
        .with("d96a.zip", directory)
        .with("good", edifact("PARCEL", &["PAR+S:1,5 BOX+AB PAR+L BOX PAR+S UNS+S"]))
        .with("bad", edifact("PARCEL", &["PAR+M:12345 BOX+A UNS+S"]));
    scratch.run("schema import d96a.zip -o schemas").ends(0, &["1 schema in schemas"]);
    assert_eq!(faults(&scratch, "good --schema schemas"), [""; 0]);
    assert_eq!(
        outline(&records(&scratch, "good --schema schemas")[0]),
        "UNH PAR BOX(PAR(BOX) PAR) UNS UNT"
    );
    assert_eq!(
        faults(&scratch, "bad --schema schemas"),
        ["code PAR01", "too-long PAR01_2", "too-short BOX01", "missing-segment PAR"]
    );
    scratch.run("schema import good -o schemas").ends(1, &["cannot import good"]);
}

const MAP: &str = r#"<transaction xid="850"><loop xid="ST_LOOP">
<segment xid="ST"><element xid="ST01"><seq>1</seq><valid_codes><code>850</code></valid_codes></element></segment>
<loop xid="HEADER" type="wrapper"><usage>R</usage>
  <loop xid="1000A"><usage>R</usage><repeat>1</repeat>
    <segment xid="N1"><name>Payer</name><usage>R</usage><syntax>P0203</syntax>
      <element xid="N101"><data_ele>98</data_ele><usage>R</usage><seq>1</seq><valid_codes><code>PR</code></valid_codes></element>
      <element xid="N102" data_ele="98" usage="S" seq="2"><valid_codes external="states"/></element>
      <element xid="N103" data_ele="98" usage="S" seq="3"/></segment>
    <segment xid="N3"><usage>S</usage><max_use>1</max_use></segment></loop>
  <loop xid="1000B"><usage>S</usage><repeat>&gt;1</repeat>
    <segment xid="N1"><usage>R</usage>
      <element xid="N101"><data_ele>98</data_ele><usage>R</usage><seq>1</seq><valid_codes><code>PE</code></valid_codes></element></segment>
    <segment xid="N4"><usage>R</usage><max_use>1</max_use></segment></loop></loop>
<segment xid="SE"/></loop></transaction>"#;

#[test]
fn maps() {
    let scratch = Scratch::new().with("map/order.xml", MAP)
        .with("map/maps.xml", r#"<maps><version icvn="00501"><map vriic="005010X001" fic="PO">order.xml</map></version></maps>"#)
        .with("map/dataele.xml", r#"<all><data_ele ele_num="98" data_type="ID" min_len="2" max_len="3"/></all>"#)
        .with("map/codes.xml", "<all><codeset><id>states</id><version><code>OH</code></version></codeset></all>")
        .with("good", x12("850", "005010X001", &["N1*PR*OH*AB N3 N1*PE N4 N1*PE N4"])).with("bad", x12("850", "005010X001", &["N1*PR*XX N1*PE N3"]));
    scratch.run("schema import map -o schemas").ends(0, &["1 schema"]);
    assert_eq!(faults(&scratch, "good --schema schemas"), [""; 0]);
    assert_eq!(
        faults(&scratch, "bad --schema schemas"),
        ["code N102", "condition N103", "unexpected-segment N3", "missing-segment N4"]
    );
}

#[test]
fn a_printed_schema_is_a_start_for_another() {
    let scratch = Scratch::new().with("in", edifact("ORDERS", &["BGM+220 UNS+S"]));
    scratch.put("mine.toml", scratch.run("schema print orders").stdout);
    assert_eq!(faults(&scratch, "in --schema mine.toml"), ["missing-segment DTM"]);
}

#[test]
fn a_usage_may_have_its_own_column_and_an_edited_file_is_not_replaced() {
    let spec = "Field,Picture,Usage\nA,X(2),\nB,S9(5)V99,COMP-3\nC,X(3),\n";
    let scratch = Scratch::new().with("spec.csv", spec);
    scratch.run("schema import spec.csv -o out").ends(0, &[]);
    assert!(scratch.text("out/spec.toml").contains("width = 4"));
    scratch.run("schema import spec.csv -o out").ends(0, &[]);

    scratch.put("out/spec.toml", "# Edited.");
    scratch.run("schema import spec.csv -o out").ends(1, &["other content"]);
    assert_eq!(scratch.text("out/spec.toml"), "# Edited.");
}
