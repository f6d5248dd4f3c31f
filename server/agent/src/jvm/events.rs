//! What the JVM tells the agent: classes, threads, monitors and new objects.
//!
//! Every method is named as its class is prepared, so a stack can be read after the class has been
//! unloaded or the JVM killed.

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use dlight_wire::message::{
    JavaClass, JavaMethod, JavaMonitor, JavaObject, JavaStarted, JavaThread, TRAILS, with_text,
};
use dlight_wire::ring::{Settings, WhenFull};
use dlight_wire::sys::Text;

use super::interface::{Jni, Jvmti, Object, Owned};
use super::layout::LAYOUT;
use super::{ENDED, Life, STAGE, attach, hooks, roster, stacks, state, wants};
use crate::{glibc, recorder, threads, trace};

/// Whether a collection has stopped the program.
pub static IS_COLLECTING: AtomicBool = AtomicBool::new(false);
static CLASS_COUNT: AtomicU32 = AtomicU32::new(0);

const FIRST_EVENT: usize = 50;
const SOURCE_FILES: u32 = 11;
const LINES: u32 = 12;
const COMPILED_METHODS: u32 = 27;
const MONITORS: u32 = 28;
const COLLECTIONS: u32 = 31;
const SAMPLED_OBJECTS: u32 = 43;

/// Runs on the thread that has just created the JVM, or that has loaded the agent into it.
pub fn start(jvmti: Jvmti, jni: Jni) -> Option<()> {
    let always: &[(usize, *const ())] = &[
        (51, vm_death as _),
        (52, thread_start as _),
        (53, thread_end as _),
        // The JVM's walker refuses to work unless classes are listened for.
        (55, nothing as _),
        (56, class_prepare as _),
        // While compiled methods are listened for, the compilers keep the line of every instruction, and
        // not only of those at safepoints.
        (68, nothing as _),
        (81, collection_start as _),
        (82, collection_finish as _),
    ];
    let monitors: &[(usize, *const ())] = &[
        (73, monitor_wait as _),
        (74, monitor_left as _),
        (75, monitor_enter as _),
        (76, monitor_left as _),
    ];
    let objects: &[(usize, *const ())] = &[(86, object as _)];
    let files: &[(usize, *const ())] = &[(hooks::CLASS_FILE_EVENT, hooks::class_file as _)];
    let mut callbacks = [0; 87 - FIRST_EVENT];
    for &(event, callback) in [always, monitors, objects, files].into_iter().flatten() {
        callbacks[event - FIRST_EVENT] = callback.expose_provenance();
    }
    let enable = |events: &[(usize, _)]| events.iter().try_for_each(|(event, _)| jvmti.enable(*event));
    jni.scoped(|| {
        let thread = jvmti.current_thread()?;
        let offset = (jni.0 as u64).checked_sub(jni.long_field(thread, c"eetop")?)?;
        LAYOUT.get().environment.store((offset < 1 << 16).then_some(offset)?, Relaxed);
        jvmti.add_capabilities(&[SOURCE_FILES, LINES, COMPILED_METHODS, MONITORS, COLLECTIONS])?;
        jvmti.set_callbacks(&callbacks)?;
        announce(jvmti);
        enable(always)?;
        jvmti.loaded_classes()?.items().iter().for_each(|&class| class_prepare(jvmti, jni, thread, class));
        thread_start(jvmti, jni, thread);
        Some(())
    })?;
    if wants(Settings::LOCKS | Settings::WAITS) && !attach::is_attached() {
        enable(monitors)?;
    }
    if wants(Settings::PATCHES) && jni.scoped(|| hooks::start(jvmti, jni)).is_none() {
        recorder::notice(&[
            b"the calls of its Java methods are missing, because its JVM refuses to rewrite them",
        ]);
    }
    if wants(Settings::OBJECTS) && sample_objects(jvmti, jni, || enable(objects)).is_none() {
        recorder::notice(&[b"its objects are not recorded, because another agent samples them"]);
    }
    Some(())
}

fn announce(jvmti: Jvmti) {
    let mut folder = Text::<4096>::EMPTY;
    folder.push_link(c"/proc/self/cwd");
    let [home, path] = [c"java.home", c"java.class.path"].map(|name| jvmti.property(name));
    recorder::send_text(
        recorder::process(),
        JavaStarted {},
        &[text(&home), b"\0", folder.bytes(), b"\0", text(&path)],
    );
}

fn sample_objects(jvmti: Jvmti, jni: Jni, enable: impl FnOnce() -> Option<()>) -> Option<()> {
    jvmti.add_capabilities(&[SAMPLED_OBJECTS])?;
    jvmti.set_sampling_interval(recorder::ring().settings.object_interval.load(Relaxed))?;
    // This thread drew the distance to its first sample by the JVM's own interval, so it uses that up.
    let life = &state(threads::current()?).life;
    life.set(Life::Creating);
    let enabled = enable();
    let _ = (0..1024)
        .take_while(|_| enabled.is_some() && life.get() == Life::Creating)
        .try_for_each(|_| jni.waste(16 << 10));
    life.set(Life::Java(jni));
    enabled
}

extern "C" fn nothing() {}

extern "C" fn vm_death() {
    STAGE.store(ENDED, Release);
}

extern "C" fn collection_start() {
    IS_COLLECTING.store(true, Relaxed);
}

extern "C" fn collection_finish() {
    IS_COLLECTING.store(false, Relaxed);
}

extern "C" fn thread_start(jvmti: Jvmti, jni: Jni, thread: Object) {
    if attach::is_attached() {
        return roster::welcome(jvmti, jni, thread);
    }
    let Some(state) = threads::current().map(state) else { return };
    // The launcher's thread comes back as "DestroyJavaVM", and is better known as "main".
    if state.life.replace(Life::Java(jni)) != Life::Ended {
        send_name(jvmti, thread);
    }
}

extern "C" fn thread_end(jvmti: Jvmti, _: Jni, thread: Object) {
    threads::current().inspect(|thread| state(thread).life.set(Life::Ended));
    // No hook sees it go, and only its last clock tells what its samples stand for.
    threads::current().filter(|_| attach::is_attached()).inspect(|thread| threads::send_end(thread));
    send_name(jvmti, thread);
}

fn send_name(jvmti: Jvmti, thread: Object) {
    as_ours(|| {
        let (key, name) = (threads::current()?.key.get(), jvmti.thread_name(thread)?);
        (name.text() != b"DestroyJavaVM")
            .then(|| recorder::send_text(key, JavaThread { known_as: threads::name() }, &[name.text()]))
    });
}

extern "C" fn class_prepare(jvmti: Jvmti, jni: Jni, _: Object, class: Object) {
    as_ours(|| {
        let (methods, signature) = (jvmti.methods(class)?, jvmti.signature(class)?);
        hooks::link(jni, class, signature.text(), methods.items());
        let (file, class) = (jvmti.source_file(class), CLASS_COUNT.fetch_add(1, Relaxed));
        let key = recorder::process();
        recorder::send_text(key, JavaClass { number: class.into() }, &[signature.text(), b"\0", text(&file)]);
        for &id in methods.items() {
            let (name, table) = (jvmti.method_name(id), jvmti.lines(id));
            let (parts, table) = ([text(&name)], table.as_ref().map_or(&[][..], Owned::items));
            let (name_size, name) = with_text(&parts);
            let lines = table.iter().map(|start| (start.index as u64) << 32 | u64::from(start.line as u32));
            let rest = (name_size + table.len(), name.take(name_size).chain(lines));
            recorder::ring().send(
                key,
                &JavaMethod { id, class, name_size: name_size as u32 },
                rest,
                WhenFull::Wait,
            );
        }
        Some(())
    });
}

extern "C" fn monitor_wait(jvmti: Jvmti, jni: Jni, _: Object, monitor: Object) {
    as_ours(|| {
        let (thread, class) = (threads::current()?, jvmti.signature(jni.class_of(monitor))?);
        recorder::send_text(thread.key.get(), JavaMonitor { trail: TRAILS as u64 }, &[class.text()]);
        Some(())
    });
}

/// The stack is taken here, because the JVM's walker often fails in the stubs that wait for a monitor.
extern "C" fn monitor_enter(jvmti: Jvmti, jni: Jni, _: Object, monitor: Object) {
    as_ours(|| {
        let (thread, class) = (threads::current()?, jvmti.signature(jni.class_of(monitor))?);
        let is_wanted = wants(Settings::LOCKS) || super::waits::can_afford(thread);
        let send = |trail| recorder::send_text(thread.key.get(), JavaMonitor { trail }, &[class.text()]);
        is_wanted.then(|| super::waits::paying(thread, || stacks::with_exact(thread, jvmti, 1, send)))
    });
}

extern "C" fn monitor_left() {
    threads::current()
        .inspect(|thread| recorder::send(thread.key.get(), JavaMonitor { trail: TRAILS as u64 }));
}

extern "C" fn object(jvmti: Jvmti, jni: Jni, _: Object, _: Object, class: Object, size: u64) {
    let Some(thread) = threads::current() else { return };
    if state(thread).life.get() == Life::Creating {
        return state(thread).life.set(Life::Java(jni));
    }
    as_ours(|| {
        let class = jvmti.signature(class).filter(|_| trace::is_on())?;
        stacks::with_exact(thread, jvmti, 0, |trail| {
            recorder::send_text(
                thread.key.get(),
                JavaObject { time: glibc::now(), size, trail },
                &[class.text()],
            );
        });
        Some(())
    });
}

/// Keeps what JVMTI allocates for the agent out of the target's heap.
pub fn as_ours(work: impl FnOnce() -> Option<()>) -> Option<()> {
    (!recorder::ring().is_closed()).then_some(())?;
    let before = threads::current().map(|thread| (thread, thread.allocating.replace(u64::MAX)));
    let done = work();
    before.inspect(|(thread, frame)| thread.allocating.set(*frame));
    done
}

fn text(owned: &Option<Owned<u8>>) -> &[u8] {
    owned.as_ref().map_or(b"", Owned::text)
}
