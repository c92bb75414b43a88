/* libFuzzer's counters lie among the program's own data, so each run's are copied to the map.
 * A run that crashes or is killed copies nothing. Therefore a child keeps the pages that hold
 * its counters in memory that it shares with the server, which then does the copying. */
#include "driver.h"

#include <pthread.h>
#include <sys/mman.h>

enum { PAGE = 4096, MOST_MODULES = 1024 };

static struct module {
  struct section counters, places;
  struct section pages; /* that hold them */
  uint8_t *shared;      /* the server's view of the child's pages */
  size_t first;         /* edge */
} modules[MOST_MODULES], *end = modules;

static size_t map_size = 1; /* byte 0 is no edge */
static volatile bool *running;

static void *new_pages(size_t size, int sharing) {
  void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail("no memory is left for the counters");
  return pages;
}

static void add_module(struct section counters, struct section places) {
  for (struct module *m = modules; m < end; m++) {
    if (m->counters.start == counters.start) return;
  }
  if (end == modules + MOST_MODULES) fail("too many libraries are instrumented");
  size_t lead = (uintptr_t)counters.start % PAGE;
  struct section pages = {counters.start - lead, (lead + counters.size + PAGE - 1) / PAGE * PAGE};
  *end++ = (struct module){counters, places, pages, new_pages(pages.size, MAP_SHARED), map_size};
  /* Package source reads the first edge's number from the unused half of the first place's flags. */
  uint32_t first = (uint32_t)map_size;
  if (places.size > 0) overwrite(places.start + 12, &first, sizeof first);
  map_size += counters.size;
}

size_t counters_find(void) {
  if (!running) running = new_pages(PAGE, MAP_SHARED);
  each_module(add_module);
  return map_size;
}

static void move_pages(struct section pages, uint8_t *to) {
  copy_bytes(to, pages.start, pages.size);
  if (mremap(to, pages.size, pages.size, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start) == MAP_FAILED) {
    fail("the counters cannot be moved");
  }
}

/* Other data lies on those pages too, which a process that the harness forks must not share. */
static void stop_sharing(void) {
  for (struct module *m = modules; m < end; m++) move_pages(m->pages, new_pages(m->pages.size, MAP_PRIVATE));
}

void counters_share(void) {
  for (struct module *m = modules; m < end; m++) move_pages(m->pages, m->shared);
  pthread_atfork(NULL, NULL, stop_sharing);
}

void counters_begin_run(void) {
  for (struct module *m = modules; m < end; m++) clear_bytes(m->counters.start, m->counters.size);
  *running = true;
}

void counters_end_run(bool counts) {
  for (struct module *m = modules; m < end; m++) {
    if (counts) copy_bytes(fuzzer.map + m->first, m->counters.start, m->counters.size);
    else clear_bytes(fuzzer.map + m->first, m->counters.size);
  }
  *running = false;
}

void counters_salvage(void) {
  for (struct module *m = modules; m < end && *running; m++) {
    copy_bytes(fuzzer.map + m->first, m->shared + (m->counters.start - m->pages.start), m->counters.size);
  }
  *running = false;
}

uintptr_t counters_module_of(uintptr_t function) {
  for (struct module *m = modules; m < end; m++) {
    const struct place { uintptr_t address, flags; } *places = (const void *)m->places.start;
    for (size_t i = 0; i < m->places.size / sizeof *places; i++) {
      if (places[i].address == function) return (uintptr_t)places;
    }
  }
  return 0;
}
