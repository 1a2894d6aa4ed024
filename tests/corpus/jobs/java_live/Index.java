// An index of 293 MiB is all alive, so no smaller heap helps. The launcher's -Xmx is far above it.
import java.util.ArrayList;

public class Index {
    public static void main(String[] arguments) {
        ArrayList<long[]> buckets = new ArrayList<>();
        for (int bucket = 0; bucket < 9375; bucket++) {
            long[] offsets = new long[4096];
            for (int slot = 0; slot < offsets.length; slot += 64) offsets[slot] = bucket + 1;
            buckets.add(offsets);
        }
        System.out.println(buckets.size());
    }
}
