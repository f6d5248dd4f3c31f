package demo;

import java.io.*;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Moves a different number of bytes through each of the I/O classes. */
public class Streams {
    public static void main(String[] arguments) throws Exception {
        try (var out = new FileOutputStream("data/bytes")) {
            for (int block = 0; block < 10; block++) out.write(new byte[1001]); // @write
        }
        try (var in = new FileInputStream("data/bytes")) {
            in.read(new byte[7000]);
            in.read();
        }
        try (var out = new FileWriter("data/text")) {
            out.write("x".repeat(20_002));
        }
        try (var in = new BufferedReader(new FileReader("data/text"))) {
            in.readLine();
        }
        try (var file = new RandomAccessFile("data/random", "rw")) {
            file.write(new byte[3003]);
            file.seek(3);
            file.read(new byte[5000]);
        }
        var options = new StandardOpenOption[] {
            StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE
        };
        try (var channel = FileChannel.open(Path.of("data/channel"), options)) {
            channel.write(ByteBuffer.allocate(4004));
            channel.read(ByteBuffer.allocate(404), 0);
        }
    }
}
