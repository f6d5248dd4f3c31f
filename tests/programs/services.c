// Runs SQL, starts processes and looks up a name.
#include "truth.h"
#include <netdb.h>
#include <sqlite3.h>

#define SLOW "select count(*) from (with recursive n(i) as (select 1 union all select i + 1 from n limit 300000) select i from n)"

int main(void) {
    sqlite3 *db;
    CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
    long before = elapsed();
    CHECK(sqlite3_exec(db, SLOW, NULL, NULL, NULL) == SQLITE_OK); // @slow
    claim("query-time", "sql=" SLOW, elapsed() - before);

    CHECK(system("true") == 0);
    pid_t child = fork();
    if (child == 0) _exit(0);
    await_success(child);
    if ((child = vfork()) == 0) _exit(0);
    await_success(child);
    claim("spawns", "main", 3);
    claim("spawns", "program=/bin/sh", 1);

    struct addrinfo *found, numeric = {.ai_flags = AI_NUMERICHOST};
    CHECK(getaddrinfo("127.0.0.1", NULL, &numeric, &found) == 0);
    CHECK(getaddrinfo("no number", NULL, &numeric, &found) != 0);
    claim("lookups", "main", 2);
    claim("failed-lookups", "host=no number", 1);
}
