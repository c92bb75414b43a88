/* The plug-in is a custom mutator that publishes traces, points AFL++ at the
 * scheduler's picks, and carries out the core's verdicts. afl-fuzz exports nothing,
 * so the plug-in finds the few private fields that it uses by how they behave.
 * docs/internals/afl.md explains the whole. */
#ifndef DSS_PLUGIN_H
#define DSS_PLUGIN_H

#include "../core/core.h"

#include <linux/limits.h>

#define EXPORTED __attribute__((visibility("default")))

/* The start of a queue entry. Where its flags lie is learned: see struct entry_flags. */
struct afl_entry {
  const char *path;
  uint32_t size, id;
};

/* Three runs of neighbouring fields in the state that afl_custom_init receives. */
struct afl_queue {
  struct afl_entry *first, *current, *newest, **entries;
};

struct afl_counters {
  uint32_t queued, variable, at_start, discovered, imported, others[2];
  uint32_t unfuzzed, pending_favourites, skipped, depth, max_depth, more[2];
  uint32_t current, havoc_divisor;
};

struct afl_stage {
  const char *name, *short_name, *peer;
  char name_buffer[64];
  uint32_t step, steps;
  int32_t splice_partner;
};

/* AFL's dictionary, shortest token first. */
struct afl_dictionary {
  const struct afl_token {
    uint8_t *data;
    uint32_t size, uses;
  } *tokens;
  uint32_t count;
};

struct layout {
  struct afl_queue *queue;
  struct afl_counters *counters;
  struct afl_stage *stage;
  uint8_t *skip_request;                   /* NULL if it was not found */
  const struct afl_dictionary *dictionary; /* likewise, or if it is empty */
};

/* Offsets in a queue entry, or 0 while they are unknown. */
struct entry_flags {
  size_t calibrations; /* begun since the last one that succeeded */
  size_t disabled;
  bool neighbours_doubted; /* the flags beside `calibrations` did not behave as expected */
  uint8_t *before_dry_run; /* a copy of the start of each entry */
};

struct process {
  char target[PATH_MAX];
  char cmplog[PATH_MAX]; /* as given with -c */
  char folder[PATH_MAX]; /* <output>/<name> */
  char output[PATH_MAX];
  bool sequential; /* -Z or -M: AFL walks its queue in order */
  bool resumed;
  bool keeps_originals; /* AFL saves an input as it was before post-processing */
  bool keeps_only_crashes; /* -C */
  uint8_t *segment;     /* the coverage map */
  size_t segment_size, map_size, first_edge;
};

/* What the user's own mutators do. */
struct others {
  unsigned fuzzing;
  bool post_process, trim;
};

struct watch {
  const struct afl_entry *entry; /* the one being calibrated, or NULL */
  bool imported, traced;
  unsigned runs;
  uint32_t variable; /* AFL's count of entries whose traces vary, before this one */
  uint64_t second_run_at;
  uint32_t micros;
  struct dss_trace trace;

  bool has_raw_counts;   /* AFL calls afl_custom_post_run */
  bool *seen;            /* for each entry of the dry run */
  uint32_t cursor;       /* the one last seen there */
  uint32_t at_start;     /* entries before this one belong to the dry run */
  uint32_t known;        /* no entry from this one on has been watched */
  uint32_t successes;    /* of calibrations */
  uint64_t first_run_at; /* of the process */

  /* These serve while the plug-in only observes. */
  uint32_t announced;   /* entries so far */
  uint32_t next_number; /* for a find */
  char *awaited;        /* the find whose next run is its trace */
};

struct steering {
  uint32_t hidden_favourites;
  /* These are for -Z and -M, where AFL walks its queue in order. */
  bool parked;      /* AFL's cursor is one short of the entry */
  bool interrupted; /* a pick has taken the walk away from `resume_at` */
  uint32_t resume_at;
};

struct culling {
  bool flag_confirmed;
  bool asked, allowed; /* AFL has set the flag since it last culled, and it is set now */
  uint64_t due;
};

struct imports {
  struct dss_bytes offer;  /* the one being run */
  uint32_t depth, queued; /* AFL's own, from before it */
};

struct trimming {
  uint8_t *input, *candidate;
  size_t size, block, at;
};

struct buffers {
  void **pair;      /* AFL's working buffer and its scratch buffer, once they were seen swapped */
  void *working;    /* as of the last post-processing, or NULL if they may be swapped */
  void **state;     /* a copy of AFL's state, during a run that shows whether it swaps */
  size_t size;
  bool probed_calibration, probed_stage;
};

struct plugin {
  struct dss_core core;
  void *state;
  unsigned seed;
  bool started;
  bool steers; /* the layout is recognised, and has held so far */
  bool in_own_stage;
  struct dss_bytes supplied; /* from when our stage returns a copy of it until that is run */
  bool requested_skip;
  struct layout afl;
  struct entry_flags flags;
  struct process process;
  struct others others;
  struct watch watch;
  struct steering steering;
  struct culling culling;
  struct imports imports;
  struct trimming trimming;
  struct buffers buffers;
  uint8_t *output; /* DSS_MAX_INPUT bytes, for AFL pads an input shorter than -g by reading on */
};

/* callbacks.c */

EXPORTED int32_t afl_custom_init_trim(void *listing, uint8_t *bytes, size_t size);
EXPORTED size_t afl_custom_trim(void *listing, uint8_t **out);
EXPORTED int32_t afl_custom_post_trim(void *listing, uint8_t same_trace);

/* memory.c: reads memory through a pipe, so that a wild pointer gives an error and no fault. */

struct probe {
  int ends[2];
};

enum { WHOLE_STATE = 4 << 20 }; /* AFL++ 5 has a third of this */

DSS_PRIVATE bool open_probe(struct probe *probe);
DSS_PRIVATE void close_probe(const struct probe *probe);
/* Copies at most a page. */
DSS_PRIVATE bool peek(const struct probe *probe, const void *from, void *to, size_t size);
/* Whether a word could point to one of AFL's allocations. */
DSS_PRIVATE bool looks_like_pointer(const void *word);
/* Returns `most` new bytes, or NULL. *size of them could be copied, and the rest are 0. */
DSS_PRIVATE void *copy_readable(const void *from, size_t most, size_t *size);

/* layout.c */

/* Call this when the first entry is announced, with the very pointer. */
DSS_PRIVATE bool recognise_layout(struct layout *afl, void *state, const char *first_path);
/* Call this after the dry run. */
DSS_PRIVATE void find_dictionary(struct layout *afl);
DSS_PRIVATE bool layout_agrees_with_candidate(const struct layout *afl, const char *path);
/* Returns the flag that AFL_CUSTOM_MUTATOR_ONLY has set, or NULL. */
DSS_PRIVATE uint8_t *find_mutator_only_flag(const struct layout *afl, const void *state);

/* entries.c */

DSS_PRIVATE bool remember_entries(struct plugin *plugin);
/* Call this at the first calibration. */
DSS_PRIVATE bool learn_calibration_flag(struct plugin *plugin);
/* Call this after the dry run. */
DSS_PRIVATE void learn_disabled_flag(struct plugin *plugin);
/* Call this after a round that AFL has fuzzed. */
DSS_PRIVATE void check_neighbouring_flags(struct plugin *plugin, uint32_t fuzzed);
DSS_PRIVATE unsigned calibrations_of(const struct plugin *plugin, const struct afl_entry *entry);
DSS_PRIVATE bool may_be_variable(const struct plugin *plugin, const struct afl_entry *entry);
DSS_PRIVATE bool is_disabled(const struct plugin *plugin, uint32_t id);
DSS_PRIVATE const struct dss_host *plugin_host(void);

/* process.c */

/* A patched afl-fuzz has a client of its own. */
DSS_PRIVATE bool fuzzer_is_patched(void);
/* Call this while getopt's optind still counts afl-fuzz's own arguments. */
DSS_PRIVATE void read_command_line(struct process *process);
/* entry_path is <output>/<name>/queue/<file>. Call this before the dry run. */
DSS_PRIVATE void read_output_folder(struct process *process, const char *entry_path);
/* Call this only once the target runs: until then AFL may replace the map. */
DSS_PRIVATE bool attach_map(struct process *process, const void *state);
/* Call this after the dry run. */
DSS_PRIVATE void confirm_map_size(struct process *process);
DSS_PRIVATE void detach_map(const struct process *process);

/* mutators.c */

DSS_PRIVATE struct others inspect_other_mutators(void);
/* Makes AFL trim as it does without the plug-in. */
DSS_PRIVATE void withdraw_trimmer(const void *state);

/* traces.c */

/* Call this before each execution. Returns NULL, or why no trace can be had. */
DSS_PRIVATE const char *watch_execution(struct plugin *plugin, bool was_calibrating);
DSS_PRIVATE void watch_raw_counts(struct plugin *plugin);
DSS_PRIVATE void publish_if_calibrated(struct plugin *plugin);
DSS_PRIVATE void observe_find(struct plugin *plugin, const char *path);

/* steering.c */

/* Call this for each of AFL's candidates. */
DSS_PRIVATE void steer(struct plugin *plugin);
/* Call this once the entry has won AFL's lottery. */
DSS_PRIVATE void finish_redirect(struct plugin *plugin);
DSS_PRIVATE void reveal_favourites(struct plugin *plugin);

/* culling.c */

/* Call this at each step. */
DSS_PRIVATE void pace_culling(struct plugin *plugin);
/* Call this for each of AFL's candidates, before the last attempt is ended. */
DSS_PRIVATE void note_culling(struct plugin *plugin);

/* imports.c */

/* Returns the size of the offer that is now in plugin->output, or 0. */
DSS_PRIVATE size_t begin_import(struct plugin *plugin, size_t max_size);
DSS_PRIVATE void end_import(struct plugin *plugin);

/* trimming.c: each of the first two returns whether there is a candidate to try. */

DSS_PRIVATE bool begin_trimming(struct trimming *trimming, const uint8_t *input, size_t size);
DSS_PRIVATE bool advance_trimming(struct trimming *trimming, bool same_trace);
DSS_PRIVATE size_t make_candidate(struct trimming *trimming);
/* The most runs that trimming an input takes. */
DSS_PRIVATE uint64_t trimming_runs(size_t size);

/* target.c */

/* Call this before the fork server is started. */
DSS_PRIVATE void keep_target(const struct process *process, void *state);

/* buffers.c */

DSS_PRIVATE void note_buffers(struct plugin *plugin);
DSS_PRIVATE void restore_buffers(struct plugin *plugin);

#endif
