// Fills, indexes, joins and sorts in-memory tables. Usage: sqlite ROUNDS
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static const char *const ROUND =
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, price REAL, note TEXT);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40000)"
    "  INSERT INTO orders SELECT i, i * 7919 % 1009, i * 31 % 997 / 4.0,"
    "  printf('note %x', i * 2654435761 % 1000003) FROM n;"
    "CREATE INDEX by_customer ON orders(customer, price);"
    "SELECT customer, sum(price), max(note) FROM orders GROUP BY customer ORDER BY 2 DESC LIMIT 5;"
    "SELECT count(*) FROM orders a JOIN orders b ON a.customer = b.customer AND b.price < a.price / 4;"
    "SELECT count(DISTINCT upper(note)) FROM orders WHERE note LIKE '%a%';"
    "UPDATE orders SET price = price * 2 WHERE id % 3 = 0;"
    "DROP TABLE orders;";

int main(int argc, char **argv) {
    sqlite3 *db;
    if (argc != 2 || sqlite3_open(":memory:", &db) != SQLITE_OK)
        return 2;
    for (int round = atoi(argv[1]); round > 0; round--) {
        if (sqlite3_exec(db, ROUND, NULL, NULL, NULL) != SQLITE_OK) {
            fprintf(stderr, "%s\n", sqlite3_errmsg(db));
            return 1;
        }
    }
    return sqlite3_close(db);
}
