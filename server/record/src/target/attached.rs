//! A running JVM that has loaded the agent. The agent samples it and gives its Java stacks; its threads,
//! modules and accounts are kept from outside, as those of any attached process are.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use dlight_wire::message::{JavaThread, Received};
use dlight_wire::ring::{Key, Next, Settings};

use super::Target;
use crate::agent::Agent;
use crate::system::hotspot::{self, Obstacle};
use crate::system::proc::Task;
use crate::{Engine, Plan};

pub struct Attached {
    pid: u32,
    agent: Agent,
    /// What the agent sent while it was being loaded.
    early: Vec<(Key, u8, Vec<u64>)>,
}

impl Target<'_> {
    /// Before [`Self::attach`]. `ring` is the way to the ring.
    pub fn enter_jvm(&mut self, pid: u32, plan: &Plan, ring: &[u8]) {
        if plan.engine == Engine::Kernel
            || self.needs.sources & Settings::SAMPLES == 0
            || !hotspot::is_jvm(pid)
        {
            return;
        }
        match self.load_agent(pid, plan.agent, ring) {
            Ok(attached) => self.attached = Some(attached),
            Err(obstacle) => {
                // In case the agent arrives after all.
                self.reader.as_ref().inspect(|reader| reader.close());
                self.ingest.warn(format!("the JVM has native frames only, because {obstacle}"));
                self.unentered = Some(pid);
            }
        }
    }

    /// Once the process is known.
    pub(super) fn receive_early(&mut self) -> Option<()> {
        for (key, tag, body) in std::mem::take(&mut self.attached.as_mut()?.early) {
            let message =
                Received::parse(tag, &body).filter(|message| !matches!(message, Received::Module(..)));
            message.and_then(|message| self.receive_attached(key, message));
        }
        Some(())
    }

    /// Only this JVM writes to the ring, and it names its threads by tid.
    pub(super) fn receive_attached(&mut self, tid: u32, message: Received) -> Option<()> {
        let pid = self.attached.as_ref()?.pid;
        let image = *self.outside.images.get(&pid)?;
        let key = self.outside.threads.get(&tid).copied();
        match message {
            Received::JavaStarted(_, rest) => self.java_started(image, rest),
            Received::JavaClass(class, rest) => self.java_class(image, class, rest),
            Received::JavaMethod(method, rest) => self.java_method(image, method, rest),
            Received::JavaArrived(arrived, _) => {
                self.pump(arrived.time);
                let key = self.outside_thread(pid, tid)?;
                self.images.get_mut(&image)?.token_address = arrived.token_address;
                self.timers.enlist(key, self.time(arrived.time));
                Some(())
            }
            Received::JavaThread(_, name) => {
                let known = Task::new(pid, tid).name().unwrap_or_default();
                let known_as = std::array::from_fn(|index| known.as_bytes().get(index).copied().unwrap_or(0));
                self.java_thread(key?, &JavaThread { known_as }, name)
            }
            Received::JavaWaiting(waiting, _) => self.java_waiting(key?, waiting),
            Received::Frames(frames, addresses) => self.frames(key?, frames, addresses),
            Received::Sample(sample, _) => self.sample(key?, sample),
            // It has only left Java, and may run on.
            Received::ThreadEnd(end, _) => self.close_samples(key?, self.time(end.time), end.cpu),
            Received::Module(..) => self.remap(image),
            _ => None,
        }
    }

    pub(super) fn is_agent(&self, path: &Path) -> bool {
        self.agent.or(self.attached.as_ref().map(|attached| &*attached.agent.path)) == Some(path)
    }

    /// For a process seen from outside that has mapped a JVM.
    pub(super) fn note_jvm(&mut self, key: Key) -> Option<()> {
        let pid = self.images.get(&key).filter(|image| image.account.is_some())?.pid?;
        if self.unentered != Some(pid) && self.attached.as_ref().is_none_or(|attached| attached.pid != pid) {
            let advice =
                "launch it with dlight record or attach to it by its own pid, with the default engine";
            self.ingest.warn(format!("a JVM that is recorded from outside has native frames only; {advice}"));
        }
        Some(())
    }

    fn load_agent(&mut self, pid: u32, library: &[u8], ring: &[u8]) -> Result<Attached, Obstacle> {
        let agent = Agent::unpack(library)?;
        let mut stream = hotspot::ask_to_load(pid, &agent.path, ring)?;
        stream.set_read_timeout(Some(Duration::from_millis(2)))?;
        let (mut answer, mut early, mut heard) = (vec![], vec![], Instant::now());
        let reader = self.reader.as_mut().ok_or(Obstacle::OutOfReach)?;
        // The agent names every method before it answers, which is more than the ring holds.
        while let Err(error) = (&mut stream).take(4096).read_to_end(&mut answer) {
            if error.kind() != ErrorKind::WouldBlock {
                return Err(error.into());
            } else if heard.elapsed() > hotspot::PATIENCE {
                return Err(Obstacle::Silent);
            }
            reader.catch_up();
            while let Next::Message { key, tag, body } = reader.read() {
                early.push((key, tag, body.to_vec()));
                heard = Instant::now();
            }
        }
        hotspot::judge(&String::from_utf8_lossy(&answer)).map(|()| Attached { pid, agent, early })
    }
}
