// Runs one method of a JUnit 4 class, which JUnit's own command line cannot.

import org.junit.internal.TextListener;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;

public class OneJUnit4Test extends Filter {
    private final String method;

    private OneJUnit4Test(String method) {
        this.method = method;
    }

    public static void main(String[] args) throws Exception {
        JUnitCore junit = new JUnitCore();
        junit.addListener(new TextListener(System.out));
        Request request = Request.aClass(Class.forName(args[0])).filterWith(new OneJUnit4Test(args[1]));
        System.exit(junit.run(request).wasSuccessful() ? 0 : 1);
    }

    @Override
    public boolean shouldRun(Description test) {
        String name = test.getMethodName();
        return name == null || name.equals(method) || name.startsWith(method + "[");
    }

    @Override
    public String describe() {
        return method;
    }
}
