import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.GZIPOutputStream;

/** A busy service with a leak on one line, for the manual's examples. It runs until it is killed. */
public final class Reports {
    private static final List<OutputStream> DRAFTS = new ArrayList<>();

    static void send() throws IOException {
        new GZIPOutputStream(new ByteArrayOutputStream()).close();
    }

    static void draft() throws IOException {
        DRAFTS.add(new GZIPOutputStream(new ByteArrayOutputStream())); // never closed
    }

    public static void main(String[] args) throws IOException {
        System.out.println("Writing reports.");
        for (long due = System.nanoTime(); ; due += 1_000_000_000L / 60) {
            send();
            send();
            draft();
            while (System.nanoTime() < due) { }
        }
    }
}
