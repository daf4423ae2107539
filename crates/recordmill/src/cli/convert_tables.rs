//! `recordmill convert --table` where each table gets a place of its own.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use recordmill_engine::table_export::{TableDatabase, TableFiles, TableWorkbook, write_tables};
use recordmill_engine::{Profile, Reader, remote};
use recordmill_settings::{Form, SQLITE_EXTENSIONS};
use recordmill_tools::WriteError;

use super::arguments::ConvertArgs;
use super::convert::is_worth_keeping;
use super::destination::Destination;
use super::exit::{CommandError, UsageError};

#[derive(Clone, Copy)]
pub enum TableOutput<'a> {
    Database(&'a Path),
    Workbook(&'a Path),
    Folder(&'a Path, Form),
}

impl<'a> TableOutput<'a> {
    /// Returns nothing where the rows go into one document, as any other records do.
    pub fn choose(args: &'a ConvertArgs, profile: &Profile) -> Result<Option<Self>, UsageError> {
        let settings = &profile.settings;
        let names = &settings.records.table;
        if names.is_empty() {
            return Ok(None);
        }
        let is_several = names.len() > 1 || settings.records.wants_all_tables();
        let path = args.output.as_deref().filter(|path| path.as_os_str() != "-");
        let extension = path.and_then(Path::extension).unwrap_or_default().to_ascii_lowercase();
        let extension = extension.to_string_lossy();
        let form = args.to.or(Form::for_extension(&extension).ok().flatten()).or(settings.write.to);
        let is_new_folder = |path: &Path| is_several && extension.is_empty() && !path.exists();
        let output = match path {
            Some(path) if is_folder(path) || is_new_folder(path) => {
                Self::Folder(path, args.to.or(settings.write.to).unwrap_or(Form::Csv))
            }
            Some(path) if args.to.is_none() && SQLITE_EXTENSIONS.contains(&&*extension) => {
                Self::Database(path)
            }
            // A mapping makes one table of the rows, or picks one.
            _ if !is_several || settings.map.is_set() => return Ok(None),
            Some(path) if form == Some(Form::Xlsx) => Self::Workbook(path),
            _ => match form {
                None | Some(Form::JsonLines | Form::Json | Form::Xml) => return Ok(None),
                Some(form) => return Err(UsageError::SeveralTablesInOne(form)),
            },
        };
        if settings.map.is_set() || args.chunk_size.or(settings.chunk.size).is_some() {
            return Err(UsageError::MappedTables);
        }
        Ok(Some(output))
    }

    /// The form that the profile's writer must have.
    pub fn form(self) -> Form {
        match self {
            Self::Database(_) => Form::JsonLines,
            Self::Workbook(_) => Form::Xlsx,
            Self::Folder(_, form) => form,
        }
    }

    pub fn write(self, reader: &mut Reader, args: &ConvertArgs) -> Result<(), CommandError> {
        match self {
            Self::Database(path) => write_database(reader, path),
            Self::Workbook(path) => {
                write_workbook(reader, Destination::create(path, &args.reading)?)
            }
            Self::Folder(path, form) => write_folder(reader, path, form, args),
        }
    }
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

fn write_database(reader: &mut Reader, path: &Path) -> Result<(), CommandError> {
    if remote::address_of(path).is_some() {
        return Err(UsageError::RemoteDatabase.into());
    }
    let mut database = TableDatabase::open(path).map_err(|cause| WriteError::new(path, cause))?;
    write_tables(reader, &mut database)?;
    if is_worth_keeping(reader) {
        database.commit().map_err(|cause| WriteError::new(path, cause))?;
    }
    Ok(())
}

fn write_workbook(reader: &mut Reader, mut destination: Destination) -> Result<(), CommandError> {
    let mut workbook = TableWorkbook::default();
    write_tables(reader, &mut workbook)?;
    if is_worth_keeping(reader) {
        workbook.finish(destination.writer())?;
        destination.commit()?;
    }
    Ok(())
}

fn write_folder(
    reader: &mut Reader,
    folder: &Path,
    form: Form,
    args: &ConvertArgs,
) -> Result<(), CommandError> {
    if remote::address_of(folder).is_none() {
        fs::create_dir_all(folder).map_err(|cause| WriteError::new(folder, cause))?;
    }
    let create = |table: &str| {
        let path = folder.join(table).with_extension(form.extension());
        Destination::create(&path, &args.reading).map(TableFile).map_err(io::Error::other)
    };
    let mut files = TableFiles::new(&create);
    write_tables(reader, &mut files)?;
    if is_worth_keeping(reader) {
        for TableFile(destination) in files.finish()? {
            destination.commit()?;
        }
    }
    Ok(())
}

struct TableFile(Destination);

impl Write for TableFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.writer().flush()
    }
}
