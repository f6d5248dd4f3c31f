package demo;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.ReentrantLock;

/** Waits once in each of Java's ways. */
public class Waiting {
    static final class Account {}

    interface Action {
        void run() throws Exception;
    }

    static final Account account = new Account();
    static final ReentrantLock lock = new ReentrantLock();
    static volatile boolean isHeld;

    static void sleep() throws Exception {
        Thread.sleep(400);
    }

    static void enter() {
        synchronized (account) { // @enter
            isHeld = false;
        }
    }

    static void await() throws Exception {
        synchronized (account) {
            account.wait(400);
        }
    }

    static void acquire() {
        lock.lock();
    }

    static void hold() {
        isHeld = true;
        try {
            Thread.sleep(400);
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static void whileHeld(Runnable holder) {
        isHeld = false;
        new Thread(holder).start();
        while (!isHeld) Thread.yield();
    }

    /** How long this thread has run or waited for a CPU. */
    static long unblocked() throws Exception {
        String[] words = Files.readString(Path.of("/proc/thread-self/schedstat")).split(" ");
        return Long.parseLong(words[0]) + Long.parseLong(words[1]);
    }

    static void timed(String name, String state, Action action) throws Exception {
        unblocked();
        long outer = System.nanoTime() - unblocked();
        long start = System.nanoTime();
        action.run();
        long time = System.nanoTime() - start;
        Truth.claim(state, "demo.Waiting." + name, -unblocked() + System.nanoTime() - outer);
        Truth.claim("lock-time", "demo.Waiting." + name, state.equals("lock") ? time : 0);
    }

    public static void main(String[] arguments) throws Exception {
        timed("sleep", "sleep", Waiting::sleep);
        timed("await", "lock", Waiting::await);
        whileHeld(() -> {
            synchronized (account) {
                hold();
            }
        });
        timed("enter", "lock", Waiting::enter);
        whileHeld(() -> {
            lock.lock();
            hold();
            lock.unlock();
        });
        timed("acquire", "lock", Waiting::acquire);
    }
}
