//! What the server holds for each open page, so that no tab sees another's file.

use std::collections::HashMap;
use std::io::Read;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::search::Search;
use crate::session::ViewSession;
use crate::sync::lock;

/// A tab that has not asked for so long is taken to be closed. If it is not, it opens its file again.
const MAX_SILENCE: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct Tab {
    pub session: Option<Arc<ViewSession>>,
    pub search: Arc<Mutex<Option<Search>>>,
    /// Stops the latest preview of a table.
    pub table_stop: Arc<AtomicBool>,
    /// The table, the profile or the example that is ready to be downloaded.
    pub export: Option<Box<dyn Read + Send>>,
}

/// The tabs by the ids that their pages have made up, each with the time of its latest request.
#[derive(Default)]
pub struct Tabs(Mutex<HashMap<String, (Instant, SharedTab)>>);

type SharedTab = Arc<Mutex<Tab>>;

impl Tabs {
    /// The tab with this id, which is added if it is new.
    pub fn get(&self, id: &str) -> Arc<Mutex<Tab>> {
        let mut tabs = lock(&self.0);
        let tab = tabs.remove(id).map(|(_, tab)| tab).unwrap_or_default();
        tabs.retain(|_, (seen, _)| seen.elapsed() < MAX_SILENCE);
        tabs.insert(id.into(), (Instant::now(), tab.clone()));
        tab
    }

    pub fn close(&self, id: &str) {
        lock(&self.0).remove(id);
    }
}
