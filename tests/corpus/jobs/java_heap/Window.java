// A sliding window over a stream keeps 50 MB alive. The heap is given the job's whole limit, and the
// collector lets garbage fill it, which leaves no room for the JVM itself. A smaller heap fits.
public class Window {
    public static void main(String[] arguments) throws Exception {
        byte[][] window = new byte[1000][];
        for (int message = 0; message < 60000; message++) {
            window[message % window.length] = new byte[50000];
            if (message % 100 == 0) Thread.sleep(10);
        }
    }
}
