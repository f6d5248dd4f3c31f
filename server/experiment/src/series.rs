//! Lets one run go on in another file. The next file starts with all that has been defined, so every id
//! stays valid, and it counts time and events from its own start.

use crate::Packed;
use crate::{Record, Time};

#[derive(Default)]
pub struct Series {
    definitions: Vec<Record>,
    /// When the current file started.
    epoch: Time,
    /// By kind: how many events there have been, and how many of those are in earlier files.
    events: Vec<i64>,
    earlier: Vec<i64>,
}

impl Series {
    /// Takes the run's next records, and makes them fit the current file.
    pub fn pass(&mut self, records: &mut [Record]) {
        for record in records {
            match record {
                Record::Events(block) => self.events[block.kind.index()] += values(&block.times).len() as i64,
                Record::Ends { .. } | Record::Elapsed(..) | Record::Mark(..) => {}
                Record::Lost(..) | Record::RunEnd(..) => {}
                Record::Kind(_) => {
                    self.events.push(0);
                    self.definitions.push(record.clone());
                }
                _ => self.definitions.push(record.clone()),
            }
            if self.epoch > 0 {
                self.shift(record);
            }
        }
    }

    /// The first records of a file that starts at this time of the run.
    pub fn begin(&mut self, epoch: Time) -> Vec<Record> {
        (self.epoch, self.earlier) = (epoch, self.events.clone());
        let mut records = self.definitions.clone();
        records.iter_mut().for_each(|record| self.shift(record));
        records
    }

    fn shift(&self, record: &mut Record) {
        let shift = |time: &mut Time| *time = time.saturating_sub(self.epoch);
        let shifted = |time: i64| (time - self.epoch as i64).max(0);
        match record {
            Record::Run(run) => run.started += self.epoch,
            Record::Elapsed(_, time) | Record::ThreadEnd(_, time) => shift(time),
            Record::Mark(_, mark) => shift(&mut mark.time),
            Record::RunEnd(_, end) => shift(&mut end.time),
            Record::Process(process) => shift(&mut process.start),
            Record::Thread(thread) => shift(&mut thread.start),
            Record::Events(block) => {
                block.times =
                    Packed::take(&mut values(&block.times).into_iter().map(shifted).collect::<Vec<_>>());
            }
            Record::Ends { kind, events, times } => {
                let earlier = self.earlier.get(kind.index()).copied().unwrap_or(0);
                let ends =
                    values(events).into_iter().zip(values(times)).filter(|(event, _)| *event >= earlier);
                let (mut ended, mut moments): (Vec<_>, Vec<_>) =
                    ends.map(|(event, time)| (event - earlier, shifted(time))).unzip();
                (*events, *times) = (Packed::take(&mut ended), Packed::take(&mut moments));
            }
            _ => {}
        }
    }
}

fn values(packed: &Packed) -> Vec<i64> {
    packed.clone().unpack().unwrap_or_default()
}
