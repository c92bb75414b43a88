/* What the programs that check parts of the core share. */
#define CHECK(condition)                             \
  do {                                               \
    if (condition) break;                            \
    printf("line %d: %s\n", __LINE__, #condition);   \
    exit(1);                                         \
  } while (0)

static uint64_t random_state;

static size_t below(size_t bound) { return dss_random_below(&random_state, bound); }
