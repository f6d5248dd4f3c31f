//! Turns the kernel engine's samples into events.

use dlight_experiment::{StackId, rows};
use dlight_ingest::cpu::{Charge, Place};
use dlight_ingest::{Stamp, Stream};
use dlight_wire::ring::Key;

use super::records::{About, Sample};
use crate::sensors::Role;
use crate::system::memory::Memory;
use crate::target::Target;
use crate::target::syscalls::Seen;

/// A read this close above the stack pointer is of the stack, which has changed since it was copied.
const STACK_REACH: u64 = 1 << 30;

const STACKS_KEPT: usize = 4096;

impl Target<'_> {
    pub(super) fn kernel_sample(&mut self, about: About, sample: &Sample) -> Option<()> {
        let &(role, cover) = self.kernel.events.get(&sample.event)?;
        self.kernel.direct.get(&about.tid).is_none_or(|own| *own == cover).then_some(())?;
        let time = self.time(about.time);
        if let Some(&(thread, _)) =
            self.outside.ended.get(&about.tid).filter(|_| !self.outside.threads.contains_key(&about.tid))
        {
            return self.last_sample(
                role,
                Stamp { time, duration: 0, thread, stack: StackId::EMPTY },
                sample,
            );
        }
        let key = self.outside_thread(about.pid, about.tid)?;
        let amount = sample.period as i64;
        *self.kernel.unsampled.entry(role).or_default() -= amount;
        let seen = Seen::Late {
            time: about.time,
            sp: sample.registers.map_or(0, |registers| registers.cursor().sp),
            stack: sample.stack,
        };
        if role == Role::Exit {
            self.end_syscall_probes(key, time, Some(sample.fields[1]));
            return self.syscall_exit(key, time, sample.fields[1], seen);
        }
        let (thread, user) = (self.threads.get(&key)?.id, self.copied_stack(key, role, sample)?);
        let stack = self.ingest.push_kernel(user, sample.kernel_chain);
        let stack = if stack == StackId::EMPTY {
            self.ingest.row(if sample.is_in_kernel { rows::SYSTEM_TIME } else { rows::TRUNCATED })
        } else {
            stack
        };
        let stamp = Stamp { time, duration: 0, thread, stack };
        match role {
            Role::Clock => {
                let state = self.threads.get_mut(&key)?;
                let account = self.images.get(&state.image)?.account?;
                state.ledger.count(sample.period);
                state.was_sampled = true;
                state.watch.iter_mut().for_each(|watch| watch.life.see_running(time, stack, sample.period));
                let (place, is_system) = (Place::Stack(stack), sample.is_in_kernel);
                self.charge(account, vec![Charge { time, thread, place, is_system, amount: sample.period }]);
            }
            Role::Kernel => self.ingest.emit(Stream::KernelSamples, stamp, &[amount]),
            Role::Counter(position) => self.ingest.emit(Stream::Counted(position), stamp, &[amount]),
            Role::Memory(position) => {
                let object = self.object_at(key, sample.address)?;
                self.ingest.emit(Stream::Counted(position), stamp, &[amount, sample.address as i64, object]);
            }
            Role::Entry if self.is_agents_call(key, sample.fields[0])? => {}
            Role::Tracepoint(_) if self.threads.get(&key)?.walker.is_in_agent() => {}
            Role::Tracepoint(sensor) => self.tracepoint(sensor, stamp, sample)?,
            Role::Entry => {
                self.probe_syscall(key, stamp, sample);
                self.syscall_entry(key, stamp, (sample.fields[0], sample.registers?.arguments()), seen)?
            }
            Role::Stack | Role::Exit | Role::Sideband => {}
        }
        Some(())
    }

    /// The agent's signal handler returns through libc, just after calls of its own.
    fn is_agents_call(&mut self, key: Key, number: i64) -> Option<bool> {
        let thread = self.threads.get_mut(&key)?;
        let was_in_agent = std::mem::replace(&mut thread.was_in_agent, thread.walker.is_in_agent());
        Some(thread.was_in_agent || was_in_agent && number == libc::SYS_rt_sigreturn)
    }

    /// Of a thread that is being torn down.
    fn last_sample(&mut self, role: Role, stamp: Stamp, sample: &Sample) -> Option<()> {
        let (row, amount) = (self.ingest.row(rows::SYSTEM_TIME), sample.period as i64);
        let stamp = Stamp { stack: self.ingest.push_kernel(row, sample.kernel_chain), ..stamp };
        match role {
            Role::Clock => self.ingest.emit(Stream::CpuSamples, stamp, &[0, amount]),
            Role::Kernel => self.ingest.emit(Stream::KernelSamples, stamp, &[amount]),
            Role::Tracepoint(sensor) => self.tracepoint(sensor, stamp, sample)?,
            _ => return None,
        }
        Some(())
    }

    pub(super) fn count_unsampled(&mut self, role: Role, count: i64) -> Option<()> {
        let (Role::Counter(position) | Role::Memory(position)) = role else { return None };
        // What was counted during a pause cannot be told from the rest.
        (count > 0 && self.ingest.schedule.is_unbroken()).then_some(())?;
        let stack = self.ingest.row(if self.kernel.has_lost { rows::LOST } else { rows::UNSAMPLED });
        let stamp = Stamp { time: self.latest, duration: 0, thread: self.first_thread?, stack };
        self.ingest.emit(Stream::Counted(position), stamp, &[count, 0, 0]);
        Some(())
    }

    /// Empty if the thread has no user code.
    fn copied_stack(&mut self, key: Key, role: Role, sample: &Sample) -> Option<StackId> {
        let Some(start) = sample.registers.map(|registers| registers.cursor()) else {
            return Some(StackId::EMPTY);
        };
        let thread = self.threads.get_mut(&key)?;
        if let Some(&stack) =
            thread.stacks.get(&(start.address, start.sp)).filter(|_| sample.stack.is_empty())
        {
            return Some(stack);
        }
        let mut code = Memory::of(thread.tid);
        let mut memory = |address: u64| match address.wrapping_sub(start.sp) {
            into @ ..STACK_REACH => {
                sample.stack.get(into as usize..)?.first_chunk().map(|bytes| u64::from_ne_bytes(*bytes))
            }
            // A register that was just popped is still said to be saved there.
            _ if start.sp.wrapping_sub(address) <= 128 => None,
            _ => code.word(address),
        };
        let space = &mut self.images.get_mut(&thread.image)?.space;
        let stack =
            space.walk_copy(self.ingest, &mut thread.walker, (&start, sample.user_chain), &mut memory);
        if role == Role::Stack {
            if thread.stacks.len() == STACKS_KEPT {
                thread.stacks.clear();
            }
            thread.stacks.insert((start.address, start.sp), stack);
        }
        Some(stack)
    }
}
