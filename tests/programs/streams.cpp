// Writes, reads and copies files through C++ streams, each in a function of its own.

#include "truth.h"
#include <fstream>
#include <string>

APART void write_lines() {
    std::ofstream out("data/lines");
    for (int line = 0; line < 20000; line++) out << "line " << line << '\n';
    out << std::string(100000, 'x') << std::endl;
}

APART void read_lines() {
    std::ifstream in("data/lines");
    for (std::string line; std::getline(in, line);) {}
}

APART void copy_lines() { std::ofstream("data/copy") << std::ifstream("data/lines").rdbuf(); }

int main() {
    write_lines();
    read_lines();
    copy_lines();
}
