import java.util.zip.Deflater;

/** A light service: with -Xmn8m, one or two young collections a second, and some native memory. */
public class Steady {
    static volatile byte[] garbage;

    public static void main(String[] arguments) throws Exception {
        System.out.println("steady");
        while (true) {
            for (int i = 0; i < 64; i++) {
                garbage = new byte[10240];
            }
            new Deflater().end();
            Thread.sleep(100);
        }
    }
}
