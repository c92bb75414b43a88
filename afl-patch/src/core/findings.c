/* Counts the crashes and hangs that AFL saves. Their folders are the one account
 * of them that every version keeps in the same way. */
#include "core.h"

#include <dirent.h>

static void dss_count_files(struct dss_folder_watch *watch) {
  struct stat info;
  if (!watch->path || stat(watch->path, &info) != 0) return;
  if (info.st_mtim.tv_sec == watch->changed.tv_sec && info.st_mtim.tv_nsec == watch->changed.tv_nsec) return;
  /* A file that comes within the same tick of the clock leaves the folder's time as it is. */
  uint64_t changed = (uint64_t)info.st_mtim.tv_sec * DSS_SECOND + (uint64_t)info.st_mtim.tv_nsec / 1000;
  if (changed != dss_clock(CLOCK_REALTIME_COARSE)) watch->changed = info.st_mtim;

  DIR *folder = opendir(watch->path);
  if (!folder) return;
  watch->files = 0;
  watch->own_files = 0;
  for (const struct dirent *file = readdir(folder); file; file = readdir(folder)) {
    const char *name = file->d_name;
    if (name[0] == '.' || strcmp(name, "README.txt") == 0) continue;
    watch->files++;
    watch->own_files += !strstr(name, "sync:") && !strstr(name, "orig:");
  }
  closedir(folder);
}

static void dss_watch_folder(struct dss_folder_watch *watch, const char *folder, const char *name) {
  size_t size = strlen(folder) + strlen(name) + 2;
  watch->path = malloc(size);
  if (watch->path) snprintf(watch->path, size, "%s/%s", folder, name);
  dss_count_files(watch);
}

void dss_watch_findings(struct dss_findings *findings, const char *folder) {
  dss_watch_folder(&findings->crashes, folder, "crashes");
  dss_watch_folder(&findings->hangs, folder, "hangs");
}

static void dss_tell_new_files(struct dss_folder_watch *watch, struct dss_client *client, enum dss_finding own,
                               enum dss_finding foreign) {
  struct dss_folder_watch before = *watch;
  dss_count_files(watch);
  uint64_t files = dss_minus(watch->files, before.files);
  uint64_t own_files = dss_minus(watch->own_files, before.own_files);
  for (uint64_t i = 0; i < files; i++) dss_saved(client, i < own_files ? own : foreign);
}

void dss_tell_findings(struct dss_findings *findings, struct dss_client *client) {
  dss_tell_new_files(&findings->crashes, client, DSS_CRASH, DSS_FOREIGN_CRASH);
  dss_tell_new_files(&findings->hangs, client, DSS_HANG, DSS_HANG);
}

void dss_stop_watching(struct dss_findings *findings) {
  free(findings->crashes.path);
  free(findings->hangs.path);
}
