#![no_main]

use std::sync::LazyLock;

use recordmill::Profile;
use recordmill_as2::{Agreement, Content, NewIdentity, SmallMessage, Station};

const SETTINGS: &str = "
as2 = { id = 'mill', certificate = 'mill.crt', key = 'mill.key' }
connection.partner.as2 = { id = 'peer', certificate = 'mill.crt', sign = 'none', encrypt = 'none' }";

/// The fuzzer would hardly find these by itself. Under the first, the data has its own headers.
const HEADERS: &[&str] = &[
    "",
    "Content-Type: application/pkcs7-mime\r\n\r\n",
    "Content-Type: multipart/signed; boundary=b\r\n\r\n--b\r\n",
    "Content-Type: multipart/signed; boundary=b\r\n\r\n--b\r\n\r\nx\r\n--b\r\n",
    "Content-Type: multipart/report; boundary=b\r\n\r\n--b\r\n",
    "Content-Transfer-Encoding: base64\r\n\r\n",
];

static AGREEMENT: LazyLock<Agreement> = LazyLock::new(|| {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let identity = NewIdentity::generate("mill", 10, jiff::Timestamp::now()).unwrap();
    std::fs::write(folder.join("mill.crt"), identity.certificate_pem).unwrap();
    std::fs::write(folder.join("mill.key"), identity.key_pem).unwrap();
    let settings = Profile::parse(SETTINGS).unwrap().settings;
    let station = Station::load(settings.as2.as_ref().unwrap(), folder).unwrap();
    let partner = settings.connections["partner"].as2.as_ref().unwrap();
    Agreement::load(station.into(), partner, folder).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let headers = HEADERS[data.len() % HEADERS.len()].as_bytes();
    let message = SmallMessage::from_bytes(&[headers, data, b"\r\n--b--\r\n"].concat());
    let body = Content::of_bytes(message.body);
    // Most data is refused, which is no fault.
    _ = recordmill_as2::open(&AGREEMENT, &message.headers, body, 1 << 20, &std::env::temp_dir());
});
