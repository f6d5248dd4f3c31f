package demo;

/** Creates known numbers of objects, from the program's first instruction on. */
public class Garbage {
    static final class Small {
        long value;
    }

    static volatile Object sink;

    static void create(int count) {
        for (int index = 0; index < count; index++) {
            sink = new Small(); // @small
            if (index % 4 == 0) sink = new char[1000]; // @chars
        }
    }

    public static void main(String[] arguments) throws Exception {
        int count = Integer.parseInt(arguments[0]);
        create(count);
        Thread thread = new Thread(() -> create(count));
        thread.start();
        thread.join();
    }
}
