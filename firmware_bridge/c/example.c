/* The controller's end on a POSIX machine: listens COUNT times, and prints each event.
 *
 *     cc -std=c99 example.c stationvoice.c -o example && ./example /dev/ttyUSB0 3 [--barge-in] [--sentence | CODE...]
 */
#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "stationvoice.h"

static int port, ended;
static bool subset_sent;

static uint32_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static void write_bytes(void *context, const uint8_t *bytes, size_t length)
{
    (void)context;
    if (write(port, bytes, length) < 0) perror("write");
}

static void print_text(sv_text text)
{
    if (text.length) printf(" %.*s", (int)text.length, text.text);
}

static void on_event(void *context, const sv_event *event)
{
    static const char *const types[] = {"ready",  "link_down", "fault",   "listening",  "speech",
                                        "result", "cancelled", "timeout", "link_reset", "refused"};
    static const char *const statuses[] = {"rejected", "confirm", "accepted"};
    (void)context;
    printf("%s", event->type == SV_PARTIAL ? "partial" : types[event->type]);
    if (event->type == SV_RESULT) printf(" %s", statuses[event->status]);
    if (event->type == SV_FAULT) printf(event->active ? " began" : " ended");
    print_text(event->vocabulary);
    print_text(event->reason);
    for (size_t i = 0; i < event->candidate_count; i++) {
        print_text(event->candidates[i].code);
        print_text(event->candidates[i].name);
        printf(" %d", event->candidates[i].confidence);
    }
    if (sv_slot(event, "destination")) {
        printf(" to");
        print_text(sv_slot(event, "destination")->code);
    }
    print_text(event->text);
    puts("");
    fflush(stdout);
    if (event->type == SV_LISTENING) subset_sent = true;
    if (event->type == SV_READY) subset_sent = false;
    if (event->type >= SV_RESULT) ended++;
}

int main(int argc, char **argv)
{
    static sv_controller sv;
    struct termios line;
    if (argc < 3 || (port = open(argv[1], O_RDWR | O_NOCTTY | O_NONBLOCK)) < 0 || tcgetattr(port, &line)) {
        fprintf(stderr, "usage: example PORT COUNT [--barge-in] [--sentence | CODE...], where PORT is a serial port\n");
        return 2;
    }
    cfmakeraw(&line);
    cfsetspeed(&line, B115200);
    line.c_cflag |= CLOCAL | CREAD;
    tcsetattr(port, TCSANOW, &line);

    bool barge_in = argc > 3 && strcmp(argv[3], "--barge-in") == 0;
    int rest = 3 + barge_in;
    bool sentence = argc > rest && strcmp(argv[rest], "--sentence") == 0;
    const char *const *codes = argc > rest && !sentence ? (const char *const *)argv + rest : NULL;
    uint32_t guard_ms = barge_in ? SV_BARGE_IN : 150;
    sv_config config = {write_bytes, on_event, NULL, 115200, now_ms() ^ (uint32_t)getpid() << 16};
    sv_init(&sv, &config, now_ms());
    sv_want_partials(&sv, true);
    while (ended < atoi(argv[2])) {
        uint8_t bytes[256];
        struct pollfd waiting = {port, POLLIN, 0};
        sv_start started = sentence               ? sv_listen_sentence(&sv, 5000, guard_ms, NULL, 0)
                           : codes && subset_sent ? sv_listen_again(&sv, 5000, guard_ms)
                                                  : sv_listen(&sv, 5000, guard_ms, codes, (size_t)(argc - rest));
        if (started == SV_TOO_LONG || started == SV_NAMES_ONLY || started == SV_NO_BARGE_IN) {
            fputs(started == SV_TOO_LONG ? "too many codes\n" : "this board does not take that option\n", stderr);
            return 2;
        }
        sv_tick(&sv, now_ms());
        if (poll(&waiting, 1, 10) > 0) {
            ssize_t length = read(port, bytes, sizeof bytes);
            if (length <= 0) return 1;
            sv_receive(&sv, bytes, (size_t)length, now_ms());
        }
    }
    return 0;
}
