/* The calls that a patch inserts into afl-fuzz. Without DSSSCHED_SOCKET they do
 * nothing, and they never draw on AFL's random numbers. */
#ifndef DSSSCHED_HOOKS_H
#define DSSSCHED_HOOKS_H

#include <stdio.h>

struct queue_entry;

/* host is the state of AFL++, or the target's argv in classic AFL. */

/* An entry's calibration has succeeded, and the map holds its classified trace.
 * `varied` says that the runs had different ones. */
void dss_hook_calibrated(void *host, struct queue_entry *entry, int varied);

/* Around fuzz_one: put the pick in the place of AFL's choice; report on it. */
void dss_hook_before_round(void *host);
void dss_hook_after_round(void *host, int skipped);

/* Whether this round's entry is exempt from AFL's lottery. */
int dss_hook_steering(void);

/* Whether trimming has used its time. */
int dss_hook_ends_trimming(void);

/* Before a mutated input runs: run other fuzzers' finds and our own stage. Returns
 * whether to leave the input out. */
int dss_hook_skips(unsigned char *input, unsigned size);

/* Before any execution. */
void dss_hook_execution(void);

/* Adds our lines to fuzzer_stats. */
void dss_hook_stats(FILE *stats);

#endif
