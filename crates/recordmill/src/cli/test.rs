//! `recordmill test`: checks profiles against sample inputs and expected outputs.

use recordmill_core::counted;
use recordmill_tools::escape_controls;
use recordmill_tools::samples::{SampleMode, SampleResult, SampleVerdict, run_samples};

use super::arguments::TestArgs;
use super::destination::print_text;
use super::exit::{CommandResult, ExitStatus};

/// How many differences of one sample are shown.
const MAX_DIFFERENCES: usize = 20;

/// Succeeds if all results are as expected, or have been made the expected ones.
pub fn run(args: &TestArgs) -> CommandResult {
    let mode = if args.update { SampleMode::Update } else { SampleMode::Check };
    let results = run_samples(&args.dir, mode)?;
    let failed = results.iter().filter(|result| result.verdict == SampleVerdict::Failed).count();

    let mut text: String = results.iter().map(describe).collect();
    let samples = counted(results.len() as u64, "sample");
    let advice = if failed > 0 { "; --update accepts the new results" } else { "" };
    text += &format!("{samples}, {failed} failed{advice}\n");
    print_text(&text)?;
    Ok(ExitStatus::success_if(failed == 0))
}

fn describe(result: &SampleResult) -> String {
    let verdict = match result.verdict {
        SampleVerdict::Passed => "ok",
        SampleVerdict::Updated => "updated",
        SampleVerdict::Failed => "FAILED",
    };
    let mut text = format!("{verdict:<8}{}\n", result.input.display());
    for difference in result.differences.iter().take(MAX_DIFFERENCES) {
        text += &format!("    {}\n", escape_controls(difference));
    }
    if result.differences.len() > MAX_DIFFERENCES {
        text += &format!("    … and {} more\n", result.differences.len() - MAX_DIFFERENCES);
    }
    text
}
