use super::*;
use crate::jobs::{count, timed};

#[test]
fn each_message_takes_the_first_route_that_fits() {
    for standard in STANDARDS {
        let routes =
            [("sender = 'north'", "north"), ("sender = ['X', 'N*'], receiver = 'US'", "other")];
        let scratch = routed_job("", &routes);
        let input = [("NORTH", "A B"), ("NEAR", "C"), ("SOUTH", "D"), ("NORTH", "E")];
        let input: String = (1..)
            .zip(input)
            .map(|(n, (sender, orders))| standard.from(sender, n).of(orders))
            .collect();
        scratch.put("copy", &input);
        let shown = scratch.run("inspect copy --profile job.toml --json").ends(1, &[]).json();
        let shown: Vec<_> =
            shown["routes"].as_array().unwrap().iter().map(|own| own["route"].as_str()).collect();
        let north = Some("north.toml");
        assert_eq!(shown, [north, north, Some("other.toml"), None, north], "{standard:?}");

        take(&scratch, "a", &input).ends(1, &["no route takes", "SOUTH"]);
        assert_eq!([delivered(&scratch, "north"), delivered(&scratch, "other")], ["A B E", "C"]);
        assert_eq!(status(&scratch)["rejected"][0]["code"], "route.none");

        scratch.run("replay job.toml").ends(1, &["no route takes"]);
        append(&scratch, "job.toml", &route("", "other"));
        scratch.run("replay job.toml").ends(0, &[]);
        assert_eq!([delivered(&scratch, "north"), delivered(&scratch, "other")], ["A B E", "C D"]);
        assert_eq!(open_rejects(&scratch), 0);
        assert_eq!(crate::jobs::totals(&scratch), [5, 5, 0, 0, 0]);
    }
}

#[test]
fn each_condition_is_tested() {
    use Standard::*;
    let conditions = [
        (
            Edifact,
            "format = 'edifact', type = 'orders', version = 'D.96?', sender_qualifier = 'ZZ'",
        ),
        (X12, "type = 850, version = '004010', group_sender = 'GNORTH', group_receiver = 'US'"),
        (X12, "receiver_qualifier = 'ZZ', file = '*.TXT', test = false"),
        (Idoc, "type = 'ORDERS', version = 'ORDERS05', sender_qualifier = 'KU', receiver = 'US'"),
    ];
    for (standard, when) in conditions {
        let keys = when.split(", ").map(|part| part.split_once(" = ").unwrap().0);
        let wrong: Vec<_> = keys
            .map(|key| match key {
                "test" => "test = true".into(),
                "format" => "format = 'csv'".into(),
                _ => format!("{key} = 'other'"),
            })
            .collect();
        let mut routes: Vec<_> = wrong.iter().map(|when| (when.as_str(), "wrong")).collect();
        routes.push((when, "right"));
        let scratch = routed_job("", &routes);
        take(&scratch, "a.txt", standard.from("NORTH", 1).of("A")).ends(0, &[]);
        assert_eq!(delivered(&scratch, "right"), "A", "{when}");
    }
}

#[test]
fn a_record_of_several_messages_has_only_those_of_its_route() {
    let invoice =
        "GS*IN*GN*US*20250314*0915*2*X*004010~ST*810*0001~BIG*20250314*I-1~SE*3*0001~GE*1*2~";
    let orders = Standard::X12.from("N", 1).of("A B");
    let group = &orders[orders.find("GS*").unwrap()..orders.find("IEA").unwrap()];
    for each in ["interchange", "group"] {
        let scratch = routed_job("", &[("type = '850'", "orders"), ("", "rest")]);
        let rule = format!("records.each = '{each}'\n");
        scratch.put("orders.toml", rule.clone() + &orders_to("orders"));
        scratch.put("rest.toml", rule + "[[output]]\nfile = 'rest.jsonl'");
        take(&scratch, "a", Standard::X12.from("N", 1).x12(&format!("{group}{invoice}")))
            .ends(0, &[]);
        assert_eq!(delivered(&scratch, "orders"), "A B");
        let rest = scratch.text("rest.jsonl");
        assert!(rest.contains("I-1") && !rest.contains("PO-"), "{rest}");
        assert!(!scratch.text("orders.jsonl").contains("I-1"));
    }
}

#[test]
fn other_types_go_by_their_format_and_name() {
    let routes = [("file = 'stock*'", "stock"), ("format = ['csv', 'json']", "tables")];
    let scratch = routed_job("input.schema = 'bundled'", &routes);
    let layout =
        "[[node]]\nname = 'row'\nfields = [{ name = 'a', width = 4 }, { name = 'b', width = 4 }]";
    scratch.put("stock.toml", format!("input.format = 'fixed'\n{}{layout}", orders_to("stock")));
    take(&scratch, "stock.txt", "PO-AQT-1\nPO-BQT-1\n").ends(0, &[]);
    assert_eq!(delivered(&scratch, "stock"), "A B");
    take(&scratch, "b.csv", "a,b\nPO-C,QT-1\n").ends(0, &[]);
    take(&scratch, "c.json", r#"["PO-D,QT-1"]"#).ends(0, &[]);
    append(&scratch, "job.toml", &route("format = 'edifact'", "edi"));
    scratch.put("edi.toml", "map.jq = '.segments[].tag'\n[[output]]\nfile = 'edi.jsonl'");
    take(&scratch, "e.edi", crate::support::orders(1, 1, 1));
    assert_eq!(delivered(&scratch, "edi"), "UNH BGM LIN UNT", "the schema nests the QTY");
    take(&scratch, "d.xml", "<a>PO-E,QT-1</a>").ends(1, &["no route takes this xml file"]);
    append(&scratch, "job.toml", &route("", "tables"));
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(delivered(&scratch, "tables"), "C D E");
}

#[test]
fn a_route_that_fails_goes_on_without_repeating_the_others() {
    for standard in STANDARDS {
        let scratch = routed_job("", &[("sender = 'N'", "north"), ("", "south")]);
        scratch.put("south.jsonl", "");
        scratch.put("a", standard.from("N", 1).of("A") + &standard.from("S", 2).of("B"));
        scratch.run("run job.toml a").ends(1, &["south.toml", "south.jsonl"]);
        std::fs::remove_file(scratch.path("south.jsonl")).unwrap();
        scratch.run("run job.toml a").ends(0, &[]);
        assert_eq!([delivered(&scratch, "north"), delivered(&scratch, "south")], ["A", "B"]);
    }
}

#[test]
fn a_wrong_profile_is_refused_before_any_input_is_taken() {
    let faults = [
        ("job.toml", "[[output]]\nfile = 'x'", "route"),
        ("job.toml", "[[route]]\nprofile = 'gone.toml'", "gone.toml"),
        ("job.toml", "[[route]]\nwhen.format = 'cvs'\nprofile = 'north.toml'", "cvs"),
        ("north.toml", "[[route]]\nprofile = 'north.toml'", "north.toml"),
    ];
    for (file, text, word) in faults {
        let scratch = routed_job("", &[("", "north")]);
        append(&scratch, file, text);
        take(&scratch, "a", "n\n1\n").ends(2, &[word]);
        assert!(scratch.path("in/a").exists());
    }
}

#[test]
fn a_watching_job_takes_up_changed_profiles_unless_they_are_wrong() {
    let scratch = routed_job("", &[("sender = 'N'", "north")]);
    scratch.put("south.toml", orders_to("south"));
    let folder = scratch.path("");
    let good = scratch.text("job.toml") + &route("", "south");
    let orders = |sender, order| Standard::Edifact.from(sender, 1).of(order);
    let steps = [
        ("north.toml", "map.jq = '('".into()),
        ("in/a", orders("N", "A")),
        ("north.toml", orders_to("new")),
        ("job.toml", good),
        ("in/b", orders("N", "B") + &orders("S", "C")),
    ];
    let done = std::sync::atomic::AtomicU64::new(0);
    let (job, _, log) = timed(&scratch, move |seconds| {
        let next = done.load(std::sync::atomic::Ordering::Relaxed);
        if let Some((name, text)) = steps.get(next as usize).filter(|_| seconds > next * 10) {
            std::fs::write(folder.join(name), text).unwrap();
            done.store(next + 1, std::sync::atomic::Ordering::Relaxed);
        }
        seconds > 60
    });
    let path = scratch.path("job.toml");
    job.reload_with(move || recordmill::Profile::load(&path)).run().unwrap();
    let outputs = ["north", "new", "south"].map(|name| delivered(&scratch, name));
    assert_eq!(outputs, ["A", "B", "C"]);
    assert_eq!((count(&log, "reload-failed"), count(&log, "reloaded")), (1, 2));
}
