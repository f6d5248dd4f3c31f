//! Takes CPU samples through their thread's ledger and into the experiment.

use dlight_experiment::Time;
use dlight_ingest::cpu::{Basis, Charge, Place};
use dlight_ingest::{Stamp, Stream};
use dlight_wire::message::Sample;
use dlight_wire::ring::Key;

use super::Target;
use super::accounts::AccountId;
use crate::system::proc::Task;

impl Target<'_> {
    pub(super) fn sample(&mut self, key: Key, sample: &Sample) -> Option<()> {
        // To the microsecond, which is finer than any rate, times take less room.
        let time = self.time(sample.time) / 1024 * 1024;
        let thread = self.threads.get_mut(&key)?;
        let image = self.images.get_mut(&thread.image)?;
        let bounded = |amount: u64| amount.min(self.latest + self.tick);
        let basis = match (bounded(sample.user), bounded(sample.system)) {
            (0, 0) => Basis::Timer { period: thread.timer.as_mut()?.period_at(time) },
            (user, system) => Basis::Tick { user, system, switches: sample.switches },
        };
        image.sampled += basis.worth();
        let stack = thread.stack(0, self.ingest);
        let (mut charges, account) = (vec![], image.account?);
        thread.ledger.sample(
            (time, sample.cpu.min(CLOCK_LIMIT), stack),
            basis,
            &mut image.pool,
            &mut charges,
        );
        if let Some(watch) = &mut thread.watch {
            watch.life.see_running(time, stack, basis.worth());
        }
        self.charge(account, charges);
        Some(())
    }

    pub(super) fn settle_samples(&mut self, key: Key) -> Option<()> {
        let (thread, mut charges) = (self.threads.get_mut(&key)?, vec![]);
        if std::mem::take(&mut thread.was_sampled) && thread.watch.is_none() {
            let schedstat = Task::new(self.images.get(&thread.image)?.pid?, thread.tid).schedstat();
            schedstat.inspect(|schedstat| thread.ledger.observe(schedstat.ran));
        }
        thread.ledger.settle(self.latest, &mut charges);
        let account = self.images.get(&thread.image)?.account?;
        self.charge(account, charges);
        Some(())
    }

    pub(super) fn close_samples(&mut self, key: Key, time: Time, clock: u64) -> Option<()> {
        let (thread, mut charges) = (self.threads.get_mut(&key)?, vec![]);
        let image = self.images.get_mut(&thread.image)?;
        thread.ledger.close(time, clock.min(CLOCK_LIMIT), &mut image.pool, &mut charges);
        let account = image.account?;
        self.charge(account, charges);
        Some(())
    }

    pub(super) fn settle_pool(&mut self, key: Key) -> Option<()> {
        let (image, mut charges) = (self.images.get_mut(&key)?, vec![]);
        image.pool.settle(self.latest, self.threads.get(&key)?.id, self.tick, &mut charges);
        let account = image.account?;
        self.charge(account, charges);
        Some(())
    }

    pub(super) fn charge(&mut self, account: AccountId, mut charges: Vec<Charge>) {
        charges.sort_by_key(|charge| charge.time);
        for Charge { time, thread, place, is_system, amount } in
            charges.into_iter().filter(|charge| charge.amount > 0)
        {
            self.accounts.charge(account, amount, self.ingest.schedule.is_on(time));
            let stack = match place {
                Place::Stack(stack) => stack,
                Place::Row(name) => self.ingest.row(name),
            };
            let variables = if is_system { [0, amount as i64] } else { [amount as i64, 0] };
            self.ingest.emit(Stream::CpuSamples, Stamp { time, duration: 0, thread, stack }, &variables);
        }
    }
}

/// Over two years. A target that writes over the ring must not overflow a sum.
pub const CLOCK_LIMIT: u64 = 1 << 56;
