//! The events of users' probes on system calls and tracepoints.

use dlight_dlet::{Read, slot};
use dlight_experiment::Time;
use dlight_ingest::{Stamp, Stream};
use dlight_wire::patch::VARIABLES;
use dlight_wire::ring::Key;

use super::records::Sample;
use crate::target::Target;

/// A probe's event for a system call that has not returned.
pub struct Pending {
    stream: Stream,
    stamp: Stamp,
    variables: [i64; VARIABLES],
}

/// For a text that may have changed since the call.
const TOO_LATE: &str = "<not kept>";

impl Target<'_> {
    pub(super) fn tracepoint(&mut self, sensor: usize, stamp: Stamp, sample: &Sample) -> Option<()> {
        let (stream, tracepoint) = self.sensors.get(sensor)?.tracepoint?;
        let mut variables = [0; VARIABLES];
        variables[slot::NAME] = self.ingest.text(&tracepoint.name);
        for (variable, field) in variables[slot::FIRST_READ..].iter_mut().zip(&tracepoint.fields) {
            *variable = if field.is_text() {
                self.ingest.text(&String::from_utf8_lossy(field.text(sample.raw)?))
            } else {
                field.number(sample.raw)?
            };
        }
        self.ingest.emit(stream, stamp, &variables);
        Some(())
    }

    /// The thread has run on, so only the copy of its stack and its modules' constants can be read.
    pub(super) fn probe_syscall(&mut self, key: Key, stamp: Stamp, sample: &Sample) -> Option<()> {
        self.end_syscall_probes(key, stamp.time, None);
        let (number, registers, thread) = (sample.fields[0], sample.registers?, self.threads.get_mut(&key)?);
        let space = &self.images.get(&thread.image)?.space;
        for &(stream, point) in self.patching.syscalls.get(&number)? {
            let mut variables = [0; VARIABLES];
            variables[slot::NAME] = self.ingest.text(syscalls::Sysno::new(number as usize)?.name());
            variables[slot::ARGUMENTS]
                .copy_from_slice(&registers.arguments().map(|argument| argument as i64));
            for (variable, read) in (slot::FIRST_READ..).zip(&point.reads) {
                let (Read::Word(at) | Read::Text { at, .. } | Read::TypeName(at)) = read else { continue };
                let address =
                    (variables[usize::from(at.variable)] as u64).wrapping_add_signed(at.offset.into());
                let on_stack = sample.stack.get(address.wrapping_sub(registers.cursor().sp) as usize..);
                let bytes = on_stack.or_else(|| space.constants_from(self.ingest, address));
                variables[variable] = match read {
                    Read::Text { length, .. } => {
                        let most =
                            length.map_or(usize::MAX, |length| variables[usize::from(length)] as usize);
                        let text =
                            bytes.map(|bytes| dlight_wire::sys::until_nul(&bytes[..bytes.len().min(most)]));
                        let text =
                            text.map_or(TOO_LATE.to_owned(), |text| String::from_utf8_lossy(text).into());
                        self.ingest.text(&text)
                    }
                    Read::Word(_) => {
                        bytes.and_then(<[u8]>::first_chunk).map_or(0, |word| i64::from_ne_bytes(*word))
                    }
                    _ => 0,
                };
            }
            thread.pending.push(Pending { stream, stamp, variables });
        }
        Some(())
    }

    /// Without a result, the call's end was not seen.
    pub(in crate::target) fn end_syscall_probes(
        &mut self,
        key: Key,
        time: Time,
        result: Option<i64>,
    ) -> Option<()> {
        for Pending { stream, stamp, mut variables } in self.threads.get_mut(&key)?.pending.drain(..) {
            let duration = result.map_or(0, |_| time.saturating_sub(stamp.time));
            variables[slot::RETVAL] = result.unwrap_or(0);
            (variables[slot::DURATION], variables[slot::RETURNED]) =
                (duration as i64, result.is_some().into());
            self.ingest.emit(stream, Stamp { duration, ..stamp }, &variables);
        }
        Some(())
    }
}
