#![no_main]

// The data is what an IDoc holds after its control record, so that the search begins there.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let head = r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Z">
        <complexType><sequence><element name="IDOC"><complexType><sequence><element name="EDI_DC40"/>"#;
    let tail = "</sequence></complexType></element></sequence></complexType></element></schema>";
    recordmill_fuzz::import("idoc.xsd", &[head.as_bytes(), data, tail.as_bytes()].concat());
    recordmill_fuzz::import("idoc.xsd", data);
});
