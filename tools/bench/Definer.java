import java.io.BufferedReader;
import java.io.InputStreamReader;

/** For each line of input, defines an empty class that many times, and then unloads them. */
public class Definer extends ClassLoader {
    static class Empty {}

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        byte[] bytes = Definer.class.getResourceAsStream("Definer$Empty.class").readAllBytes();
        for (String line; (line = input.readLine()) != null; ) {
            for (int i = Integer.parseInt(line); i > 0; i--) {
                new Definer().defineClass("Definer$Empty", bytes, 0, bytes.length);
            }
            System.gc();
            System.out.println("done");
        }
    }
}
