//! Holds each process's recorded CPU time against the kernel's account of it, across `exec`.
//!
//! What the samples do not cover, such as loading, exiting, and programs that the agent cannot enter,
//! goes to `<unsampled>` under the name of the program that used it.

use dlight_experiment::{Process, ProcessId, Record, Thread, ThreadId, Time, rows};
use dlight_ingest::cpu::{Charge, Place};
use dlight_wire::launch::Obstacle;
use dlight_wire::message::{Exec, Exit, Reaped};
use dlight_wire::ring::Key;
use foldhash::HashMap;

use super::samples::CLOCK_LIMIT;
use super::takeover::{describe, refusal};
use super::{MS, Target};
use crate::program::Program;
use crate::{Follow, system};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccountId {
    Pid(u32),
    /// For an image in another pid namespace.
    Image(Key),
}

impl Default for AccountId {
    fn default() -> Self {
        Self::Pid(0)
    }
}

#[derive(Default)]
pub struct Accounts {
    open: HashMap<AccountId, Account>,
    /// The process that was launched or attached to.
    pub launched: u32,
    /// What processes had used before they were attached to.
    before: u64,
    /// The CPU time of the recorder's own children that have ended, and of theirs.
    reaped: u64,
    recorded: u64,
    /// Time that was deliberately not recorded.
    skipped: u64,
}

#[derive(Default)]
struct Account {
    /// The process's own CPU time that has been recorded or skipped.
    charged: u64,
    children: u64,
    image: Option<Key>,
    /// The program running now or, before there is one, the parent.
    process: Option<ProcessId>,
    /// `None` for a program that is not followed.
    thread: Option<ThreadId>,
    /// An `exec` that may yet fail, or whose agent may yet arrive.
    next: Option<Next>,
    /// When it exited or was first missed.
    ended: Option<Time>,
}

struct Next {
    time: Time,
    cpu: u64,
    name: String,
    /// Why the agent will not arrive.
    reason: Option<String>,
}

impl Accounts {
    pub fn count(&self) -> usize {
        self.open.values().filter(|account| account.ended.is_none()).count()
    }

    pub fn recorded(&self) -> u64 {
        self.recorded
    }

    pub fn charge(&mut self, id: AccountId, amount: u64, is_recorded: bool) {
        let total = if is_recorded { &mut self.recorded } else { &mut self.skipped };
        *total = total.saturating_add(amount);
        if let Some(account) = self.open.get_mut(&id) {
            account.charged = account.charged.saturating_add(amount);
        }
    }

    pub fn image_of(&self, pid: u32) -> Option<Key> {
        self.open.get(&AccountId::Pid(pid))?.image
    }

    pub fn is_leaving(&self, id: AccountId) -> bool {
        self.open.get(&id).is_some_and(|account| account.next.is_some())
    }

    pub fn charged_to(&self, pid: u32) -> u64 {
        self.open.get(&AccountId::Pid(pid)).map_or(0, |account| account.charged)
    }

    pub fn set_thread(&mut self, id: AccountId, thread: ThreadId) {
        self.open.entry(id).or_default().thread = Some(thread);
    }
}

impl Target<'_> {
    pub fn launched(&mut self, pid: u32, program: &Program) {
        self.accounts.launched = pid;
        let next = Next::new(0, 0, &program.path.to_string_lossy(), program.verdict.as_ref().err().copied());
        self.accounts.open.insert(AccountId::Pid(pid), Account { next: Some(next), ..Account::default() });
    }

    pub fn reaped_here(&mut self, pid: u32, cpu: u64) {
        // A debugger's time is not its program's.
        self.accounts.reaped += if self.halts.is_debugged { 0 } else { cpu };
        self.close(AccountId::Pid(pid), self.latest, Some(cpu));
    }

    /// The agent has arrived. Returns the account, and the program that came before in it.
    pub(super) fn enter(
        &mut self,
        key: Key,
        pid: Option<u32>,
        is_fork: bool,
    ) -> (AccountId, Option<ProcessId>) {
        let id = pid.map_or(AccountId::Image(key), AccountId::Pid);
        if is_fork {
            self.close(id, self.latest, None);
        }
        let next = self.accounts.open.entry(id).or_default().next.take();
        if let Some(Next { name, reason: Some(reason), .. }) = &next
            && let Some(lack) = self.lack_outside()
        {
            self.ingest.warn(format!("{name} has {lack}, because {reason}"));
        }
        self.leave(id, next.as_ref().map_or(self.latest, |next| next.time), next.map_or(0, |next| next.cpu));
        let account = self.accounts.open.entry(id).or_default();
        (account.image, account.ended) = (Some(key), None);
        (id, account.process)
    }

    /// `name` is the kernel's, which for a script is better than the interpreter's, but is cut short.
    pub(super) fn name_image(
        &mut self,
        key: Key,
        start: Time,
        name: &str,
        cpu: u64,
        known: Option<ProcessId>,
    ) -> Option<()> {
        let image = self.images.get_mut(&key)?;
        let (program, file) = image.program.clone().unzip();
        image.name = file
            .filter(|file| name.len() == 15 && file.starts_with(name) || name.starts_with("ld-linux"))
            .unwrap_or(name.to_owned());
        let process = Process {
            run: self.ingest.run,
            pid: image.own_pid,
            parent: image.parent,
            name: image.name.clone(),
            program,
            start,
        };
        let is_debuggee = self.halts.is_debugged && image.parent.is_none();
        let (id, is_foreign_exec) = (image.account, (image.pid.is_none() || is_debuggee) && !image.is_fork);
        self.images.get_mut(&key)?.id = self.begin_program(id, process, known);
        if is_foreign_exec {
            // Its clock includes the program before, whose account cannot be found.
            self.accounts.open.get_mut(&id?)?.charged = cpu;
        }
        Some(())
    }

    pub(super) fn exec(&mut self, key: Key, exec: &Exec, path: &str) -> Option<()> {
        self.debuggee_arrived(exec.time);
        let obstacle = bytemuck::checked::try_cast(exec.obstacle).ok();
        let next = Next::new(self.time(exec.time), exec.cpu, path, obstacle);
        let process = self.images.get(&key).and_then(|image| image.id);
        if exec.pid as i32 <= 0 {
            return next.reason.map(|reason| {
                self.ingest.warn(format!("{} is under <unsampled>, because {reason}", next.name))
            });
        }
        self.accounts
            .open
            .entry(AccountId::Pid(exec.pid))
            .or_insert(Account { process, ..Account::default() })
            .next = Some(next);
        if obstacle.is_some_and(Obstacle::leaves_outside_open)
            && !matches!(self.follow, Follow::None if exec.pid != self.accounts.launched)
            && let Err(cause) = self.take_over(exec.pid, exec.tid as u32)
        {
            self.ingest.warn(refusal(&cause).to_string());
        }
        Some(())
    }

    pub(super) fn exec_failed(&mut self, pid: u32) -> Option<()> {
        self.release(pid);
        self.accounts.open.get_mut(&AccountId::Pid(pid))?.next.take().map(drop)
    }

    pub(super) fn refused(&mut self, pid: u32, reason: &str) -> Option<()> {
        self.accounts.open.get_mut(&AccountId::Pid(pid))?.next.as_mut()?.reason = Some(reason.to_owned());
        Some(())
    }

    pub(super) fn exit(&mut self, key: Key, exit: &Exit) -> Option<()> {
        let (id, time) = (self.images.get(&key)?.account?, self.time(exit.time));
        let account = self.accounts.open.get_mut(&id)?;
        (account.children, account.ended) = (exit.children, Some(time));
        account.next = Some(Next { time, cpu: exit.cpu, name: String::new(), reason: None });
        Some(())
    }

    pub(super) fn reaped(&mut self, key: Key, reaped: &Reaped) -> Option<()> {
        self.close(AccountId::Pid(reaped.pid as u32), self.time(reaped.time), Some(reaped.cpu));
        let parent = self.accounts.open.get_mut(&self.images.get(&key)?.account?)?;
        parent.children = parent.children.saturating_add(reaped.cpu);
        Some(())
    }

    /// Leaves out what a process used before it was attached to.
    pub(super) fn start_account_now(&mut self, key: Key, pid: u32) -> Option<()> {
        let account = self.accounts.open.get_mut(&self.images.get(&key)?.account?)?;
        account.charged = system::process_cpu(pid)?;
        self.accounts.before += account.charged;
        Some(())
    }

    /// Ends a process that is seen from outside. Its `forker` will count its time among its children's.
    pub(super) fn end_unwatched(
        &mut self,
        id: AccountId,
        time: Time,
        forker: Option<AccountId>,
    ) -> Option<()> {
        self.leave_image(id, time, clock_of(id).unwrap_or(0));
        let account = self.accounts.open.get_mut(&id)?;
        account.ended = Some(time);
        let total = account.charged.saturating_add(account.children);
        match forker.and_then(|forker| self.accounts.open.get_mut(&forker)) {
            Some(forker) => forker.children = forker.children.saturating_add(total),
            None if self.outside.takes_all => self.accounts.reaped += total,
            // The recorder or an agent is going to report it.
            None => return None,
        }
        self.accounts.open.remove(&id).map(drop)
    }

    /// Keeps up with programs that the agent is not in, and notices processes that nobody reported.
    pub(super) fn settle_accounts(&mut self) {
        for id in self.accounts.open.keys().copied().collect::<Vec<_>>() {
            self.settle_account(id);
        }
    }

    /// Charges each process all that it has used by now, and closes the accounts of those that have ended.
    pub(super) fn cut_accounts(&mut self) {
        for id in self.accounts.open.keys().copied().collect::<Vec<_>>() {
            let account = &self.accounts.open[&id];
            let is_sampled_here =
                account.image.is_some_and(|key| self.images.get(&key).is_some_and(|it| it.has_agent));
            match (id, clock_of(id).filter(|_| account.ended.is_none())) {
                (_, Some(clock)) if is_sampled_here => self.catch_up(id, self.latest, clock),
                (AccountId::Pid(_), None) => self.close(id, self.latest, None),
                _ => None,
            };
        }
    }

    /// Returns the kernel's account of the time that was to be recorded.
    pub(super) fn close_accounts(&mut self) -> u64 {
        let mut kernel = self.accounts.reaped;
        for id in self.accounts.open.keys().copied().collect::<Vec<_>>() {
            let living = clock_of(id)
                .zip(self.accounts.open.get(&id))
                .map(|(own, account)| own.saturating_add(account.children));
            kernel = kernel.saturating_add(living.unwrap_or(0));
            self.close(id, self.latest, living);
        }
        kernel = kernel.saturating_sub(self.accounts.before);
        let amount = kernel.saturating_sub(self.accounts.recorded.saturating_add(self.accounts.skipped));
        self.unsampled(
            AccountId::default(),
            self.first_thread.filter(|_| matches!(self.follow, Follow::All) && !self.outside.takes_all),
            self.latest,
            amount,
        );
        kernel.saturating_sub(self.accounts.skipped)
    }

    fn settle_account(&mut self, id: AccountId) -> Option<()> {
        let (clock, now) = (clock_of(id), self.latest);
        let account = self.accounts.open.get_mut(&id)?;
        match account.ended {
            // Its last messages have been read since it was missed.
            Some(ended) if clock.is_none() && now > ended + 100 * MS => return self.close(id, ended, None),
            Some(ended) if now > ended + 100 * MS => {
                let cpu = account.next.take().map_or(0, |next| next.cpu);
                return self.leave_image(id, ended, cpu);
            }
            None if clock.is_none() && matches!(id, AccountId::Pid(_)) => account.ended = Some(now),
            _ => {}
        }
        if account.next.as_ref().is_some_and(|next| next.reason.is_some() && now > next.time + 20 * MS) {
            match id {
                AccountId::Pid(pid) if self.outside.taken.get(&pid) == Some(&None) => {
                    _ = self.adopt(pid, true)
                }
                AccountId::Pid(pid) if self.outside.taken.contains_key(&pid) => {}
                _ => _ = self.begin_unrecorded(id),
            }
        }
        self.accounts.open.get(&id).filter(|account| account.image.is_none() && account.next.is_none())?;
        self.catch_up(id, now, clock?)
    }

    /// `total` includes the children that the process waited for.
    fn close(&mut self, id: AccountId, time: Time, total: Option<u64>) -> Option<()> {
        self.begin_unrecorded(id);
        let account = self.accounts.open.get_mut(&id)?;
        let at_exit = account.next.take().map_or(0, |next| next.cpu);
        let (own, time) =
            (total.unwrap_or(0).saturating_sub(account.children), account.ended.unwrap_or(time).min(time));
        self.leave(id, time, own.max(at_exit));
        if let AccountId::Pid(pid) = id
            && total.is_some()
        {
            self.release(pid);
        }
        self.accounts.open.remove(&id).map(drop)
    }

    /// Starts the program of an `exec` that the agent did not follow.
    fn begin_unrecorded(&mut self, id: AccountId) -> Option<()> {
        let AccountId::Pid(pid) = id else { return None };
        let Next { time, cpu, name, reason } =
            self.accounts.open.get_mut(&id)?.next.take_if(|next| !next.name.is_empty())?;
        self.leave(id, time, cpu);
        let parent = self.accounts.open.get(&id)?.process;
        let process = self.begin_program(
            Some(id),
            Process { run: self.ingest.run, pid, parent, name: name.clone(), program: None, start: time },
            None,
        )?;
        reason.inspect(|reason| {
            self.ingest.warn(format!("{name} has only its total CPU time recorded, because {reason}"))
        });
        let thread = self.ingest.builder.thread(Thread { process, tid: pid, name, start: time, end: None });
        self.accounts.set_thread(id, thread);
        Some(())
    }

    /// `None` if the program is not followed. It is `known` if the other engine has named it already.
    fn begin_program(
        &mut self,
        id: Option<AccountId>,
        process: Process,
        known: Option<ProcessId>,
    ) -> Option<ProcessId> {
        let is_followed = match self.follow {
            _ if process.pid == self.accounts.launched => true,
            Follow::All => true,
            Follow::None => false,
            Follow::Named(passes) => passes(&process.name),
        };
        let process = is_followed.then(|| known.unwrap_or_else(|| self.ingest.builder.process(process)))?;
        id.and_then(|id| self.accounts.open.get_mut(&id))
            .into_iter()
            .for_each(|account| account.process = Some(process));
        Some(process)
    }

    /// Ends the account's current program, which has used the process's clock up to `cpu`.
    fn leave(&mut self, id: AccountId, time: Time, cpu: u64) -> Option<()> {
        let had_image = self.leave_image(id, time, cpu).is_some();
        let account = self.accounts.open.get(&id)?;
        // The time before a first program, as in a child of `vfork`, is left for that program.
        if had_image || account.thread.is_some() {
            self.catch_up(id, time, cpu);
        }
        let account = self.accounts.open.get_mut(&id)?;
        let unrecorded = account.thread.take().filter(|_| !had_image)?;
        self.ingest.builder.note(Record::ThreadEnd(unrecorded, time));
        Some(())
    }

    fn leave_image(&mut self, id: AccountId, time: Time, cpu: u64) -> Option<()> {
        let image = self.accounts.open.get_mut(&id)?.image.take()?;
        self.end_image(image, time);
        self.catch_up(id, time, cpu)
    }

    fn catch_up(&mut self, id: AccountId, time: Time, cpu: u64) -> Option<()> {
        let account = self.accounts.open.get(&id)?;
        self.unsampled(id, account.thread, time, cpu.min(CLOCK_LIMIT).saturating_sub(account.charged));
        Some(())
    }

    fn unsampled(&mut self, id: AccountId, thread: Option<ThreadId>, time: Time, amount: u64) {
        match thread {
            Some(thread) => self.charge(
                id,
                vec![Charge { time, thread, place: Place::Row(rows::UNSAMPLED), is_system: false, amount }],
            ),
            None => self.accounts.charge(id, amount, false),
        }
    }
}

impl Next {
    fn new(time: Time, cpu: u64, path: &str, obstacle: Option<Obstacle>) -> Self {
        let name = path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("a program");
        Self {
            time,
            cpu,
            name: name.to_owned(),
            reason: obstacle.map(|obstacle| describe(obstacle).to_owned()),
        }
    }
}

fn clock_of(id: AccountId) -> Option<u64> {
    let AccountId::Pid(pid @ 1..) = id else { return None };
    system::process_cpu(pid)
}
