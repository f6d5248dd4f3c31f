package demo;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.stream.IntStream;

/** What a profiler can trip over: unloaded classes, stack overflows, null pointers and child processes. */
public class Rough {
    public static final class Plugin implements Runnable {
        public void run() {
            Truth.spin(300_000);
        }
    }

    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static int length(String text) {
        try {
            return text.length();
        } catch (NullPointerException error) {
            return -1;
        }
    }

    public static void main(String[] arguments) throws Exception {
        URL[] classes = {Path.of("target/classes").toUri().toURL()};
        for (int round = 0; round < 40; round++) {
            try (var loader = new URLClassLoader(classes, null)) {
                ((Runnable) loader.loadClass("demo.Rough$Plugin").getConstructor().newInstance()).run();
            }
            if (round % 10 == 9) System.gc();
        }
        try {
            overflow(0);
        } catch (StackOverflowError error) {
            System.out.println("overflowed");
        }
        System.out.println(IntStream.range(0, 200_000).parallel().map(n -> length(n % 999 == 0 ? null : "ab")).sum());
        System.out.println(new ProcessBuilder("echo", "child").inheritIO().start().waitFor());
        System.out.println(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments());
        System.exit(3);
    }
}
