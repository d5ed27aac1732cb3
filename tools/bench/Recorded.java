import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import jdk.jfr.Configuration;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.StackTrace;

/**
 * Records a busy JVM until the recording has a given size: the profile settings, with allocations,
 * exceptions, parks and an application's own event. Usage: Recorded FILE BYTES.
 */
public class Recorded {
    @Name("app.Request")
    @StackTrace(false)
    static class Request extends Event {
        String path;
        int status;
    }

    static final Pattern WORDS = Pattern.compile("[/=&]");
    static final Object[] retained = new Object[20_000];
    static final Random random = new Random(1);

    static Object handle(String path) {
        switch (random.nextInt(6)) {
            case 0:
                return WORDS.splitAsStream(path).sorted().collect(Collectors.toList());
            case 1:
                Map<String, Integer> counts = random.nextBoolean() ? new TreeMap<>() : new HashMap<>();
                for (String word : WORDS.split(path)) {
                    counts.merge(word, 1, Integer::sum);
                }
                return counts;
            case 2:
                return String.format("%s took %.2f ms", path, random.nextDouble());
            case 3:
                try {
                    return Integer.parseInt(path);
                } catch (NumberFormatException e) {
                    return path;
                }
            case 4:
                LockSupport.unpark(Thread.currentThread());
                LockSupport.park(path);
                return path;
            default:
                List<byte[]> parts = new ArrayList<>();
                for (int i = 0; i < 4; i++) {
                    parts.add(new byte[random.nextInt(2000)]);
                }
                return parts;
        }
    }

    /** Two call sites a layer make many distinct stack traces, as a server's filters do. */
    static Object filter(String path, int layers) {
        if (layers == 0) {
            return handle(path);
        }
        if (layers < 5 && random.nextBoolean()) {
            return filter(path, layers - 1);
        }
        return filter(path, layers - 1);
    }

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording(Configuration.getConfiguration("profile"))) {
            recording.enable("jdk.ObjectAllocationInNewTLAB");
            recording.enable("jdk.ObjectAllocationOutsideTLAB");
            recording.enable("jdk.JavaExceptionThrow");
            recording.enable("jdk.ThreadPark").withThreshold(Duration.ZERO);
            recording.start();
            for (long i = 1; i % 1000 != 0 || recording.getSize() < Long.parseLong(args[1]); i++) {
                Request request = new Request();
                request.begin();
                request.path = "/item/" + random.nextInt(1000);
                request.status = 200;
                retained[random.nextInt(retained.length)] = filter(request.path, 5 + random.nextInt(8));
                request.commit();
                if (i % 300_000 == 0) {
                    System.gc();
                }
            }
            recording.dump(Paths.get(args[0]));
        }
    }
}
