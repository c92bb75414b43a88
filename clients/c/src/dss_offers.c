/* Inputs that the daemon has offered and the fuzzer has yet to run. They stay in
 * the daemon's files, mapped copy-on-write. */
#include "dss_private.h"

enum { DSS_MAX_OFFERED_BYTES = 64 << 20 };

/* The batch that was used last lingers, so bytes alone must not bar a fetch. */
bool dss_offers_have_room(const struct dss_offers *offers) {
  return offers->count < DSS_MAX_BATCHES && (offers->bytes < DSS_MAX_OFFERED_BYTES || !offers->inputs);
}

/* Says whether a file holds exactly `count` inputs. */
static bool dss_valid_batch(struct dss_bytes file, uint64_t count) {
  size_t at = 0;
  for (; count && file.size - at >= 4; count--) {
    uint32_t size = dss_load_le32(file.data + at);
    if (size > DSS_MAX_INPUT || size > file.size - at - 4) return false;
    at += 4 + (size_t)size;
  }
  return !count && at == file.size;
}

bool dss_add_batch(struct dss_offers *offers, int fd, uint64_t count) {
  struct dss_bytes file;
  if (count > DSS_MAX_ENTRIES || !dss_map_sealed(fd, MAP_PRIVATE, &file)) return false;
  if (!dss_valid_batch(file, count)) {
    munmap(file.data, file.size);
    return false;
  }
  offers->batches[(offers->first + offers->count++) % DSS_MAX_BATCHES] = (struct dss_batch){file, 0};
  offers->bytes += file.size;
  offers->inputs += (uint32_t)count;
  return true;
}

void dss_drop_batch(struct dss_offers *offers) {
  struct dss_bytes file = offers->batches[offers->first].file;
  munmap(file.data, file.size);
  offers->bytes -= file.size;
  offers->first = (offers->first + 1) % DSS_MAX_BATCHES;
  offers->count--;
}

uint8_t *dss_take_offer(struct dss_offers *offers, size_t *size) {
  struct dss_batch *batch = &offers->batches[offers->first];
  /* A used batch is dropped only now, since the caller held its last input. */
  if (offers->count && batch->next == batch->file.size) {
    dss_drop_batch(offers);
    batch = &offers->batches[offers->first];
  }
  if (!offers->inputs) return NULL;
  uint8_t *input = batch->file.data + batch->next + 4;
  *size = dss_load_le32(input - 4);
  batch->next += 4 + *size;
  offers->inputs--;
  return input;
}
