use super::*;

fn targets(trace: &Value) -> Vec<String> {
    let outputs = trace["outputs"].as_array().unwrap().iter();
    outputs.map(|own| own["target"].as_str().unwrap().rsplit('/').next().unwrap().into()).collect()
}

#[test]
fn a_key_leads_to_each_input_of_a_document_and_what_became_of_it() {
    for (standard, field) in
        [(Standard::Edifact, "BGM02"), (Standard::X12, "BEG03"), (Standard::Idoc, "data")]
    {
        let routes = [("sender = 'N'", "north"), ("", "south")];
        let scratch = routed_job(&format!("journal.keys.po = '{field}'"), &routes);
        append(&scratch, "job.toml", ACKS);
        take(&scratch, "a", standard.from("N", 1).of("A B=x") + &standard.from("S", 2).of("C"));
        take(&scratch, "b", standard.from("N", 1).of("A B"));
        let trace =
            |order| scratch.run(&format!("trace --key po=PO-{order} job.toml --json")).json();

        let [first, second] = [0, 1].map(|index| trace("A")[index].clone());
        assert_eq!((&first["input"], targets(&first)), (&"a".into(), vec!["north.jsonl".into()]));
        assert_eq!(first["interchanges"][0]["sender"], "N");
        assert_eq!(first["acknowledgements"][0].is_object(), standard != Standard::Idoc);
        assert_eq!(
            (&second["document"]["duplicate_of"], targets(&second).len()),
            (&first["run"], 0)
        );
        assert_eq!([0, 1].map(|index| targets(&trace("B")[index]).len()), [0, 1]);
        assert_eq!(targets(&trace("C")[0]), ["south.jsonl"]);
        scratch.run("trace --key po=PO-Z").ends(1, &["po=PO-Z"]);

        let whole = scratch.run("trace a --json").json();
        assert_eq!(targets(&whole[0]), ["north.jsonl", "south.jsonl"]);
        assert_eq!(whole[0]["hash"], first["hash"]);
        assert_eq!(whole[0]["interchanges"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn rows_are_found_by_a_column_also_through_a_bucket() {
    let job =
        "journal.keys.po = 'po'\nmap.jq = '.n | dec'\n[bucket]\n[[output]]\nfile = 'out.jsonl'";
    let scratch = Scratch::new().with("job.toml", job).with("a.csv", "po,n\nA,1\nB,x\n");
    scratch.run("run job.toml a.csv").ends(1, &[]);
    let [sound, rejected] =
        ["A", "B"].map(|po| scratch.run(&format!("trace --key po={po} --json")).json()[0].clone());
    assert_eq!(
        (targets(&sound), &sound["document"]["line"]),
        (vec!["out.jsonl".into()], &2.into())
    );
    assert_eq!((targets(&rejected).len(), &rejected["rejected"][0]["line"]), (0, &3.into()));
}
