/* Preloaded into a forking target, this makes each run last 100 ms longer. */
#include <pthread.h>
#include <unistd.h>

static void sleep_in_child(void) { usleep(100 * 1000); }

__attribute__((constructor)) static void slow_down(void) { pthread_atfork(NULL, NULL, sleep_in_child); }
