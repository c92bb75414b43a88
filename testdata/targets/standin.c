/* A fork server that follows a script, for handshakes and faults that the
 * installed compilers cannot produce. Its arguments are steps:
 *
 *   >HEX   send this word            <HEX   expect this word
 *   =TEXT  send these bytes          shm    take inputs from shared memory
 *   serve  answer requests to run    idle   wait for ever
 *   abort  crash                     fail   complain and exit with status 3
 *
 * A run starts no process. It counts a hit on the edge that the first four
 * bytes of the input number, or on edge 1 if there are fewer. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

enum { CONTROL = 198, STATUS = 199 };

static void send_bytes(const void *bytes, size_t size) {
  if (write(STATUS, bytes, size) != (ssize_t)size) exit(1);
}

static void send_word(uint32_t word) { send_bytes(&word, sizeof word); }

static uint32_t receive_word(void) {
  uint32_t word;
  if (read(CONTROL, &word, sizeof word) != sizeof word) exit(1);
  return word;
}

static void *attach(const char *variable) { return shmat(atoi(getenv(variable)), NULL, 0); }

static void serve(const uint32_t *shared_input) {
  uint8_t *map = attach("__AFL_SHM_ID");
  for (;;) {
    uint32_t edge;
    receive_word();
    if (shared_input)
      edge = shared_input[0] >= sizeof edge ? shared_input[1] : 1;
    else if (read(STDIN_FILENO, &edge, sizeof edge) != sizeof edge)
      edge = 1;
    map[edge % (8 << 20)]++;
    send_word((uint32_t)getpid());
    send_word(0);
  }
}

int main(int argc, char **argv) {
  const uint32_t *shared_input = NULL;
  for (int i = 1; i < argc; i++) {
    const char *step = argv[i];
    uint32_t word = (uint32_t)strtoul(step + 1, NULL, 16);
    if (*step == '>') send_word(word);
    if (*step == '<' && receive_word() != word) return 2;
    if (*step == '=') send_bytes(step + 1, strlen(step + 1));
    if (!strcmp(step, "shm")) shared_input = attach("__AFL_SHM_FUZZ_ID");
    if (!strcmp(step, "serve")) serve(shared_input);
    if (!strcmp(step, "idle")) pause();
    if (!strcmp(step, "abort")) abort();
    if (!strcmp(step, "fail")) {
      fputs("no licence file\n", stderr);
      return 3;
    }
  }
  return 0;
}
