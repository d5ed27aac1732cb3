import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.zip.Deflater;

/** The worst cases: Loop unsafe|direct|deflater OPERATIONS THREADS shares the operations out. */
public class Loop {
    private static final byte[] INPUT = new byte[256];
    private static sun.misc.Unsafe unsafe;

    public static void main(String[] args) throws Exception {
        Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (sun.misc.Unsafe) field.get(null);
        for (int i = 0; i < INPUT.length; i++) {
            INPUT[i] = (byte) ('a' + i * 7 % 13);
        }
        int threads = Integer.parseInt(args[2]);
        int each = Integer.parseInt(args[1]) / threads;
        for (int i = 0; i < threads; i++) {
            new Thread(() -> run(args[0], each)).start();
        }
    }

    private static void run(String kind, int count) {
        if (kind.equals("unsafe")) {
            for (int i = 0; i < count; i++) {
                unsafe.freeMemory(unsafe.allocateMemory(64));
            }
        } else if (kind.equals("direct")) {
            for (int i = 0; i < count; i++) {
                ByteBuffer.allocateDirect(64);
            }
        } else {
            byte[] output = new byte[1024];
            for (int i = 0; i < count; i++) {
                Deflater deflater = new Deflater();
                deflater.setInput(INPUT);
                deflater.finish();
                deflater.deflate(output);
                deflater.end();
            }
        }
    }
}
