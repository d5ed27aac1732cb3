import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.GZIPOutputStream;

/** A busy service with a leak: it closes ten of every eleven streams. It ends with its input. */
public final class Uploads {
    private static final List<OutputStream> ARCHIVED = new ArrayList<>();
    private static final byte[] UPLOAD = new byte[1000];

    static void store() throws IOException {
        try (OutputStream out = new GZIPOutputStream(new ByteArrayOutputStream())) {
            out.write(UPLOAD);
        }
    }

    static void archive() throws IOException {
        OutputStream out = new GZIPOutputStream(new ByteArrayOutputStream()); // never closed
        out.write(UPLOAD);
        ARCHIVED.add(out);
    }

    public static void main(String[] args) throws IOException {
        new Thread(Uploads::exitWithInput).start();
        for (long due = System.nanoTime(); ; due += 1_000_000_000L / 80) {
            for (int i = 0; i < 10; i++) {
                store();
            }
            archive();
            // The search may cost a share of the JVM's CPU time, so a busy JVM gets its answer sooner.
            while (System.nanoTime() < due) { }
        }
    }

    private static void exitWithInput() {
        try {
            while (System.in.read() >= 0) { }
        } catch (IOException e) {
            e.printStackTrace();
        }
        System.exit(0);
    }
}
