//! Writes and reads CompressedData (RFC 3274), which holds its content in zlib's format.

use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::ber::{BerReader, CONTEXT_0, Node, OCTET_STRING, SEQUENCE, element, element_start};
use super::{
    COMPRESSED_DATA, DATA, Oid, VERSION_0, content_info_start, oid_element, read_algorithm,
    unsupported,
};
use crate::content::Content;
use crate::error::{As2Error, As2Result};

const ZLIB: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.3.8");

pub fn compress(content: &Content, scratch: &Path) -> io::Result<Content> {
    let mut encoder = ZlibEncoder::new(tempfile::tempfile_in(scratch)?, Compression::new(3));
    io::copy(&mut content.reader(), &mut encoder)?;
    let compressed = Content::of_file(encoder.finish()?)?;
    let len = compressed.size();
    let octets = element_start(CONTEXT_0, &[&element_start(OCTET_STRING, &[], len)], len);
    let inner = element_start(SEQUENCE, &[&oid_element(DATA), &octets], len);
    let algorithm = element(SEQUENCE, &[&oid_element(ZLIB)]);
    Ok(compressed
        .between(&content_info_start(COMPRESSED_DATA, &[VERSION_0, &algorithm, &inner], len), b""))
}

/// Inflates a CompressedData into a temporary file. The reader must stand at its first field.
pub fn inflate(
    reader: &mut BerReader<impl BufRead>,
    max_len: u64,
    scratch: &Path,
) -> As2Result<Content> {
    let _version = reader.element()?;
    let algorithm = reader.element()?;
    let (algorithm, _) = read_algorithm(Node::parse(&algorithm)?)?;
    if algorithm != ZLIB {
        return Err(unsupported("compression", algorithm));
    }
    reader.enter(SEQUENCE)?;
    let _content_type = reader.element()?;

    let mut out = BufWriter::new(tempfile::tempfile_in(scratch)?);
    let mut inflater = Decompress::new(true);
    let mut buffer = Vec::with_capacity(256 << 10);
    let mut has_ended = false;
    reader.octets(&mut |mut piece| {
        while !has_ended {
            buffer.clear();
            let used_before = inflater.total_in();
            let status = inflater.decompress_vec(piece, &mut buffer, FlushDecompress::None);
            has_ended = status.map_err(|_| As2Error::BadCompression)? == Status::StreamEnd;
            if inflater.total_out() > max_len {
                return Err(As2Error::TooLarge);
            }
            out.write_all(&buffer)?;
            let used = (inflater.total_in() - used_before) as usize;
            if used == 0 && buffer.is_empty() {
                break;
            }
            piece = &piece[used..];
        }
        Ok(())
    })?;
    if !has_ended {
        return Err(As2Error::BadCompression);
    }
    Ok(Content::of_file(out.into_inner().map_err(io::Error::from)?)?)
}
