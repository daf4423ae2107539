//! Runs a layout's framer over the start of an input, to survey its columns.

use recordmill_core::{Charset, Framer, Plan, Window};

use crate::{ReadRules, Sample};

/// Gives the sample to a framer whose router collects evidence. What it plans is thrown away.
pub fn frame_sample(framer: &mut dyn Framer, rules: &ReadRules, sample: &Sample<'_>) {
    let settings = &rules.settings;
    let charset = settings.input.encoding.map_or(Charset::Utf8, |label| label.0);
    let mut plan = Plan::new(rules.levels(), settings.limits.value_size.0);
    let mut bytes = sample.text;
    while !bytes.is_empty() {
        let consumed = framer.frame(Window { bytes, last: sample.whole, charset }, &mut plan);
        if consumed == 0 || plan.is_stopped() {
            break;
        }
        bytes = &bytes[consumed..];
        plan.reset(plan.in_record());
    }
}
