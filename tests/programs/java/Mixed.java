package demo;

/** Java calls C++, which calls Java, which calls C++. */
public class Mixed {
    static native void outer(int rounds);

    static native void inner(int rounds);

    static void callback(int rounds) {
        Truth.spin(rounds);
        inner(rounds);
    }

    public static void main(String[] arguments) {
        System.load(new java.io.File("libmixed.so").getAbsolutePath());
        for (int round = 0; round < 20_000; round++) {
            outer(5_000); // @outer
        }
    }
}
