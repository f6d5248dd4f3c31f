// Throws exceptions of several types through functions that have destructors to run.
#include "truth.h"
#include <stdexcept>
#include <vector>

namespace shop {
struct Empty {};

struct Guard {
    int &count;
    ~Guard() { count++; }
};

APART void take(int item) {
    if (item % 3 == 1) throw std::out_of_range("item");
    if (item % 3 == 2) throw Empty{}; // @empty
}

APART void order(int item, int &unwound) {
    Guard guard{unwound};
    std::vector<int> basket(item + 1);
    keep(basket.data());
    take(item);
}
} // namespace shop

int main() {
    int unwound = 0, caught = 0;
    for (int item = 0; item < 30; item++) {
        try {
            shop::order(item, unwound);
        } catch (...) {
            caught++;
        }
    }
    CHECK(unwound == 30 && caught == 20);
    claim("throws", "type=std::out_of_range", 10);
    claim("throws", "type=shop::Empty", 10);
}
