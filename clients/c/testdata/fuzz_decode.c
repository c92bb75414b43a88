/* A libFuzzer harness for all that the client parses: control packets, and files
 * of offered inputs. docs/reference/c-client.md has the command. With -DREPLAY it needs no
 * libFuzzer, and runs the files named as its arguments. */
#include "dsssched.c"

static void check_inside(struct dss_text text, const uint8_t *data, size_t size) {
  const uint8_t *start = (const uint8_t *)text.data;
  if (text.size && (start < data || text.size > size - (size_t)(start - data))) abort();
}

static void check_packet(const uint8_t *data, size_t size) {
  struct dss_message message, again;
  if (!dss_decode(data, size, &message)) return;
  check_inside(message.op, data, size);
  check_inside(message.text, data, size);
  if (dss_decode(data, size - 1, &again)) abort(); /* no message is a prefix of another */

  static struct dss_packet packet;
  dss_encode(&packet, "pick", message.id);
  dss_put_number(&packet, "entry", message.entry);
  if (!dss_decode(packet.bytes, packet.size, &again) || again.id != message.id || again.entry != message.entry) abort();
}

/* The first byte is the count that the message claims. */
static void check_batch(const uint8_t *data, size_t size) {
  struct dss_bytes file = {(uint8_t *)data + 1, size - 1};
  if (!data[0] || !dss_valid_batch(file, data[0])) return;
  struct dss_offers offers = {.batches[0].file = file, .count = 1, .inputs = data[0]};
  while (offers.inputs) {
    struct dss_text input;
    input.data = (const char *)dss_take_offer(&offers, &input.size);
    check_inside(input, data, size);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  check_packet(data, size);
  if (size) check_batch(data, size);
  return 0;
}

#ifdef REPLAY
int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    struct dss_bytes file;
    if (dss_read_file(argv[i], SIZE_MAX, 0, &file) != 0) return 1;
    /* Every prefix, each flush against the end of its allocation. */
    for (size_t size = 1; size <= file.size; size++) {
      uint8_t *prefix = memcpy(malloc(size), file.data, size);
      LLVMFuzzerTestOneInput(prefix, size);
      free(prefix);
    }
    free(file.data);
  }
  return 0;
}
#endif
