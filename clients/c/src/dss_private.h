/* What the client's files share with each other, and with the AFL plug-in and
 * hooks. docs/internals/protocol.md is their contract with the daemon.
 *
 * Every name begins with dss_, because a patched AFL includes these files in its
 * own translation unit. */
#ifndef DSS_PRIVATE_H
#define DSS_PRIVATE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "dsssched.h"

/* A one-file build makes these functions static. */
#ifndef DSS_PRIVATE
#define DSS_PRIVATE __attribute__((visibility("hidden")))
#endif

/* The protocol's version and limits. */
enum {
  DSS_VERSION = 1,
  DSS_MAX_PACKET = 16 << 10,
  DSS_MAX_TEXT = 4096,
  DSS_MAX_INPUT = 16 << 20,
  DSS_MAX_EDGES = 16 << 20,
  DSS_MAX_TRACE = 1 << 20,
  DSS_MAX_ENTRIES = 4 << 20,
  DSS_MAX_PARTNERS = 16,
};

/* All times are in microseconds. */
enum {
  DSS_MS = 1000,
  DSS_SECOND = 1000 * DSS_MS,
  DSS_PATIENCE = 50 * DSS_MS, /* the longest wait for an answer, by default */
};

/* dss_base.c */

struct dss_bytes {
  uint8_t *data;
  size_t size;
};

/* One kind of warning. It is printed at most once a minute. */
struct dss_warning {
  uint64_t quiet_until, held_back;
};

DSS_PRIVATE uint64_t dss_clock(clockid_t clock);
DSS_PRIVATE uint64_t dss_now(void);
DSS_PRIVATE uint64_t dss_smaller(uint64_t a, uint64_t b);
/* Returns a - b, or 0 if b is larger. */
DSS_PRIVATE uint64_t dss_minus(uint64_t a, uint64_t b);
DSS_PRIVATE void dss_store_le32(uint8_t *at, uint32_t value);
DSS_PRIVATE uint32_t dss_load_le32(const uint8_t *at);
DSS_PRIVATE const char *dss_base_name(const char *path);
/* Maps a regular file for reading. Release it with munmap. */
DSS_PRIVATE bool dss_map_file(const char *path, struct dss_bytes *file);
/* Reads a file of at most limit bytes into new memory, after `room` spare bytes
 * that file->size does not count. Returns 0 or an errno. */
DSS_PRIVATE int dss_read_file(const char *path, size_t limit, size_t room, struct dss_bytes *file);
DSS_PRIVATE void dss_warn(struct dss_warning *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* dss_sha256.c */

enum { DSS_DIGEST = 32 };

DSS_PRIVATE void dss_sha256(const uint8_t *data, size_t size, uint8_t digest[DSS_DIGEST]);

/* dss_encode.c */

struct dss_packet {
  size_t size;
  uint8_t bytes[DSS_MAX_PACKET];
};

/* Who the client is. The last two may be NULL. */
struct dss_identity {
  char *build, *target, *name, *group, *output;
};

struct dss_result {
  bool owed;
  uint64_t lease; /* 0 for a round that the daemon did not start */
  struct dss_round round;
  uint64_t crashes;
};

struct dss_tally {
  uint64_t execs, micros, steered, fallbacks, crashes, hangs, imports, cut_short;
};

struct dss_report {
  struct dss_tally tally;
  const char *observing; /* why the client cannot steer, or NULL */
  uint32_t queued;
  bool starting;
};

/* Starts a message. For `ring` and `fetch` this is all there is. */
DSS_PRIVATE void dss_encode(struct dss_packet *packet, const char *op, uint64_t id);
DSS_PRIVATE void dss_encode_hello(struct dss_packet *packet, uint64_t id, const struct dss_identity *identity);
DSS_PRIVATE void dss_encode_next(struct dss_packet *packet, uint64_t id, bool partial, bool explores);
DSS_PRIVATE void dss_encode_done(struct dss_packet *packet, const struct dss_result *result);
DSS_PRIVATE void dss_encode_report(struct dss_packet *packet, const struct dss_report *report);

/* dss_decode.c */

/* Points into the packet, and does not end in a zero byte. */
struct dss_text {
  const char *data;
  size_t size;
};

struct dss_partners {
  size_t count;
  uint32_t entries[DSS_MAX_PARTNERS];
};

struct dss_message {
  struct dss_text op, text;
  uint64_t id, version, entry, micros, count;
  struct dss_partners partners, donors;
  bool explore;
};

DSS_PRIVATE bool dss_text_is(struct dss_text text, const char *word);
DSS_PRIVATE bool dss_decode(const uint8_t *bytes, size_t size, struct dss_message *message);

/* dss_link.c */

struct dss_ring_header {
  char magic[8];
  uint64_t capacity;
  _Alignas(128) uint64_t written;
  _Alignas(128) uint64_t read;
  _Alignas(128) uint64_t offered;
};

struct dss_link {
  int socket;                   /* -1 while there is no connection */
  struct dss_ring_header *ring; /* NULL until the daemon's welcome */
  uint64_t capacity, written;   /* our own copies, since the daemon could change the ring's */
};

enum dss_receipt { DSS_RECEIVED, DSS_NOTHING_YET, DSS_HUNG_UP };

/* Returns 0 or an errno; EPERM means that the daemon is another user's. */
DSS_PRIVATE int dss_link_connect(struct dss_link *link, const char *path);
DSS_PRIVATE void dss_link_close(struct dss_link *link);
/* Returns false if the packet has to be sent again later. A broken connection
 * is left for dss_link_receive to find, after the daemon's last words. */
DSS_PRIVATE bool dss_link_send(const struct dss_link *link, const struct dss_packet *packet);
/* *fd becomes the descriptor that the packet carries, or -1. A packet that is
 * too long comes back empty, and so malformed. */
DSS_PRIVATE enum dss_receipt dss_link_receive(const struct dss_link *link, struct dss_packet *packet, int *fd);
/* Maps a file from the daemon, if it is sealed: one that could shrink would
 * kill the fuzzer with SIGBUS. */
DSS_PRIVATE bool dss_map_sealed(int fd, int sharing, struct dss_bytes *file);
DSS_PRIVATE bool dss_link_map_ring(struct dss_link *link, int fd);
/* Writes as much as fits, and returns how much; -1 if the daemon's cursor is
 * impossible. */
DSS_PRIVATE ssize_t dss_link_write(struct dss_link *link, const uint8_t *bytes, size_t size);

/* dss_trace.c */

struct dss_map {
  const uint8_t *bytes;
  size_t first, size; /* the bytes before `first` are not edges */
  bool raw;           /* they are hit counts, and not a bit for the class */
};

/* Returns the class, from 0 to 7, of one of the map's bytes that is not zero. */
DSS_PRIVATE unsigned dss_class_in(struct dss_map map, uint8_t byte);

/* A trace as the gaps between its words, seven bits to a byte. Its memory serves
 * one scan after another. */
struct dss_trace {
  uint8_t *packed;
  size_t size, capacity;
  uint32_t words;
  const char *problem; /* why it cannot be sent, or NULL */
};

DSS_PRIVATE void dss_scan_map(struct dss_trace *trace, struct dss_map map);
DSS_PRIVATE void dss_unpack_trace(const uint8_t *packed, uint32_t words, uint8_t *out);

/* dss_entries.c */

/* All of an entry but its trace and its bytes. */
struct dss_facts {
  uint32_t number, micros;
  uint32_t parent; /* 1 + the entry from which it was mutated, or 0 */
  const char *path;
  bool resumed, imported;
  bool steady; /* every calibration run had the same trace */
};

/* One allocation: this, the path, and the packed trace. */
struct dss_seed {
  uint8_t origin[DSS_DIGEST];
  uint32_t size, micros, words, parent;
  bool resumed, imported, steady, has_origin, trimmed;
  char path[];
};

struct dss_slot {
  struct dss_seed *seed; /* NULL if never published, or retracted */
  struct dss_bytes copy; /* of its file, or no bytes */
  bool unsent;           /* the daemon has yet to learn the present condition */
};

struct dss_entries {
  struct dss_slot *slots;
  uint32_t capacity, published;
  uint32_t unsent, first_unsent; /* no slot before first_unsent is unsent */
  size_t copied;                 /* bytes in all copies */
  struct dss_warning left_out;
};

DSS_PRIVATE struct dss_seed *dss_seed_of(const struct dss_entries *entries, uint64_t number);
/* Does not read the entry's file. An entry that cannot be scheduled is named in a warning. */
DSS_PRIVATE void dss_remember(struct dss_entries *entries, const struct dss_facts *facts, const struct dss_trace *trace);
/* Digests the entry's file, once. Call it before the file can be trimmed. */
DSS_PRIVATE void dss_fix_origin(struct dss_entries *entries, uint32_t number);
/* Returns an entry's input, which the caller frees, or no bytes. It is read from memory if possible. */
DSS_PRIVATE struct dss_bytes dss_copy_input(struct dss_entries *entries, uint32_t number);
/* Returns a copy for the caller to free, or no bytes if memory is short. */
DSS_PRIVATE struct dss_bytes dss_duplicate(struct dss_bytes bytes);
DSS_PRIVATE void dss_forget(struct dss_entries *entries, uint32_t number);
DSS_PRIVATE void dss_mark_unsent(struct dss_entries *entries, uint32_t number);
DSS_PRIVATE void dss_mark_all_unsent(struct dss_entries *entries);
/* Makes the record of the first unsent entry. Returns false if there is none,
 * or none can be made just now. */
DSS_PRIVATE bool dss_next_record(struct dss_entries *entries, struct dss_bytes *record);
DSS_PRIVATE void dss_free_entries(struct dss_entries *entries);

/* dss_offers.c */

enum { DSS_MAX_BATCHES = 64 };

struct dss_batch {
  struct dss_bytes file;
  size_t next; /* the offset of the next input's length */
};

struct dss_offers {
  uint32_t inputs;
  unsigned first, count;
  size_t bytes;
  struct dss_batch batches[DSS_MAX_BATCHES]; /* a circular queue */
};

DSS_PRIVATE bool dss_offers_have_room(const struct dss_offers *offers);
/* The caller has checked for room. */
DSS_PRIVATE bool dss_add_batch(struct dss_offers *offers, int fd, uint64_t count);
DSS_PRIVATE void dss_drop_batch(struct dss_offers *offers);
DSS_PRIVATE uint8_t *dss_take_offer(struct dss_offers *offers, size_t *size);

/* dss_session.c */

/* The round that is under way. */
struct dss_lease {
  bool open;
  uint64_t id; /* of the `next` that was answered, or 0 */
  bool picked; /* otherwise the fuzzer chooses */
  struct dss_pick pick;
  struct dss_partners partners, donors;
  bool explore; /* the round is the explorer's */
  uint64_t crashes;
};

/* What ends with the connection. A request's field holds its id until it is
 * answered, and 0 otherwise. */
struct dss_session {
  uint64_t last_id, hello, next, fetch, settle;
  bool waiting; /* dss_next still wants the answer to `next` */
  bool just_heard_error;
  struct dss_lease lease;
  /* No `next` is sent while either is owed, so no lease is left open. */
  struct dss_result result;
  struct dss_result declined; /* a pick that came late, or that the client does not hold */
  bool owes_doorbell, owes_fetch;
  uint64_t doorbell_at, report_at;
  uint64_t offered_seen;
  struct dss_bytes record; /* the one being written */
  size_t record_sent;
};

struct dss_client {
  /* The fields up to `offers` are used at each execution. */
  uint64_t poll_at; /* by the coarse clock */
  struct dss_tally unreported;
  uint32_t queued;
  struct dss_offers offers;

  uint64_t patience, connect_at;
  uint64_t charged_until; /* 0 until the fuzzer begins its first round */
  struct dss_link link;
  struct dss_session session;
  struct dss_entries entries;
  struct dss_trace trace;
  struct dss_identity identity;
  char *socket_path, *observing;
  pid_t owner;
  uint64_t picks, fallbacks;
  bool explores; /* the fuzzer has an explorer */
  bool outage_told;
  struct dss_warning outage, recovery, daemon_error;
  struct dss_packet in, out;
};

DSS_PRIVATE void dss_connect(struct dss_client *client);
/* Sends client->out. */
DSS_PRIVATE bool dss_send(struct dss_client *client);
DSS_PRIVATE bool dss_has_backlog(const struct dss_client *client);
/* Sends what is owed, as far as the ring and the socket have room. */
DSS_PRIVATE void dss_flush(struct dss_client *client);
/* Connects if it is time to, receives, and flushes. */
DSS_PRIVATE void dss_pump(struct dss_client *client);
/* Waits for packets, for less than a second. Returns false on a signal. */
DSS_PRIVATE bool dss_listen(struct dss_client *client, uint64_t micros);
/* Waits until *request is answered, the connection ends, or patience does. */
DSS_PRIVATE void dss_await(struct dss_client *client, const uint64_t *request);
/* Adds the time since the last call to the report. Call it before a pick's round
 * begins or ends. */
DSS_PRIVATE void dss_charge_time(struct dss_client *client);

#endif
