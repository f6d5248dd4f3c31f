// Finds the most common word in a made-up text. It is slower than it should be:
// record it to see why. (A hash table in find_word fixes most of it.)
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 4000000
#define VOCABULARY 512

struct entry {
    char *word;
    long count;
};

static struct entry entries[VOCABULARY];
static int entry_count;

static struct entry *find_word(const char *word) {
    for (int i = 0; i < entry_count; i++)
        if (strcmp(entries[i].word, word) == 0)
            return &entries[i];
    entries[entry_count].word = strdup(word);
    return &entries[entry_count++];
}

static void count_words(const char *text) {
    while (*text) {
        size_t length = strcspn(text, " ");
        char *word = strndup(text, length);
        for (size_t i = 0; i < strlen(word); i++)
            word[i] = tolower(word[i]);
        find_word(word)->count++;
        free(word);
        text += length + 1;
    }
}

static char *make_text(void) {
    static const char *parts[] = {"Ka", "lo", "Mi", "ren", "Sul", "ta", "vo", "Zen"};
    char *text = malloc(WORDS * 10 + 1), *end = text;
    for (int i = 0; i < WORDS; i++) {
        int n = rand() % (1 + rand() % VOCABULARY);
        end += sprintf(end, "%s%s%s ", parts[n % 8], parts[n / 8 % 8], parts[n / 64]);
    }
    return text;
}

int main(void) {
    char *text = make_text();
    count_words(text);
    free(text);

    struct entry *top = entries;
    for (int i = 1; i < entry_count; i++)
        if (entries[i].count > top->count)
            top = &entries[i];
    printf("%d different words; \"%s\" occurs %ld times\n", entry_count, top->word, top->count);
    return 0;
}
