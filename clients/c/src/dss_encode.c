/* Writes the client's control messages. */
#include "dss_private.h"

/* Texts are cut so as to leave this much of the packet for the keys that follow. */
enum { DSS_ROOM_FOR_KEYS = 256 };

static void dss_put_tagged(struct dss_packet *packet, unsigned tag, uint64_t value, int width) {
  packet->bytes[packet->size++] = (uint8_t)tag;
  while (width--) packet->bytes[packet->size++] = (uint8_t)(value >> 8 * width);
}

static void dss_put_string(struct dss_packet *packet, const char *text, size_t length) {
  if (length < 32) dss_put_tagged(packet, 0xa0 | (unsigned)length, 0, 0);
  else if (length < 256) dss_put_tagged(packet, 0xd9, length, 1);
  else dss_put_tagged(packet, 0xda, length, 2);
  memcpy(packet->bytes + packet->size, text, length);
  packet->size += length;
}

/* No message has more than fifteen keys, so the map's header is one byte. */
static void dss_put_key(struct dss_packet *packet, const char *key) {
  packet->bytes[0]++;
  dss_put_string(packet, key, strlen(key));
}

static void dss_put_text(struct dss_packet *packet, const char *key, const char *text) {
  if (!text || !*text) return;
  dss_put_key(packet, key);
  size_t room = dss_minus(DSS_MAX_PACKET - DSS_ROOM_FOR_KEYS, packet->size);
  dss_put_string(packet, text, strnlen(text, dss_smaller(room, DSS_MAX_TEXT)));
}

static void dss_put_number(struct dss_packet *packet, const char *key, uint64_t value) {
  if (!value) return;
  dss_put_key(packet, key);
  if (value < 128) dss_put_tagged(packet, (unsigned)value, 0, 0);
  else if (value <= UINT8_MAX) dss_put_tagged(packet, 0xcc, value, 1);
  else if (value <= UINT16_MAX) dss_put_tagged(packet, 0xcd, value, 2);
  else if (value <= UINT32_MAX) dss_put_tagged(packet, 0xce, value, 4);
  else dss_put_tagged(packet, 0xcf, value, 8);
}

static void dss_put_flag(struct dss_packet *packet, const char *key, bool value) {
  if (!value) return;
  dss_put_key(packet, key);
  dss_put_tagged(packet, 0xc3, 0, 0);
}

void dss_encode(struct dss_packet *packet, const char *op, uint64_t id) {
  packet->size = 0;
  dss_put_tagged(packet, 0x80, 0, 0);
  dss_put_text(packet, "op", op);
  dss_put_number(packet, "id", id);
}

void dss_encode_hello(struct dss_packet *packet, uint64_t id, const struct dss_identity *identity) {
  dss_encode(packet, "hello", id);
  dss_put_number(packet, "min", DSS_VERSION);
  dss_put_number(packet, "max", DSS_VERSION);
  dss_put_text(packet, "build", identity->build);
  dss_put_text(packet, "target", identity->target);
  dss_put_text(packet, "name", identity->name);
  dss_put_text(packet, "group", identity->group);
  dss_put_text(packet, "output", identity->output);
}

void dss_encode_next(struct dss_packet *packet, uint64_t id, bool partial, bool explores) {
  dss_encode(packet, "next", id);
  dss_put_flag(packet, "partial", partial);
  dss_put_flag(packet, "explore", explores);
}

static const char *dss_outcome_name(enum dss_outcome outcome) {
  if (outcome == DSS_FUZZED) return "fuzzed";
  return outcome == DSS_REFUSED ? "refused" : "abandoned";
}

void dss_encode_done(struct dss_packet *packet, const struct dss_result *result) {
  const struct dss_round *round = &result->round;
  dss_encode(packet, "done", 0);
  dss_put_number(packet, "entry", round->entry);
  dss_put_number(packet, "lease", result->lease);
  dss_put_text(packet, "outcome", dss_outcome_name(round->outcome));
  dss_put_number(packet, "execs", round->execs);
  dss_put_number(packet, "micros", round->micros);
  dss_put_number(packet, "finds", round->finds);
  dss_put_number(packet, "crashes", result->crashes);
}

void dss_encode_report(struct dss_packet *packet, const struct dss_report *report) {
  const struct dss_tally *tally = &report->tally;
  dss_encode(packet, "report", 0);
  dss_put_number(packet, "execs", tally->execs);
  dss_put_number(packet, "micros", tally->micros);
  dss_put_number(packet, "fallbacks", tally->fallbacks);
  dss_put_flag(packet, "observing", report->observing != NULL);
  dss_put_text(packet, "text", report->observing);
  dss_put_number(packet, "steered", tally->steered);
  dss_put_number(packet, "crashes", tally->crashes);
  dss_put_number(packet, "hangs", tally->hangs);
  dss_put_number(packet, "imports", tally->imports);
  dss_put_number(packet, "cut_short", tally->cut_short);
  dss_put_number(packet, "queued", report->queued);
  dss_put_flag(packet, "starting", report->starting);
}
