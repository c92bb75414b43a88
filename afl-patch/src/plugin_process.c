/* What the plug-in learns of the afl-fuzz process from outside its state: the
 * command line, the output folder and the coverage map. Part of plugin.c. */

static struct {
  char target[PATH_MAX];
  char stats_path[PATH_MAX];
  char name[NAME_MAX + 1];
  bool sequential; /* -Z or -M: AFL walks its queue in order */
  bool resumed;
  bool other_mutators;
  bool keeps_originals; /* AFL saves an input as it was before post-processing */
  const uint8_t *map;
  size_t map_size;
} fuzzer;

/* A patched afl-fuzz has a client of its own. */
static bool fuzzer_is_patched(void) {
  static const char mark[] = "dsssched_attached";
  struct dss_bytes self;
  if (!dss_map_file("/proc/self/exe", &self)) return false;
  bool patched = memmem(self.data, self.size, mark, sizeof mark - 1) != NULL;
  munmap(self.data, self.size);
  return patched;
}

static void find_target(const char *word) {
  const char *folders = strchr(word, '/') ? NULL : getenv("PATH");
  while (folders && *folders) {
    int length = (int)strcspn(folders, ":");
    struct stat info;
    if (snprintf(fuzzer.target, sizeof fuzzer.target, "%.*s/%s", length, length ? folders : ".", word) > 0 &&
        stat(fuzzer.target, &info) == 0 && S_ISREG(info.st_mode) && info.st_mode & 0111)
      return;
    folders += length + (folders[length] == ':');
  }
  snprintf(fuzzer.target, sizeof fuzzer.target, "%s", word);
}

/* Call this while getopt's optind still counts afl-fuzz's own arguments. */
static void read_command_line(void) {
  FILE *file = fopen("/proc/self/cmdline", "re");
  char *word = NULL;
  size_t capacity = 0;
  for (int i = 0; file && i <= optind && getdelim(&word, &capacity, 0, file) > 0; i++) {
    if (i == optind) find_target(word);
    else fuzzer.sequential |= word[0] == '-' && (word[1] == 'Z' || word[1] == 'M');
  }
  free(word);
  if (file) fclose(file);

  const char *libraries = getenv("AFL_CUSTOM_MUTATOR_LIBRARY");
  fuzzer.other_mutators = getenv("AFL_PYTHON_MODULE") || (libraries && strpbrk(libraries, ";:,"));
  fuzzer.keeps_originals = getenv("AFL_POST_PROCESS_KEEP_ORIGINAL") != NULL;
}

/* entry_path is <out>/<name>/queue/<file>. Call this before the dry run, when
 * only a resumed run has a fuzzer_stats. */
static void read_output_folder(const char *entry_path) {
  char folder[PATH_MAX - sizeof "/fuzzer_stats"];
  snprintf(folder, sizeof folder, "%s", entry_path);
  for (int level = 0; level < 2; level++) {
    char *slash = strrchr(folder, '/');
    if (slash) *slash = 0;
  }
  snprintf(fuzzer.stats_path, sizeof fuzzer.stats_path, "%s/fuzzer_stats", folder);
  snprintf(fuzzer.name, sizeof fuzzer.name, "%.*s", NAME_MAX, dss_base_name(folder));
  fuzzer.resumed = access(fuzzer.stats_path, F_OK) == 0;
}

/* The segment is usually 8 MiB, whatever the target needs. AFL has just cleared
 * the part in use, so that part ends with the last page that is resident. */
static size_t resident_size(void *segment, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = (size + page - 1) / page;
  unsigned char *resident = malloc(pages);
  if (resident && mincore(segment, size, resident) == 0)
    while (pages && !(resident[pages - 1] & 1)) pages--;
  free(resident);
  return pages && pages * page < size ? pages * page : size;
}

/* Call this only after an execution: until then AFL may replace the map. */
static bool attach_map(void) {
  if (fuzzer.map) return true;
  const char *name = getenv("__AFL_SHM_ID");
  char *end = NULL;
  int id = name ? (int)strtol(name, &end, 10) : -1;
  struct shmid_ds info;
  if (!name || end == name || *end || shmctl(id, IPC_STAT, &info) != 0) return false;
  void *segment = shmat(id, NULL, SHM_RDONLY);
  if (segment == (void *)-1) return false;
  fuzzer.map = segment;
  fuzzer.map_size = resident_size(segment, info.shm_segsz);
  return true;
}

/* Takes the exact size from fuzzer_stats, if that is there. It matters under
 * CmpLog, whose larger build leaves counts behind that AFL never clears. */
static void narrow_map(void) {
  FILE *stats = fopen(fuzzer.stats_path, "re");
  if (!stats) return;
  char line[256];
  size_t edges = 0;
  while (fgets(line, sizeof line, stats) && sscanf(line, "total_edges : %zu", &edges) != 1) {}
  fclose(stats);
  if (edges && edges < fuzzer.map_size) fuzzer.map_size = edges;
}
