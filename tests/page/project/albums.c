// Makes an album in three phases: one thread loads the photos, three workers filter them and take turns at
// the catalogue, and one thread saves them. With an argument, it then waits to be stopped.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PHOTOS 24
#define SIZE (256 * 1024)
#define WORKERS 3

static unsigned char *photos[PHOTOS];
static pthread_mutex_t catalogue_lock = PTHREAD_MUTEX_INITIALIZER;

static long cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Work is measured in CPU time, so that the shares are the same on any machine.
#define FOR_MS(ms) for (long end = cpu_microseconds() + (ms) * 1000; cpu_microseconds() < end;)

static void inflate(unsigned char *photo) {
    FOR_MS(7)
    for (int i = 1; i < SIZE; i++) photo[i] += photo[i - 1] >> 1; // inflating
}

static void unpack_colours(unsigned char *photo) {
    FOR_MS(4)
    for (int i = 0; i < SIZE; i++) photo[i] = photo[i] * 7 / 9;
}

static void decode(unsigned char *photo) {
    inflate(photo); // the call of inflate
    unpack_colours(photo);
}

static void load_photos(void) {
    int camera = open("/dev/zero", O_RDONLY);
    for (int n = 0; n < PHOTOS; n++) {
        photos[n] = malloc(SIZE);
        if (read(camera, photos[n], SIZE) != SIZE) exit(1);
        decode(photos[n]);
    }
    close(camera);
}

static void convolve(unsigned char *photo, int ms) {
    FOR_MS(ms)
    for (int i = 2; i < SIZE; i++) photo[i] = (photo[i - 2] + photo[i - 1] + photo[i]) / 3; // convolving
}

static void blur(unsigned char *photo) { convolve(photo, 18); }

static void sharpen(unsigned char *photo) {
    unsigned char *scratch = calloc(8, SIZE);
    convolve(photo, 8);
    FOR_MS(4)
    for (int i = 0; i < SIZE; i++) scratch[i] = photo[i] * 2;
    free(scratch);
}

static void add_to_catalogue(unsigned char *photo) {
    pthread_mutex_lock(&catalogue_lock);
    FOR_MS(6)
    for (int i = 0; i < SIZE; i++) photo[0] ^= photo[i];
    usleep(15000);
    pthread_mutex_unlock(&catalogue_lock);
}

static void *filter_photos(void *first) {
    char name[16];
    snprintf(name, sizeof name, "worker-%ld", (long)first + 1);
    pthread_setname_np(pthread_self(), name);
    for (long n = (long)first; n < PHOTOS; n += WORKERS) {
        blur(photos[n]);
        sharpen(photos[n]);
        add_to_catalogue(photos[n]);
    }
    return NULL;
}

static void encode(unsigned char *photo) {
    FOR_MS(8)
    for (int i = SIZE - 1; i > 0; i--) photo[i] -= photo[i - 1]; // encoding
}

static void save_album(void) {
    int album = open("album.bin", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int n = 0; n < PHOTOS; n++) {
        encode(photos[n]);
        if (write(album, photos[n], SIZE) != SIZE) exit(1); // writing
        free(photos[n]);
    }
    close(album);
}

int main(int count, char **arguments) {
    pthread_t workers[WORKERS];
    load_photos();
    for (long n = 0; n < WORKERS; n++) pthread_create(&workers[n], NULL, filter_photos, (void *)n);
    for (long n = 0; n < WORKERS; n++) pthread_join(workers[n], NULL);
    save_album();
    printf("saved %s\n", count > 1 ? arguments[1] : "the album");
    fflush(stdout);
    while (count > 1) usleep(50000);
}
