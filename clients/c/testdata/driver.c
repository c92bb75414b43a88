/* Lets the Go tests call the client: one command on each line of standard input,
 * and one line of answer. It includes the source, to reach the codec too. */
#include "dsssched.c"

#include <sys/wait.h>

static struct dss_client *client;

static char *word(void) { return strtok(NULL, " \n"); }

static uint64_t number(void) { return strtoull(word(), NULL, 10); }

static void print_hex(const uint8_t *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) printf("%02x", bytes[i]);
}

static struct dss_bytes read_named_file(void) {
  struct dss_bytes file;
  if (dss_read_file(word(), SIZE_MAX, 0, &file) != 0) abort();
  return file;
}

/* Prints a message with the values of testdata/golden. */
static void encode(const char *op) {
  static struct dss_packet packet;
  const struct dss_identity identity = {.build = "abc123", .target = "./target", .name = "default"};
  const struct dss_result result = {.lease = 300, .round = {DSS_FUZZED, 0, 200, 5000000000, 3}};
  const struct dss_report report = {.tally.fallbacks = 2, .observing = "unknown layout"};
  if (!strcmp(op, "hello")) dss_encode_hello(&packet, 1, &identity);
  else if (!strcmp(op, "next")) dss_encode_next(&packet, 300, true, false);
  else if (!strcmp(op, "done")) dss_encode_done(&packet, &result);
  else if (!strcmp(op, "report")) dss_encode_report(&packet, &report);
  else dss_encode(&packet, op, !strcmp(op, "fetch") ? 4 : 0);
  print_hex(packet.bytes, packet.size);
}

static void decode(void) {
  struct dss_bytes file = read_named_file();
  struct dss_message m;
  if (dss_decode(file.data, file.size, &m))
    printf("%.*s id=%" PRIu64 " version=%" PRIu64 " entry=%" PRIu64 " count=%" PRIu64 " text=%.*s", (int)m.op.size,
           m.op.data, m.id, m.version, m.entry, m.count, (int)m.text.size, m.text.data);
  else
    printf("malformed");
  free(file.data);
}

static void sha256(void) {
  struct dss_bytes file = read_named_file();
  uint8_t digest[DSS_DIGEST];
  dss_sha256(file.data, file.size, digest);
  print_hex(digest, sizeof digest);
  free(file.data);
}

/* publish NUMBER PATH MICROS RESUMED MAP_FILE [PARENT | import] */
static void publish(void) {
  struct dss_entry entry = {.number = (uint32_t)number()};
  entry.path = word();
  entry.micros = (uint32_t)number();
  entry.resumed = number();
  struct dss_bytes map = read_named_file();
  entry.map = map.data;
  entry.map_size = map.size;
  const char *source = word();
  if (!source) dss_publish(client, &entry);
  else if (!strcmp(source, "import")) dss_publish_import(client, &entry);
  else dss_publish_find(client, &entry, (uint32_t)atoi(source));
  free(map.data);
  printf("%d", dss_published(client, entry.number));
}

static void record(void) {
  struct dss_bytes bytes;
  if (!dss_next_record(&client->entries, &bytes)) return;
  print_hex(bytes.data, bytes.size);
  free(bytes.data);
}

static void next(void) {
  struct dss_pick pick;
  if (dss_next(client, &pick)) printf("%" PRIu32, pick.entry);
  else printf("none");
  if (pick.micros) printf(" within %" PRIu64, pick.micros);
}

static void print_entries(const uint32_t *(*list)(const struct dss_client *, size_t *)) {
  size_t count;
  const uint32_t *entries = list(client, &count);
  for (size_t i = 0; i < count; i++) printf("%" PRIu32 ",", entries[i]);
}

/* Prints the words of the trace of a file of hit counts. */
static void scan(void) {
  struct dss_bytes counts = read_named_file();
  struct dss_trace trace = {0};
  dss_scan_map(&trace, (struct dss_map){counts.data, 1, counts.size, true});
  uint8_t *words = malloc(4 * (size_t)trace.words + 1);
  dss_unpack_trace(trace.packed, trace.words, words);
  print_hex(words, 4 * (size_t)trace.words);
  free(words);
  free(trace.packed);
  free(counts.data);
}

static void open_client(void) {
  const char *target = word();
  const char *output = word();
  client = output ? dss_open_in(target, "driver", output) : dss_open(target, "driver");
  printf("%d", client != NULL);
}

static void take(void) {
  size_t size;
  for (const uint8_t *input; (input = dss_take(client, &size)); putchar(',')) print_hex(input, size);
}

/* Prints the descriptors that a target would inherit, after a forked child has
 * closed its copy of the client. */
static void spawn(void) {
  if (fork() == 0) {
    dss_close(client);
    _exit(0);
  }
  wait(NULL);
  for (int fd = 3; fd < 64; fd++)
    if (fcntl(fd, F_GETFD) == 0) printf("%d ", fd);
}

static void run(const char *command) {
  if (!strcmp(command, "open")) open_client();
  else if (!strcmp(command, "scan")) scan();
  else if (!strcmp(command, "partners")) print_entries(dss_partners);
  else if (!strcmp(command, "donors")) print_entries(dss_donors);
  else if (!strcmp(command, "settle")) dss_settle(client);
  else if (!strcmp(command, "choose")) dss_choose(client);
  else if (!strcmp(command, "saved")) dss_saved(client, (enum dss_finding)number());
  else if (!strcmp(command, "queued")) dss_queued(client, (uint32_t)number());
  else if (!strcmp(command, "encode")) encode(word());
  else if (!strcmp(command, "decode")) decode();
  else if (!strcmp(command, "sha256")) sha256();
  else if (!strcmp(command, "record")) record();
  else if (!strcmp(command, "publish")) publish();
  else if (!strcmp(command, "refresh")) dss_refresh(client, (uint32_t)number());
  else if (!strcmp(command, "retract")) dss_retract(client, (uint32_t)number());
  else if (!strcmp(command, "next")) next();
  else if (!strcmp(command, "done")) dss_done(client, &(struct dss_round){DSS_FUZZED, (uint32_t)number(), 1000, 250, 2});
  else if (!strcmp(command, "poll")) dss_poll(client);
  else if (!strcmp(command, "offered")) printf("%" PRIu32, dss_offered(client));
  else if (!strcmp(command, "take")) take();
  else if (!strcmp(command, "observe")) dss_observe(client, word());
  else if (!strcmp(command, "attached")) printf("%d", dss_count(client).attached);
  else if (!strcmp(command, "fallbacks")) printf("%" PRIu64, dss_count(client).fallbacks);
  else if (!strcmp(command, "spawn")) spawn();
  else abort();
}

int main(void) {
  for (char line[8192]; fgets(line, sizeof line, stdin); fflush(stdout)) {
    run(strtok(line, " \n"));
    putchar('\n');
  }
  dss_close(client);
  return 0;
}
