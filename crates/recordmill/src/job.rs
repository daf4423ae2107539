//! Jobs: they read, map and deliver with transactions, and account for every record in a journal.
//!
//! ```
//! use recordmill::Profile;
//! use recordmill::job::Job;
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("in.csv"), "sku,count\nK-1,40\n")?;
//! std::fs::write(folder.path().join("job.toml"), "[[output]]\nfile = 'out/{input}.jsonl'")?;
//!
//! let mut job = Job::new(&Profile::load(folder.path().join("job.toml"))?);
//! assert!(job.run_files([folder.path().join("in.csv")])?.succeeded());
//! assert!(folder.path().join("out/in.jsonl").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use recordmill_jobs::{
    Clock, Delivery, Earlier, Event, Item, Job, Next, Outcome, Output, Rejected, Source, Summary,
};
pub use recordmill_settings::{Commit, OnFailure, Per};
