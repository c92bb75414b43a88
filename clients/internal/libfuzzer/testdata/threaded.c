/* A harness that hands each input to a thread which LLVMFuzzerInitialize has started. */
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t posted, done;
static uint8_t letter;
static volatile int sink;

static void *work(void *unused) {
  for (;;) {
    sem_wait(&posted);
    if (letter == 'a') abort();
    if (letter == 'h') pause();
    if (letter == 'x') sink++;
    sem_post(&done);
  }
  return unused;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  pthread_t worker;
  sem_init(&posted, 0, 0);
  sem_init(&done, 0, 0);
  return pthread_create(&worker, NULL, work, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  letter = size ? data[0] : 0;
  sem_post(&posted);
  sem_wait(&done);
  return 0;
}
