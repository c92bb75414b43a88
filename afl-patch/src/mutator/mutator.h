/* The mutator behind the variation stage. It knows nothing of AFL or of the daemon.
 *
 * A mutant is the input after a stack of random edits. The mutator learns which edits,
 * heights of stack, masks, framings and donors bring finds, on the whole target and in each
 * neighbourhood. docs/internals/mutation.md explains it.
 *
 * clients/internal/mutate is the same in Go, and testdata/golden/mutants.txt holds the two together. */
#ifndef DSS_MUTATOR_H
#define DSS_MUTATOR_H

#include "../../../clients/c/src/dss_private.h"

enum {
  DSS_AFL_MAX_INPUT = 1 << 20,
  DSS_LONGEST_BLOCK = 32 << 10,
  DSS_SEARCHED_BYTES = 64 << 10, /* of an input, for constants and fields */
  DSS_PARTNER_BYTES = 256 << 10,  /* no further partner is read once they hold so many */
  DSS_STEPS_PER_DONOR = 8,
  DSS_HEIGHTS = 5, /* a stack has 1, 2, 4, 8 or 16 edits */
  DSS_TALLEST_STACK = 1 << (DSS_HEIGHTS - 1),
};

/* A pick, and then its partners, nearest first. No input is empty. */
struct dss_neighbourhood {
  size_t count;
  uint32_t entries[1 + DSS_MAX_PARTNERS];
  struct dss_bytes inputs[1 + DSS_MAX_PARTNERS];
};

/* odds.c: a lottery that favours the choices that have paid. */

enum { DSS_MOST_CHOICES = 32 };

/* What a choice has found, against what it would have at the average rate. */
struct dss_luck {
  double found, expected;
};

struct dss_odds {
  unsigned count;
  struct dss_choice {
    double prior, micros, reward;
    struct dss_luck peers;
    double bound; /* the weights of this choice and of all before it */
  } choices[DSS_MOST_CHOICES];
};

/* Returns a number below bound, which is from 1 to 2^32. */
DSS_PRIVATE size_t dss_random_below(uint64_t *state, size_t bound);
/* The first choice must have a prior above 0. */
DSS_PRIVATE void dss_add_choice(struct dss_odds *odds, double prior);
DSS_PRIVATE void dss_credit(struct dss_odds *odds, unsigned choice, double micros, double reward);
DSS_PRIVATE void dss_borrow_evidence(struct dss_odds *odds, const struct dss_odds *peer);
/* Turns the costs and rewards so far into weights. `nearby` may be NULL, or hold for each
 * choice what it has found in the pick's neighbourhood. */
DSS_PRIVATE void dss_update_odds(struct dss_odds *odds, const float *nearby);
/* Draws one of the first `among` choices. */
DSS_PRIVATE unsigned dss_draw(const struct dss_odds *odds, uint64_t *random, unsigned among);
DSS_PRIVATE double dss_reward_of_find(bool has_new_edge);

/* masks.c: which bytes set an input apart from its partners. */

enum dss_mask_kind {
  DSS_NO_MASK,
  DSS_UNLIKE_NEAREST,
  DSS_UNLIKE_ALL,
  DSS_AROUND_FINDS,
  DSS_ON_FIELDS,   /* the lowest bytes of what may be offsets and lengths */
  DSS_TOWARDS_END, /* no list, but a slope: a parser has often got only as far as the last bytes */
  DSS_MASKS
};

/* The offsets at which edits should land. With none, they land anywhere. */
struct dss_mask {
  uint32_t *offsets;
  size_t count;
};

/* Fills DSS_UNLIKE_NEAREST and DSS_UNLIKE_ALL, unless there is no partner or memory is short. */
DSS_PRIVATE void dss_make_masks(struct dss_mask masks[DSS_MASKS], const struct dss_neighbourhood *near);
DSS_PRIVATE void dss_free_masks(struct dss_mask masks[DSS_MASKS]);

/* constants.c: what edits may write. */

enum { DSS_SHORTEST_WORD = 2, DSS_LONGEST_WORD = 24, DSS_MOST_CONSTANTS = 1 << 16 };

/* A zero byte follows each word. */
struct dss_words {
  struct dss_bytes *list;
  size_t count, capacity;
};

struct dss_constants {
  struct dss_words words;               /* a program's short strings, in the order of its data */
  uint32_t numbers[DSS_MOST_CONSTANTS]; /* the magic numbers that its code compares with, in rising order */
  size_t number_count;
};

/* Adds a copy. Returns false if the word is empty, or memory is short. */
DSS_PRIVATE bool dss_add_word(struct dss_words *words, struct dss_bytes word);
DSS_PRIVATE void dss_free_words(struct dss_words *words);
/* A file that is not a 64-bit ELF program has none. Its bytes must be aligned, as by mmap or malloc. */
DSS_PRIVATE void dss_read_constants(struct dss_constants *constants, struct dss_bytes program);
DSS_PRIVATE bool dss_is_visible(uint8_t byte);
DSS_PRIVATE int dss_order_numbers(const void *a, const void *b);

/* The mutator's state. */

enum { DSS_LESSON_CONTEXT = 2, DSS_LONGEST_LESSON = 28, DSS_MOST_LESSONS = 1024 };

/* What turned an input into a find: after `context`, `bytes` took the place of `removed` others. */
struct dss_lesson {
  uint8_t context[DSS_LESSON_CONTEXT];
  uint8_t removed, size;
  uint8_t bytes[DSS_LONGEST_LESSON];
};

struct dss_lessons {
  struct dss_lesson list[DSS_MOST_LESSONS];
  size_t count;
};

/* The parts of a recipe, each of which has its odds. */
enum { DSS_EDIT, DSS_HEIGHT, DSS_MASK, DSS_FRAMING, DSS_DONOR, DSS_PARTS };

/* What becomes of the edits that would move bytes. */
enum {
  DSS_FREE,     /* they are made, as they always are in text */
  DSS_IN_PLACE, /* an insertion overwrites, and a deletion clears; only the end may move */
  DSS_REPAIRED, /* the first is made, and the fields follow it; the others are made in place */
  DSS_FRAMINGS
};

enum dss_donor_kind {
  DSS_NAMED_DONOR,  /* one of those that came with the pick, whose bytes are likely to fit where they land */
  DSS_RANDOM_DONOR, /* any entry, which may bring what the whole neighbourhood lacks */
  DSS_DONOR_KINDS
};

enum { DSS_MOST_SITES = 256, DSS_WORD_SLOTS = 2 * DSS_MOST_CONSTANTS };

/* Where the input holds constants. */
struct dss_sites {
  struct dss_site {
    size_t at, index;
    bool big_endian;
  } list[DSS_MOST_SITES];
  size_t count;
};

/* This tells quickly whether some bytes are a constant. */
struct dss_constant_index {
  bool filled;
  uint32_t words[DSS_WORD_SLOTS]; /* a hash table of the words' numbers, counted from 1 */
  bool starts[1 << 16];           /* by the first two bytes of a number, in either order */
};

enum { DSS_REMEMBERED_PLACES = 4 };

struct dss_rewards {
  float edits[DSS_MOST_CHOICES], heights[DSS_HEIGHTS], masks[DSS_MASKS];
  float framings[DSS_FRAMINGS], donors[DSS_DONOR_KINDS];
};

/* How an entry's finds were made, and where they, or the entry itself, first differ from their parent. */
struct dss_experience {
  struct dss_rewards rewards;
  uint32_t places[DSS_REMEMBERED_PLACES], place_count;
};

/* How the latest mutant was made. */
struct dss_recipe {
  unsigned mask, height, framing, donor;
  uint8_t edits[DSS_TALLEST_STACK];
};

struct dss_mutator {
  uint64_t random;
  struct dss_words tokens;        /* the dictionary, to which the caller may add at any time */
  struct dss_constants constants; /* which the caller reads before the first input */
  struct dss_constant_index index;
  struct dss_lessons lessons, borrowed; /* the latter from other fuzzers */
  struct dss_odds habits[2][DSS_PARTS]; /* for binary inputs, and for text */
  struct dss_experience *experiences;   /* by entry */
  size_t experience_count;

  uint32_t entry;
  struct dss_bytes input; /* the caller's memory, like the donor */
  bool is_text;
  bool big_endian; /* its fields */
  struct dss_mask masks[DSS_MASKS];
  struct dss_sites word_sites, number_sites;

  struct dss_recipe recipe;
  struct dss_bytes donor;
  unsigned framing;  /* of the rest of the stack */
  size_t last_place; /* of the stack's previous edit, or SIZE_MAX */
  size_t size, max_size;
  uint8_t block[DSS_LONGEST_BLOCK]; /* an edit's scratch */
  uint8_t mutant[DSS_AFL_MAX_INPUT];
};

/* mutator.c */

/* Returns NULL if memory is short. */
DSS_PRIVATE struct dss_mutator *dss_new_mutator(uint64_t seed);
DSS_PRIVATE void dss_free_mutator(struct dss_mutator *m);
/* The pick's input must last until the last mutant has been judged. */
DSS_PRIVATE void dss_set_input(struct dss_mutator *m, const struct dss_neighbourhood *near);
/* Returns the kind of donor that the next mutants are to have, and charges them to it. */
DSS_PRIVATE enum dss_donor_kind dss_draw_donor(struct dss_mutator *m, bool any_named);
/* Returns 1 to max_size bytes, which hold until the next call. The donor must not be
 * empty, and max_size is from the input's size to DSS_AFL_MAX_INPUT. */
DSS_PRIVATE struct dss_bytes dss_mutate(struct dss_mutator *m, struct dss_bytes donor, size_t max_size);
/* These two judge the latest mutant. */
DSS_PRIVATE void dss_note_run(struct dss_mutator *m, uint64_t micros);
DSS_PRIVATE void dss_note_find(struct dss_mutator *m, uint32_t entry, bool has_new_edge);

/* notes.c: what the mutator has learnt, as bytes. Notes that are damaged or of another release are ignored. */

enum { DSS_LONGEST_NOTES = 64 << 10 };

DSS_PRIVATE struct dss_bytes dss_write_notes(struct dss_mutator *m, uint8_t buffer[DSS_LONGEST_NOTES]);
/* Takes back the notes of an earlier run. */
DSS_PRIVATE void dss_resume_notes(struct dss_mutator *m, struct dss_bytes notes);
/* Another fuzzer's notes count until dss_forget_peers. */
DSS_PRIVATE void dss_borrow_notes(struct dss_mutator *m, struct dss_bytes notes);
DSS_PRIVATE void dss_forget_peers(struct dss_mutator *m);
/* FNV-1a. */
DSS_PRIVATE uint32_t dss_checksum(struct dss_bytes bytes);

/* experience.c */

/* The latest mutant has become an entry, and first differs from the input at an offset. */
DSS_PRIVATE void dss_remember_find(struct dss_mutator *m, uint32_t find, size_t at, double reward);
/* Returns the neighbourhood's rewards, and makes a mask of the places of its finds. */
DSS_PRIVATE struct dss_rewards dss_recall_finds(struct dss_mutator *m, const struct dss_neighbourhood *near);

/* framing.c */

/* At an offset, `size` bytes take the place of `removed` others. */
struct dss_splice {
  size_t at, removed, size;
};

/* Takes the byte order in which more aligned integers are fields, and fills DSS_ON_FIELDS. */
DSS_PRIVATE void dss_find_fields(struct dss_mutator *m);
DSS_PRIVATE void dss_store_field(uint8_t *bytes, bool big_endian, uint32_t value);
/* Returns what the framing makes of a splice that is about to be made. */
DSS_PRIVATE struct dss_splice dss_frame(struct dss_mutator *m, struct dss_splice splice);

/* editing.c: the means of every edit. None empties the mutant or takes it past max_size. */

DSS_PRIVATE size_t dss_below(struct dss_mutator *m, size_t bound);
DSS_PRIVATE bool dss_one_in(struct dss_mutator *m, size_t n);
DSS_PRIVATE uint8_t dss_random_byte(struct dss_mutator *m);
/* Returns an offset below bound, by the recipe's mask. */
DSS_PRIVATE size_t dss_place(struct dss_mutator *m, size_t bound);
/* Returns a length from 1 to `most` that fits m->block, and is usually short. */
DSS_PRIVATE size_t dss_block_length(struct dss_mutator *m, size_t most);
/* Copies a random part of the source to m->block. */
DSS_PRIVATE struct dss_bytes dss_block_of(struct dss_mutator *m, struct dss_bytes source);
/* Returns the offset just after a random occurrence of the needle, or 0. */
DSS_PRIVATE size_t dss_find_after(struct dss_mutator *m, struct dss_bytes haystack, struct dss_bytes needle);
DSS_PRIVATE struct dss_bytes dss_mutant(struct dss_mutator *m);
/* Turns `removed` bytes into a gap of up to `size`, and returns the gap. */
DSS_PRIVATE struct dss_bytes dss_open_gap(struct dss_mutator *m, size_t at, size_t removed, size_t size);
/* In these three the piece must lie outside the mutant. */
DSS_PRIVATE void dss_replace(struct dss_mutator *m, size_t at, size_t removed, struct dss_bytes piece);
DSS_PRIVATE void dss_insert(struct dss_mutator *m, struct dss_bytes piece);
DSS_PRIVATE void dss_overwrite(struct dss_mutator *m, struct dss_bytes piece);

/* The edits. */

typedef void dss_edit(struct dss_mutator *m);

/* blind.c */
DSS_PRIVATE dss_edit dss_flip_bit, dss_replace_byte, dss_insert_bytes, dss_append_noise, dss_nudge_integer,
    dss_set_integer, dss_replace_number, dss_delete_block, dss_copy_own_block, dss_write_run, dss_repeat_block;
/* crossover.c */
DSS_PRIVATE dss_edit dss_graft_block, dss_graft_aligned, dss_graft_long, dss_graft_tail, dss_graft_in_context,
    dss_graft_tail_in_context;
/* text.c */
DSS_PRIVATE dss_edit dss_graft_phrase, dss_copy_own_phrase, dss_delete_phrase, dss_enclose_phrase, dss_graft_word,
    dss_substitute_word, dss_write_word, dss_write_token;
DSS_PRIVATE bool dss_is_word_byte(uint8_t byte);
/* siblings.c */
DSS_PRIVATE dss_edit dss_swap_word, dss_swap_number;
DSS_PRIVATE void dss_find_sites(struct dss_mutator *m);
/* lessons.c */
DSS_PRIVATE dss_edit dss_apply_lesson;
DSS_PRIVATE void dss_keep_lesson(struct dss_mutator *m, struct dss_lessons *lessons, struct dss_lesson lesson);
/* Keeps the difference between the input and the latest mutant, if it is short. The two
 * begin with `head` equal bytes. */
DSS_PRIVATE void dss_learn_lesson(struct dss_mutator *m, size_t head);

#endif
