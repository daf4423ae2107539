#![no_main]

use std::sync::Arc;
use std::time::Duration;

use recordmill_map::jq::{Optimisation, Program, ProgramOptions, RecordInput, Runner};
use recordmill_value::budget::Budget;

const RECORD: &str =
    r#"{"type":"ORDERS","a":[1,2.5,"x",null],"segments":[{"tag":"BGM","BGM01":"220"}]}"#;

// The data is a mapping. It may be refused, or fail on the record, but must not panic or hang.
libfuzzer_sys::fuzz_target!(|code: &str| {
    let options = ProgramOptions {
        tables: Default::default(),
        parameters: Vec::new(),
        max_depth: 100,
        optimisation: Optimisation::Full,
    };
    let Ok(program) = Program::compile("fuzz", code, options) else { return };
    let budget = Budget { time: Duration::from_millis(50), memory: 1 << 24, stop: Arc::default() };
    let input = RecordInput { padded_json: RECORD, json_len: RECORD.len(), ..Default::default() };
    Runner::new(program.into(), budget).with_batch(|batch| {
        _ = batch.run(&input, |_, _| Ok::<_, ()>(()));
    });
});
