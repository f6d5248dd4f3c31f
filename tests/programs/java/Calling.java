package demo;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.LongAdder;

/** Calls in every way that rewritten code could get wrong, and has each callee note who called it. */
public class Calling {
    static final Map<String, LongAdder> edges = new ConcurrentHashMap<>();

    /** By the JVM's own account of the stack, on which the JDK's frames do not count. */
    static int note() {
        var names = StackWalker.getInstance().walk(frames -> frames
            .map(frame -> frame.getClassName() + "." + frame.getMethodName())
            .filter(name -> name.startsWith("demo.")).skip(1).limit(2).toList());
        edges.computeIfAbsent((names.size() == 2 ? names.get(1) : "") + " " + names.get(0), key -> new LongAdder()).increment();
        return 0;
    }

    interface Shape {
        double area();
    }

    static class Square implements Shape {
        final long side;

        Square(long side) {
            note();
            if (side < 0) throw new IllegalArgumentException();
            this.side = side;
        }

        public synchronized double area() {
            note();
            return side * side;
        }
    }

    static final class Tile extends Square {
        Tile(int side, double scale) {
            super(note() + (side % 2 == 0 ? new Square(side).side : (long) (side * scale)));
            choose(side);
        }
    }

    static int tiny(int value) {
        return value + 1;
    }

    static int fibonacci(int n) {
        note();
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void fail(int depth) {
        note();
        try {
            if (depth == 0) throw new IllegalStateException("at the bottom");
            fail(depth - 1);
        } finally {
            choose(depth);
        }
    }

    static long choose(int key) {
        note();
        while (key > 100) key /= 2;
        switch (key) {
            case 0: case 1: case 2: return fibonacci(key);
            case 3: break;
            default: return 7;
        }
        synchronized (edges) {
            return switch (key * 1000) { case 3000 -> fibonacci(3); case 9 -> 2; default -> 3; };
        }
    }

    static void visit(int value) {
        note();
        fibonacci(value);
        Thread.yield();
    }

    static void work() {
        note();
        Collections.nCopies(50, 1).forEach(Calling::visit);
    }

    static String greet(long times, String name, double weight, Object extra) {
        if (name == null) throw new IllegalArgumentException("no name");
        return name.repeat((int) times);
    }

    static long rest(int milliseconds) throws InterruptedException {
        Thread.sleep(milliseconds);
        return -milliseconds;
    }

    static native void missing();

    public static void main(String[] arguments) throws Exception {
        int sum = 0;
        for (int round = 0; round < 3_000_000; round++) sum = tiny(sum); // @tiny
        Truth.claim("calls", "demo.Calling.tiny", sum);
        for (int side = -3; side < 9; side++) {
            try {
                Shape shape = side % 3 == 0 ? new Square(side) : new Tile(side, 1.5);
                shape.area();
            } catch (IllegalArgumentException error) {
                choose(1000);
            }
        }
        // The JDK catches these, and then calls again.
        List.of(4, 5).stream().map(depth -> new FutureTask<>(() -> fail(depth), null)).forEach(FutureTask::run);
        try {
            fail(2);
        } catch (IllegalStateException error) {
            error.printStackTrace();
        }
        boolean hasVirtual = Runtime.version().feature() >= 21;
        var pool = hasVirtual
            ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
            : Executors.newFixedThreadPool(4);
        var tasks = new ArrayList<java.util.concurrent.Future<?>>();
        for (int task = 0; task < 8; task++) tasks.add(pool.submit(Calling::work));
        for (var task : tasks) task.get();
        pool.shutdown();

        greet(2, "añ😀", 2.9, null); // @greet
        greet(1, "skipped", -3.5, 7);
        try {
            greet(1L << 40, null, 0, "text");
        } catch (IllegalArgumentException error) {
            long start = System.nanoTime();
            rest(30);
            Truth.claim("rest-time", "demo.Calling.rest", System.nanoTime() - start);
        }
        System.out.println(System.getProperty("no such property", "fallback"));
        edges.forEach((edge, count) -> {
            Truth.claim("calls", edge.split(" ")[1], count.sum());
            if (!edge.startsWith(" ")) Truth.claim("edges", edge, count.sum());
        });
    }
}
