/* The dsssched client: the calls of dsssched.h. This is the only file to
 * compile; it includes the others. docs/protocol.md is its contract.
 *
 * Every name begins with dss_, because a patched AFL includes this file in its
 * own translation unit. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "dsssched.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "dss_base.c"
#include "dss_sha256.c"
#include "dss_encode.c"
#include "dss_decode.c"
#include "dss_link.c"
#include "dss_entries.c"
#include "dss_offers.c"
#include "dss_session.c"

static char *dss_name_build(const char *target) {
  const char *named = getenv("DSSSCHED_BUILD");
  if (named && *named) return strdup(named);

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

struct dss_client *dss_open(const char *target, const char *name) {
  const char *socket_path = getenv("DSSSCHED_SOCKET");
  struct dss_client *client = socket_path && *socket_path ? calloc(1, sizeof *client) : NULL;
  if (!client) return NULL;
  client->link.socket = -1;
  client->owner = getpid();
  client->socket_path = strdup(socket_path);
  client->build = dss_name_build(target);
  client->target = strdup(target);
  client->name = strdup(name);
  if (!client->socket_path || !client->build || !client->target || !client->name) {
    dss_close(client);
    return NULL;
  }
  dss_connect(client);
  dss_await(client, &client->session.hello);
  return client;
}

void dss_close(struct dss_client *client) {
  if (!client) return;
  /* A forked child that runs its exit handlers must not speak for its parent. */
  if (client->owner == getpid() && client->link.socket >= 0) {
    dss_flush(client);
    /* Closing with packets unread would reset the connection ahead of ours. */
    shutdown(client->link.socket, SHUT_RDWR);
    while (recv(client->link.socket, client->in.bytes, sizeof client->in.bytes, 0) > 0) {}
  }
  dss_link_close(&client->link);
  dss_free_entries(&client->entries);
  while (client->offers.count) dss_drop_batch(&client->offers);
  free(client->session.record.data);
  free(client->socket_path);
  free(client->build);
  free(client->target);
  free(client->name);
  free(client->observing);
  free(client);
}

void dss_poll(struct dss_client *client) {
  if (__builtin_expect(client->polls_to_skip, 1)) {
    client->polls_to_skip--;
    return;
  }
  /* After a context switch even the coarse clock costs several cache misses. Calls
   * that come faster than it ticks need not all read it. */
  uint64_t now = dss_clock(CLOCK_MONOTONIC_COARSE);
  if (now == client->polled_at) client->polls_to_skip = DSS_POLLS_SKIPPED;
  client->polled_at = now;
  if (now < client->poll_at) return;
  client->poll_at = now + DSS_POLL_INTERVAL;
  dss_pump(client);
}

void dss_publish(struct dss_client *client, const struct dss_entry *entry) {
  const char *problem = dss_remember(&client->entries, entry);
  if (problem) dss_leave_out(&client->entries, entry->path, problem);
  dss_flush(client);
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

bool dss_next(struct dss_client *client, struct dss_pick *pick) {
  struct dss_session *session = &client->session;
  dss_done(client, &(struct dss_round){.outcome = DSS_ABANDONED}); /* in case the last round is still open */
  dss_pump(client);

  if (client->link.ring && !session->next && !session->result.lease) {
    dss_encode_next(&client->out, ++session->last_id, dss_has_backlog(client));
    if (dss_send(client)) {
      session->next = session->last_id;
      session->waiting = true;
      dss_await(client, &session->next);
      session->waiting = false;
    }
  }
  *pick = session->lease.pick;
  client->fallbacks += !session->lease.id;
  client->picks += session->lease.picked;
  return session->lease.picked;
}

void dss_done(struct dss_client *client, const struct dss_round *round) {
  struct dss_session *session = &client->session;
  if (!session->lease.id) return; /* the round was a fallback, or has outlived its connection */
  session->result = (struct dss_result){session->lease.id, *round};
  if (session->lease.picked) session->result.round.entry = 0; /* the lease says which */
  session->lease = (struct dss_lease){0};
  dss_flush(client);
}

uint32_t dss_offered(const struct dss_client *client) { return client->offers.inputs; }

uint8_t *dss_take(struct dss_client *client, size_t *size) { return dss_take_offer(&client->offers, size); }

void dss_observe(struct dss_client *client, const char *reason) {
  dss_warn(&(struct dss_warning){0}, "only observing: %s", reason);
  free(client->observing);
  client->observing = strdup(reason);
  client->session.owes_report = true;
  dss_flush(client);
}

struct dss_counts dss_count(const struct dss_client *client) {
  return (struct dss_counts){client->link.ring != NULL, client->picks, client->fallbacks};
}
