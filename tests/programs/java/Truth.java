package demo;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Writes claims in the form that truth.h gives, and spends time. */
final class Truth {
    static volatile long sink;

    static void claim(String metric, String place, long value) {
        try {
            String line = metric + "\t" + place + "\t" + value + "\n";
            Files.writeString(Path.of("truth.tsv"), line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static void spin(int rounds) {
        long value = sink;
        for (int round = 0; round < rounds; round++) {
            value = value * 6364136223846793005L + (value >>> 29);
        }
        sink = value;
    }
}
