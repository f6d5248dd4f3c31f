import java.util.HashMap;
import java.util.Map;

/** Counts made-up words: calls, hashing and short-lived objects. */
public class Words {
    public static void main(String[] arguments) {
        Map<String, Integer> counts = new HashMap<>();
        long state = 1;
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
            state = state * 6364136223846793005L + 1442695040888963407L;
            counts.merge(Long.toString(state >>> 52, 36), 1, Integer::sum);
        }
        System.out.println(counts.size());
    }
}
