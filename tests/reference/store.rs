//! The store against plain vectors, on a disk that fails on demand.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use recordmill_store::{Spool, SwapSpace, TextLog};

#[derive(Clone, Debug)]
pub enum Step {
    /// Adds the text, this many times over, to one of three spools and to the log.
    Push(usize, Vec<u8>, usize),
    Append(usize, usize),
    Read(usize),
    /// From here on, the disk takes only this many more bytes.
    Fill(usize),
    /// Flips bits of one byte on the disk.
    Damage(usize, u8),
    Truncate(usize),
}

#[derive(Default)]
struct Platter {
    file: Cursor<Vec<u8>>,
    room: Option<usize>,
}

struct FaultyDisk(Arc<Mutex<Platter>>);

impl Read for FaultyDisk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.lock().unwrap().file.read(buffer)
    }
}

impl Seek for FaultyDisk {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.lock().unwrap().file.seek(to)
    }
}

impl Write for FaultyDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Platter { file, room } = &mut *self.0.lock().unwrap();
        let len = bytes.len().min(room.unwrap_or(usize::MAX));
        *room = room.map(|room| room - len);
        if len == 0 { Err(io::ErrorKind::StorageFull.into()) } else { file.write(&bytes[..len]) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whatever is read is what was put in. Only after a fault may reading fail instead.
/// Returns how many reads failed.
pub fn check(budget: usize, threads: usize, steps: &[Step]) -> usize {
    let platter = Arc::<Mutex<Platter>>::default();
    let latest = Arc::new(Mutex::new(platter.clone()));
    let space = SwapSpace::new(budget, "nowhere".into(), threads).with_medium({
        let latest = latest.clone();
        move || {
            let mut latest = latest.lock().unwrap();
            let room = latest.lock().unwrap().room;
            *latest = Arc::new(Mutex::new(Platter { room, ..Platter::default() }));
            Ok(Box::new(FaultyDisk(latest.clone())))
        }
    });
    let space = Arc::new(space);
    let mut spools = [(); 3].map(|()| (Spool::new(&space), Vec::new()));
    let (mut log, mut logged) = (TextLog::with_sizes(&space, 500, 4), Vec::new());
    let (mut faulty, mut failures, mut total) = (false, 0, 0);
    let on_disk = |change: &mut dyn FnMut(&mut Platter)| {
        change(&mut latest.lock().unwrap().lock().unwrap());
    };

    for step in steps.iter().chain(&[Step::Read(0), Step::Read(1), Step::Read(2)]) {
        faulty |= matches!(step, Step::Fill(_) | Step::Damage(..) | Step::Truncate(_));
        match *step {
            Step::Push(index, ref piece, times) => {
                let (text, (spool, model)) = (piece.repeat(times), &mut spools[index % 3]);
                spool.push(&text);
                model.extend(&text);
                total += text.len() + piece.len();
                assert!(log.push(piece).is_ok() || faulty);
                logged.extend(&piece[..log.end() as usize - logged.len()]);
            }
            Step::Append(to, from) => {
                let (spool, model) =
                    std::mem::replace(&mut spools[from % 3], (Spool::new(&space), Vec::new()));
                spools[to % 3].0.append(spool);
                spools[to % 3].1.extend(model);
            }
            Step::Read(at) => {
                let ((spool, model), from) = (&spools[at % 3], at % (logged.len() + 1));
                let readers: [(&mut dyn Read, &[u8]); 2] = [
                    (&mut spool.pieces(), model),
                    (&mut log.read(from as u64..log.end()), &logged[from..]),
                ];
                for (reader, expected) in readers {
                    let mut text = Vec::new();
                    let is_whole = reader.read_to_end(&mut text).is_ok();
                    assert!(if is_whole { text == expected } else { expected.starts_with(&text) });
                    assert!(is_whole || faulty, "a sound disk failed");
                    failures += usize::from(!is_whole);
                }
            }
            Step::Fill(room) => on_disk(&mut |platter| platter.room = Some(room)),
            Step::Damage(at, bits) => on_disk(&mut |platter| {
                let bytes = platter.file.get_mut();
                let at = at % bytes.len().max(1);
                bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= bits);
            }),
            Step::Truncate(at) => on_disk(&mut |platter| {
                let bytes = platter.file.get_mut();
                bytes.truncate(at % bytes.len().max(1));
            }),
        }
        assert!(space.used() <= budget + SwapSpace::OVERDRAFT);
        assert!(total > budget || space.swapped() == 0, "text that fits went to disk");
    }
    drop((spools, log));
    assert_eq!(space.used(), 0);
    failures
}
