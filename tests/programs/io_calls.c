// Moves known numbers of bytes through every kind of call and descriptor. Build it with _FORTIFY_SOURCE.

#include "truth.h"
#include <arpa/inet.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

static char buffer[1 << 16];
// The compiler cannot check a size that it does not know, so it calls the fortified entries.
static volatile size_t unknown = 300;
static volatile int read_only = O_RDONLY;

// Claims the bytes for the line, and for the file if it has a name in the current folder.
static void moved(const char *metric, const char *line, const char *file, long bytes) {
    CHECK(bytes > 0);
    claim(metric, line, bytes);
    char folder[128], place[192];
    snprintf(place, sizeof place, "path=%s/%s", getcwd(folder, sizeof folder), file ? file : "");
    if (file) claim(metric, place, bytes);
}

#define READS(file, bytes) moved("read-bytes", HERE, file, bytes)
#define WRITES(file, bytes) moved("write-bytes", HERE, file, bytes)
#define ONE_CALL(call) (claim("io-calls", HERE, 1), call)

static struct iovec halves[] = {{buffer, 70}, {buffer + 70, 30}};

static void plain_calls(void) {
    int fd = ONE_CALL(open("plain", O_RDWR | O_CREAT, 0666));
    WRITES("plain", ONE_CALL(write(fd, buffer, 10000)));
    WRITES("plain", ONE_CALL(writev(fd, halves, 2)));
    WRITES("plain", ONE_CALL(pwrite(fd, buffer, 11, 4321)));
    WRITES("plain", ONE_CALL(pwritev(fd, halves, 2, 0)));
    WRITES("plain", ONE_CALL(pwritev2(fd, halves, 2, 0, 0)));
    WRITES("plain", ONE_CALL(syscall(SYS_write, fd, buffer, 13)));
    ONE_CALL(fsync(fd));
    ONE_CALL(fdatasync(fd));
    ONE_CALL(lseek(fd, 0, SEEK_SET));
    READS("plain", ONE_CALL(read(fd, buffer, 17)));
    READS("plain", ONE_CALL(readv(fd, halves, 2)));
    READS("plain", ONE_CALL(pread(fd, buffer, 5000, 10000)));
    READS("plain", ONE_CALL(preadv(fd, halves, 2, 0)));
    READS("plain", ONE_CALL(syscall(SYS_read, fd, buffer, 19)));
    READS("plain", ONE_CALL(read(fd, buffer, unknown)));
    READS("plain", ONE_CALL(pread(fd, buffer, unknown, 0)));
    ONE_CALL(close(fd));
    CHECK(ONE_CALL(open("absent", read_only)) == -1 && errno == ENOENT);
    CHECK(ONE_CALL(read(fd, buffer, 1)) == -1 && errno == EBADF);
    CHECK(ONE_CALL(syscall(SYS_openat, AT_FDCWD, 8L, O_RDONLY)) == -1 && errno == EFAULT);
}

APART long write_with_stdio(const char *mode) {
    FILE *file = fopen("stdio", mode);
    long bytes = 0;
    for (int line = 0; line < 5000; line++) bytes += fprintf(file, "line %d\n", line);
    fclose(file);
    return bytes;
}

APART long read_with_stdio(const char *mode) {
    FILE *file = fopen("stdio", mode);
    long bytes = 0;
    while (fgets(buffer, unknown, file)) bytes += strlen(buffer);
    fclose(file);
    return bytes;
}

static void descriptors(void) {
    WRITES("stdout", write(STDOUT_FILENO, "inherited\n", 10));
    mkdir("folder", 0777);
    int folder = open("folder", O_DIRECTORY), fd = openat(folder, "relative", O_WRONLY | O_CREAT, 0666);
    WRITES("folder/relative", write(fd, buffer, 21));
    WRITES("folder/relative", write(dup(fd), buffer, 22));
    WRITES("folder/relative", write(fcntl(fd, F_DUPFD, 500), buffer, 23));
    int other = creat("other", 0666);
    WRITES("other", write(other, buffer, 24));
    WRITES("folder/relative", write(dup2(fd, other), buffer, 25));
    closefrom(folder);
    // These take the numbers that were just freed.
    int ends[2];
    CHECK(pipe(ends) == 0);
    WRITES(NULL, write(ends[1], buffer, 26));
    READS(NULL, read(ends[0], buffer, 100));
    fd = syscall(SYS_openat, AT_FDCWD, "raw", O_WRONLY | O_CREAT, 0666);
    WRITES("raw", write(fd, buffer, 27));
    pid_t child = fork();
    if (child == 0) WRITES("raw", write(fd, buffer, 28)), _exit(0);
    await_success(child);
}

static void copies(void) {
    int from = open("plain", O_RDONLY), to = creat("copy", 0666), ends[2];
    long bytes;
    CHECK(pipe(ends) == 0);
    READS("plain", bytes = ONE_CALL(sendfile(to, from, NULL, 1000))), WRITES("copy", bytes);
    READS("plain", bytes = ONE_CALL(copy_file_range(from, NULL, to, NULL, 2000, 0))), WRITES("copy", bytes);
    READS("plain", bytes = ONE_CALL(splice(from, NULL, ends[1], NULL, 3000, 0))), WRITES(NULL, bytes);
    READS(NULL, bytes = ONE_CALL(splice(ends[0], NULL, to, NULL, 3000, 0))), WRITES("copy", bytes);
}

static void sockets(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, generic, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, generic, &size) == 0 && connect(client, generic, size) == 0);
    WRITES("stdout", dprintf(STDOUT_FILENO, "127.0.0.1:%d\n", ntohs(address.sin_port)));
    int server = accept(listener, NULL, NULL);
    struct mmsghdr message = {.msg_hdr = {.msg_iov = halves, .msg_iovlen = 2}};
    WRITES(NULL, ONE_CALL(send(client, buffer, 777, 0)));
    WRITES(NULL, ONE_CALL(sendto(client, buffer, 31, 0, NULL, 0)));
    WRITES(NULL, ONE_CALL(sendmsg(client, &message.msg_hdr, 0)));
    WRITES(NULL, ONE_CALL(sendmmsg(client, &message, 1, 0)) * 100);
    READS(NULL, ONE_CALL(recv(server, buffer, unknown, MSG_WAITALL)));
    READS(NULL, ONE_CALL(recvfrom(server, buffer, 32, MSG_WAITALL, NULL, NULL)));
    READS(NULL, ONE_CALL(recvmsg(server, &message.msg_hdr, MSG_WAITALL)));
    READS(NULL, ONE_CALL(recvmmsg(server, &message, 1, MSG_WAITALL, NULL)) * 100);
}

static void *storm(void *unused) {
    int fd = open("/dev/null", O_WRONLY);
    for (int call = 0; call < 250000; call++) CHECK(write(fd, buffer, 3) == 3);
    claim("write-bytes", "storm", 750000);
    return NULL;
}

int main(void) {
    plain_calls();
    // With "c", stdio uses libc's inner entries that are no cancellation points.
    WRITES("stdio", write_with_stdio("w"));
    WRITES("stdio", write_with_stdio("wc"));
    READS("stdio", read_with_stdio("r"));
    READS("stdio", read_with_stdio("rc"));
    descriptors();
    copies();
    sockets();
    run_threads(4, storm);
}
