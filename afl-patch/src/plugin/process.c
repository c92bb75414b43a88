/* What the plug-in learns of the afl-fuzz process: its command line, its output
 * folder and its coverage map. */
#include "plugin.h"

#include <sys/shm.h>

enum {
  MAP_ALIGNMENT = 64,
  FORK_SERVER_WORDS = 32, /* at the start of the state; the map's sizes are among them */
  FIRST_EDGE_AFTER_C11 = 5,
};

bool fuzzer_is_patched(void) {
  static const char mark[] = "dsssched_attached";
  struct dss_bytes self;
  if (!dss_map_file("/proc/self/exe", &self)) return false;
  bool patched = memmem(self.data, self.size, mark, sizeof mark - 1) != NULL;
  munmap(self.data, self.size);
  return patched;
}

static void find_target(struct process *process, const char *word) {
  const char *folders = strchr(word, '/') ? NULL : getenv("PATH");
  while (folders && *folders) {
    int length = (int)strcspn(folders, ":");
    struct stat info;
    if (length) snprintf(process->target, sizeof process->target, "%.*s/%s", length, folders, word);
    else snprintf(process->target, sizeof process->target, "./%s", word);
    if (stat(process->target, &info) == 0 && S_ISREG(info.st_mode) && info.st_mode & 0111) return;
    folders += length + (folders[length] == ':');
  }
  snprintf(process->target, sizeof process->target, "%s", word);
}

/* Returns the part of a word that begins with an option which may take a value, or "". */
static const char *last_option(const char *word) {
  static const char switches[] = "ACdDhnNOQRuUWXYz"; /* these take none, so more may follow in one word */
  return word[0] == '-' ? word + 1 + strspn(word + 1, switches) : "";
}

void read_command_line(struct process *process) {
  FILE *file = fopen("/proc/self/cmdline", "re");
  char *word = NULL;
  size_t capacity = 0;
  bool names_cmplog = false;
  for (int i = 0; file && i <= optind && getdelim(&word, &capacity, 0, file) > 0; i++) {
    const char *option = i < optind ? last_option(word) : "";
    if (i == optind) find_target(process, word);
    if (names_cmplog || option[0] == 'c')
      snprintf(process->cmplog, sizeof process->cmplog, "%s", names_cmplog ? word : option + 1);
    names_cmplog = strcmp(option, "c") == 0;
    process->keeps_only_crashes |= i < optind && word[0] == '-' && memchr(word, 'C', (size_t)(option - word));
    process->sequential |= option[0] == 'Z' || option[0] == 'M';
  }
  free(word);
  if (file) fclose(file);
  process->keeps_originals = getenv("AFL_POST_PROCESS_KEEP_ORIGINAL") != NULL;
}

static void cut_last_name(char *path) {
  char *slash = strrchr(path, '/');
  if (slash) slash[slash == path] = 0;
  else strcpy(path, ".");
}

static FILE *open_stats(const struct process *process) {
  char path[sizeof process->folder + sizeof "/fuzzer_stats"];
  snprintf(path, sizeof path, "%s/fuzzer_stats", process->folder);
  return fopen(path, "re");
}

void read_output_folder(struct process *process, const char *entry_path) {
  snprintf(process->folder, sizeof process->folder, "%s", entry_path);
  cut_last_name(process->folder);
  cut_last_name(process->folder);
  strcpy(process->output, process->folder);
  cut_last_name(process->output);

  FILE *stats = open_stats(process); /* only a resumed run has them yet */
  process->resumed = stats != NULL;
  if (stats) fclose(stats);
}

/* The segment is usually 8 MiB, whatever the target needs, and may go on with IJON's
 * maxima and other data. AFL keeps the number of edges right after that number
 * rounded up. In 5.x a flag follows for targets whose first bytes are no edges. */
static void find_map_size(struct process *process, const void *state) {
  size_t size;
  uint32_t *words = copy_readable(state, FORK_SERVER_WORDS * sizeof *words, &size);
  for (size_t i = 0; words && i + 2 < FORK_SERVER_WORDS; i++) {
    uint32_t rounded = words[i];
    uint32_t edges = words[i + 1];
    if (edges < 2 || rounded > process->segment_size || rounded != (edges + MAP_ALIGNMENT - 1) / MAP_ALIGNMENT * MAP_ALIGNMENT) continue;
    process->map_size = edges;
    process->first_edge = words[i + 2] == 1 ? FIRST_EDGE_AFTER_C11 : 1;
  }
  free(words);
}

bool attach_map(struct process *process, const void *state) {
  if (process->segment) return true;
  const char *name = getenv("__AFL_SHM_ID");
  if (!name) return false;
  char *end;
  int id = (int)strtol(name, &end, 10);
  struct shmid_ds info;
  if (end == name || *end || shmctl(id, IPC_STAT, &info) != 0) return false;
  void *segment = shmat(id, NULL, 0);
  if (segment == (void *)-1) return false;
  process->segment = segment;
  process->segment_size = info.shm_segsz;
  process->map_size = info.shm_segsz;
  process->first_edge = 1;
  find_map_size(process, state);
  return true;
}

/* fuzzer_stats is first written after the dry run. */
void confirm_map_size(struct process *process) {
  FILE *stats = open_stats(process);
  if (!stats) return;
  char line[256];
  size_t edges = 0;
  while (fgets(line, sizeof line, stats) && sscanf(line, "total_edges : %zu", &edges) != 1) {}
  fclose(stats);
  if (edges && edges <= process->segment_size) process->map_size = edges;
}

void detach_map(const struct process *process) {
  if (process->segment) shmdt(process->segment);
}
