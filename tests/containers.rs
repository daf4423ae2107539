//! gzip and zip.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{Scratch, table};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn gzip_of_several_members_is_one_input() {
    let text = table(30_000);
    let (first, second) = text.as_bytes().split_at(100_001);
    let packed = [gzip(first), gzip(second)].concat();
    let scratch = Scratch::new().with("plain", &text).with("packed", &packed);
    let plain = scratch.run("convert plain").stdout;
    assert_eq!(plain.lines().count(), 30_000);
    assert_eq!(scratch.run("convert packed").ends(0, &[]).stdout, plain);
    assert_eq!(scratch.pipe("convert -", &packed).ends(0, &[]).stdout, plain);
}

#[test]
fn a_gzip_that_is_cut_off_fails_and_gives_only_whole_rows() {
    let (text, scratch) = (table(30_000), Scratch::new());
    let packed = gzip(text.as_bytes());
    let whole = scratch.pipe("convert -", &packed).stdout;
    for len in [12, 40, 3000, packed.len() / 2, packed.len() - 3] {
        let ran = scratch.pipe("convert -", &packed[..len]);
        assert!(whole.starts_with(&ran.ends(1, &["input.unreadable"]).stdout));
    }
}

#[test]
fn each_file_of_a_zip_is_an_input() {
    let inner = gzip(b"[1]");
    let archive = zip(&[
        ("a/b.csv", b"x,y\n1,2\n3,4,5\n"),
        ("__MACOSX/._b.csv", b"\0\0"),
        ("empty", b""),
        ("c.gz", &inner),
    ]);
    let scratch = Scratch::new().with("in.zip", &archive);
    for (ran, name) in [
        (scratch.run("convert in.zip"), "in.zip/a/b.csv:3"),
        (scratch.pipe("convert -", &archive), "-/a/b.csv:3"),
    ] {
        assert_eq!(ran.ends(1, &[name]).stdout, "{\"x\":\"1\",\"y\":\"2\"}\n1\n");
    }
}

#[test]
fn a_zip_that_would_hide_a_file_is_refused() {
    let mut twins = zip(&[("a.json", b"[1]"), ("b.json", b"[2]")]);
    while let Some(at) = twins.windows(6).position(|name| name == b"b.json") {
        twins[at] = b'a';
    }
    let joined = [zip(&[("a.json", b"[1]")]), zip(&[("bb.json", b"[2]")])].concat();
    let equally_long = [zip(&[("a.json", b"[1]")]), zip(&[("b.json", b"[2]")])].concat();
    let workbook = zip(&[("[Content_Types].xml", b""), ("xl/workbook.xml", b"")]);
    let before_workbook = [zip(&[("a.json", b"[1]")]), workbook].concat();
    for (archive, cause) in [
        (twins, "named \"a.json\""),
        (joined, "joined"),
        (equally_long, "joined"),
        (before_workbook, "joined"),
    ] {
        let scratch = Scratch::new().with("in.zip", archive);
        assert_eq!(scratch.run("convert in.zip").ends(1, &[cause]).stdout, "");
    }
}

#[test]
fn a_zip_without_files_is_an_empty_input() {
    for archive in [zip(&[]), zip(&[("__MACOSX/._a", b"x")])] {
        Scratch::new().with("in.zip", archive).run("convert in.zip").ends(0, &["input.empty"]);
    }
}

#[test]
fn a_damaged_entry_fails_and_the_next_is_read() {
    let mut archive = zip(&[("a.csv", table(2000).as_bytes()), ("b.json", b"[7]")]);
    archive[500] ^= 0x55;
    let ran = Scratch::new().with("in.zip", archive).run("convert in.zip");
    assert!(ran.ends(1, &["in.zip/a.csv"]).stdout.ends_with("7\n"));
}

#[test]
fn a_zip_without_its_directory_is_refused() {
    let archive = zip(&[("a.csv", b"x,y\n1,2\n")]);
    Scratch::new().pipe("convert -", &archive[..archive.len() - 30]).ends(1, &["input.unreadable"]);
}
