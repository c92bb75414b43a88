/* Each fuzzer keeps its mutator's notes in its folder, and reads those in the folders beside it.
 * clients/fuzzer/notes.go does the same for dssfuzz. Notes are only hints, so a file that cannot
 * be read or written is no error. */
#include "core.h"

#include <dirent.h>
#include <limits.h>

static const char dss_notes_file[] = ".dsssched-notes";

enum {
  DSS_NOTES_INTERVAL = 10 * DSS_SECOND,
  /* In seconds. Older notes are of a fuzzer that has stopped, and would never fade. */
  DSS_NOTES_LIFETIME = 10 * 60,
};

static bool dss_notes_path(char path[PATH_MAX], const char *folder, const char *suffix) {
  return folder && snprintf(path, PATH_MAX, "%s/%s%s", folder, dss_notes_file, suffix) < PATH_MAX;
}

static void dss_load_notes(struct dss_mutator *m, const char *path, void take(struct dss_mutator *, struct dss_bytes)) {
  struct dss_bytes notes;
  if (dss_read_file(path, DSS_LONGEST_NOTES, 0, &notes) != 0) return;
  take(m, notes);
  free(notes.data);
}

static void dss_save_notes(const struct dss_sharing *sharing, struct dss_mutator *m) {
  char path[PATH_MAX], partial[PATH_MAX];
  if (!sharing->shared_at) return; /* nothing was mutated */
  if (!dss_notes_path(path, sharing->folder, "") || !dss_notes_path(partial, sharing->folder, ".partial")) return;
  int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0600);
  if (fd < 0) return;
  uint8_t buffer[DSS_LONGEST_NOTES];
  struct dss_bytes notes = dss_write_notes(m, buffer);
  bool whole = write(fd, notes.data, notes.size) == (ssize_t)notes.size;
  if (close(fd) == 0 && whole) rename(partial, path);
}

static void dss_borrow_from_peers(const struct dss_sharing *sharing, struct dss_mutator *m) {
  DIR *output = sharing->output ? opendir(sharing->output) : NULL;
  if (!output) return;
  dss_forget_peers(m);
  for (const struct dirent *peer = readdir(output); peer; peer = readdir(output)) {
    const char *name = peer->d_name;
    if (name[0] == '.' || strcmp(name, dss_base_name(sharing->folder)) == 0) continue;
    char path[PATH_MAX];
    struct stat info;
    if (snprintf(path, sizeof path, "%s/%s/%s", sharing->output, name, dss_notes_file) >= PATH_MAX) continue;
    if (stat(path, &info) != 0 || time(NULL) - info.st_mtime >= DSS_NOTES_LIFETIME) continue;
    dss_load_notes(m, path, dss_borrow_notes);
  }
  closedir(output);
}

void dss_start_sharing(struct dss_sharing *sharing, struct dss_mutator *m, struct dss_fuzzer_names names) {
  char path[PATH_MAX];
  if (!dss_notes_path(path, names.folder, "")) return;
  sharing->folder = strdup(names.folder);
  if (sharing->folder && names.output && !getenv("AFL_NO_SYNC")) sharing->output = strdup(names.output);
  dss_load_notes(m, path, dss_resume_notes);
}

void dss_share_notes(struct dss_sharing *sharing, struct dss_mutator *m) {
  uint64_t now = dss_now();
  if (sharing->shared_at && now - sharing->shared_at < DSS_NOTES_INTERVAL) return;
  dss_save_notes(sharing, m);
  sharing->shared_at = now;
  dss_borrow_from_peers(sharing, m);
}

void dss_stop_sharing(struct dss_sharing *sharing, struct dss_mutator *m, bool save) {
  if (save) dss_save_notes(sharing, m);
  free(sharing->folder);
  free(sharing->output);
}
