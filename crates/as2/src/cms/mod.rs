//! The three kinds of CMS (RFC 5652 and 3274) that AS2 uses.

pub mod ber;
pub mod compressed;
pub mod enveloped;
pub mod signed;

use std::io::BufRead;

use x509_cert::der::oid::ObjectIdentifier as Oid;

use crate::error::{As2Error, As2Result};
use ber::{BerReader, CONTEXT_0, NULL, Node, OID, SEQUENCE, element};

const DATA: Oid = Oid::new_unwrap("1.2.840.113549.1.7.1");
const SIGNED_DATA: Oid = Oid::new_unwrap("1.2.840.113549.1.7.2");
pub const ENVELOPED_DATA: Oid = Oid::new_unwrap("1.2.840.113549.1.7.3");
pub const COMPRESSED_DATA: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.1.9");
const RSA: Oid = Oid::new_unwrap("1.2.840.113549.1.1.1");

const VERSION_0: &[u8] = &[ber::INTEGER, 1, 0];
const VERSION_1: &[u8] = &[ber::INTEGER, 1, 1];

fn oid_element(oid: Oid) -> Vec<u8> {
    element(OID, &[oid.as_bytes()])
}

fn rsa_algorithm() -> Vec<u8> {
    element(SEQUENCE, &[&oid_element(RSA), &[NULL, 0]])
}

/// Reads an AlgorithmIdentifier, and gives its parameters too.
fn read_algorithm(algorithm: Node<'_>) -> As2Result<(Oid, Option<Node<'_>>)> {
    let children = algorithm.children()?;
    let oid = children.first().and_then(|oid| Oid::from_bytes(oid.content).ok());
    Ok((oid.ok_or_else(ber::malformed)?, children.get(1).copied()))
}

fn unsupported(what: &str, oid: Oid) -> As2Error {
    As2Error::Unsupported(format!("the {what} {oid}"))
}

/// Reads a ContentInfo up to the first field of its content, and returns the content's type.
pub fn enter_content_info(reader: &mut BerReader<impl BufRead>) -> As2Result<Oid> {
    reader.enter(SEQUENCE)?;
    let oid = reader.element()?;
    let oid = Oid::from_bytes(Node::parse(&oid)?.content).map_err(|_| ber::malformed())?;
    reader.enter(CONTEXT_0)?;
    reader.enter(SEQUENCE)?;
    Ok(oid)
}

/// The start of a ContentInfo whose content's fields begin with `fields`, and go on for `rest_len` bytes.
fn content_info_start(kind: Oid, fields: &[&[u8]], rest_len: u64) -> Vec<u8> {
    let content = ber::element_start(SEQUENCE, fields, rest_len);
    let wrapped = ber::element_start(CONTEXT_0, &[&content], rest_len);
    ber::element_start(SEQUENCE, &[&oid_element(kind), &wrapped], rest_len)
}
