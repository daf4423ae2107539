//! SignedData, as a signature that stands beside its content.

use std::io;

use jiff::Timestamp;
use rsa::sha2::{Sha256, Sha384, Sha512};
use sha1::Sha1;

use super::ber::{
    BerReader, CONTEXT_0, GENERALIZED_TIME, NULL, Node, OCTET_STRING, SEQUENCE, SET, UTC_TIME,
    element, malformed,
};
use super::{
    DATA, Oid, SIGNED_DATA, VERSION_1, content_info_start, enter_content_info, oid_element,
    read_algorithm, rsa_algorithm, unsupported,
};
use crate::content::Content;
use crate::digest::{Digest, LineBreaks};
use crate::error::{As2Error, As2Result};
use crate::keys::{Certificate, Identity};

const CONTENT_TYPE: Oid = Oid::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: Oid = Oid::new_unwrap("1.2.840.113549.1.9.4");
const SIGNING_TIME: Oid = Oid::new_unwrap("1.2.840.113549.1.9.5");
const RSA_PSS: Oid = Oid::new_unwrap("1.2.840.113549.1.1.10");

/// Further signers of one message are not tried, since each may cost a pass over the content.
const MAX_SIGNERS: usize = 4;

fn oid_of(digest: Digest) -> Oid {
    match digest {
        Digest::Sha1 => const { Oid::new_unwrap("1.3.14.3.2.26") },
        Digest::Sha256 => const { Oid::new_unwrap("2.16.840.1.101.3.4.2.1") },
        Digest::Sha384 => const { Oid::new_unwrap("2.16.840.1.101.3.4.2.2") },
        Digest::Sha512 => const { Oid::new_unwrap("2.16.840.1.101.3.4.2.3") },
    }
}

pub(super) fn read_digest(algorithm: Node<'_>) -> As2Result<Digest> {
    let (oid, _) = read_algorithm(algorithm)?;
    Digest::ALL
        .into_iter()
        .find(|digest| oid_of(*digest) == oid)
        .ok_or_else(|| unsupported("digest", oid))
}

/// Signs the content that has the digest `hash`. The attribute of RFC 6211 is left out, since some peers refuse it.
pub fn sign(
    hash: &[u8],
    digest: Digest,
    signer: &Identity,
    time: Timestamp,
) -> io::Result<Vec<u8>> {
    let attribute =
        |oid, value: &[u8]| element(SEQUENCE, &[&oid_element(oid), &element(SET, &[value])]);
    let time = time.strftime("%Y%m%d%H%M%SZ").to_string();
    let (time_tag, time) =
        if &time[..4] < "2050" { (UTC_TIME, &time[2..]) } else { (GENERALIZED_TIME, &time[..]) };
    // DER wants them in the order of their bytes.
    let mut attributes = [
        attribute(CONTENT_TYPE, &oid_element(DATA)),
        attribute(SIGNING_TIME, &element(time_tag, &[time.as_bytes()])),
        attribute(MESSAGE_DIGEST, &element(OCTET_STRING, &[hash])),
    ];
    attributes.sort();
    let attributes = attributes.concat();

    let signed = element(SET, &[&attributes]);
    let signature = match digest {
        Digest::Sha1 => signer.key.pkcs1v15_sign::<Sha1>(&signed),
        Digest::Sha256 => signer.key.pkcs1v15_sign::<Sha256>(&signed),
        Digest::Sha384 => signer.key.pkcs1v15_sign::<Sha384>(&signed),
        Digest::Sha512 => signer.key.pkcs1v15_sign::<Sha512>(&signed),
    };
    let algorithm = element(SEQUENCE, &[&oid_element(oid_of(digest)), &[NULL, 0]]);
    let signer_info = [
        VERSION_1,
        &signer.certificate.issuer_and_serial,
        &algorithm,
        &element(CONTEXT_0, &[&attributes]),
        &rsa_algorithm(),
        &element(OCTET_STRING, &[&signature.map_err(io::Error::other)?]),
    ];
    let fields = [
        VERSION_1,
        &element(SET, &[&algorithm]),
        &element(SEQUENCE, &[&oid_element(DATA)]),
        &element(CONTEXT_0, &[&signer.certificate.der]),
        &element(SET, &[&element(SEQUENCE, &signer_info)]),
    ];
    Ok(content_info_start(SIGNED_DATA, &fields, 0))
}

/// Returns the algorithm and the content's digest, if one of the certificates has signed it in one of
/// these forms. The certificates in the signature itself count for nothing.
pub fn verify(
    signature: &[u8],
    content: &Content,
    forms: &[LineBreaks],
    certificates: &[Certificate],
) -> As2Result<(Digest, Vec<u8>)> {
    let mut reader = BerReader::new(signature);
    if enter_content_info(&mut reader)? != SIGNED_DATA {
        return Err(malformed());
    }
    let _version = reader.element()?;
    let _digests = reader.element()?;
    // The signers are the next SET, after the content's type and any certificates.
    let mut signers = Vec::new();
    while signers.first() != Some(&SET) {
        signers = reader.element()?;
    }
    let mut result = Err(As2Error::OtherSigner);
    for signer in Node::parse(&signers)?.children()?.into_iter().take(MAX_SIGNERS) {
        result = verify_signer(signer, content, forms, certificates);
        if result.is_ok() {
            break;
        }
    }
    result
}

fn verify_signer(
    signer: Node<'_>,
    content: &Content,
    forms: &[LineBreaks],
    certificates: &[Certificate],
) -> As2Result<(Digest, Vec<u8>)> {
    let (digest, attributes, algorithm, signature) = match signer.children()?[..] {
        [_, _, digest, attributes, algorithm, signature, ..] if attributes.tag == CONTEXT_0 => {
            (digest, Some(attributes), algorithm, signature)
        }
        [_, _, digest, algorithm, signature, ..] => (digest, None, algorithm, signature),
        _ => return Err(malformed()),
    };
    let digest = read_digest(digest)?;
    let is_pss = read_algorithm(algorithm)?.0 == RSA_PSS;
    let is_signed = |hash: &[u8]| {
        certificates
            .iter()
            .any(|certificate| is_signature(certificate, digest, is_pss, hash, signature.content))
    };

    let mut stated_hash = None;
    if let Some(attributes) = attributes {
        let signed = Content::of_bytes(element(SET, &[attributes.content]));
        if !is_signed(&digest.of(&signed, LineBreaks::AsTheyAre)?) {
            return Err(As2Error::OtherSigner);
        }
        stated_hash = Some(message_digest(attributes)?);
    }
    for &form in forms {
        let hash = digest.of(content, form)?;
        if stated_hash.map_or_else(|| is_signed(&hash), |stated| stated == hash) {
            return Ok((digest, hash));
        }
    }
    Err(if stated_hash.is_some() { As2Error::Altered } else { As2Error::OtherSigner })
}

fn message_digest(attributes: Node<'_>) -> As2Result<&[u8]> {
    for attribute in attributes.children()? {
        if let (MESSAGE_DIGEST, Some(values)) = read_algorithm(attribute)? {
            return Ok(Node::parse(values.content)?.content);
        }
    }
    Err(malformed())
}

fn is_signature(
    certificate: &Certificate,
    digest: Digest,
    is_pss: bool,
    hash: &[u8],
    signature: &[u8],
) -> bool {
    let key = &certificate.key;
    let verified = match (digest, is_pss) {
        (Digest::Sha1, false) => key.pkcs1v15_verify_prehash::<Sha1>(hash, signature),
        (Digest::Sha256, false) => key.pkcs1v15_verify_prehash::<Sha256>(hash, signature),
        (Digest::Sha384, false) => key.pkcs1v15_verify_prehash::<Sha384>(hash, signature),
        (Digest::Sha512, false) => key.pkcs1v15_verify_prehash::<Sha512>(hash, signature),
        (Digest::Sha1, true) => key.pss_verify_prehash::<Sha1>(hash, signature),
        (Digest::Sha256, true) => key.pss_verify_prehash::<Sha256>(hash, signature),
        (Digest::Sha384, true) => key.pss_verify_prehash::<Sha384>(hash, signature),
        (Digest::Sha512, true) => key.pss_verify_prehash::<Sha512>(hash, signature),
    };
    verified.is_ok()
}
