//! Regular expressions that are compiled when they are first used.

/// The value of a `static` of the type [`Pattern`].
macro_rules! pattern {
    ($text:literal) => {
        std::sync::LazyLock::new(|| regex::Regex::new($text).expect("the pattern is valid"))
    };
}
pub(super) use pattern;

pub(super) type Pattern = std::sync::LazyLock<regex::Regex>;
