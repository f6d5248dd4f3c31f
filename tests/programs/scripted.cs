// Spins, sleeps and writes in known methods, and prints what it can see of a profiler.
using System;
using System.IO;
using System.Linq;
using System.Threading;

static class Program
{
    // Called once, so that it is optimised in the middle of its loop.
    static long hot(long count)
    {
        long sum = 0;
        for (long index = 0; index < count; index++) sum = sum * 31 + index;
        return sum;
    }

    static long work() => hot(700_000_000);

    static void nap() => Thread.Sleep(300);

    static void save(FileStream file) => file.Write(new byte[1000]);

    static void Main()
    {
        using var file = new FileStream("data/saved", FileMode.Create, FileAccess.Write, FileShare.None, 0);
        var names = Environment.GetEnvironmentVariables().Keys.Cast<string>().Order();
        Console.WriteLine($"{work()} {file.SafeFileHandle.DangerousGetHandle()} {string.Join(' ', names)}");
        nap();
        save(file);
    }
}
