//! What a debug session changes while a run goes on: which instruments count, and which file is written.

use dlight_experiment::{KindId, RunEnd, Series, Time, WriteError, Writer};

use crate::{Ingest, Stream};

impl Ingest {
    /// Holds for the events that are emitted from now on, whatever their times.
    pub fn switch_kind(&mut self, kind: KindId, on: bool) {
        let outlets = self.outlets.iter_mut().flatten().filter(|outlet| outlet.kind == kind);
        outlets.for_each(|outlet| outlet.is_off = !on);
    }

    pub fn is_kind_on(&self, kind: KindId) -> bool {
        self.outlets.iter().flatten().any(|outlet| outlet.kind == kind && !outlet.is_off)
    }

    pub fn is_stream_on(&self, stream: Stream) -> bool {
        self.outlets[stream.index()].iter().any(|outlet| !outlet.is_off)
    }

    /// Has the next chunk name every address so far.
    pub fn resolve_all(&mut self) {
        self.resolver.collect(&mut self.builder, true);
    }

    /// Keeps what [`Self::begin_file`] needs. To be called before anything is written.
    pub fn expect_series(&mut self) {
        self.series = Some(Series::default());
    }

    /// Finishes the file though the run goes on.
    pub fn end_file(&mut self, end: RunEnd) -> Result<(), WriteError> {
        self.end_run(end)?;
        self.writer = None;
        Ok(())
    }

    /// Goes on in a file whose time counts from `epoch`.
    pub fn begin_file(&mut self, mut writer: Writer, epoch: Time) -> Result<(), WriteError> {
        writer.write(&self.series.as_mut().map(|series| series.begin(epoch)).unwrap_or_default())?;
        self.writer = Some(writer);
        Ok(())
    }
}
