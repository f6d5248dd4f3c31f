package com.acme;

public class Work {
    static long[] kept;

    static long heavy(long seed) {
        for (int i = 0; i < 100_000; i++) seed = seed * 31 + i;
        return seed;
    }

    public static void main(String[] arguments) throws Exception {
        long seed = 0, end = System.nanoTime() + 1_000_000_000L;
        while (System.nanoTime() < end) {
            seed = heavy(seed);
            kept = new long[10_000];
        }
        Thread.sleep(50);
        System.out.println(seed);
    }
}
