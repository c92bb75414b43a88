/* The dsssched client for fuzzers written in C. Compile dsssched.c, which needs
 * only libc on Linux. docs/reference/c-client.md is the manual.
 *
 * No call fails, and only dss_settle waits more than 50 ms for the daemon. While
 * there is no daemon the client remembers what it is told, and catches up when
 * one appears. A client belongs to one thread of one process. */
#ifndef DSSSCHED_H
#define DSSSCHED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct dss_client;

/* Returns a client for the daemon at DSSSCHED_SOCKET, or NULL if that variable
 * is unset or memory is short. target is the path of the fuzzed executable; its
 * digest names the campaign. name tells this fuzzer from others in `status`. */
struct dss_client *dss_open(const char *target, const char *name);

/* Like dss_open, for a fuzzer with an output folder, which must exist. Fuzzers
 * that name the same one are offered each other's finds whatever their builds. */
struct dss_client *dss_open_in(const char *target, const char *name, const char *output);

/* Sends what can be sent at once, and frees the client. NULL is allowed. */
void dss_close(struct dss_client *client);

/* Counts an execution and keeps the connection going. Call it before each one,
 * in the dry run too: all but one call in 20 ms only read the coarse clock. */
void dss_poll(struct dss_client *client);

struct dss_entry {
  uint32_t number;    /* the fuzzer's own; count from 0 */
  const char *path;   /* the queue file, read again whenever the entry is resent */
  const uint8_t *map; /* a byte for each edge: 0, or 1 << its class in docs/internals/protocol.md */
  size_t map_size;
  uint32_t micros; /* run time of one execution, or 0 */
  bool resumed;    /* taken over from an earlier run's queue */
};

/* Makes an entry eligible for picks. An entry that is past a limit of the
 * protocol, or whose file cannot be read, is left out with a warning. */
void dss_publish(struct dss_client *client, const struct dss_entry *entry);

/* Like dss_publish, for an entry that was mutated from the entry `parent`. */
void dss_publish_find(struct dss_client *client, const struct dss_entry *entry, uint32_t parent);

/* Like dss_publish, for an entry that another fuzzer found. */
void dss_publish_import(struct dss_client *client, const struct dss_entry *entry);

/* Waits until the daemon can pick all that was published. Call it once, after the
 * dry run. It gives up when the daemon has made no progress for 2 s, after 30 s
 * in all, and on a signal. */
void dss_settle(struct dss_client *client);

/* Says whether an entry is eligible: published, and not retracted since. */
bool dss_published(const struct dss_client *client, uint32_t number);

/* Sends an entry again if the size of its file has changed, as by trimming. */
void dss_refresh(struct dss_client *client, uint32_t number);

/* Withdraws an entry that the fuzzer will no longer fuzz. */
void dss_retract(struct dss_client *client, uint32_t number);

struct dss_pick {
  uint32_t entry;
  uint64_t micros; /* how long the daemon wants the round to last at most, or 0 */
};

/* Asks which entry to fuzz. On true, fuzz pick->entry; on false, choose one
 * yourself. pick->micros holds either way, and either round ends with dss_done. */
bool dss_next(struct dss_client *client, struct dss_pick *pick);

/* Returns the entries whose coverage is nearest to the pick's, nearest first. The bytes that
 * they lack are good places to edit. There may be none. They hold until the round ends. */
const uint32_t *dss_partners(const struct dss_client *client, size_t *count);

/* Likewise returns the entries to cross the pick with: those that the daemon names, or else the partners. */
const uint32_t *dss_donors(const struct dss_client *client, size_t *count);

/* Begins a round that the fuzzer chooses without asking. It ends with dss_done. */
void dss_choose(struct dss_client *client);

enum dss_outcome {
  DSS_FUZZED,
  DSS_REFUSED,  /* the fuzzer would not fuzz it; its turn is spent */
  DSS_ABANDONED /* the fuzzer is stopping; it keeps its turn */
};

struct dss_round {
  enum dss_outcome outcome;
  uint32_t entry;         /* what was fuzzed */
  uint64_t execs, micros; /* what that cost, not counting other fuzzers' finds */
  uint32_t finds;         /* the entries that it added */
};

/* Ends the round. The daemon learns from these figures which seeds pay. */
void dss_done(struct dss_client *client, const struct dss_round *round);

enum dss_finding {
  DSS_CRASH,         /* counts towards the open round */
  DSS_FOREIGN_CRASH, /* of a seed or of another fuzzer's input */
  DSS_HANG
};

/* Counts a crash or a hang that the fuzzer has saved. */
void dss_saved(struct dss_client *client, enum dss_finding finding);

/* Says how many entries the fuzzer could fuzz, if that may exceed the published ones. */
void dss_queued(struct dss_client *client, uint32_t entries);

/* Returns the number of other fuzzers' finds that wait to be run. */
uint32_t dss_offered(const struct dss_client *client);

/* Returns the next of them, or NULL. Run it, and keep it if it adds coverage.
 * The bytes are the caller's to use until the next dss_take or dss_close. */
uint8_t *dss_take(struct dss_client *client, size_t *size);

/* Tells the user and the daemon that this fuzzer cannot follow picks, and why. */
void dss_observe(struct dss_client *client, const char *reason);

struct dss_counts {
  bool attached;
  uint64_t picks;     /* times that dss_next returned true */
  uint64_t fallbacks; /* times that it got no answer */
};

struct dss_counts dss_count(const struct dss_client *client);

#ifdef __cplusplus
}
#endif

#endif
