// Heaps WAY MIB: uses that much of Java's memory in the way that it names.
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

public class Heaps {
    static final int PIECE = 1 << 15;
    static List<Object> kept = new ArrayList<>();
    static volatile Object latest;

    static void keep(int pieces, boolean isDirect) {
        for (int piece = 0; piece < pieces; piece++)
            kept.add(isDirect ? ByteBuffer.allocateDirect(PIECE) : new byte[PIECE]);
    }

    static void await(String file) throws InterruptedException {
        while (System.getenv("HOLD") != null && !Files.exists(Paths.get(file)))
            Thread.sleep(50);
    }

    public static void main(String[] arguments) throws Exception {
        String way = arguments[0];
        int pieces = Integer.parseInt(arguments[1]) * ((1 << 20) / PIECE);

        if (way.equals("garbage")) {
            for (int piece = 0; piece < pieces; piece++)
                latest = new byte[PIECE];
        } else if (way.equals("window")) {
            Object[] window = new Object[1000];

            for (int piece = 0; piece < pieces; piece++)
                window[piece % window.length] = new byte[PIECE];
        } else if (way.equals("large")) {
            System.gc();
            latest = new byte[20 << 20];
            System.out.println("begun");
            await("more");
            for (int piece = 0; piece < pieces; piece += (20 << 20) / PIECE)
                latest = new byte[20 << 20];
        } else if (way.equals("handled")) {
            try {
                keep(pieces, false);
            } catch (OutOfMemoryError error) {
                kept = null;
            }
        } else {
            keep(pieces, way.equals("direct"));
        }
        if (way.equals("collected") || way.equals("mistaken"))
            System.gc();
        if (way.equals("mistaken"))
            throw new IllegalStateException();
        System.out.println("done");
        await("go");
    }
}
