//! `recordmill check`: tries each connection of a job, and says what is wrong.

use recordmill_engine::Profile;
use recordmill_jobs::{CheckOutcome, CheckResult, check_job};
use recordmill_tools::escape_controls;

use super::arguments::CheckArgs;
use super::destination::{print_json, print_text};
use super::exit::{CommandResult, ExitStatus};

/// Succeeds unless a connection has failed.
pub fn run(args: &CheckArgs) -> CommandResult {
    let mut results = Vec::new();
    let mut printed = Ok(());
    check_job(&Profile::load(&args.profile)?, &mut |result| {
        if !args.json && printed.is_ok() {
            printed = print_text(&describe(&result));
        }
        results.push(result);
    })?;
    printed?;
    if args.json {
        print_json(&results)?;
    }
    Ok(ExitStatus::success_if(results.iter().all(|result| result.outcome != CheckOutcome::Failed)))
}

fn describe(result: &CheckResult) -> String {
    let word = match result.outcome {
        CheckOutcome::Ok => "ok",
        CheckOutcome::Warning => "warning",
        CheckOutcome::Failed => "FAILED",
    };
    format!("{word:<8}{}\n", escape_controls(&format!("{}: {}", result.subject, result.message)))
}
