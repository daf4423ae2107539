use super::arguments::Split;
use super::run::Failure;
pub fn run(_: &Split) -> Result<bool, Failure> {
    Ok(true)
}
