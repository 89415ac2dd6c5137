/* Lets the tests drive the C controller end through ctypes, and fuzzes it when built as a program. */
#include <stdio.h>
#include <stdlib.h>

#include "stationvoice.c"

static sv_controller sv;
char out[1 << 16], events[1 << 16];
size_t out_length, events_length;
static long started, ended, results;

static void write_bytes(void *context, const uint8_t *bytes, size_t length)
{
    (void)context;
    if (out_length + length > sizeof out) out_length = 0;
    memcpy(out + out_length, bytes, length);
    out_length += length;
}

static void note(sv_text text)
{
    if (text.length) memcpy(events + events_length, text.text, text.length);
    events_length += text.length;
    events[events_length++] = ' ';
}

static void on_event(void *context, const sv_event *event)
{
    (void)context;
    if (events_length > sizeof events / 2) events_length = 0;
    events_length += (size_t)sprintf(events + events_length, "%d %d ", event->type, event->status);
    note(event->reason);
    note(event->text);
    for (size_t i = 0; i < event->candidate_count; i++) {
        note(event->candidates[i].code);
        note(event->candidates[i].name);
        events_length += (size_t)sprintf(events + events_length, "%d ", event->candidates[i].confidence);
    }
    events[events_length++] = '\n';
    ended += event->type >= SV_RESULT;
    results += event->type == SV_RESULT;
}

sv_controller *boot(uint32_t seed, uint32_t now)
{
    sv_config config = {write_bytes, on_event, NULL, 115200, seed};
    sv_init(&sv, &config, now);
    return &sv;
}

/* Usage: driver ROUNDS MESSAGE_FILE... Mutates the messages, frames them rightly or wrongly, and feeds them in. */
int main(int argc, char **argv)
{
    static uint8_t seeds[16][SV_MAX_PAYLOAD], wire[1024];
    size_t sizes[16], count = (size_t)argc - 2;
    for (size_t i = 0; i < count; i++) {
        FILE *file = fopen(argv[i + 2], "rb");
        sizes[i] = fread(seeds[i], 1, SV_MAX_PAYLOAD, file);
        fclose(file);
    }
    uint32_t now = 0xFFFF0000u;
    sv_want_partials(boot(1, now), true);
    for (long round = atol(argv[1]); round > 0; round--) {
        uint8_t payload[SV_MAX_PAYLOAD];
        size_t seed = (size_t)rand() % count, length = rand() % 20 ? sizes[seed] : (size_t)rand() % SV_MAX_PAYLOAD;
        memcpy(payload, seeds[seed], sizeof payload);
        for (int n = rand() % 4; n && length; n--) payload[(size_t)rand() % length] = (uint8_t)rand();
        sv.last_request = 6; /* the seeds answer request 7 */
        started += sv_listen(&sv, 100, rand() % 4 ? 0 : SV_BARGE_IN, NULL, 0) == SV_STARTED;

        out_length = 0;
        uint8_t kind = (uint8_t)(!sv.up ? ACCEPT : rand() % 50 == 0 ? rand() % 8 : rand() % 4 == 0 ? ACK : LAST);
        if (round % 1000 < 8 && sv.up) kind = MORE, length = SV_MAX_PAYLOAD;
        write_frame(&sv, kind, kind == ACK ? (uint8_t)(sv.sending + 1) : sv.expected, payload, length);
        length = out_length;
        memcpy(wire, out, length);
        for (int n = rand() % 10 ? 0 : 1 + rand() % 300; n; n--) wire[(size_t)rand() % sizeof wire] = (uint8_t)rand();
        sv_receive(&sv, wire, rand() % 30 ? length : sizeof wire, now += (uint32_t)rand() % 50);
        if (started - ended != (sv.listen_id != 0)) return 1;
    }
    printf("%ld results\n", results);
    return 0;
}
