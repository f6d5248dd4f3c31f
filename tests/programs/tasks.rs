//! Async tasks on a large pool of workers, nearly all of which stay idle.

use std::hint::black_box;
use std::time::{Duration, Instant};

#[inline(never)]
fn crunch() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(20) {
        (0..100_000).for_each(|step| _ = black_box(step)); // @hot
    }
}

async fn serve() {
    for _ in 0..15 {
        crunch();
        tokio::task::yield_now().await;
    }
    std::thread::sleep(Duration::from_millis(300)); // @blocks
}

fn main() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(400).build().unwrap();
    runtime.block_on(runtime.spawn(serve())).unwrap();
}
