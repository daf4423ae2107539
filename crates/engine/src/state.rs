//! The state folder: its databases, and the control numbers.

use std::io;
use std::path::PathBuf;

use recordmill_settings::Settings;

pub fn folder(settings: &Settings) -> PathBuf {
    let usual = || {
        etcetera::base_strategy::choose_native_strategy().map_or(".recordmill".into(), |folders| {
            etcetera::BaseStrategy::data_dir(&folders).join("recordmill")
        })
    };
    settings.state.as_ref().map_or_else(usual, |folder| folder.text.clone().into())
}

/// Opens one of the folder's databases. `steps` lead from each version of its format to the next.
#[cfg(feature = "database")]
pub fn open(
    folder: &std::path::Path,
    name: &str,
    steps: &[&str],
) -> io::Result<rusqlite::Connection> {
    let path = folder.join(name);
    let opened = || -> Result<_, Box<dyn std::error::Error>> {
        let mut builder = std::fs::DirBuilder::new();
        // It holds partners' data.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        let mut connection = rusqlite::Connection::open(&path)?;
        connection.busy_timeout(std::time::Duration::from_secs(60))?;
        let version = |connection: &rusqlite::Connection| {
            connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        };
        if version(&connection)? as usize != steps.len() {
            let transaction =
                connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            let found = version(&transaction)?;
            let due = steps.get(found as usize..).ok_or_else(|| format!("its format is version {found}, from a newer release than this one, which knows {}; upgrade recordmill", steps.len()))?;
            due.iter().try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "user_version", steps.len() as u32)?;
            transaction.commit()?;
        }
        connection.pragma_update(None, "synchronous", "EXTRA")?;
        Ok(connection)
    };
    opened().map_err(|cause| io::Error::other(format!("cannot use {}: {cause}", path.display())))
}

/// A number is on disk before it is given out, so neither a crash nor a second process repeats it.
pub struct Counters {
    folder: PathBuf,
    #[cfg(feature = "database")]
    connection: std::sync::Mutex<Option<rusqlite::Connection>>,
}

impl Counters {
    pub fn new(settings: &Settings) -> Self {
        Self {
            folder: folder(settings),
            #[cfg(feature = "database")]
            connection: Default::default(),
        }
    }
}

impl recordmill_writers::ControlNumberSource for Counters {
    #[cfg(feature = "database")]
    fn next(&self, name: &str) -> io::Result<u64> {
        const STEPS: [&str; 1] =
            ["CREATE TABLE counters (name TEXT PRIMARY KEY, latest INTEGER NOT NULL)"];
        let mut kept = self.connection.lock().map_err(|_| io::ErrorKind::Other)?;
        let connection = match &mut *kept {
            Some(connection) => connection,
            none => none.insert(open(&self.folder, "counters.db", &STEPS)?),
        };
        let mut count = || {
            let transaction =
                connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            let step = "INSERT INTO counters VALUES (?1, 1) ON CONFLICT (name) DO UPDATE SET latest = latest + 1 RETURNING latest";
            let number = transaction.query_row(step, [name], |row| row.get::<_, u64>(0))?;
            transaction.commit().map(|()| number)
        };
        count().map_err(|cause: rusqlite::Error| {
            io::Error::other(format!(
                "cannot get a control number from {}: {cause}",
                self.folder.display()
            ))
        })
    }

    #[cfg(not(feature = "database"))]
    fn next(&self, _: &str) -> io::Result<u64> {
        Err(io::Error::other("control numbers need the feature `database`"))
    }
}
