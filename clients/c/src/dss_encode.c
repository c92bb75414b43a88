/* Writes the client's control messages. Part of dsssched.c. */

enum { DSS_VERSION = 1, DSS_MAX_PACKET = 16 << 10, DSS_MAX_TEXT = 4096 };

/* No message has more than three texts or fifteen keys, so each fits a packet
 * and a one-byte map header, which counts the keys as they are added. */
struct dss_packet {
  size_t size;
  uint8_t bytes[DSS_MAX_PACKET];
};

static void dss_put_tagged(struct dss_packet *packet, unsigned tag, uint64_t value, int width) {
  packet->bytes[packet->size++] = (uint8_t)tag;
  while (width--) packet->bytes[packet->size++] = (uint8_t)(value >> 8 * width);
}

static void dss_put_string(struct dss_packet *packet, const char *text) {
  size_t length = strnlen(text, DSS_MAX_TEXT);
  if (length < 32) dss_put_tagged(packet, 0xa0 | (unsigned)length, 0, 0);
  else if (length < 256) dss_put_tagged(packet, 0xd9, length, 1);
  else dss_put_tagged(packet, 0xda, length, 2);
  memcpy(packet->bytes + packet->size, text, length);
  packet->size += length;
}

static void dss_put_key(struct dss_packet *packet, const char *key) {
  packet->bytes[0]++;
  dss_put_string(packet, key);
}

static void dss_put_text(struct dss_packet *packet, const char *key, const char *text) {
  if (!text || !*text) return;
  dss_put_key(packet, key);
  dss_put_string(packet, text);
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

/* Starts a message. For `ring` and `fetch` this is all there is. */
static void dss_encode(struct dss_packet *packet, const char *op, uint64_t id) {
  packet->size = 0;
  dss_put_tagged(packet, 0x80, 0, 0);
  dss_put_text(packet, "op", op);
  dss_put_number(packet, "id", id);
}

static void dss_encode_hello(struct dss_packet *packet, uint64_t id, const char *build, const char *target,
                             const char *name) {
  dss_encode(packet, "hello", id);
  dss_put_number(packet, "min", DSS_VERSION);
  dss_put_number(packet, "max", DSS_VERSION);
  dss_put_text(packet, "build", build);
  dss_put_text(packet, "target", target);
  dss_put_text(packet, "name", name);
}

static void dss_encode_next(struct dss_packet *packet, uint64_t id, bool partial) {
  dss_encode(packet, "next", id);
  dss_put_flag(packet, "partial", partial);
}

struct dss_result {
  uint64_t lease; /* 0 for no result */
  struct dss_round round;
};

static void dss_encode_done(struct dss_packet *packet, const struct dss_result *result) {
  const struct dss_round *round = &result->round;
  dss_encode(packet, "done", 0);
  dss_put_number(packet, "entry", round->entry);
  dss_put_number(packet, "lease", result->lease);
  dss_put_text(packet, "outcome",
               round->outcome == DSS_FUZZED ? "fuzzed" : round->outcome == DSS_REFUSED ? "refused" : "abandoned");
  dss_put_number(packet, "execs", round->execs);
  dss_put_number(packet, "micros", round->micros);
  dss_put_number(packet, "finds", round->finds);
}

/* reason is why the client only observes, or NULL if it steers. */
static void dss_encode_report(struct dss_packet *packet, uint64_t fallbacks, const char *reason) {
  dss_encode(packet, "report", 0);
  dss_put_number(packet, "fallbacks", fallbacks);
  dss_put_flag(packet, "observing", reason != NULL);
  dss_put_text(packet, "text", reason);
}
