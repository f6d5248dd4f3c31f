//! Works in three stages, and pauses the recording for the second.

mod truth;

use truth::{MS, thread_cpu};

fn stage(name: &str, work: fn(i64)) {
    let before = thread_cpu();
    work(before + 300 * MS);
    truth::claim("cpu", name, thread_cpu() - before);
}

macro_rules! stages {
    ($($name:ident: $steps:literal)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        fn $name(until: i64) {
            while thread_cpu() < until {
                (0..$steps).for_each(|step| _ = std::hint::black_box(step));
            }
        }
    )*};
}

// Their steps differ so that the compiler does not merge them.
stages!(first: 100_000 second: 100_001 third: 100_002);

fn main() {
    stage("first", first);
    dlight_api::pause();
    stage("second", second);
    dlight_api::resume();
    dlight_api::mark("warmed up");
    stage("third", third);
}
