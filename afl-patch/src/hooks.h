/* The calls that a patch inserts into afl-fuzz. Without DSSSCHED_SOCKET they do
 * nothing, and draw no random number. */
#ifndef DSSSCHED_HOOKS_H
#define DSSSCHED_HOOKS_H

#include <stdio.h>

struct queue_entry;

/* host is the state of AFL++, or the target's argv in classic AFL. */

/* An entry's calibration has succeeded, and the map holds its classified trace. */
void dss_hook_calibrated(void *host, struct queue_entry *entry);

/* Around fuzz_one: put the pick in the place of AFL's choice; report on it. */
void dss_hook_before_round(void *host);
void dss_hook_after_round(void *host, int skipped);

/* Whether this round's entry is exempt from AFL's lottery. */
int dss_hook_steering(void);

/* Before a mutated input runs: keep in touch, and run other fuzzers' finds. */
void dss_hook_before_run(void);

/* Adds our lines to fuzzer_stats. */
void dss_hook_stats(FILE *stats);

#endif
