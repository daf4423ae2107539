//! The keys under `[limits]`, which bound what one input can cost.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use serde::Deserialize;

use crate::values::{Period, Size};

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How much record text may wait in memory. The rest is swapped to disk.
    pub memory: Size,
    /// The folder for the swap file.
    pub swap_dir: Option<PathBuf>,
    /// The default is the number of cores, up to 16.
    pub threads: Option<NonZeroUsize>,
    /// The longest segment, row or value.
    pub value_size: Size,
    /// The deepest nesting.
    pub depth: usize,
    /// The most cells of a row, or values of a segment.
    pub columns: usize,
    /// How much text XML entities may add.
    pub entity_expansion: Size,
    /// How far gzip and zip may expand.
    pub decompression_ratio: u64,
    /// How long a jq mapping may take for one record.
    pub mapping_time: Period,
    /// How much memory a jq mapping may take for one record.
    pub mapping_memory: Size,
    /// A run fails if it rejects more records.
    pub max_rejects: Option<u64>,
}

impl Limits {
    /// The highest `value_size`. Plans count in 32 bits, and escaping can make a value six times as long.
    pub const MAX_VALUE_SIZE: usize = 512 << 20;
    const MAX_DEFAULT_THREADS: usize = 16;

    pub fn threads(&self) -> usize {
        if let Some(threads) = self.threads {
            return threads.get();
        }
        // Asking reads several files, which is too slow for each of many small inputs.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        (*CORES).min(Self::MAX_DEFAULT_THREADS)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: Size(32 << 20),
            swap_dir: None,
            threads: None,
            value_size: Size(64 << 20),
            depth: 512,
            columns: 50_000,
            entity_expansion: Size(16 << 20),
            decompression_ratio: 500,
            mapping_time: Period(Duration::from_secs(8)),
            mapping_memory: Size(512 << 20),
            max_rejects: None,
        }
    }
}
