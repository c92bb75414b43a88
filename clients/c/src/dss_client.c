/* The calls of dsssched.h. */
#include "dss_private.h"

enum {
  DSS_POLL_INTERVAL = 20 * DSS_MS,
  DSS_SETTLING_PATIENCE = 2 * DSS_SECOND, /* for any progress */
  DSS_LONGEST_SETTLING = 30 * DSS_SECOND,
  DSS_MOST_PATIENCE_MS = 60000,
};

static char *dss_copy_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? strdup(value) : NULL;
}

static char *dss_name_build(const char *target) {
  char *named = dss_copy_variable("DSSSCHED_BUILD");
  if (named) return named;

  uint8_t digest[DSS_DIGEST];
  struct dss_bytes file;
  if (dss_map_file(target, &file)) {
    dss_sha256(file.data, file.size, digest);
    munmap(file.data, file.size);
  } else {
    dss_warn(&(struct dss_warning){0},
             "cannot read %s, so a rebuild of it will go unnoticed; name each build in DSSSCHED_BUILD", target);
    dss_sha256((const uint8_t *)target, strlen(target), digest);
  }
  char hex[2 * DSS_DIGEST + 1];
  for (int i = 0; i < DSS_DIGEST; i++) snprintf(hex + 2 * i, 3, "%02x", digest[i]);
  return strdup(hex);
}

static char *dss_resolve_output(const char *output) {
  if (!output) return NULL;
  char *path = realpath(output, NULL);
  if (!path)
    dss_warn(&(struct dss_warning){0}, "%s: %s; set DSSSCHED_GROUP to share finds with other builds", output, strerror(errno));
  return path;
}

static uint64_t dss_choose_patience(void) {
  const char *text = getenv("DSSSCHED_PATIENCE_MS");
  if (!text || !*text) return DSS_PATIENCE;
  char *end;
  long millis = strtol(text, &end, 10);
  if (!*end && millis >= 1 && millis <= DSS_MOST_PATIENCE_MS) return (uint64_t)millis * DSS_MS;
  dss_warn(&(struct dss_warning){0}, "DSSSCHED_PATIENCE_MS is ignored: it must be from 1 to %d", DSS_MOST_PATIENCE_MS);
  return DSS_PATIENCE;
}

struct dss_client *dss_open(const char *target, const char *name) { return dss_open_in(target, name, NULL); }

struct dss_client *dss_open_in(const char *target, const char *name, const char *output) {
  char *socket_path = dss_copy_variable("DSSSCHED_SOCKET");
  struct dss_client *client = socket_path ? calloc(1, sizeof *client) : NULL;
  if (!client) {
    free(socket_path);
    return NULL;
  }
  client->link.socket = -1;
  client->patience = dss_choose_patience();
  client->owner = getpid();
  client->socket_path = socket_path;
  client->identity = (struct dss_identity){
      .build = dss_name_build(target),
      .target = strdup(target),
      .name = strdup(name),
      .group = dss_copy_variable("DSSSCHED_GROUP"),
      .output = dss_resolve_output(output),
  };
  if (!client->identity.build || !client->identity.target || !client->identity.name) {
    dss_close(client);
    return NULL;
  }
  dss_connect(client);
  dss_await(client, &client->session.hello);
  return client;
}

static void dss_report_at_once(struct dss_client *client) {
  client->session.report_at = 0;
  dss_flush(client);
}

void dss_close(struct dss_client *client) {
  if (!client) return;
  /* A forked child that runs its exit handlers must not speak for its parent. */
  if (client->owner == getpid() && client->link.socket >= 0) {
    dss_report_at_once(client);
    /* Closing with packets unread would reset the connection ahead of ours. */
    shutdown(client->link.socket, SHUT_RDWR);
    while (recv(client->link.socket, client->in.bytes, sizeof client->in.bytes, 0) > 0) {}
  }
  dss_link_close(&client->link);
  dss_free_entries(&client->entries);
  while (client->offers.count) dss_drop_batch(&client->offers);
  free(client->session.record.data);
  free(client->trace.packed);
  free(client->socket_path);
  free(client->identity.build);
  free(client->identity.target);
  free(client->identity.name);
  free(client->identity.group);
  free(client->identity.output);
  free(client->observing);
  free(client);
}

void dss_poll(struct dss_client *client) {
  client->unreported.execs++;
  uint64_t now = dss_clock(CLOCK_MONOTONIC_COARSE);
  if (now < client->poll_at) return;
  client->poll_at = now + DSS_POLL_INTERVAL;
  dss_pump(client);
}

static void dss_publish_map(struct dss_client *client, const struct dss_entry *entry, uint32_t parent, bool imported) {
  struct dss_facts facts = {
      .number = entry->number,
      .path = entry->path,
      .micros = entry->micros,
      .resumed = entry->resumed,
      .parent = parent,
      .imported = imported,
  };
  dss_scan_map(&client->trace, (struct dss_map){.bytes = entry->map, .first = 1, .size = entry->map_size});
  dss_remember(&client->entries, &facts, &client->trace);
  dss_fix_origin(&client->entries, entry->number);
  dss_flush(client);
}

void dss_publish(struct dss_client *client, const struct dss_entry *entry) { dss_publish_map(client, entry, 0, false); }

void dss_publish_find(struct dss_client *client, const struct dss_entry *entry, uint32_t parent) {
  dss_publish_map(client, entry, parent < DSS_MAX_ENTRIES ? parent + 1 : 0, false);
}

void dss_publish_import(struct dss_client *client, const struct dss_entry *entry) {
  client->unreported.imports += !dss_published(client, entry->number);
  dss_publish_map(client, entry, 0, true);
}

/* Returns a number that changes whenever either end gets on with the ring. */
static uint64_t dss_progress(const struct dss_link *link) {
  return link->ring ? 1 + link->written + __atomic_load_n(&link->ring->read, __ATOMIC_RELAXED) : 0;
}

static bool dss_ask_to_settle(struct dss_client *client) {
  if (!client->link.ring || dss_has_backlog(client)) return false;
  dss_encode(&client->out, "ring", ++client->session.last_id);
  if (!dss_send(client)) return false;
  client->session.settle = client->session.last_id;
  return true;
}

void dss_settle(struct dss_client *client) {
  uint64_t began = dss_now();
  uint64_t progressed_at = began;
  bool asked = false;
  dss_pump(client);
  while (client->link.socket >= 0) {
    uint64_t progress = dss_progress(&client->link);
    dss_flush(client);
    if (!asked) asked = dss_ask_to_settle(client);
    if (!dss_listen(client, DSS_MS)) return;
    if (asked && !client->session.settle) return;

    uint64_t now = dss_now();
    if (dss_progress(&client->link) != progress) progressed_at = now;
    if (now - progressed_at > DSS_SETTLING_PATIENCE || now - began > DSS_LONGEST_SETTLING) return;
  }
}

bool dss_published(const struct dss_client *client, uint32_t number) {
  return dss_seed_of(&client->entries, number) != NULL;
}

void dss_refresh(struct dss_client *client, uint32_t number) {
  const struct dss_seed *seed = dss_seed_of(&client->entries, number);
  struct stat info;
  if (seed && stat(seed->path, &info) == 0 && info.st_size != seed->size) dss_mark_unsent(&client->entries, number);
}

void dss_retract(struct dss_client *client, uint32_t number) { dss_forget(&client->entries, number); }

static void dss_end_dry_run(struct dss_client *client) {
  if (client->charged_until) return;
  client->charged_until = dss_now();
  client->session.report_at = 0;
}

static void dss_abandon_open_round(struct dss_client *client) {
  dss_done(client, &(struct dss_round){.outcome = DSS_ABANDONED});
}

bool dss_next(struct dss_client *client, struct dss_pick *pick) {
  struct dss_session *session = &client->session;
  dss_abandon_open_round(client);
  dss_end_dry_run(client);
  dss_pump(client);

  if (client->link.ring && !session->next && !session->result.owed && !session->declined.owed) {
    dss_encode_next(&client->out, ++session->last_id, dss_has_backlog(client), client->explores);
    if (dss_send(client)) {
      session->next = session->last_id;
      session->waiting = true;
      dss_await(client, &session->next);
      session->waiting = false;
    }
  }
  session->lease.open = true;
  *pick = session->lease.pick;
  client->fallbacks += !session->lease.id;
  client->unreported.fallbacks += !session->lease.id;
  client->picks += session->lease.picked;
  return session->lease.picked;
}

const uint32_t *dss_partners(const struct dss_client *client, size_t *count) {
  *count = client->session.lease.partners.count;
  return client->session.lease.partners.entries;
}

const uint32_t *dss_donors(const struct dss_client *client, size_t *count) {
  *count = client->session.lease.donors.count;
  return *count ? client->session.lease.donors.entries : dss_partners(client, count);
}

void dss_choose(struct dss_client *client) {
  dss_abandon_open_round(client);
  dss_end_dry_run(client);
  client->session.lease.open = true;
}

/* A round without a lease is told only if the daemon knows its entry, and never in
 * place of a result that is still owed. */
static bool dss_is_worth_telling(const struct dss_client *client, const struct dss_round *round) {
  return client->link.ring && !client->session.result.owed && round->outcome == DSS_FUZZED &&
         dss_published(client, round->entry);
}

void dss_done(struct dss_client *client, const struct dss_round *round) {
  struct dss_session *session = &client->session;
  struct dss_lease *lease = &session->lease;
  if (!lease->open) return; /* the round has outlived its connection */
  dss_charge_time(client);
  if (lease->id || dss_is_worth_telling(client, round)) {
    session->result = (struct dss_result){.owed = true, .lease = lease->id, .round = *round, .crashes = lease->crashes};
    if (lease->picked) session->result.round.entry = 0; /* the lease says which */
  }
  *lease = (struct dss_lease){0};
  dss_flush(client);
}

void dss_saved(struct dss_client *client, enum dss_finding finding) {
  if (finding == DSS_HANG) client->unreported.hangs++;
  else client->unreported.crashes++;
  if (finding == DSS_CRASH && client->session.lease.open) client->session.lease.crashes++;
}

void dss_queued(struct dss_client *client, uint32_t entries) { client->queued = entries; }

uint32_t dss_offered(const struct dss_client *client) { return client->offers.inputs; }

uint8_t *dss_take(struct dss_client *client, size_t *size) { return dss_take_offer(&client->offers, size); }

void dss_observe(struct dss_client *client, const char *reason) {
  dss_warn(&(struct dss_warning){0}, "only observing: %s", reason);
  free(client->observing);
  client->observing = strdup(reason);
  dss_end_dry_run(client);
  dss_report_at_once(client);
}

struct dss_counts dss_count(const struct dss_client *client) {
  return (struct dss_counts){client->link.ring != NULL, client->picks, client->fallbacks};
}
