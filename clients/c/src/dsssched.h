/* The dsssched client for fuzzers written in C. Compile dsssched.c, which needs
 * only libc on Linux. docs/c-client.md is the manual.
 *
 * No call fails, and none waits more than 50 ms for the daemon. While there is
 * no daemon the client remembers what it is told, and catches up when one
 * appears. A client belongs to one thread of one process. */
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

/* Sends what can be sent at once, and frees the client. NULL is allowed. */
void dss_close(struct dss_client *client);

/* Keeps the connection going. Call it before every execution: all but one call
 * in 20 ms at most read the clock. */
void dss_poll(struct dss_client *client);

struct dss_entry {
  uint32_t number;    /* the fuzzer's own; count from 0 */
  const char *path;   /* the queue file, read again whenever the entry is resent */
  const uint8_t *map; /* AFL's classified map: each byte is 0 or a power of two */
  size_t map_size;
  uint32_t micros; /* run time of one execution, or 0 */
  bool resumed;    /* taken over from an earlier run's queue */
};

/* Makes an entry eligible for picks. An entry that is past a limit of the
 * protocol, or whose file cannot be read, is left out with a warning. */
void dss_publish(struct dss_client *client, const struct dss_entry *entry);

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
