/* The edits that graft a piece of the donor, another entry, into the mutant. */
#include "mutator.h"

enum {
  DSS_LONGEST_CONTEXT = 4,
  DSS_CONTEXT_TRIES = 4,
  DSS_REJOINING_TRIES = 32,
  DSS_FARTHEST_REJOINING = 128,
};

static struct dss_bytes dss_donor_from(const struct dss_mutator *m, size_t from) {
  return (struct dss_bytes){m->donor.data + from, m->donor.size - from};
}

static void dss_insert_or_overwrite_at(struct dss_mutator *m, size_t at, struct dss_bytes piece) {
  dss_replace(m, at, dss_one_in(m, 2) ? 0 : dss_smaller(piece.size, m->size - at), piece);
}

void dss_graft_block(struct dss_mutator *m) {
  struct dss_bytes block = dss_block_of(m, m->donor);
  if (block.size < m->size && dss_one_in(m, 3)) dss_overwrite(m, block);
  else dss_insert(m, block);
}

/* In a binary format, a field of the donor belongs at the same offset. */
void dss_graft_aligned(struct dss_mutator *m) {
  size_t shorter = dss_smaller(m->size, m->donor.size);
  size_t size = dss_block_length(m, shorter);
  size_t at = dss_place(m, shorter - size + 1);
  memcpy(m->mutant + at, m->donor.data + at, size);
}

void dss_graft_long(struct dss_mutator *m) {
  struct dss_bytes piece = dss_donor_from(m, dss_below(m, m->donor.size));
  piece.size = 1 + dss_below(m, piece.size);
  dss_insert_or_overwrite_at(m, dss_place(m, m->size), piece);
}

/* Returns for how many bytes the mutant from `at` on equals the donor from `from` on. */
static size_t dss_agreement(const struct dss_mutator *m, size_t at, size_t from) {
  size_t most = dss_smaller(m->size - at, m->donor.size - from);
  size_t same = 0;
  while (same < most && m->mutant[at + same] == m->donor.data[from + same]) same++;
  return same;
}

void dss_graft_tail(struct dss_mutator *m) {
  size_t same = dss_agreement(m, 0, 0); /* a cut in there would merely reproduce the donor */
  size_t at = same + dss_below(m, dss_smaller(m->size, m->donor.size) - same + 1);
  size_t from = at;
  if (m->is_text && dss_one_in(m, 2)) {
    at = dss_place(m, m->size + 1);
    from = dss_below(m, m->donor.size + 1);
  }
  dss_replace(m, at, m->size - at, dss_donor_from(m, from));
}

/* A fork is where the mutant and the donor part after the same few bytes. The parser is
 * likely to be in the same state in both, so what follows in one fits the other. */
struct dss_fork {
  size_t at;
  struct dss_bytes rest; /* of the donor; empty if no fork was found */
};

static struct dss_fork dss_find_fork(struct dss_mutator *m) {
  for (int tries = 0; tries < DSS_CONTEXT_TRIES; tries++) {
    size_t at = dss_place(m, m->size) + 1;
    size_t context = dss_smaller(1 + dss_below(m, DSS_LONGEST_CONTEXT), at);
    size_t from = dss_find_after(m, m->donor, (struct dss_bytes){m->mutant + at - context, context});
    if (!from) continue;
    size_t same = dss_agreement(m, at, from);
    if (from + same == m->donor.size) continue;
    m->last_place = at + same;
    return (struct dss_fork){at + same, dss_donor_from(m, from + same)};
  }
  return (struct dss_fork){0};
}

/* Follows the donor from a fork until the two agree again. */
void dss_graft_in_context(struct dss_mutator *m) {
  struct dss_fork fork = dss_find_fork(m);
  if (!fork.rest.size) {
    dss_graft_block(m);
    return;
  }
  struct dss_bytes piece = {fork.rest.data, dss_block_length(m, fork.rest.size)};
  size_t context = 1 + dss_below(m, DSS_LONGEST_CONTEXT - 1);
  size_t reach = dss_smaller(m->size - fork.at, DSS_FARTHEST_REJOINING);
  for (int tries = 0; tries < DSS_REJOINING_TRIES && piece.size + context <= fork.rest.size; tries++) {
    const uint8_t *joint = memmem(m->mutant + fork.at, reach, piece.data + piece.size, context);
    if (joint) {
      dss_replace(m, fork.at, (size_t)(joint - m->mutant) - fork.at, piece);
      return;
    }
    piece.size++;
  }
  dss_insert_or_overwrite_at(m, fork.at, piece);
}

void dss_graft_tail_in_context(struct dss_mutator *m) {
  struct dss_fork fork = dss_find_fork(m);
  if (fork.rest.size) dss_replace(m, fork.at, m->size - fork.at, fork.rest);
  else dss_graft_tail(m);
}
