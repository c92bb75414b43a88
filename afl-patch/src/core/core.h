/* What the plug-in and the patches share: whose turn it is, how long each stage
 * may last, what becomes of a stage that is cut short, and our own stage. Nothing
 * here knows AFL's data structures; a table of operations reaches those.
 *
 * A host calls dss_begin_attempt and dss_end_attempt around each entry that AFL
 * considers. In between, for each input that AFL is about to run, it calls
 * dss_see_step and dss_judge_step, and then dss_before_execution unless the step
 * is skipped. docs/internals/afl.md explains the rules. */
#ifndef DSS_CORE_H
#define DSS_CORE_H

#include "../mutator/explorer.h"

enum dss_stage {
  DSS_NO_STAGE,
  DSS_CALIBRATION,
  DSS_SYNC,
  DSS_IMPORT, /* inputs that the daemon offers */
  /* The systematic stages, which come first in a round. */
  DSS_TRIMMING,
  DSS_ANALYSIS,     /* FrameShift */
  DSS_COLORIZATION, /* CmpLog's first half */
  DSS_COMPARISONS,  /* and its second, input-to-state */
  DSS_DETERMINISTIC,
  /* The random stages, which lose only time by ending early. */
  DSS_VARIATION, /* our own */
  DSS_MUTATOR,   /* a user's own, or a stage of an unknown name */
  DSS_HAVOC,
  DSS_SPLICING,
  DSS_IJON,
  DSS_STAGES
};

/* Each operation gets the pointer that the host put in dss_core.fuzzer. */
struct dss_host {
  uint32_t (*queued)(void *fuzzer);
  /* False for an entry that AFL has disabled, or has given up calibrating. */
  bool (*can_fuzz)(void *fuzzer, uint32_t entry);
  /* Returns the byte in which AFL notes that an entry has had a stage, or NULL.
   * The stage is DSS_TRIMMING, DSS_COLORIZATION or DSS_DETERMINISTIC. */
  uint8_t *(*done_flag)(void *fuzzer, uint32_t entry, enum dss_stage stage);
  /* Returns the coverage map as AFL leaves it after an ordinary run. Its bytes may be NULL. */
  struct dss_map (*map)(void *fuzzer);
  /* Returns a token of the dictionaries that AFL has loaded, or no bytes past the last. */
  struct dss_bytes (*token)(void *fuzzer, uint32_t index);
};

/* What the user's custom mutators mean for the core. */
struct dss_mutators {
  unsigned count;       /* of those that have a stage */
  bool only;            /* AFL runs no havoc */
  bool forbid_skipping; /* the host cannot drop a step without running it */
};

/* recording.c: inputs that wait to be run, each kept as its difference from the one before. */

struct dss_recording {
  uint8_t *edits;
  size_t size, capacity;
  size_t played;                  /* bytes of `edits` */
  struct dss_bytes newest, input; /* the last input recorded, and the last played */
};

/* Returns false if the recording would hold more than `most` bytes, or memory is short. */
DSS_PRIVATE bool dss_record(struct dss_recording *recording, struct dss_bytes input, size_t most);
/* Returns the next input, which holds until the next call. Its size is 0 at the end. */
DSS_PRIVATE struct dss_bytes dss_play(struct dss_recording *recording);
DSS_PRIVATE size_t dss_recording_memory(const struct dss_recording *recording);
DSS_PRIVATE void dss_erase_recording(struct dss_recording *recording);
/* Returns the first offset from `at` on where a and b differ, or size. */
DSS_PRIVATE size_t dss_next_difference(const uint8_t *a, const uint8_t *b, size_t at, size_t size);

/* colorization.c: what is known of an input whose colorization may be interrupted. */

struct dss_colors;

enum dss_answer {
  DSS_UNANSWERED, /* the step has to be run */
  DSS_SAME_TRACE,
  DSS_OTHER_TRACE,
};

/* Call this at a colorization's first step, which runs the unchanged input. It
 * takes over `earlier`, which may be NULL. Returns NULL if memory is short. */
DSS_PRIVATE struct dss_colors *dss_begin_colors(struct dss_colors *earlier, struct dss_bytes input);
/* Call this at each later step. It may rewrite the bytes that the step changes. */
DSS_PRIVATE enum dss_answer dss_recall_colors(struct dss_colors *colors, uint8_t *bytes);
DSS_PRIVATE size_t dss_colors_memory(const struct dss_colors *colors);

/* findings.c */

struct dss_folder_watch {
  char *path;
  struct timespec changed;
  uint32_t files, own_files; /* the latter without those of seeds and other fuzzers */
};

struct dss_findings {
  struct dss_folder_watch crashes, hangs;
  uint64_t look_at;
};

/* folder is the one that holds this fuzzer's queue. What is there already does not count. */
DSS_PRIVATE void dss_watch_findings(struct dss_findings *findings, const char *folder);
DSS_PRIVATE void dss_tell_findings(struct dss_findings *findings, struct dss_client *client);
DSS_PRIVATE void dss_stop_watching(struct dss_findings *findings);

/* The core's state. */

enum dss_turn_kind {
  DSS_UNDECIDED,
  DSS_OWN_ORDER, /* AFL chooses; in the kinds below, we do */
  DSS_WITHHELD,  /* for an entry that the daemon does not know of */
  DSS_CATCH_UP,  /* for an entry's leftovers, and nothing else */
  DSS_PICKED,
};

/* A turn lasts from a decision until AFL has fuzzed something. */
struct dss_turn {
  enum dss_turn_kind kind;
  uint32_t attempts;
  uint64_t limit; /* 0 for none */
  bool explores;  /* the variation stage is the explorer's, and has the whole limit */
  struct dss_round round;
};

/* A flag that keeps AFL out of a stage until the attempt ends. */
struct dss_hold {
  uint8_t *flag;
  uint8_t value;
};

/* An attempt lasts from when AFL considers an entry until it drops it or has fuzzed it. */
struct dss_attempt {
  bool open;
  bool executed, mutated;
  bool interrupted;   /* we have asked AFL to abandon the entry */
  unsigned cut_short; /* a bit for each stage that has lost steps for good */
  uint32_t queued;    /* when its finds were last counted */
  uint64_t began;
  /* By when the systematic stages end, the last step begins, and the last run ends. */
  uint64_t prepared_by, steps_end_by, over_by;

  enum dss_stage charged; /* the stage whose time is running */
  enum dss_stage before_import;
  uint64_t charged_until;
  uint64_t spent[DSS_STAGES];
  unsigned mutators_begun;

  struct dss_leftover *leftover; /* the entry's, if it has one */
  struct dss_hold held_trimming, held_cmplog, held_deterministic;
  bool over_share[DSS_VARIATION]; /* by systematic stage, as the attempt began */
  struct {
    const uint8_t *buffer; /* NULL before the first step */
    bool progressed, interrupted, ended;
    uint64_t recalling_since; /* by the thread's CPU clock */
  } coloring;
  struct {
    enum dss_stage stage; /* that is being recorded, if any */
    uint64_t ends_at;     /* by the thread's CPU clock */
    uint32_t steps;
  } recorder;
};

/* The input that AFL is about to run. */
struct dss_step {
  char name[32];
  enum dss_stage stage;
  uint32_t number;
  bool first; /* of its stage */
  /* It may be a second run of the last input, to confirm a hang or for a sanitizer. That
   * must not be skipped, for AFL would save the input empty. */
  bool repeats;
  bool skipped;
  uint64_t fingerprint; /* of its bytes, or 0 */
};

/* The unfinished stages of one entry. */
struct dss_leftover {
  struct dss_leftover *next;
  uint32_t entry;
  struct dss_colors *colors;
  struct dss_recording comparisons, deterministic;
};

struct dss_sharing {
  char *folder;       /* this fuzzer's own */
  char *output;       /* which holds its peers' folders; NULL if it reads none */
  uint64_t shared_at; /* 0 before the first mutant */
};

struct dss_variation {
  struct dss_mutator *mutator; /* NULL if the stage is turned off */
  struct dss_odds contest;     /* between this stage and AFL's random ones */
  struct dss_sharing sharing;

  /* The rest lasts for one attempt. */
  uint64_t allowance; /* 0 if the round has no such stage */
  bool due;
  uint64_t steps, spent_before_step;
  struct dss_neighbourhood near;
  struct dss_bytes donor; /* a copy; empty if the entry could not be read */
};

struct dss_exploration {
  struct dss_explorer *explorer; /* NULL until the daemon asks for one */
  uint32_t earlier;              /* explorers */
  /* What has been handed to AFL, and not yet judged. */
  enum { DSS_NO_RUN, DSS_RUN_OF_SEED, DSS_RUN_OF_MUTANT } run;
  struct dss_bytes seed; /* a copy */
};

struct dss_core {
  struct dss_client *client; /* NULL while the core is idle */
  const struct dss_host *host;
  void *fuzzer;
  struct dss_mutators mutators;
  bool keeps_only_crashes; /* as under -C */

  struct dss_step step;
  struct dss_attempt attempt;
  struct dss_turn turn;
  bool importing;

  uint64_t began; /* 0 during the dry run */
  uint64_t round_ended;
  uint64_t own_limit; /* for rounds that the daemon gives none */
  uint64_t run_micros;
  uint64_t spent[DSS_STAGES]; /* over all rounds */
  uint64_t caught_up;         /* of the share for catch-up rounds, what is used or has lapsed */
  uint32_t disabled, withheld_cursor;
  bool splices, postpones_next;
  bool map_spoiled;

  struct dss_leftover *leftovers; /* oldest first */
  size_t leftover_memory;         /* as of the last round's end */
  struct dss_variation variation;
  struct dss_exploration exploration;
  struct dss_findings findings;
  struct dss_warning cut_short;
};

/* turns.c */

struct dss_fuzzer_names {
  const char *target, *name;
  const char *output; /* as given with -o */
  const char *folder; /* this fuzzer's own */
};

/* Returns false, and leaves the core idle, without DSSSCHED_SOCKET. */
DSS_PRIVATE bool dss_start_core(struct dss_core *core, const struct dss_host *host, void *fuzzer, struct dss_fuzzer_names names);
/* Touches nothing of AFL's, which may have been freed. */
DSS_PRIVATE void dss_stop_core(struct dss_core *core);
DSS_PRIVATE void dss_publish_calibrated(struct dss_core *core, struct dss_facts facts, const struct dss_trace *trace);
/* Returns the entry to fuzz in place of AFL's candidate. */
DSS_PRIVATE uint32_t dss_begin_attempt(struct dss_core *core, uint32_t candidate);
/* Ends the turn too, if the entry was fuzzed. */
DSS_PRIVATE void dss_end_attempt(struct dss_core *core);
DSS_PRIVATE void dss_end_turn(struct dss_core *core, enum dss_outcome outcome);
/* Whether the entry is ours, and not AFL's candidate. */
DSS_PRIVATE bool dss_steering(const struct dss_core *core);
/* Notes that trimming is over and AFL is mutating the entry. */
DSS_PRIVATE void dss_begin_mutating(struct dss_core *core);
DSS_PRIVATE void dss_before_execution(struct dss_core *core);
/* Returns an offer that should be run now, or no bytes. dss_end_import follows
 * once AFL has judged it. */
DSS_PRIVATE struct dss_bytes dss_begin_import(struct dss_core *core, size_t max_size);
DSS_PRIVATE void dss_end_import(struct dss_core *core);

/* stages.c */

DSS_PRIVATE enum dss_stage dss_stage_named(const char *name);
/* Fills core->step. The host may then correct its stage. */
DSS_PRIVATE void dss_see_step(struct dss_core *core, const char *name, uint32_t number);

struct dss_verdict {
  bool skip;    /* do not run the input */
  bool last;    /* end the stage after this step */
  bool abandon; /* have AFL drop the entry, as on SIGUSR1 */
};

/* The input's bytes may be rewritten in place. */
DSS_PRIVATE struct dss_verdict dss_judge_step(struct dss_core *core, struct dss_bytes input);

/* An input of our own stage, which comes before havoc: a leftover or a variation. */
struct dss_extra {
  struct dss_bytes input; /* empty when the stage is over */
  const char *operation;  /* for the name of a find */
};

DSS_PRIVATE bool dss_may_have_extras(const struct dss_core *core);
DSS_PRIVATE struct dss_extra dss_next_extra(struct dss_core *core, size_t max_size);

/* limits.c */

DSS_PRIVATE void dss_plan_attempt(struct dss_core *core);
/* Charges the time since the last call to the stage that had it, and starts the
 * time of `next`. Returns dss_now. */
DSS_PRIVATE uint64_t dss_charge(struct dss_core *core, enum dss_stage next);
/* Whether a stage has used its time, as of the last dss_charge. */
DSS_PRIVATE bool dss_is_overdue(const struct dss_core *core, enum dss_stage stage);
/* Has the daemon count a stage that is ended early and not resumed. Returns `is_cut`. */
DSS_PRIVATE bool dss_cut_short_if(struct dss_core *core, enum dss_stage stage, bool is_cut);
DSS_PRIVATE bool dss_is_past_last_step(const struct dss_core *core);
DSS_PRIVATE bool dss_may_catch_up(const struct dss_core *core);
DSS_PRIVATE void dss_pay_for_catch_up(struct dss_core *core, uint64_t micros);

/* leftovers.c */

/* Keeps AFL out of CmpLog and the deterministic stages until the attempt ends. */
DSS_PRIVATE void dss_postpone_stages(struct dss_core *core);
DSS_PRIVATE void dss_open_leftovers(struct dss_core *core);
DSS_PRIVATE void dss_close_leftovers(struct dss_core *core);
DSS_PRIVATE struct dss_verdict dss_judge_colorization(struct dss_core *core, struct dss_bytes input);
/* For the stages that can be recorded: DSS_COMPARISONS and DSS_DETERMINISTIC. */
DSS_PRIVATE struct dss_verdict dss_judge_recordable_stage(struct dss_core *core, struct dss_bytes input);
DSS_PRIVATE struct dss_extra dss_next_leftover(struct dss_core *core);
/* Finds the entry whose leftovers have waited longest. */
DSS_PRIVATE bool dss_find_catch_up(struct dss_core *core, uint32_t *entry);
DSS_PRIVATE void dss_restore_map(struct dss_core *core);
DSS_PRIVATE void dss_free_leftovers(struct dss_core *core);

/* sharing.c */

DSS_PRIVATE void dss_start_sharing(struct dss_sharing *sharing, struct dss_mutator *m, struct dss_fuzzer_names names);
/* Writes our notes and reads the others', if it is time to. */
DSS_PRIVATE void dss_share_notes(struct dss_sharing *sharing, struct dss_mutator *m);
DSS_PRIVATE void dss_stop_sharing(struct dss_sharing *sharing, struct dss_mutator *m, bool save);

/* exploration.c */

DSS_PRIVATE bool dss_can_explore(const struct dss_core *core);
/* Returns the explorer's next input, or none if memory is short. */
DSS_PRIVATE struct dss_bytes dss_next_exploration(struct dss_core *core, size_t max_size);
/* Shows the explorer the map of its last input. Call this after dss_charge, before any other is run. */
DSS_PRIVATE void dss_judge_exploration(struct dss_core *core);
DSS_PRIVATE void dss_stop_exploration(struct dss_exploration *exploration);

/* variation.c */

/* Call this once, after dss_start_core. */
DSS_PRIVATE void dss_start_variation(struct dss_core *core, uint64_t seed, struct dss_fuzzer_names names);
/* Call this before the client is closed. */
DSS_PRIVATE void dss_stop_variation(struct dss_core *core);
DSS_PRIVATE void dss_plan_variation(struct dss_core *core);
DSS_PRIVATE struct dss_extra dss_next_variation(struct dss_core *core, size_t max_size);
/* Credits a find to the stage whose time is running. Its file's name tells whether it has a new edge. */
DSS_PRIVATE void dss_credit_find(struct dss_core *core, const struct dss_facts *find);
/* These two end an attempt. */
DSS_PRIVATE void dss_score_variation(struct dss_core *core);
DSS_PRIVATE void dss_end_variation(struct dss_variation *variation);

#endif
