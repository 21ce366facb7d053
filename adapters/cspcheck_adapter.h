/* Lets `cspcheck test` drive a system written in C. Copy this file beside the system, which must not print to
   standard output. */
#ifndef CSPCHECK_ADAPTER_H
#define CSPCHECK_ADAPTER_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#ifndef CSPCHECK_EVENT_LIMIT
#define CSPCHECK_EVENT_LIMIT 4096
#endif

/* Reads as far as a space outside brackets and quotes. Gives that space, a line feed, or EOF, which also stands for a
   word that is too long. */
static int cspcheck_word(char word[CSPCHECK_EVENT_LIMIT]) {
    int depth = 0;
    int quote = 0;
    int previous = ' ';
    bool is_escaped = false;
    for (size_t length = 0; length < CSPCHECK_EVENT_LIMIT; length++) {
        int letter = getchar();
        if (letter == EOF || letter == '\n' || (letter == ' ' && depth == 0 && quote == 0)) {
            word[length] = '\0';
            return letter;
        }
        if (quote != 0) {
            quote = letter == quote && !is_escaped ? 0 : quote;
            is_escaped = letter == '\\' && !is_escaped;
        } else if (letter == '"' || (letter == '\'' && strchr(".({<, ", previous) != NULL)) {
            quote = letter;
        } else if (letter == '(' || letter == '{' || letter == '<') {
            depth++;
        } else if (letter == ')' || letter == '}' || (letter == '>' && previous != '=')) {
            depth--;
        }
        word[length] = (char)letter;
        previous = letter;
    }
    return EOF;
}

/* Answers until the input ends. `perform` performs an event, such as "coin.5", if that is possible now, and says whether
   it has. */
static void cspcheck_serve(void (*reset)(void), bool (*perform)(const char *event)) {
    char word[CSPCHECK_EVENT_LIMIT];
    for (int end = cspcheck_word(word); end != EOF; end = cspcheck_word(word)) {
        bool has_answered = strcmp(word, "reset") == 0;
        if (has_answered) {
            reset();
            puts("ok");
        }
        while (end == ' ') {
            end = cspcheck_word(word);
            if (end == EOF) {
                return;
            }
            if (!has_answered && perform(word)) {
                has_answered = true;
                puts(word);
            }
        }
        if (!has_answered) {
            puts("refuse");
        }
        fflush(stdout);
    }
}

#endif
