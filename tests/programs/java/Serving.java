package demo;

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Executors;

/** Works through a batch for each "b" on its input: on a thread of a pool, on a new thread, and asleep. */
public class Serving {
    static void work(String name, int rounds) {
        var threads = ManagementFactory.getThreadMXBean();
        long start = threads.getCurrentThreadCpuTime();
        while (threads.getCurrentThreadCpuTime() - start < rounds * 100_000_000L) Truth.spin(1_000_000); // @spin
        Truth.claim("cpu", "demo.Serving." + name, threads.getCurrentThreadCpuTime() - start);
    }

    static void pooled() {
        work("pooled", 4);
    }

    static void fresh() {
        work("fresh", 2);
    }

    static void rest() throws Exception {
        Thread.sleep(500); // @rest
    }

    public static void main(String[] arguments) throws Exception {
        var pool = Executors.newSingleThreadExecutor(task -> new Thread(task, "a pool's thread, named at length"));
        pool.submit(() -> work("main", 0)).get();
        while (true) {
            Files.createSymbolicLink(Path.of("ready"), Path.of("" + ProcessHandle.current().pid()));
            if (System.in.read() != 'b') break;
            pool.submit(Serving::pooled).get();
            Thread thread = new Thread(Serving::fresh, "a new thread");
            thread.start();
            thread.join();
            rest();
            // The JVM handles this by a signal, which must still reach it.
            for (int round = 0; round < 100_000; round++) Rough.length(round % 999 == 0 ? null : "ab");
        }
        pool.shutdown();
        System.out.println("done");
    }
}
