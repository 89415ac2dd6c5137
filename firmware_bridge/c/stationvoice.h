/* The controller's end of the stationvoice link (docs/protocol.md). C99, no heap, no clock, no I/O of its own.
 *
 * Give it the bytes that arrive (sv_receive), and call sv_tick at least every 20 ms. Call everything from one
 * thread, and not from an interrupt. From on_event you may call any sv_listen, and sv_cancel.
 */
#ifndef STATIONVOICE_H
#define STATIONVOICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SV_PROTOCOL 1
#define SV_BARGE_IN UINT32_MAX /* as the guard_ms of any listen: the prompt is still playing */
#define SV_MAX_PAYLOAD 512
#define SV_MAX_REPLY 2048
#ifndef SV_MAX_REQUEST
#define SV_MAX_REQUEST 4096 /* each code of a listen takes its length plus one byte */
#endif
#ifndef SV_MAX_CANDIDATES
#define SV_MAX_CANDIDATES 16 /* in a whole request, every slot comes before any second choice */
#endif

/* UTF-8 without a terminating zero. It is valid until on_event returns. */
typedef struct {
    const char *text;
    size_t length;
} sv_text;

/* In a whole request, kind is the slot, and code is a station's code or else the slot's value. */
typedef struct {
    sv_text kind, code, name;
    uint16_t confidence; /* thousandths */
} sv_candidate;

typedef enum { SV_REJECTED, SV_CONFIRM, SV_ACCEPTED } sv_status;

/* These numbers never change, and type >= SV_RESULT always means that the listen has ended. */
typedef enum {
    SV_PARTIAL = -1, /* only after sv_want_partials. Show its text, and never act on it */
    SV_READY,        /* the board said hello: after connecting, and whenever its vocabulary changes */
    SV_LINK_DOWN,    /* offer touch until the next SV_READY */
    SV_FAULT,
    SV_LISTENING,
    SV_SPEECH,
    /* Each listen that was started ends with exactly one of these: */
    SV_RESULT,
    SV_CANCELLED,
    SV_TIMED_OUT,
    SV_LINK_RESET,
    SV_REFUSED
} sv_event_type;

typedef struct {
    sv_event_type type;
    sv_text vocabulary; /* SV_READY: its hash */
    sv_text reason;     /* SV_RESULT: why rejected, such as "too_early". SV_REFUSED: the error. SV_FAULT: which */
    sv_text detail;     /* SV_REFUSED */
    bool active;        /* SV_FAULT: true if it began, false if it ended */
    sv_status status;   /* SV_RESULT, as are the rest */
    size_t candidate_count;
    sv_candidate candidates[SV_MAX_CANDIDATES];
    sv_text text;   /* SV_RESULT: a whole request, as it was heard. SV_PARTIAL: the text so far; empty withdraws it */
    bool sentences; /* SV_READY: the board takes whole requests */
    bool barge_in;  /* SV_READY: the board cancels its prompts' echo, and so takes SV_BARGE_IN */
} sv_event;

typedef struct {
    void (*write)(void *context, const uint8_t *bytes, size_t length); /* may drop bytes: they are sent again */
    void (*on_event)(void *context, const sv_event *event);
    void *context;
    uint32_t baud;
    uint32_t seed; /* different at each boot: a random number, or a boot counter */
} sv_config;

/* Allocate one statically. Its fields are private. */
typedef struct {
    sv_config config;
    uint32_t now, last_heard, idle_at, repeat_at, listen_until;
    uint32_t own_id, board_id, last_request, listen_id, cancel_id;
    bool up, ready, sentences, barge_in, partials, in_flight, hello_due, reply_too_long;
    uint8_t sending, expected;
    size_t frame_length, reply_length, request_length, request_sent;
    uint8_t frame[SV_MAX_PAYLOAD + 20], reply[SV_MAX_REPLY], request[SV_MAX_REQUEST];
} sv_controller;

typedef enum {
    SV_STARTED,
    SV_NOT_READY,  /* wait for SV_READY */
    SV_BUSY,       /* a listen is under way, or the last message is still being sent: try again at the next tick */
    SV_TOO_LONG,   /* the codes do not fit SV_MAX_REQUEST */
    SV_NAMES_ONLY, /* from sv_listen_sentence: this board takes no whole requests */
    SV_NO_BARGE_IN /* this board does not take SV_BARGE_IN: listen after the prompt instead */
} sv_start;

/* Call once, before anything else. The configuration is copied. now_ms is any clock in milliseconds. */
void sv_init(sv_controller *sv, const sv_config *config, uint32_t now_ms);
/* Whether on_event gets SV_PARTIAL. After sv_init it does not, so firmware that predates the event never sees one. */
void sv_want_partials(sv_controller *sv, bool wanted);
/* Pass in the bytes that have arrived, in chunks of any size. This may call write and on_event. */
void sv_receive(sv_controller *sv, const uint8_t *bytes, size_t length, uint32_t now_ms);
/* Sends requests, repeats and heartbeats, and checks the time-outs. The clock may wrap around. */
void sv_tick(sv_controller *sv, uint32_t now_ms);

/* Starts a listen for one name: ignore guard_ms of audio, and then wait up to timeout_ms for speech to start. Only the
 * count codes may be the result, or with codes NULL any name of the vocabulary.
 * With SV_BARGE_IN as guard_ms, here and below, no audio is ignored: timeout_ms must cover the rest of the prompt. */
sv_start sv_listen(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms, const char *const *codes, size_t count);
/* Like sv_listen, with the last codes that were sent since the link came up. They are not sent again. */
sv_start sv_listen_again(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms);
/* Listens for a whole request, such as an origin, a destination and a date. Codes limit its stations and commands. */
sv_start sv_listen_sentence(sv_controller *sv, uint32_t timeout_ms, uint32_t guard_ms, const char *const *codes,
                            size_t count);
/* Ends the listen, if there is one, with SV_CANCELLED before it returns. */
void sv_cancel(sv_controller *sv);

/* The best candidate for a slot of a whole request, such as "destination"; NULL if it was not said. */
const sv_candidate *sv_slot(const sv_event *event, const char *slot);
/* Whether text equals the zero-terminated string. */
bool sv_text_is(sv_text text, const char *string);

#endif
