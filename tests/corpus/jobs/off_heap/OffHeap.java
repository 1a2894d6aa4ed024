// Each record gets a Deflater that is never ended. The Java heap stays nearly empty, so no
// collection runs, and zlib's native buffers pile up.
import java.util.zip.Deflater;

public class OffHeap {
    static final byte[] input = new byte[2000], output = new byte[4000];

    static int pack() {
        Deflater deflater = new Deflater();
        deflater.setInput(input);
        deflater.finish();
        return deflater.deflate(output);
    }

    public static void main(String[] arguments) throws Exception {
        long total = 0;
        for (int record = 0; record < 1000000; record++) {
            total += pack();
            if (record % 4 == 0) Thread.sleep(10);
        }
        System.out.println(total);
    }
}
