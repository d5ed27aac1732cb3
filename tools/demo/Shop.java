/** A service with nothing to do, for the manual's examples. */
public final class Shop {
    public static void main(String[] args) throws InterruptedException {
        System.out.println("The shop is open.");
        Thread.sleep(Long.MAX_VALUE);
    }
}
