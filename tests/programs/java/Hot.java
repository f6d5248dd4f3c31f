package demo;

/** A counted loop with no safepoint, inlined into its caller, on a deep stack in a thread with a long name. */
public class Hot {
    static final class Kernel {
        static double sum(double[] values) { // @declared
            double sum = 1;
            for (int index = 0; index < values.length; index++) sum = Math.sqrt(sum / values[index] + 3); // @hot
            return sum;
        }
    }

    static double run(int rounds) {
        double[] values = new double[200];
        java.util.Arrays.fill(values, 1.5);
        double total = 0;
        for (int round = 0; round < rounds; round++) {
            total += Kernel.sum(values);
            total += round % 3;
        }
        return total;
    }

    static double descend(int depth, int rounds) {
        return depth == 0 ? run(rounds) : descend(depth - 1, rounds) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        int rounds = Integer.parseInt(arguments[0]);
        Thread thread = new Thread(() -> System.out.println(descend(600, rounds)), "a worker with a long name"); // @lambda
        thread.start();
        thread.join();
        System.gc();
    }
}
