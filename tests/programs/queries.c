// Puts SQLite through its parser, planner, B-trees and sorter, the same way on every run.
#include "truth.h"
#include <sqlite3.h>

static const char *const SCRIPT =
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, price REAL, note TEXT);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)"
    "  INSERT INTO orders SELECT i, i * 7919 % 101, i * 31 % 997 / 4.0, printf('note %x', i * 40503) FROM n;"
    "CREATE INDEX by_customer ON orders(customer, price);"
    "SELECT customer, sum(price), max(note) FROM orders GROUP BY customer ORDER BY 2 DESC LIMIT 5;"
    "SELECT count(*) FROM orders a JOIN orders b ON a.customer = b.customer AND b.price < a.price / 4;"
    "SELECT count(DISTINCT upper(note)) FROM orders WHERE note LIKE '%a%' AND id > 3 AND price > 1;"
    "SELECT rank() OVER (PARTITION BY customer ORDER BY price), json_object('id', id) FROM orders;"
    "UPDATE orders SET price = price * 2 WHERE id % 3 = 0;"
    "DROP TABLE orders;";

int main(void) {
    sqlite3 *db;
    CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
    CHECK(sqlite3_exec(db, SCRIPT, NULL, NULL, NULL) == SQLITE_OK);
    return sqlite3_close(db);
}
