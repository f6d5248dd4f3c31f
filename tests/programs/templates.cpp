// One hot loop, inlined through five layers of templates into two call sites.

#include "truth.h"
#include <numeric>
#include <vector>

using Numbers = std::vector<unsigned long>;

template <int Depth> INLINED unsigned long layer(const Numbers &numbers) {
    if constexpr (Depth > 0) {
        return layer<Depth - 1>(numbers) + Depth;
    } else {
        auto mix = [](unsigned long sum, unsigned long next) { return sum * sum + next; }; // @hot
        return std::accumulate(numbers.begin(), numbers.end(), 1UL, mix); // @hot
    }
}

int main() {
    Numbers numbers(50000, 3);
    keep(numbers.data());
    for (int round = 0; round < 10; round++) {
        CPU_HERE(FOR_CPU(15 * MS, keep((void *)layer<5>(numbers))));
        CPU_HERE(FOR_CPU(45 * MS, keep((void *)layer<5>(numbers))));
    }
    claim_total_cpu();
}
