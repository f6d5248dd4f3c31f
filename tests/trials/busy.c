// Computes, allocates, prints and starts children for a while. Its files tell how far it got, and its result.
#include "../programs/truth.h"

static unsigned long sum;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

APART void step(long round) {
    unsigned long *block = malloc(8 + round % 500);
    *block = round * round;
    spin();
    pthread_mutex_lock(&lock);
    sum += *block;
    pthread_mutex_unlock(&lock);
    free(block);
}

static void *work(void *number) {
    for (long round = 0; round < 600; round++) {
        step(round);
        usleep(2000);
        if (round % 20 == 0) CHECK(printf("round %ld\n", round) > 0 && fflush(stdout) == 0);
        if (round % 100 == 0 && number == 0) CHECK(system("true") == 0);
    }
    return NULL;
}

int main(void) {
    announce_ready();
    run_threads(3, work);
    FILE *result = fopen("result", "w");
    fprintf(result, "%lu", sum);
    return fclose(result);
}
