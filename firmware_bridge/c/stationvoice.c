#include "stationvoice.h"

#include <string.h>

enum { CONNECT = 1, ACCEPT, RESET, ACK, MORE, LAST };
enum { HEADER = 10, CRC = 4, ACK_BYTES = 17, BITS_PER_BYTE = 12 };
enum { CONNECT_MS = 250, HEARTBEAT_MS = 500, SILENCE_MS = 3000, TURNAROUND_MS = 50, SPEECH_AND_GRACE_MS = 20000 };

/* Whether time has come, on a clock that wraps around. */
static bool reached(uint32_t now, uint32_t time) { return now - time < 0x80000000u; }

/* The longest that so many bytes take on the line. */
static uint32_t line_ms(const sv_controller *sv, size_t bytes)
{
    return (uint32_t)((uint64_t)bytes * BITS_PER_BYTE * 1000 / sv->config.baud);
}

static uint32_t big_endian(const uint8_t *bytes, size_t length)
{
    uint32_t value = 0;
    while (length--) value = value << 8 | *bytes++;
    return value;
}

static void put_u32(uint8_t *bytes, uint32_t value)
{
    for (int i = 0; i < 4; i++) bytes[i] = (uint8_t)(value >> (24 - 8 * i));
}

bool sv_text_is(sv_text text, const char *string)
{
    return text.length == strlen(string) && (text.length == 0 || memcmp(text.text, string, text.length) == 0);
}

const sv_candidate *sv_slot(const sv_event *event, const char *slot)
{
    for (size_t i = 0; i < event->candidate_count; i++)
        if (sv_text_is(event->candidates[i].kind, slot)) return &event->candidates[i];
    return NULL;
}

/* ---- Frames ---- */

/* The CRC-32 of zlib and Ethernet. Pass 0 to start, or an earlier result to go on. */
static uint32_t crc32(uint32_t crc, const uint8_t *bytes, size_t length)
{
    crc = ~crc;
    while (length--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

static void write_frame(sv_controller *sv, uint8_t kind, uint8_t sequence, const uint8_t *payload, size_t length)
{
    uint8_t header[HEADER], crc[CRC], wire[sizeof sv->frame + 2] = {0};
    size_t code = 1, end = 2; /* wire[code] will say how far away the next zero is */
    header[0] = kind;
    put_u32(header + 1, sv->own_id);
    put_u32(header + 5, sv->board_id);
    header[9] = sequence;
    put_u32(crc, crc32(crc32(0, header, HEADER), payload, length));
    for (size_t i = 0; i < HEADER + length + CRC; i++) {
        uint8_t byte = i < HEADER ? header[i] : i < HEADER + length ? payload[i - HEADER] : crc[i - HEADER - length];
        if (byte) wire[end++] = byte;
        if (!byte || end - code == 0xFF) {
            wire[code] = (uint8_t)(end - code);
            code = end++;
        }
    }
    wire[code] = (uint8_t)(end - code);
    sv->config.write(sv->config.context, wire, end + 1);
}

/* Undoes COBS in place and checks the CRC. Returns the length without the CRC, or 0 for a damaged frame. */
static size_t decode_frame(uint8_t *frame, size_t length)
{
    size_t in = 0, out = 0;
    while (in < length) {
        size_t run = frame[in++] - 1u;
        if (run > length - in) return 0;
        memmove(frame + out, frame + in, run);
        in += run;
        out += run;
        if (run < 0xFE && in < length) frame[out++] = 0;
    }
    if (out < HEADER + CRC || out > HEADER + SV_MAX_PAYLOAD + CRC) return 0;
    return crc32(0, frame, out - CRC) == big_endian(frame + out - CRC, CRC) ? out - CRC : 0;
}

/* ---- Reading msgpack ---- */

typedef enum { OTHER, NUMBER, FLOAT, TEXT, ARRAY, MAP } value_type;

typedef struct {
    value_type type;
    uint32_t number; /* a whole number, a boolean, a float's bits, or how many items follow */
    sv_text text;
} value;

typedef struct {
    const uint8_t *at, *end;
    bool failed;
} reader;

static const uint8_t *read_bytes(reader *in, size_t length)
{
    if (in->failed || length > (size_t)(in->end - in->at)) {
        in->failed = true;
        return NULL;
    }
    in->at += length;
    return in->at - length;
}

static uint32_t read_number(reader *in, size_t length)
{
    const uint8_t *bytes = read_bytes(in, length);
    return bytes ? big_endian(bytes, length) : 0;
}

/* Reads one value. For an array or a map, it reads only the size, and the items follow. */
static value read_value(reader *in)
{
    uint32_t tag = read_number(in, 1);
    value v = {OTHER, 0, {NULL, 0}};
    if (tag < 0x80) v.type = NUMBER, v.number = tag;
    else if (tag < 0x90) v.type = MAP, v.number = tag & 0x0F;
    else if (tag < 0xA0) v.type = ARRAY, v.number = tag & 0x0F;
    else if (tag < 0xC0) v.type = TEXT, v.number = tag & 0x1F;
    else if (tag == 0xC2 || tag == 0xC3) v.type = NUMBER, v.number = tag & 1;
    else if (tag >= 0xC4 && tag <= 0xC6) read_bytes(in, read_number(in, 1u << (tag - 0xC4)));
    else if (tag == 0xCA) v.type = FLOAT, v.number = read_number(in, 4);
    else if (tag == 0xCB || tag == 0xCF) read_bytes(in, 8);
    else if (tag >= 0xCC && tag <= 0xCE) v.type = NUMBER, v.number = read_number(in, 1u << (tag - 0xCC));
    else if (tag >= 0xD0 && tag <= 0xD3) read_bytes(in, 1u << (tag - 0xD0));
    else if (tag >= 0xD9 && tag <= 0xDB) v.type = TEXT, v.number = read_number(in, 1u << (tag - 0xD9));
    else if (tag >= 0xDC && tag <= 0xDF)
        v.type = tag < 0xDE ? ARRAY : MAP, v.number = read_number(in, 2u << (tag & 1));
    else if (tag != 0xC0 && tag < 0xE0) in->failed = true;

    if (v.type == TEXT && (v.text.text = (const char *)read_bytes(in, v.number))) v.text.length = v.number;
    if ((v.type == ARRAY || v.type == MAP) && v.number > (size_t)(in->end - in->at)) in->failed = true;
    return v;
}

static uint32_t items_in(value v) { return v.type == MAP ? 2 * v.number : v.type == ARRAY ? v.number : 0; }

/* Skips the items of an array or a map, nested ones too, without recursion. */
static void skip_inside(reader *in, value v)
{
    for (uint32_t left = items_in(v); left && !in->failed; left--) left += items_in(read_value(in));
}

/* Converts a float32 from 0 to 1, which is mantissa * 2 ** (exponent - 150), without floating point. */
static uint16_t thousandths(uint32_t bits)
{
    uint32_t exponent = bits >> 23, mantissa = (bits & 0x7FFFFF) | 0x800000;
    if (exponent < 116 || exponent > 127) return 0;
    return (uint16_t)((((mantissa >> 4) * 1000 >> (145 - exponent)) + 1) / 2);
}

static sv_candidate read_candidate(reader *in)
{
    sv_candidate candidate = {{NULL, 0}, {NULL, 0}, {NULL, 0}, 0};
    value map = read_value(in);
    if (map.type != MAP) in->failed = true;
    for (uint32_t i = 0; i < map.number && !in->failed; i++) {
        sv_text key = read_value(in).text;
        value v = read_value(in);
        if (sv_text_is(key, "kind")) candidate.kind = v.text;
        if (sv_text_is(key, "code")) candidate.code = v.text;
        if (sv_text_is(key, "name")) candidate.name = v.text;
        if (sv_text_is(key, "confidence") && v.type == FLOAT) candidate.confidence = thousandths(v.number);
        skip_inside(in, v);
    }
    return candidate;
}

/* ---- Writing msgpack. On overflow, only request_length grows, so that one check at the end suffices. ---- */

static void put(sv_controller *sv, const void *bytes, size_t length)
{
    if (length <= SV_MAX_REQUEST && sv->request_length <= SV_MAX_REQUEST - length)
        memcpy(sv->request + sv->request_length, bytes, length);
    sv->request_length += length;
}

static void put_tag(sv_controller *sv, uint8_t tag) { put(sv, &tag, 1); }

static void put_tagged(sv_controller *sv, uint8_t tag, uint32_t number)
{
    uint8_t bytes[4];
    put_u32(bytes, number);
    put_tag(sv, tag);
    put(sv, bytes, 4);
}

static void put_text(sv_controller *sv, const char *text)
{
    size_t length = strlen(text);
    if (length < 32) put_tag(sv, (uint8_t)(0xA0 | length));
    else put_tagged(sv, 0xDB, (uint32_t)length);
    put(sv, text, length);
}

static void put_number(sv_controller *sv, const char *key, uint32_t number)
{
    put_text(sv, key);
    put_tagged(sv, 0xCE, number);
}

static void put_true(sv_controller *sv, const char *key)
{
    put_text(sv, key);
    put_tag(sv, 0xC3);
}

static void begin_request(sv_controller *sv, const char *op, uint32_t id, uint8_t other_fields)
{
    put_tag(sv, (uint8_t)(0x82 + other_fields));
    put_text(sv, "op");
    put_text(sv, op);
    put_number(sv, "id", id);
}

/* ---- Requests ---- */

static uint32_t next_id(sv_controller *sv) { return ++sv->last_request ? sv->last_request : ++sv->last_request; }

static void emit(sv_controller *sv, sv_event *event, sv_event_type type)
{
    if (type >= SV_RESULT) sv->listen_id = 0; /* first, so that on_event may listen again */
    event->type = type;
    sv->config.on_event(sv->config.context, event);
}

static void emit_plain(sv_controller *sv, sv_event_type type)
{
    sv_event event;
    memset(&event, 0, sizeof event);
    emit(sv, &event, type);
}

/* Ends the open listen here, and has the next tick send the board a cancel. */
static void give_up_listen(sv_controller *sv, sv_event_type ending)
{
    if (!sv->listen_id) return;
    sv->cancel_id = sv->listen_id;
    emit_plain(sv, ending);
}

static void handle_message(sv_controller *sv)
{
    reader in = {sv->reply, sv->reply + sv->reply_length, false};
    sv_text op = {NULL, 0};
    uint32_t id = 0, protocol = 0;
    sv_event event;
    memset(&event, 0, sizeof event);

    value map = read_value(&in);
    for (uint32_t i = 0; map.type == MAP && i < map.number && !in.failed; i++) {
        sv_text key = read_value(&in).text;
        value v = read_value(&in);
        if (sv_text_is(key, "candidates") && v.type == ARRAY) {
            for (uint32_t j = 0; j < v.number && !in.failed; j++) {
                sv_candidate candidate = read_candidate(&in);
                if (event.candidate_count < SV_MAX_CANDIDATES) event.candidates[event.candidate_count++] = candidate;
            }
            continue;
        }
        if (sv_text_is(key, "op")) op = v.text;
        if (sv_text_is(key, "id") && v.type == NUMBER) id = v.number;
        if (sv_text_is(key, "protocol")) protocol = v.number;
        if (sv_text_is(key, "vocabulary")) event.vocabulary = v.text;
        if (sv_text_is(key, "reason") || sv_text_is(key, "error") || sv_text_is(key, "fault")) event.reason = v.text;
        if (sv_text_is(key, "detail")) event.detail = v.text;
        if (sv_text_is(key, "text")) event.text = v.text;
        if (sv_text_is(key, "sentences")) event.sentences = v.number != 0;
        if (sv_text_is(key, "barge_in")) event.barge_in = v.number != 0;
        if (sv_text_is(key, "active")) event.active = v.number != 0;
        if (sv_text_is(key, "status") && sv_text_is(v.text, "accepted")) event.status = SV_ACCEPTED;
        if (sv_text_is(key, "status") && sv_text_is(v.text, "confirm")) event.status = SV_CONFIRM;
        skip_inside(&in, v);
    }
    if (in.failed) return;
    if (!event.candidate_count) event.status = SV_REJECTED;

    if (sv_text_is(op, "hello") && protocol == SV_PROTOCOL) {
        sv->ready = true;
        sv->sentences = event.sentences;
        sv->barge_in = event.barge_in;
        emit(sv, &event, SV_READY);
    } else if (sv_text_is(op, "fault")) {
        emit(sv, &event, SV_FAULT);
    } else if (id && id == sv->listen_id) {
        if (sv_text_is(op, "listening")) emit(sv, &event, SV_LISTENING);
        if (sv_text_is(op, "speech")) emit(sv, &event, SV_SPEECH);
        if (sv_text_is(op, "partial") && sv->partials) emit(sv, &event, SV_PARTIAL);
        if (sv_text_is(op, "result")) emit(sv, &event, SV_RESULT);
        if (sv_text_is(op, "cancelled")) emit(sv, &event, SV_CANCELLED);
        if (sv_text_is(op, "timeout")) emit(sv, &event, SV_TIMED_OUT);
        if (sv_text_is(op, "error")) emit(sv, &event, SV_REFUSED);
    }
}

static sv_start start_listen(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms, const char *const *codes,
                             size_t count, bool again, bool sentence)
{
    bool barge_in = guard_ms == SV_BARGE_IN;
    if (barge_in) guard_ms = 0;
    if (!sv->ready) return SV_NOT_READY;
    if (barge_in && !sv->barge_in) return SV_NO_BARGE_IN; /* an older board would recognise the prompt */
    if (sentence && !sv->sentences) return SV_NAMES_ONLY;
    if (sv->listen_id || sv->request_length) return SV_BUSY;
    uint32_t id = next_id(sv);
    begin_request(sv, "listen", id, (uint8_t)(2 + (codes || again) + sentence + barge_in));
    put_number(sv, "timeout_ms", timeout_ms);
    put_number(sv, "guard_ms", guard_ms);
    if (sentence) put_true(sv, "sentence");
    if (barge_in) put_true(sv, "barge_in");
    if (again) {
        put_true(sv, "same_codes");
    } else if (codes) {
        put_text(sv, "codes");
        put_tagged(sv, 0xDD, (uint32_t)count);
        for (size_t i = 0; i < count; i++) put_text(sv, codes[i]);
    }
    if (sv->request_length > SV_MAX_REQUEST) {
        sv->request_length = 0;
        return SV_TOO_LONG;
    }
    sv->listen_id = id;
    sv->listen_until = sv->now + 2 * line_ms(sv, sv->request_length) + guard_ms + timeout_ms + SPEECH_AND_GRACE_MS;
    sv->cancel_id = 0; /* a new listen cancels the last one */
    return SV_STARTED;
}

sv_start sv_listen(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms, const char *const *codes, size_t count)
{
    return start_listen(sv, timeout_ms, guard_ms, codes, count, false, false);
}

sv_start sv_listen_again(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms)
{
    return start_listen(sv, timeout_ms, guard_ms, NULL, 0, true, false);
}

sv_start sv_listen_sentence(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms, const char *const *codes,
                            size_t count)
{
    return start_listen(sv, timeout_ms, guard_ms, codes, count, false, true);
}

void sv_cancel(sv_controller *sv) { give_up_listen(sv, SV_CANCELLED); }

/* ---- The link ---- */

static void drop_session(sv_controller *sv)
{
    bool was_up = sv->up;
    sv->own_id = sv->own_id * 2654435761u + 1; /* visits every number before it repeats one */
    sv->board_id = sv->cancel_id = 0;
    sv->up = sv->ready = sv->in_flight = sv->hello_due = sv->reply_too_long = false;
    sv->sending = sv->expected = 0;
    sv->reply_length = sv->request_length = sv->request_sent = 0;
    sv->idle_at = sv->now;
    if (sv->listen_id) emit_plain(sv, SV_LINK_RESET);
    if (was_up) emit_plain(sv, SV_LINK_DOWN);
}

static size_t part_length(const sv_controller *sv)
{
    size_t left = sv->request_length - sv->request_sent;
    return left < SV_MAX_PAYLOAD ? left : SV_MAX_PAYLOAD;
}

static void handle_part(sv_controller *sv, const uint8_t *payload, size_t length, bool last)
{
    sv->expected++;
    if (length > SV_MAX_REPLY - sv->reply_length) sv->reply_too_long = true;
    if (!sv->reply_too_long) {
        memcpy(sv->reply + sv->reply_length, payload, length);
        sv->reply_length += length;
    }
    if (!last) return;
    if (!sv->reply_too_long) handle_message(sv);
    sv->reply_length = 0;
    sv->reply_too_long = false;
}

static void handle_frame(sv_controller *sv, const uint8_t *frame, size_t length)
{
    uint8_t kind = frame[0], sequence = frame[9];
    if (big_endian(frame + 1, 4) != sv->own_id) return;
    if (kind == ACCEPT && !sv->up) {
        sv->board_id = big_endian(frame + 5, 4);
        sv->up = sv->hello_due = true;
    }
    if (!sv->up || big_endian(frame + 5, 4) != sv->board_id) return;
    sv->last_heard = sv->now;
    if (kind == RESET) drop_session(sv);
    if (kind == ACK && sv->in_flight && sequence == (uint8_t)(sv->sending + 1)) {
        sv->sending = sequence;
        sv->in_flight = false;
        sv->request_sent += part_length(sv);
        if (sv->request_sent == sv->request_length) sv->request_length = sv->request_sent = 0;
    }
    if (kind == MORE || kind == LAST) {
        sv->idle_at = sv->now; /* acknowledge at once, a repeat too */
        if (sequence == sv->expected) handle_part(sv, frame + HEADER, length - HEADER, kind == LAST);
    }
}

static void check_time(sv_controller *sv, uint32_t now_ms)
{
    sv->now = now_ms;
    if (sv->up && reached(now_ms, sv->last_heard + SILENCE_MS)) drop_session(sv);
    if (sv->listen_id && reached(now_ms, sv->listen_until)) give_up_listen(sv, SV_TIMED_OUT);
}

void sv_init(sv_controller *sv, const sv_config *config, uint32_t now_ms)
{
    memset(sv, 0, sizeof *sv);
    sv->config = *config;
    sv->own_id = config->seed;
    sv->now = now_ms;
    drop_session(sv);
}

void sv_want_partials(sv_controller *sv, bool wanted) { sv->partials = wanted; }

void sv_receive(sv_controller *sv, const uint8_t *bytes, size_t length, uint32_t now_ms)
{
    check_time(sv, now_ms);
    for (size_t i = 0; i < length; i++) {
        if (bytes[i]) {
            if (sv->frame_length < sizeof sv->frame) sv->frame[sv->frame_length++] = bytes[i];
            continue;
        }
        size_t decoded = sv->frame_length < sizeof sv->frame ? decode_frame(sv->frame, sv->frame_length) : 0;
        sv->frame_length = 0;
        if (decoded) handle_frame(sv, sv->frame, decoded);
    }
    sv_tick(sv, now_ms);
}

void sv_tick(sv_controller *sv, uint32_t now_ms)
{
    check_time(sv, now_ms);
    if (reached(now_ms, sv->idle_at)) {
        write_frame(sv, sv->up ? ACK : CONNECT, sv->expected, NULL, 0);
        sv->idle_at = now_ms + (sv->up ? HEARTBEAT_MS : CONNECT_MS);
    }
    if (!sv->request_length && sv->hello_due) {
        begin_request(sv, "hello", next_id(sv), 0);
        sv->hello_due = false;
    } else if (!sv->request_length && sv->cancel_id) {
        begin_request(sv, "cancel", sv->cancel_id, 0);
        sv->cancel_id = 0;
    }
    if (sv->request_length && (!sv->in_flight || reached(now_ms, sv->repeat_at))) {
        size_t length = part_length(sv);
        bool last = sv->request_sent + length == sv->request_length;
        write_frame(sv, last ? LAST : MORE, sv->sending, sv->request + sv->request_sent, length);
        sv->in_flight = true;
        /* The acknowledgement may have to wait behind the board's longest frame. */
        sv->repeat_at = now_ms + TURNAROUND_MS + line_ms(sv, length + 3 * ACK_BYTES + sizeof sv->frame);
    }
}
