#![no_main]

use recordmill::{Form, Profile};
use recordmill_fuzz::reference;

const FORMS: [Form; 7] =
    [Form::Csv, Form::Xml, Form::Edifact, Form::X12, Form::Idoc, Form::IdocXml, Form::Fixed];

// Whatever is read, a writer takes it or refuses it, and never panics.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static STATE: std::sync::LazyLock<tempfile::TempDir> =
        std::sync::LazyLock::new(|| tempfile::tempdir().unwrap());
    let Ok(read) = reference::try_read(data, &Profile::new().threads(1)) else { return };
    let form = FORMS[data.len() % FORMS.len()];
    let profile = Profile::parse(if form == Form::Fixed { "write.layout = 'nacha'" } else { "" })
        .unwrap()
        .to(form)
        .threads(1)
        .state(STATE.path());
    let (mut reader, mut out) = (
        recordmill::Reader::new([recordmill::Input::bytes("in.jsonl", read.text)], &profile)
            .unwrap(),
        Vec::new(),
    );
    if reader.write_to(&mut out).is_ok() && matches!(form, Form::Xml | Form::IdocXml) {
        roxmltree::Document::parse(str::from_utf8(&out).unwrap())
            .err()
            .filter(|error| !error.to_string().contains("namespace"))
            .inspect(|error| panic!("{error}"));
    }
});
