/* Looks at the user's own mutators, which AFL has loaded beside the plug-in. AFL
 * cuts up the variable that lists them, so they are found among the loaded code. */
#include "plugin.h"

#include <dlfcn.h>
#include <link.h>

enum { MUTATOR_WORDS = 32 }; /* AFL's record of a mutator's callbacks fits into so many */

static int inspect_library(struct dl_phdr_info *library, size_t size, void *result) {
  (void)size;
  struct others *others = result;
  void *handle = library->dlpi_name[0] ? dlopen(library->dlpi_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!handle) return 0;
  if (dlsym(handle, "afl_custom_init") && !dlsym(handle, "dsssched_plugin")) {
    others->fuzzing += dlsym(handle, "afl_custom_fuzz") || dlsym(handle, "afl_custom_mutator");
    others->post_process |= dlsym(handle, "afl_custom_post_process") != NULL;
    others->trim |= dlsym(handle, "afl_custom_trim") != NULL;
  }
  dlclose(handle);
  return 0;
}

/* AFL has imported the module already, so this runs none of its code. A module that
 * cannot be asked is taken to do everything. */
static void inspect_python_module(struct others *others, const char *name) {
  void *(*import)(const char *) = (void *(*)(const char *))dlsym(RTLD_DEFAULT, "PyImport_ImportModule");
  int (*has)(void *, const char *) = (int (*)(void *, const char *))dlsym(RTLD_DEFAULT, "PyObject_HasAttrString");
  void (*clear_error)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "PyErr_Clear");
  if (clear_error) clear_error(); /* AFL leaves one behind for each function that the module lacks */
  void *module = import && has ? import(name) : NULL;
  others->fuzzing += !module || has(module, "fuzz") || has(module, "mutate");
  others->post_process |= !module || has(module, "post_process");
  others->trim |= !module || has(module, "trim");
}

struct others inspect_other_mutators(void) {
  struct others others = {0};
  dl_iterate_phdr(inspect_library, &others);
  const char *module = getenv("AFL_PYTHON_MODULE");
  if (module && *module) inspect_python_module(&others, module);
  return others;
}

/* The state points to a record of each mutator, which lists its three trimming
 * callbacks in a row. Only a word that holds the address of our own is changed. */
void withdraw_trimmer(const void *state) {
  const uintptr_t ours[] = {(uintptr_t)afl_custom_init_trim, (uintptr_t)afl_custom_trim, (uintptr_t)afl_custom_post_trim};
  struct probe probe;
  if (!open_probe(&probe)) return;
  size_t size;
  uintptr_t **pointers = copy_readable(state, WHOLE_STATE, &size);
  for (size_t i = 0; i < size / sizeof *pointers; i++) {
    uintptr_t record[MUTATOR_WORDS];
    if (!looks_like_pointer(pointers[i]) || !peek(&probe, pointers[i], record, sizeof record)) continue;
    for (size_t word = 0; word + 3 <= MUTATOR_WORDS; word++)
      if (memcmp(record + word, ours, sizeof ours) == 0) pointers[i][word + 1] = 0;
  }
  free(pointers);
  close_probe(&probe);
}
