//! Checks profiles against sample inputs and the results that are expected of them.
//!
//! A case is a folder with a `profile.toml` and a folder `inputs`. For the input `NAME`, the folder
//! `expected` holds the output as `NAME.FORM`, and its faults, if it has any, as `NAME.faults`.

mod compare;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use recordmill_engine::{Error, Input, Profile, Reader};
use recordmill_settings::Form;

use crate::WriteError;

const PROFILE_FILE: &str = "profile.toml";
const INPUTS_FOLDER: &str = "inputs";
const EXPECTED_FOLDER: &str = "expected";
/// The time at which every sample is converted.
const FIXED_TIME: &str = "2000-01-01T00:00:00Z";

/// What becomes of a result that is not the expected one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SampleMode {
    /// The sample fails.
    Check,
    /// The result becomes the expected one.
    Update,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SampleVerdict {
    Passed,
    Updated,
    Failed,
}

pub struct SampleResult {
    pub input: PathBuf,
    pub verdict: SampleVerdict,
    /// A line for each difference from what was expected.
    pub differences: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SampleError {
    #[error("no folder in {} has a profile.toml with files in `inputs` beside it", .0.display())]
    NoSamples(PathBuf),
    #[error("cannot read {}: {source}", folder.display())]
    UnreadableFolder { folder: PathBuf, source: io::Error },
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Runs every sample of every case in or below `root`, in the order of their paths.
pub fn run_samples(root: &Path, mode: SampleMode) -> Result<Vec<SampleResult>, SampleError> {
    let mut results = Vec::new();
    let mut folders = vec![root.to_path_buf()];
    while let Some(folder) = folders.pop() {
        let inputs = folder.join(INPUTS_FOLDER);
        if folder.join(PROFILE_FILE).is_file() && inputs.is_dir() {
            for input in visible_entries(&inputs)? {
                results.push(run_sample(&folder, input, mode)?);
            }
            continue;
        }
        // Links are not followed, since they may lead in a circle.
        let mut subfolders = visible_entries(&folder)?;
        subfolders.retain(|path| path.is_dir() && !path.is_symlink());
        folders.extend(subfolders.into_iter().rev());
    }
    if results.is_empty() {
        return Err(SampleError::NoSamples(root.into()));
    }
    Ok(results)
}

/// The folder's entries in order, without those whose name begins with a dot.
fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>, SampleError> {
    let unreadable = |source| SampleError::UnreadableFolder { folder: folder.into(), source };
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn run_sample(case: &Path, input: PathBuf, mode: SampleMode) -> Result<SampleResult, SampleError> {
    // Control numbers begin at 1 and the clock stands still, so that results repeat.
    let state = tempfile::tempdir().map_err(|source| WriteError::new(env::temp_dir(), source))?;
    let mut profile = Profile::load(case.join(PROFILE_FILE))?.state(state.path());
    profile.now = FIXED_TIME.parse().ok();
    let conversion = Conversion::run(&input, &profile)?;

    let expected = case.join(EXPECTED_FOLDER);
    let name = input.file_name().unwrap_or_default().display();
    let output_path = expected.join(format!("{name}.{}", conversion.form));
    let faults_path = expected.join(format!("{name}.faults"));
    let mut differences = check_output(&output_path, &conversion, &profile, mode)?;
    differences.extend(check_faults(&faults_path, conversion.faults.as_bytes(), mode)?);

    let verdict = if differences.is_empty() {
        SampleVerdict::Passed
    } else if mode == SampleMode::Update {
        SampleVerdict::Updated
    } else {
        SampleVerdict::Failed
    };
    Ok(SampleResult { input, verdict, differences })
}

/// What a profile makes of one input.
struct Conversion {
    form: Form,
    output: Vec<u8>,
    /// A line for each fault. It has no message, because messages are not stable.
    faults: String,
}

impl Conversion {
    fn run(input: &Path, profile: &Profile) -> Result<Self, Error> {
        // A binary form cannot be compared by lines, so JSON Lines stands in for it.
        let form = profile.settings.write.to.filter(|form| form.can_grow()).unwrap_or_default();
        let mut reader = Reader::new([Input::file(input)], &profile.clone().to(form))?;
        let mut output = Vec::new();
        reader.write_to(&mut output)?;
        let mut faults = String::new();
        for fault in reader.report().diagnostics {
            faults += &format!("{} {}, line {}\n", fault.severity, fault.code, fault.line);
        }
        Ok(Self { form, output, faults })
    }
}

fn check_output(
    path: &Path,
    conversion: &Conversion,
    profile: &Profile,
    mode: SampleMode,
) -> Result<Vec<String>, WriteError> {
    let actual = &conversion.output;
    let differences = match fs::read(path) {
        Ok(expected) if expected == *actual => return Ok(Vec::new()),
        Ok(expected) => compare::outputs(&expected, actual, conversion.form, profile),
        Err(_) => vec![format!("{} is missing", path.display())],
    };
    if mode == SampleMode::Update {
        write_expected(path, actual)?;
    }
    Ok(differences)
}

/// An input without faults has no file of them.
fn check_faults(path: &Path, actual: &[u8], mode: SampleMode) -> Result<Vec<String>, WriteError> {
    let expected = fs::read(path).unwrap_or_default();
    if expected == actual {
        return Ok(Vec::new());
    }
    if mode == SampleMode::Update {
        if actual.is_empty() {
            fs::remove_file(path).map_err(|source| WriteError::new(path, source))?;
        } else {
            write_expected(path, actual)?;
        }
    }
    Ok(compare::lines(&expected, actual))
}

fn write_expected(path: &Path, content: &[u8]) -> Result<(), WriteError> {
    let write_error = |source| WriteError::new(path, source);
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(write_error)?;
    }
    fs::write(path, content).map_err(write_error)
}
