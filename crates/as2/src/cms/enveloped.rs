//! EnvelopedData, with a key that is encrypted by RSA.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use aes::cipher::inout::InOutBuf;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use aes::{Aes128, Aes192, Aes256};
use cbc::{Decryptor, Encryptor};
use des::TdesEde3;
use recordmill_settings::As2Cipher;
use rsa::sha2::{Sha256, Sha384, Sha512};
use sha1::Sha1;

use super::ber::{
    BerReader, CONTEXT_0, Node, OCTET_STRING, PRIMITIVE_0, SEQUENCE, SET, element, element_start,
    malformed,
};
use super::{
    DATA, ENVELOPED_DATA, Oid, RSA, VERSION_0, content_info_start, oid_element, read_algorithm,
    rsa_algorithm, signed, unsupported,
};
use crate::content::Content;
use crate::digest::Digest;
use crate::error::{As2Error, As2Result};
use crate::keys::{Certificate, Identity};

const RSA_OAEP: Oid = Oid::new_unwrap("1.2.840.113549.1.1.7");
const PIECE_LEN: usize = 256 << 10;

/// Encrypts or decrypts whole blocks in place.
type BlockFunction = Box<dyn FnMut(&mut [u8])>;
type StartFunction = fn(key: &[u8], iv: &[u8]) -> Option<BlockFunction>;

pub struct Cipher {
    setting: As2Cipher,
    name: &'static str,
    oid: Oid,
    key_len: usize,
    block_len: usize,
    encryptor: StartFunction,
    decryptor: StartFunction,
}

const fn cipher<E, D>(
    setting: As2Cipher,
    name: &'static str,
    oid: &str,
    lengths: [usize; 2],
) -> Cipher
where
    E: BlockModeEncrypt + KeyIvInit + 'static,
    D: BlockModeDecrypt + KeyIvInit + 'static,
{
    Cipher {
        setting,
        name,
        oid: Oid::new_unwrap(oid),
        key_len: lengths[0],
        block_len: lengths[1],
        encryptor: |key, iv| {
            let mut mode = E::new_from_slices(key, iv).ok()?;
            Some(Box::new(move |bytes| {
                mode.encrypt_blocks_inout(InOutBuf::from(bytes).into_chunks().0)
            }))
        },
        decryptor: |key, iv| {
            let mut mode = D::new_from_slices(key, iv).ok()?;
            Some(Box::new(move |bytes| {
                mode.decrypt_blocks_inout(InOutBuf::from(bytes).into_chunks().0)
            }))
        },
    }
}

static CIPHERS: [Cipher; 4] = [
    cipher::<Encryptor<TdesEde3>, Decryptor<TdesEde3>>(
        As2Cipher::TripleDes,
        "3des",
        "1.2.840.113549.3.7",
        [24, 8],
    ),
    cipher::<Encryptor<Aes128>, Decryptor<Aes128>>(
        As2Cipher::Aes128,
        "aes128",
        "2.16.840.1.101.3.4.1.2",
        [16, 16],
    ),
    cipher::<Encryptor<Aes192>, Decryptor<Aes192>>(
        As2Cipher::Aes192,
        "aes192",
        "2.16.840.1.101.3.4.1.22",
        [24, 16],
    ),
    cipher::<Encryptor<Aes256>, Decryptor<Aes256>>(
        As2Cipher::Aes256,
        "aes256",
        "2.16.840.1.101.3.4.1.42",
        [32, 16],
    ),
];

impl Cipher {
    pub fn of_setting(setting: As2Cipher) -> Option<&'static Self> {
        CIPHERS.iter().find(|cipher| cipher.setting == setting)
    }
}

fn random_bytes(len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(bytes)
}

pub fn encrypt(
    content: &Content,
    cipher: &Cipher,
    recipient: &Certificate,
    scratch: &Path,
) -> io::Result<Content> {
    let key = random_bytes(cipher.key_len)?;
    let iv = random_bytes(cipher.block_len)?;
    let mut encrypt_blocks = (cipher.encryptor)(&key, &iv).ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = tempfile::tempfile_in(scratch)?;
    let mut reader = content.reader();
    let mut piece = Vec::new();
    let mut is_last = false;
    while !is_last {
        piece.clear();
        is_last = reader.by_ref().take(PIECE_LEN as u64).read_to_end(&mut piece)? < PIECE_LEN;
        if is_last {
            let padding = cipher.block_len - piece.len() % cipher.block_len;
            piece.resize(piece.len() + padding, padding as u8);
        }
        encrypt_blocks(&mut piece);
        file.write_all(&piece)?;
    }

    let encrypted = Content::of_file(file)?;
    let len = encrypted.size();
    let wrapped_key = recipient.key.pkcs1v15_encrypt(&key).map_err(io::Error::other)?;
    let wrapped_key = element(OCTET_STRING, &[&wrapped_key]);
    let recipient = element(
        SEQUENCE,
        &[VERSION_0, &recipient.issuer_and_serial, &rsa_algorithm(), &wrapped_key],
    );
    let algorithm = element(SEQUENCE, &[&oid_element(cipher.oid), &element(OCTET_STRING, &[&iv])]);
    let inner = element_start(
        SEQUENCE,
        &[&oid_element(DATA), &algorithm, &element_start(PRIMITIVE_0, &[], len)],
        len,
    );
    let start =
        content_info_start(ENVELOPED_DATA, &[VERSION_0, &element(SET, &[&recipient]), &inner], len);
    Ok(encrypted.between(&start, b""))
}

/// Decrypts an EnvelopedData into a temporary file. The reader must stand at its first field.
pub fn decrypt(
    reader: &mut BerReader<impl BufRead>,
    identities: &[Identity],
    weakest: As2Cipher,
    scratch: &Path,
) -> As2Result<Content> {
    let _version = reader.element()?;
    let mut recipients = reader.element()?;
    if recipients.first() == Some(&CONTEXT_0) {
        // That was the originator's information.
        recipients = reader.element()?;
    }
    reader.enter(SEQUENCE)?;
    let _content_type = reader.element()?;
    let algorithm = reader.element()?;
    let (oid, iv) = read_algorithm(Node::parse(&algorithm)?)?;
    let cipher = CIPHERS
        .iter()
        .find(|cipher| cipher.oid == oid)
        .ok_or_else(|| unsupported("cipher", oid))?;
    if cipher.setting < weakest {
        return Err(As2Error::TooWeak(format!("it is encrypted with {}", cipher.name)));
    }

    // A key that cannot be unwrapped must fare like a wrong one (RFC 3218).
    let substitute = random_bytes(cipher.key_len)?;
    let key = unwrap_key(Node::parse(&recipients)?, identities)?;
    let key = key.filter(|key| key.len() == cipher.key_len).unwrap_or(substitute);
    let iv = iv.ok_or_else(malformed)?.content;
    let decrypt_blocks = (cipher.decryptor)(&key, iv).ok_or_else(malformed)?;
    let file = decrypt_content(reader, decrypt_blocks, cipher.block_len, scratch)?;
    Ok(Content::of_file(file)?)
}

fn decrypt_content(
    reader: &mut BerReader<impl BufRead>,
    mut decrypt_blocks: BlockFunction,
    block_len: usize,
    scratch: &Path,
) -> As2Result<File> {
    let mut file = tempfile::tempfile_in(scratch)?;
    let mut pending = Vec::new();
    reader.octets(&mut |piece| {
        pending.extend_from_slice(piece);
        // The last block stays, since it has the padding.
        while pending.len() > PIECE_LEN {
            decrypt_blocks(&mut pending[..PIECE_LEN]);
            file.write_all(&pending[..PIECE_LEN])?;
            pending.drain(..PIECE_LEN);
        }
        Ok(())
    })?;
    if pending.is_empty() || pending.len() % block_len != 0 {
        return Err(malformed());
    }
    decrypt_blocks(&mut pending);
    let padding = pending[pending.len() - 1];
    let (text, padding_bytes) =
        pending.split_at(pending.len() - usize::from(padding).clamp(1, block_len));
    if padding_bytes.len() != usize::from(padding)
        || padding_bytes.iter().any(|&byte| byte != padding)
    {
        return Err(As2Error::AfterDecryption(As2Error::BadPadding.into()));
    }
    file.write_all(text)?;
    Ok(file)
}

/// Decrypts the content's key. Returns `None` if it is meant for one of our certificates, but does
/// not decrypt.
fn unwrap_key(recipients: Node<'_>, identities: &[Identity]) -> As2Result<Option<Vec<u8>>> {
    for recipient in
        recipients.children()?.into_iter().filter(|recipient| recipient.tag == SEQUENCE)
    {
        let [_version, id, algorithm, wrapped] = recipient.children()?[..] else {
            return Err(malformed());
        };
        let is_named = |identity: &&Identity| names_certificate(id, &identity.certificate);
        let Some(Identity { key, .. }) = identities.iter().find(is_named) else { continue };
        let wrapped = wrapped.content;
        let unwrapped = match read_algorithm(algorithm)? {
            (RSA, _) => key.pkcs1v15_decrypt(wrapped),
            (RSA_OAEP, parameters) => match oaep_digest(parameters)? {
                Digest::Sha1 => key.oaep_decrypt::<Sha1>(wrapped),
                Digest::Sha256 => key.oaep_decrypt::<Sha256>(wrapped),
                Digest::Sha384 => key.oaep_decrypt::<Sha384>(wrapped),
                Digest::Sha512 => key.oaep_decrypt::<Sha512>(wrapped),
            },
            (other, _) => return Err(unsupported("key encryption", other)),
        };
        return Ok(unwrapped.ok());
    }
    Err(As2Error::OtherRecipient)
}

/// Peers respell an issuer's name, so the serial number decides.
fn names_certificate(id: Node<'_>, certificate: &Certificate) -> bool {
    if id.tag != SEQUENCE {
        return certificate.key_id.as_deref() == Some(id.content);
    }
    let serial = |bytes| Some(Node::parse(bytes).ok()?.children().ok()?.pop()?.content);
    serial(id.whole) == serial(&certificate.issuer_and_serial)
}

fn oaep_digest(parameters: Option<Node<'_>>) -> As2Result<Digest> {
    let fields = parameters.map(Node::children).transpose()?.unwrap_or_default();
    match fields.iter().find(|field| field.tag == CONTEXT_0) {
        Some(field) => signed::read_digest(Node::parse(field.content)?),
        None => Ok(Digest::Sha1),
    }
}
